"""Ridge regression and shrunk LDA, for nested screens and every penalty from one cross-product.

Both solve ``(C + penalty * I) slopes = right``. For numbers, C is the columns' correlation and
``right`` their covariance with y. For classes, C is the correlation within classes and ``right``
the class means, which gives SIR's directions at a shrinkage of ``penalty / (1 + penalty)``.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np

from ordsdr.core.coordinates.basis import column_factors
from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.memory import runs
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.rules.affine import Affine
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate, Model
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan
from ordsdr.core.search.training import Training, select

# As a share of a column's variance. One that is constant within classes would get so large a slope
# that the others were lost in its rounding error.
_LEAST_WITHIN = 0.01


@dataclass(frozen=True)
class Ridge(Candidate):
    """Ridge regression, or shrunk LDA, at one ``penalty``."""

    penalty: float

    method = "ridge"

    @classmethod
    def proposals(cls, plan: Plan, best: Screen) -> list[Candidate]:
        space, is_classes = plan.space, plan.response.is_classes
        screens = plan.screens(plan.by_mean, plan.most)
        penalties = constants.RIDGE_PENALTIES[::2] if is_classes else constants.RIDGE_PENALTIES
        if plan.has_few_events:
            penalties = tuple(own for own in penalties if own > 0.3)
        elif plan.lists_genes and is_classes:
            penalties = (3.0, 1.0, 0.3)  # a few dozen rows erred more when they had a wider choice
        elif not space.screens and (space.max_features or not is_classes):
            screens += plan.screens("joint", min(plan.most, constants.MOST_INDEX_COLUMNS))
        return [
            cls(screen, plan.n_lines(screen), "lda" if is_classes else "line", penalty)
            for screen, penalty in product(dict.fromkeys(screens), penalties)
            if min(plan.n, plan.width(screen)) <= constants.MOST_RIDGE_SIDE
        ]

    @property
    def kernel(self) -> str:
        """The moment method that has the same directions."""
        return "sir"

    @property
    def shrinkage(self) -> float:
        """Of that method."""
        return self.penalty / (1 + self.penalty)

    def is_allowed(self, plan: Plan) -> bool:
        space = plan.space
        if plan.response.survival is not None and plan.is_cheap(self.screen):
            return False  # Cox regression takes its place
        if not space.names_a_method:
            return super().is_allowed(plan)
        is_lda = 0.0 in (space.rules or [0.0]) and "sir" in (space.kernels or ["sir"])
        return is_lda and not (space.shrinkages or space.orders) and space.n_components == "auto"

    def fit(self, training: Training) -> Model:
        return self.fit_all(training, [self])[0]

    @classmethod
    def fit_all(cls, training: Training, candidates: Sequence[Self]) -> list[Model]:
        ranked = training.ranked(candidates[0].screen.by)
        widths, n = [len(ranked[: own.screen.count]) for own in candidates], len(training.X)
        if max(widths) > n:  # columns are gathered far faster in their own order, screen by screen
            ranked = np.concatenate(
                [np.sort(shell) for shell in np.split(ranked, np.unique(widths))]
            )
        system = _System(training, ranked)
        penalties = np.unique([own.penalty for own in candidates])
        tall, wide = (sorted({k for k in widths if (k <= n) == side}) for side in (True, False))
        solved = dict(zip(tall, system.tall(tall, penalties), strict=True)) if tall else {}
        solved |= zip(wide, system.wide(wide, penalties), strict=True) if wide else ()
        columns, models = {k: ranked[:k] for k in solved}, []
        for own, k in zip(candidates, widths, strict=True):
            values, solutions = solved[k]
            slopes = solutions[penalties.searchsorted(own.penalty)]
            rule = Affine(system.intercepts(values, slopes, own.penalty))
            models.append(Model(columns[k], slopes * system.factors[:k], rule))
        return models


class _System:
    """The equations of the leading columns of one ranking."""

    def __init__(self, training: Training, columns: IntArray) -> None:
        self.training, self.columns, response = training, columns, training.response
        if response.numbers is None:
            within = np.maximum(training.within, _LEAST_WITHIN * training.sd**2)
            self.factors = column_factors(training.sd, within, "within")[columns]
            self.right = training.offsets[:, columns] * self.factors
            self.codes, self.means = response.codes, training.mean + training.offsets
        else:
            self.factors = training.factors[columns]
            self.right = training.correlations[:, columns]
            self.codes, self.means = np.zeros_like(response.codes), training.mean[None]
            self.level = response.shares @ response.numbers

    def tall(self, counts: list[int], penalties: FloatArray) -> Iterator[tuple[FloatArray, ...]]:
        """Yield C's eigenvalues and the solutions (penalties, outputs, columns), a count each."""
        X, weights = select(self.training.X, self.columns[: counts[-1]]), self.training.response
        within = slice_moments(X, self.codes, len(self.means), weights.counts, keep=False).within
        for k in counts:
            values, axes = np.linalg.eigh(
                within[:k, :k] * self.factors[:k] * self.factors[:k, None]
            )
            values = np.maximum(values, 0)
            yield values, (self.right[:, :k] @ axes / (values + penalties[:, None, None])) @ axes.T

    def wide(self, counts: list[int], penalties: FloatArray) -> Iterator[tuple[FloatArray, ...]]:
        """Yield the same through the rows' Gram matrix, which grows from one count to the next."""
        n, spectra, duals = len(self.codes), [], []
        gram, cross = np.zeros((n, n)), np.zeros((len(self.right), n))
        shells = [list(self._blocks(start, stop)) for start, stop in pairwise([0, *counts])]
        for shell in shells:
            for run, block in shell:
                gram += block @ block.T
                cross += self.right[:, run] @ block.T
            values, axes = np.linalg.eigh(gram)
            spectra.append(np.maximum(values, 0))
            duals.append((cross @ axes / (spectra[-1] + penalties[:, None, None])) @ axes.T)
        for last, dual in enumerate(duals):
            blocks = [block for shell in shells[: last + 1] for _, block in shell]
            fitted = np.hstack([dual.reshape(-1, n) @ block for block in blocks])
            rest = self.right[:, : counts[last]] - fitted.reshape(*dual.shape[:2], -1)
            yield spectra[last], rest / penalties[:, None, None]

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[slice, FloatArray]]:
        """Yield runs of columns, scaled so that C is the sum of ``block.T @ block``."""
        roots = np.sqrt(self.training.response.shares)[:, None]
        for run in runs(start, stop, max(2**17 // len(roots), len(roots))):
            columns = self.columns[run]
            block = np.asarray(select(self.training.X, columns), dtype=np.float64)
            block -= self.means[:, columns][self.codes]
            block *= self.factors[run]
            block *= roots
            yield run, block

    def intercepts(self, values: FloatArray, slopes: FloatArray, penalty: float) -> FloatArray:
        """Return the mean of y, or LDA's intercepts without their bias against small classes.

        A small class has a noisier mean, which looks farther from any row: by ``tr(P Sigma) / n``,
        with P the shrunk inverse. ``trace`` understates that, since P was fitted to these rows, and
        ``unfitted`` is the leave-one-out correction.
        """
        response = self.training.response
        if response.numbers is not None:
            return self.level
        n, trace = len(self.codes), (values / (values + penalty)).sum()
        degrees = max(n - len(slopes), 1)
        unfitted = max(1 - trace / degrees, 1e-12)
        sizes = np.maximum(self.training.counts * response.ratio, 1.0)
        distances = np.vecdot(slopes, self.right[:, : slopes.shape[1]])
        return 0.5 * (trace * n / degrees / unfitted / sizes - distances)
