"""A tuned fit from end to end: search on folds, then fit the choice to all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix, Unstored
from ordsdr.core.data.ramps import RampedRows, Ramps
from ordsdr.core.heldout.folds import N_FOLDS, Folds, thin
from ordsdr.core.heldout.intervals import Intervals
from ordsdr.core.heldout.scorecard import Figures
from ordsdr.core.heldout.scorers import Calibration
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.ordering.reduction import Ranking, Reduction
from ordsdr.core.parallel import both
from ordsdr.core.rules.ensemble import Ensemble, Term
from ordsdr.core.search.choice import Choice
from ordsdr.core.search.constants import MOST_OUTPUTS
from ordsdr.core.search.evidence import Evidence, candidate_table, judge
from ordsdr.core.search.final import Recipe
from ordsdr.core.search.importance import permutation_importance
from ordsdr.core.search.response import Response, Targets
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.stages import search
from ordsdr.core.search.stand_in import AllRows
from ordsdr.core.search.training import Training
from ordsdr.core.search.trials import Preparations, Trials

# The search's prices and its luck are a few nats each, which is little beside a gain this large.
_CLEAR_GAIN, _MOST_JUDGED = 150.0, 50_000

_ORDINARY_ROWS = 3000


@dataclass(frozen=True)
class Tuned:
    """Directions, the function of their scores that predicts, and the evidence for both.

    Attributes
    ----------
    components : ndarray of shape (d, p)
        The directions, in the prepared columns' own units.
    mean, sd : ndarray of shape (p,)
        Of those columns.
    ranking : Ranking
        How the classes or slices look along each direction.
    rule : Ensemble
        From scores to log-likelihoods, or to the response.
    calibration : Calibration or None
        From log-likelihoods to probabilities.
    results : dict of ndarray
        One row a candidate.
    chosen : int
        The row of the one with the most weight.
    figures : Figures
        How well the choice predicts held-out rows.
    importances : ndarray
        Each of the user's columns' share of the rise in held-out loss when one is shuffled;
        NaN if it was not measured.
    response : {"classes", "numbers", "several", "times"}
        What was fitted.
    intervals : Intervals or None
        For one numeric response, how far it lies from the predictions.
    ramps : Ramps or None
        The last of the prepared columns, if the directions bend. A model file has them in its
        preparation.
    recipe, evidence : Recipe and Evidence, or None
        How to fit the choice again, and the rows behind the figures. A model file leaves them out.
    """

    components: FloatArray
    mean: FloatArray
    sd: FloatArray
    ranking: Ranking
    rule: Ensemble
    calibration: Calibration | None
    results: dict[str, NDArray[Any]]
    chosen: int
    figures: Figures
    importances: FloatArray
    response: str
    intervals: Intervals | None = None
    ramps: Unstored[Ramps | None] = None
    recipe: Unstored[Recipe | None] = None
    evidence: Unstored[Evidence | None] = None

    @property
    def loadings(self) -> FloatArray:
        """The directions, from standardised columns to standardised scores."""
        along = self.ranking.projected
        spreads = np.sqrt(along.between + along.shares @ along.variances)
        return self.components * self.sd / np.where(spreads > 0, spreads, 1.0)[:, None]


def tune(
    folds: Folds,
    targets: Targets,
    preparations: Preparations,
    space: SearchSpace,
    progress: Callable[[float], None],
    all_rows: AllRows | None = None,
) -> Tuned:
    """Choose a preparation and a predictor, and fit them; the folds may sample ``all_rows``."""
    given, is_gross = targets.values, gross_rows(folds, targets, preparations)
    folds = folds.without(is_gross)
    targets = without_values(targets, np.flatnonzero(is_gross[folds.source]))
    response = targets.response(folds)
    trials, choice = _search_until_clear(folds, response, preparations, space, progress)
    recipe, chosen = Recipe(choice.finalists(), space), choice.entries[0].preparation
    importances = permutation_importance(trials, choice, preparations.n_sources)
    is_large = trials.folds(chosen)[0].training.is_large
    # The recipe that is kept serves other rows, so only this copy goes on from the folds.
    resumed = Recipe(choice.finalists([own.training for own in trials.folds(chosen)]), space)
    trials.forget_rows()  # before the final fit asks for memory of its own

    def finish() -> tuple[Matrix, IntArray, Reduction, Sequence[Term], Ramps | None]:
        every, sources = preparations.of_all_rows(chosen)
        X, own = every, response
        kept = np.flatnonzero(~is_gross & preparations.learns_from(chosen))
        if len(kept) < len(is_gross):
            X, own = X[kept], response.take(kept)
        rows = Training(X, own, final=True, sources=sources)
        stand_in = all_rows.stand_in(rows, targets) if all_rows else None
        return every, sources, *resumed.fit(rows, targets, stand_in)

    measure = partial(judge, trials, choice, folds, targets, given)
    outcome, finished = both(measure, finish, is_large)
    X, sources, found, terms, ramps = finished
    calibration = outcome.calibration
    if calibration and all_rows and space.priors is None:
        counts = found.ranking.projected.counts
        calibration = replace(calibration, priors=counts / counts.sum())
    terms = [replace(term, weight=outcome.factor * term.weight) for term in terms]
    sources = sources if ramps is None else np.r_[sources, sources[ramps.sources]]
    is_used = np.bincount(sources, found.directions.any(axis=0), len(importances)) > 0
    importances = np.maximum(importances, 0) * is_used * outcome.figures.has_signal
    rule = Ensemble(tuple(terms), *targets.units)

    def fitted(places: IntArray) -> FloatArray:
        rows = X[places] if ramps is None else RampedRows(X[places], ramps)
        return rule(project_rows(rows, found.mean, found.directions))[:, 0]

    share = float(np.mean([len(own.train) for own in trials.splits]) / len(folds.rows))
    return Tuned(
        found.directions,
        found.mean,
        found.sd,
        found.ranking,
        rule,
        calibration,
        candidate_table(choice, trials, targets),
        choice.leader,
        outcome.figures,
        importances / (importances.sum() or 1.0),
        targets.kind,
        outcome.evidence.intervals(fitted, share),
        ramps,
        recipe,
        outcome.evidence,
    )


def without_values(targets: Targets, rows: IntArray) -> Targets:
    """Put the median in rows that nothing is fitted to, so that they do not set the units."""
    if targets.values is None or not len(rows):
        return targets
    values = targets.values.copy()
    values[rows] = np.median(values, axis=0)
    return replace(targets, values=values)


def _search_until_clear(
    folds: Folds,
    response: Response,
    preparations: Preparations,
    space: SearchSpace,
    progress: Callable[[float], None],
) -> tuple[Trials, Choice]:
    """Search, and again on more held-out rows if the gain over chance is too small to choose by."""
    trials = Trials(folds, response, preparations, space.priors)
    choice = search(trials, space, lambda done: progress(0.6 * done))
    card, available = trials.card, sum(len(held_out) for _, held_out in folds.splits)
    judged = len(card.places)
    room = min(available, _MOST_JUDGED, MOST_OUTPUTS // response.n_outputs)
    if 2 * judged > room or (gain := card.gain(card.predictions(choice.outputs))) >= _CLEAR_GAIN:
        return trials, choice
    wanted = min(room, round(2 * judged * _CLEAR_GAIN / max(gain, 1.0)))
    trials = Trials(folds, response, preparations, space.priors, wanted)
    return trials, search(trials, space, lambda done: progress(0.6 + 0.2 * done))


def gross_rows(folds: Folds, targets: Targets, preparations: Preparations) -> NDArray[np.bool_]:
    """Flag those of the folds' outlying rows that a fit without them does not see coming.

    The response is put on a scale that turns logarithmic far out, where no one row decides a fit.
    A row is explained if its held-out prediction there gets at least half way to it.
    """
    is_outlying, is_gross = folds.is_outlying, np.zeros(len(folds.rows), bool)
    if targets.values is None or not is_outlying.any():
        return is_gross
    values, response = targets.values[folds.rows], targets.response(folds)
    if not (spread := values[~is_outlying].std(axis=0)).all():
        return is_gross
    tamed = np.arcsinh((values - np.median(values, axis=0)) / (3 * spread))

    ordinary = np.flatnonzero(~is_outlying)
    kept, _ = thin(response.codes[ordinary], _ORDINARY_ROWS)
    rows = np.r_[ordinary[kept], np.flatnonzero(is_outlying)]
    codes = (np.arange(len(rows)) if folds.groups is None else folds.groups[rows]) % N_FOLDS
    splits = [(np.sort(rows[codes != k]), np.sort(rows[codes == k])) for k in np.unique(codes)]
    shuffled, scale = replace(folds, splits=splits, time=None), tamed[rows].std(axis=0)
    trials = Trials(
        shuffled, replace(response, numbers=tamed / scale), preparations, None, len(rows)
    )
    places = trials.card.places
    predicted = search(trials, SearchSpace(), lambda _: None).outputs.T * scale

    misses = np.abs(tamed[places] - predicted) > np.abs(tamed[places]) / 2
    is_beyond = np.abs(tamed[places]) > np.abs(tamed[~is_outlying]).max(axis=0)
    is_gross[places] = (misses & is_beyond).any(axis=1)
    # A slice that has no other rows is no accident.
    return is_gross & np.isin(response.codes, response.codes[~is_gross])
