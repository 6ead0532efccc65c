"""Tune a regressor: directions, then a smooth function of their scores, on held-out folds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.moments.projection import column_moments, project_rows, projected_moments
from ordsdr.core.ordering.canonical import orientation
from ordsdr.core.ordering.criteria import f_statistic
from ordsdr.core.ordering.reduction import unranked
from ordsdr.core.rules.spline import Spline, SplineBasis, regress
from ordsdr.core.search.index_learner import (
    MOST_REFINED,
    SEARCH_ROWS,
    IndexLearner,
    Source,
    Space,
    spaced,
)
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.tuned import FINAL_ROWS, Tuned, final_centres
from ordsdr.core.selection.folds import Folds, scoring_limit
from ordsdr.core.selection.holdout import varies
from ordsdr.core.selection.losses import CVLosses

_RIDGES = tuple(10.0 ** np.arange(4.5, -4.1, -0.5))
_PATH = [6, 4, 3, 2, 1]
# For each power of the radial function; the first of each is nearly a plane.
_SMOOTHINGS = {3: (100.0, 10.0, 1.0, 0.1, 0.01, 1e-3, 1e-5), 1: (30.0, 3.0, 0.3, 0.03)}
_MOST_COLUMNS, _MOST_AXES = 64, 30
_SIGNAL_MARGIN = 4.0


@dataclass(frozen=True)
class Candidate:
    """Directions and a link; ``power`` is the spline's, or 0 for ridge regression's own line."""

    source: Source
    power: int = 0
    smoothing: float = 0.0

    @property
    def handicap(self) -> float:
        """The held-out loss, in nats, that the candidate must save to pay for its complexity."""
        screened = self.source.space.screen.count is not None
        return screened + (self.power > 0) + np.log(min(self.source.n_components, 20))


def _centres(n_components: int) -> int:
    return min(160, 30 * n_components)


def _link(
    sample: Sample, scores: FloatArray, power: int, smoothings: Sequence[float], n_centres: int
) -> Spline:
    weights = weights_of(sample)
    basis = SplineBasis.spanning(scores, weights, n_centres, power)
    return regress(basis, scores, sample.y[:, None], weights, smoothings)


class _Search:
    """Held-out predictions of every candidate tried so far."""

    def __init__(self, folds: Folds, n_components: int | Literal["auto"] | None) -> None:
        sample = folds.sample
        n, p = sample.X.shape
        self.trains: list[Sample] = []
        held_out, weights = [], []
        scored = folds.scored(strata_of(sample), scoring_limit(n))
        for (train, _), rows, own in zip(folds.splits, *scored, strict=True):
            part = sample.take(train[:: max(1, -(-len(train) // max(SEARCH_ROWS, 5 * p)))])
            if np.ptp(part.y) == 0:
                part = sample.take(train)
            if np.ptp(part.y) > 0 and varies(part.X, np.arange(len(part.y))):
                self.trains.append(part)
                held_out.append(rows)
                weights.append(own)
        if not self.trains:
            raise ValueError(
                f"None of the {len(folds.splits)} folds of these {n} distinct samples leaves "
                "training rows in which both X and y vary. Give more rows."
            )
        self.held_out = [sample.X[rows] for rows in held_out]
        self.truth, self.weights = sample.y[np.concatenate(held_out)], np.concatenate(weights)
        self.levels = [np.average(part.y, weights=part.weights) for part in self.trains]
        self.asked = n_components
        self.path, self.n_steps = _PATH, 2
        if isinstance(n_components, int):
            size = min(n_components, MOST_REFINED)
            self.path, self.n_steps = [min(size + 2, MOST_REFINED), size, size], 3
        self.errors: dict[Candidate, FloatArray] = {}

    def spaces(self, n_varying: int) -> Iterable[tuple[Space, bool]]:
        """Yield each space, and whether index models are fitted in it."""
        room = max(4, min(_MOST_COLUMNS, 2 * min(len(part.y) for part in self.trains) // 3))
        least = self.asked if isinstance(self.asked, int) else 1
        room = max(room, least)
        yield Space(), n_varying <= room
        if n_varying > room:
            yield Space(n_axes=max(least, min(room, _MOST_AXES))), True
            yield Space(Screen(max(least, room // 4), "spread")), True
            yield Space(Screen(room, "spread")), True

    def run(self, n_varying: int) -> None:
        """Try every space."""
        learners: list[IndexLearner] = []
        for space, indexed in self.spaces(n_varying):
            if space.n_axes is None:
                learners = [self.learner(part, space) for part in self.trains]
                if self.asked in ("auto", 1):
                    self._try_ridge(learners, space)
            else:
                learners = [learner.on_axes(space.n_axes) for learner in learners]
            if indexed:
                self._try_index(learners, space, space.screen.count or n_varying)

    def learner(self, sample: Sample, space: Space) -> IndexLearner:
        """Prepare to find directions in ``space``."""
        return IndexLearner(sample, space, self.path, self.n_steps)

    def _add(self, candidates: list[Candidate], parts: list[FloatArray]) -> None:
        squares = (np.vstack(parts).T - self.truth) ** 2
        self.errors.update(zip(candidates, squares, strict=True))

    def _try_ridge(self, learners: list[IndexLearner], space: Space) -> None:
        lines = [Candidate(Source(space, "ridge", 1, ridge)) for ridge in _RIDGES]
        parts = [
            level + project_rows(X, learner.mean, learner.ridges(_RIDGES))
            for learner, X, level in zip(learners, self.held_out, self.levels, strict=True)
        ]
        self._add(lines, parts)
        best = min(lines, key=lambda line: float(f"{self.errors[line] @ self.weights:.6g}"))
        self._try_links(learners, best.source)

    def _try_index(self, learners: list[IndexLearner], space: Space, n_columns: int) -> None:
        rank = min(max(learner.rank for learner in learners), space.n_axes or n_columns)
        sizes = self.path if self.asked == "auto" else [self.asked] if self.asked else []
        for size in sorted(size for size in sizes if isinstance(size, int) and size <= rank):
            self._try_links(learners, Source(space, "index", size))
        if space.n_axes is None and not isinstance(self.asked, int):
            self._try_links(learners, Source(space, "columns", n_columns))

    def _try_links(self, learners: list[IndexLearner], source: Source) -> None:
        size, fewest = source.n_components, min(len(part.y) for part in self.trains)
        # A cubic spends d + 1 centres on its side conditions; the other has kinks at its centres.
        cubic = 2 * size + 2 <= min(fewest, _centres(size))
        powers = [3] * cubic + [1] * (size > 2 or not cubic)
        parts = []
        for learner, part, X in zip(learners, self.trains, self.held_out, strict=True):
            directions = learner.directions(source)
            scores, new = (project_rows(rows, learner.mean, directions) for rows in (part.X, X))
            links = [_link(part, scores, k, _SMOOTHINGS[k], _centres(size)) for k in powers]
            parts.append(np.hstack([link(new) for link in links]))
        self._add([Candidate(source, k, s) for k in powers for s in _SMOOTHINGS[k]], parts)

    def ledger(self) -> CVLosses[Candidate | None]:
        """Enter the squared errors, in nats of a normal with the best candidate's variance."""
        levels = np.repeat(self.levels, [len(X) for X in self.held_out])
        squares = np.array([(levels - self.truth) ** 2, *self.errors.values()])
        means = squares @ self.weights / self.weights.sum()
        variance = max(means.min(), 1e-8 * means[0], 1e-300)
        ledger: CVLosses[Candidate | None] = CVLosses(self.weights)
        handicaps = [-_SIGNAL_MARGIN, *(candidate.handicap for candidate in self.errors)]
        ledger.add([None, *self.errors], squares / (2 * variance), squares, handicaps)
        return ledger


