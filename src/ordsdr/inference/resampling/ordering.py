"""Is a direction's score more than the best that the same search finds in permuted responses?

Every rank is held against the best score of each refit. The k-th best of a refit would be too
low a bar: after k - 1 real directions, the k-th is the best of the noise.

Real directions can also make a method search harder: DR weighs slice means more once it has found
some. So a later rank must pass a second test too, in which the better directions keep their
relation to y and the rest of X is permuted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.projection import project_rows, projected_moments
from ordsdr.core.ordering.orders import rank
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.inference.inputs import LEVEL, InferenceInput
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions, exceedances
from ordsdr.inference.resampling.statistics import (
    best,
    can_stack,
    fit_statistics,
    in_batches,
    spectra,
    stack_of,
    test_statistics,
)

_TITLE = "Permuting the response"

# Later ranks are held against the noise beside this many directions, which errs towards caution.
_MOST_HELD = 4


class PermutationNull:
    """Permutations of one fit, each by the cheapest route that equals a refit from scratch."""

    def __init__(
        self, inputs: InferenceInput, reduction: Reduction, options: ResamplingOptions
    ) -> None:
        self.inputs, self.reduction, self.options = inputs, reduction, options
        self.resampler = Resampler(inputs)
        self._is_plain = not (reduction.shrinkage or inputs.data.matrix_free)

    @property
    def depends_on_signal(self) -> bool:
        """Whether real directions may raise the best score among the others.

        SIR's later eigenvalues lie below the first one of noise, and PCA never looks at y.
        """
        inputs = self.inputs
        is_safe = inputs.family == "sir" or inputs.settings.method.sees == "variance"
        return not ((is_safe and self._is_plain) or inputs.data.matrix_free)

    def without_signal(self) -> FloatArray:
        """Permute the response."""
        sample, resampler = self.inputs.sample, self.resampler
        if resampler.keeps_slices and self._stacks:
            return self._stacked(self.inputs.whitened.z, 0, resampler.permutation)
        return self._refitted(lambda rng: replace(sample, y=sample.y[resampler.donors(rng)]), 0)

    def beside(self, places: IntArray) -> FloatArray:
        """Permute what these directions leave of X; judge all but as many of the best."""
        held = len(places)
        sample, reduction, resampler = self.inputs.sample, self.reduction, self.resampler
        centred = self.inputs.data.rows()[0].X
        scores = project_rows(centred, reduction.mean, reduction.directions[places])
        if self._stacks:
            z = self.inputs.whitened.z
            turned = z @ np.linalg.qr(z.T @ scores, "complete")[0]
            return self._stacked(turned, held, resampler.permutation)

        require_memory(5 * np.prod(centred.shape, dtype=float), "Permuting X", "Use fewer columns.")
        basis = np.linalg.qr(scores)[0]
        rest = (np.asarray(centred) - reduction.mean) * (reduction.sd > 0)
        rest -= basis @ (basis.T @ rest)
        kept = np.asarray(sample.X) - rest
        return self._refitted(
            lambda rng: replace(sample, X=kept + rest[resampler.permutation(rng)]), held
        )

    def _refitted(self, draw: Callable[[np.random.Generator], Sample], held: int) -> FloatArray:
        inputs = self.inputs

        def task(_: int, rng: np.random.Generator) -> FloatArray:
            try:
                refit = inputs.quiet_refit(draw(rng))
            except ValueError:
                return np.full(2, np.inf)  # a refit that fails must not count as evidence
            return best(fit_statistics(refit, inputs.settings)[0][held:])

        return np.array(self.options.map(task, _TITLE))

    @cached_property
    def _stacks(self) -> bool:
        """Whether the stacked form applies, and reproduces the observed fit.

        It does not where repeated eigenvalues leave the directions open.
        """
        inputs = self.inputs
        if not self._is_plain or inputs.data.moments is None or callable(inputs.settings.order):
            return False
        if not can_stack(inputs):
            return False
        rows = inputs.whitened
        stacked = self._best_in_stack(rows.z[None, rows.by_slice], 0)[0]
        observed = best(fit_statistics(self.reduction, inputs.settings)[0])
        return np.allclose(stacked, observed, rtol=1e-7, atol=0)

    def _stacked(
        self, z: FloatArray, held: int, draw: Callable[[np.random.Generator], IntArray]
    ) -> FloatArray:
        rows = self.inputs.whitened

        def work(orders: IntArray) -> FloatArray:
            mixed = z.take(orders[:, rows.by_slice], axis=0)
            mixed[..., :held] = z[rows.by_slice, :held]
            return self._best_in_stack(mixed, held)

        return in_batches(work, draw, rows, self.options, _TITLE)

    def _best_in_stack(self, mixed: FloatArray, held: int) -> FloatArray:
        inputs, settings = self.inputs, self.inputs.settings
        assert inputs.family is not None
        stack = stack_of(mixed, inputs.whitened.moments.counts)
        values, directions = spectra(inputs.family, stack)
        (B, r, k), H = directions.shape, len(stack.counts)
        means = stack.means @ directions.mT
        spreads = np.vecdot(directions[:, None] @ stack.covariances, directions[:, None])
        # Criteria treat each direction alone, so all resamples' directions go in side by side.
        means, spreads = (each.swapaxes(0, 1).reshape(H, B * r) for each in (means, spreads))
        projected = projected_moments(stack.counts, means, spreads, values.ravel(), k)
        found = test_statistics(projected, settings)
        if held:
            order = rank(projected, settings.order, np.tile(np.arange(r), B))[0]
            found = found[order[(order // r).argsort(kind="stable")]]
        return best(found.reshape(B, r, 2)[:, held:])


def permuted_ranks(
    inputs: InferenceInput, reduction: Reduction, options: ResamplingOptions
) -> pd.DataFrame:
    """Tabulate each rank's statistic, the value that it must pass, and its p-value."""
    settings = inputs.settings
    statistics, places = fit_statistics(reduction, settings)
    permutations = PermutationNull(inputs, reduction, options)
    null = permutations.without_signal()
    p_values = _p_values(statistics, null)
    for held in range(1, _MOST_HELD + 1 if permutations.depends_on_signal else 0):
        if (p_values[held:] <= LEVEL).any() and p_values[:held].min() <= LEVEL:
            later = _p_values(statistics[held:], permutations.beside(places[:held]))
            p_values[held:] = np.maximum(p_values[held:], later)

    sign = -1 if settings.order == "bayes_error" else 1
    table = pd.DataFrame(
        {
            "statistic": sign * statistics[places.argsort(), 0],
            "chance": sign * np.quantile(null[:, 0], 1 - LEVEL, method="higher"),
            "p_value": p_values[places.argsort()],
        }
    )
    table.attrs = {
        "test": f"{options.count} refits after permuting {permutations.resampler.scheme}",
        "statistic": "the score with shrunk variances" if reduction.shrinkage else "the score",
    }
    return table


def _p_values(statistics: FloatArray, null: FloatArray) -> FloatArray:
    """Rank each direction, by whichever of its statistics is rarer, among the best of every fit.

    The observed fit joins the pool, so the test is exact however the statistics are related.
    """
    pool = np.vstack([best(statistics), null])

    def rarity(values: FloatArray) -> FloatArray:
        by_score, by_spread = map(exceedances, pool.T, values.T)
        return np.minimum(by_score, by_spread + 0.5)  # the score wins a tie

    return np.sort(rarity(pool)).searchsorted(rarity(statistics), side="right") / len(pool)
