"""Is a direction's score more than the best that the same search finds in permuted responses?

Every rank is held against the best score of each refit. The k-th best of a refit would be too
low a bar: after k - 1 real directions, the k-th is the best of the noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ordsdr.core.arrays import FloatArray, IntArray
from ordsdr.core.ordering import SIGNALS, score, signal_kinds
from ordsdr.core.pipeline import Settings
from ordsdr.core.projection import ProjectedMoments, column_moments, project_rows, projected_moments
from ordsdr.core.reduction import Reduction
from ordsdr.inference import stacks
from ordsdr.inference.draws import Draws, Effort, exceedances
from ordsdr.inference.measures import ranks_by_spread, spread
from ordsdr.inference.subject import Subject

_TITLE = "Permuting the response"


def ordering_test(subject: Subject, effort: Effort) -> pd.DataFrame:
    """Give each direction a p-value that allows for all the directions that were searched."""
    subject.require_counts("A permutation test")
    subject = subject.repeated()
    settings, reduction = subject.settings, subject.quiet_refit(subject.sample)
    draws, projected = Draws(subject.sample, subject.groups), reduction.ranking.projected
    merits = _merits(projected, settings)
    observed = _best(merits)
    null = _reusing_the_fit(subject, reduction, observed, draws, effort)
    if null is None:
        null = np.array(effort.map(partial(_best_of_refit, subject, draws), _TITLE))

    sign = -1 if settings.order == "bayes_error" else 1
    table = pd.DataFrame(
        {
            "rank": np.arange(1, len(merits) + 1),
            "score": reduction.ranking.scores,
            "chance": sign * np.quantile(null[:, 0], 0.95, method="higher"),
            "signal": SIGNALS[signal_kinds(projected)],
            "p_value": _p_values(merits, np.vstack([observed, null])),
        }
    )
    table.attrs = {
        "test": f"{effort.count} refits after permuting {draws.scheme}",
        "chance": "the best score of a refit passes it 1 time in 20",
    }
    return table


def _merits(projected: ProjectedMoments, settings: Settings) -> FloatArray:
    """Return (r, 2) numbers that are larger for better directions: the score, and the spread.

    The spread counts only where the order would rank by it, and is 0 elsewhere.
    """
    merits = np.zeros((len(projected.eigenvalues), 2))
    merits[:, 0] = score(projected, settings.order)
    if settings.order == "eigenvalue":
        merits = np.abs(merits)
    elif settings.order == "bayes_error":
        merits = -merits
    elif ranks_by_spread(settings):
        differs = signal_kinds(replace(projected, means=0 * projected.means)) == 1
        merits[:, 1] = differs * spread(projected)
    return merits


def _best(merits: FloatArray) -> FloatArray:
    return merits.max(axis=-2, initial=-np.inf)


def _p_values(merits: FloatArray, pool: FloatArray) -> FloatArray:
    """Rank a direction, by whichever merit is rarer, among the best of every fit in ``pool``.

    The pool holds the observed fit too, so the test is exact however the merits are related.
    """

    def rarity(values: FloatArray) -> FloatArray:
        counts = np.sort([exceedances(*pair) for pair in zip(pool.T, values.T, strict=True)], 0)
        return counts[0] * (len(pool) + 1) + counts[1]

    return np.sort(rarity(pool)).searchsorted(rarity(merits), side="right") / len(pool)


def _best_of_refit(subject: Subject, draws: Draws, _: int, rng: np.random.Generator) -> FloatArray:
    sample = replace(subject.sample, y=subject.sample.y[draws.donors(rng)])
    try:
        projected = subject.quiet_refit(sample).ranking.projected
    except ValueError:
        return np.full(2, np.inf)  # a refit that fails must not count as evidence
    return _best(_merits(projected, subject.settings))


def _reusing_the_fit(
    subject: Subject, reduction: Reduction, observed: FloatArray, draws: Draws, effort: Effort
) -> FloatArray | None:
    """Return each permutation's best merits without refits from scratch, where that is exact."""
    if reduction.shrinkage or not draws.keeps_slices or callable(subject.settings.order):
        return None
    if subject.data.matrix_free:
        return None
    if subject.settings.method.sees == "variance":
        return _with_fixed_directions(subject, reduction, draws, effort)
    if subject.data.moments is None or subject.family not in stacks.STACKED:
        return None
    if not stacks.can_stack(subject.family, rows := subject.whitened):
        return None

    def best(donors: IntArray) -> FloatArray:
        by_slice = rows.codes.astype(np.min_scalar_type(rows.codes.max()))[donors]
        mixed = rows.z.take(by_slice.argsort(axis=1, kind="stable"), axis=0)
        return _stacked_best(subject, stacks.stack_of(mixed, rows.moments.counts))

    # Repeated eigenvalues leave the directions open, and a fit settles them in its own way.
    if not np.allclose(best(np.arange(len(rows.z))[None])[0], observed, rtol=1e-9, atol=0):
        return None
    return stacks.in_batches(best, draws.donors, rows, effort, _TITLE)


def _stacked_best(subject: Subject, stack: stacks.Stack) -> FloatArray:
    assert subject.family is not None
    values, directions = stacks.spectra(subject.family, stack)
    (B, r, k), H = directions.shape, len(stack.counts)
    means = stack.means @ directions.mT
    spreads = np.vecdot(directions[:, None] @ stack.covariances, directions[:, None])
    means, spreads = (each.swapaxes(0, 1).reshape(H, B * r) for each in (means, spreads))
    projected = projected_moments(stack.counts, means, spreads, values.ravel(), k)
    return _best(_merits(projected, subject.settings).reshape(B, r, 2))


def _with_fixed_directions(
    subject: Subject, reduction: Reduction, draws: Draws, effort: Effort
) -> FloatArray:
    """Only score the directions again: principal components do not depend on the response."""
    fitted, codes = reduction.ranking.projected, subject.data.rows()[1]
    scores = project_rows(subject.sample.X, reduction.mean, reduction.directions)

    def task(_: int, rng: np.random.Generator) -> FloatArray:
        moments = column_moments(scores, codes[draws.donors(rng)], len(fitted.counts), None)
        projected = projected_moments(*moments, fitted.eigenvalues, fitted.n_features)
        return _best(_merits(projected, subject.settings))

    return np.array(effort.map(task, _TITLE))