def tune_regressor(folds: Folds, n_components: int | Literal["auto"] | None) -> Tuned:
    """Choose directions and a link, and fit them to all the rows."""
    if folds.sample.weights is not None:  # penalties are set against independent observations
        sample = replace(folds.sample, weights=folds.weights * folds.worth)
        folds = replace(folds, sample=sample, worth=1.0)
    sample = folds.sample
    search = _Search(folds, n_components)
    whole = search.learner(sample, Space())
    search.run(whole.working.n_varying)
    if not search.errors:
        raise ValueError(
            f"n_components={n_components}, but the training folds of X vary in fewer dimensions "
            f"than that (X itself in {whole.rank}). Use a smaller number, or 'auto'."
        )
    ledger = search.ledger()
    sizes = np.array([0, *(candidate.source.n_components for candidate in search.errors)])
    place = ledger.smallest(sizes, sizes > 0) - 1
    chosen = list(search.errors)[place]

    space = chosen.source.space
    learner = search.learner(sample, space) if space.screen.count else whole.on_axes(space.n_axes)
    components, link = _fit(learner, sample, chosen, whole.working.sd)
    slicing, codes = slice_sample(sample, SlicePlan())
    scores = project_rows(sample.X, whole.mean, components)
    moments = column_moments(scores, codes, len(slicing), sample.weights)
    projected = projected_moments(*moments, None, sample.X.shape[1])
    ranking = unranked(projected, slicing, sample.weighting)
    return Tuned(
        components=components,
        mean=whole.mean,
        sd=whole.working.sd,
        ranking=replace(ranking, scores=f_statistic(projected)),
        rule=link,
        calibration=None,
        results=_results(ledger, whole.working.n_varying),
        chosen=place,
        loss=ledger.bias_corrected_loss(),
        chance_loss=float(ledger.means(ledger.reported)[0]),
        has_signal=ledger.leader() > 0,
    )


