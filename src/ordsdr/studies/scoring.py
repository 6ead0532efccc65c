"""Judge fitted methods: by the error of a normal rule on their scores, or against the truth."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.linalg.subspace import subspace_distance
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.studies.contest import NONE, Contender, Contest
from ordsdr.studies.population import Rule

Score: TypeAlias = tuple[str, str, int, float]
"""Method, order, number of directions, and the error or distance."""


class NormalRule:
    """Textbook LDA or QDA, with unbiased covariances and the training shares as priors."""

    def __init__(self, scores: FloatArray, codes: IntArray, rule: Rule) -> None:
        moments = slice_moments(scores, codes, int(codes.max()) + 1)
        counts, n = moments.counts, moments.size
        if rule == "lda":
            covariances = moments.within[None] * (n / (n - len(counts)))
        else:
            factors = counts / np.maximum(counts - 1, 1)
            covariances = np.asarray(moments.covariances) * factors[:, None, None]
        degrees = n - len(counts) if rule == "lda" else counts.min() - 1
        lower = _leading_factors(covariances, int(min(degrees, scores.shape[1])))
        self.dimension = lower.shape[1]
        """How many leading scores the rule can use: those whose covariances have an inverse."""
        self._log_priors = np.log(moments.shares)[:, None]
        roots = np.tril(np.linalg.inv(lower))
        self._rule = GaussianRule(moments.means[:, : self.dimension], roots)

    def log_posteriors(self, scores: FloatArray, dimensions: Sequence[int]) -> FloatArray:
        """Return shape (dimensions, classes, rows), up to a constant a row."""
        logs = self._rule.nested(scores[:, : self.dimension], dimensions)
        logs += self._log_priors
        return logs

    def errors(self, scores: FloatArray, codes: IntArray, dimensions: Sequence[int]) -> FloatArray:
        """Return the share of rows misclassified, for each number of leading scores."""
        logs = self.log_posteriors(scores, dimensions)
        best, wrong = logs[:, 0], np.broadcast_to(codes != 0, logs[:, 0].shape)
        for h in range(1, logs.shape[1]):  # several times faster than argmax down a short axis
            wins = logs[:, h] > best
            wrong = (wins & (codes != h)) | (wrong & ~wins)
            best = np.maximum(best, logs[:, h])
        return np.count_nonzero(wrong, axis=1) / len(codes)


def _leading_factors(covariances: FloatArray, most: int) -> FloatArray:
    """Return the Cholesky factors of the largest leading blocks that all have one."""
    for d in range(most, 0, -1):
        try:
            return np.asarray(np.linalg.cholesky(covariances[:, :d, :d]))
        except np.linalg.LinAlgError:
            continue
    return covariances[:, :0, :0]


def error_rates(
    contest: Contest,
    train: Sample,
    X: FloatArray,
    codes: IntArray,
    dimensions: Sequence[int],
    rule: Rule,
) -> Iterator[Score]:
    """Fit to ``train``; score each method, and the rule on all columns, on ``X`` and ``codes``.

    A method that reaches none of the dimensions is scored on all that it has. A dimension where
    the rule is not defined, for want of rows, is left out.
    """

    def scored(
        entry: Contender, fit: FloatArray, test: FloatArray, ds: Sequence[int]
    ) -> list[Score]:
        classifier = NormalRule(fit, train.y, rule)
        ds = [d for d in ds if d <= fit.shape[1]] or [fit.shape[1]]
        ds = [d for d in ds if d <= classifier.dimension]
        errors = classifier.errors(test, codes, ds).tolist() if ds else []
        return [(entry.method, entry.order, *pair) for pair in zip(ds, errors, strict=True)]

    largest = max(dimensions)
    entries = list(contest.fit(train, largest))
    linear = [entry for entry in entries if entry.directions is not None]
    if linear:
        blocks = [entry.directions for entry in entries if entry.directions is not None]
        directions, cuts = np.vstack(blocks), np.cumsum([len(block) for block in blocks[:-1]])
        fits, tests = (np.split(directions @ rows.T, cuts.astype(int)) for rows in (train.X, X))
        for entry, fit, test in zip(linear, fits, tests, strict=True):
            yield from scored(entry, fit.T, test.T, dimensions) if len(fit) else ()
    for entry in entries:
        if hasattr(entry.model, "predict"):
            error = float(np.mean(entry.model.predict(X) != codes))
            yield entry.method, entry.order, X.shape[1], error
        elif entry.model is not None:
            fit, test = (np.asarray(entry.model.transform(r))[:, :largest] for r in (train.X, X))
            yield from scored(entry, fit, test, dimensions)
    yield from scored(Contender(NONE, NONE), train.X, X, [X.shape[1]])


def distances(contest: Contest, train: Sample, truth: FloatArray) -> Iterator[Score]:
    """Fit to ``train``, and measure how far each method's leading directions are from ``truth``."""
    for entry in contest.fit(train, len(truth)):
        directions = getattr(entry.model, "components_", entry.directions)
        if directions is None or np.shape(directions)[1] != truth.shape[1]:
            raise ValueError(
                f"Method {entry.method!r} has no components_ over the {truth.shape[1]} columns, "
                "so no distance from the true directions. Use a linear method, or a class study."
            )
        distance = subspace_distance(directions[: len(truth)], truth)
        yield entry.method, entry.order, len(truth), distance