def _fit(
    learner: IndexLearner, sample: Sample, chosen: Candidate, sd: FloatArray
) -> tuple[FloatArray, Spline]:
    directions = learner.directions(chosen.source)
    signs = orientation(directions, sd)[:, None]
    directions *= signs
    if chosen.source.method == "ridge":
        scores = project_rows(sample.X, learner.mean, directions)[:, 0]
        spread = np.sqrt(np.average(scores**2, weights=sample.weights)) or 1.0
        directions /= spread
        if chosen.power == 0:
            level = np.array([np.average(sample.y, weights=sample.weights)])
            return directions, Spline(SplineBasis(np.empty((0, 1)), 1.0, 1), signs * spread, level)
    part = spaced(sample, FINAL_ROWS)
    scores = project_rows(part.X, learner.mean, directions)
    n_centres = final_centres(_centres(len(directions)))
    return directions, _link(part, scores, chosen.power, [chosen.smoothing], n_centres)


def _results(ledger: CVLosses[Candidate | None], n_varying: int) -> dict[str, NDArray[Any]]:
    candidates = [candidate for candidate in ledger.candidates if candidate is not None]
    sources = [candidate.source for candidate in candidates]
    squares = ledger.means(ledger.reported)
    columns: dict[str, Any] = {
        "screening": [source.space.screen.count or n_varying for source in sources],
        "principal_axes": [source.space.n_axes or np.nan for source in sources],
        "method": [source.method for source in sources],
        "ridge": [source.ridge or np.nan for source in sources],
        "n_components": [source.n_components for source in sources],
        "link": [{0: "line", 1: "linear spline", 3: "cubic spline"}[c.power] for c in candidates],
        "smoothing": [candidate.smoothing or np.nan for candidate in candidates],
        "mse": squares[1:],
        "r2": 1 - squares[1:] / max(squares[0], 1e-300),
        "cost": ledger.costs[1:] - ledger.costs[1:].min(),
    }
    return {name: np.asarray(values) for name, values in columns.items()}
