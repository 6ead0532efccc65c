"""A tuned fit from end to end: search on folds, then fit the choice to all the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, Unstored
from ordsdr.core.heldout.folds import Folds
from ordsdr.core.heldout.scorers import Calibration, LogLossScorer
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.rules.ensemble import Ensemble
from ordsdr.core.search.evidence import (
    candidate_table,
    held_out_aucs,
    held_out_losses,
    permutation_importance,
)
from ordsdr.core.search.final import Recipe
from ordsdr.core.search.response import Targets
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.stages import search
from ordsdr.core.search.stand_in import AllRows
from ordsdr.core.search.training import Training
from ordsdr.core.search.trials import Preparations, Trials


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
    loss, chance_loss : float
        On held-out rows, allowing for the choice, and when X is ignored: the error rate, the
        squared error, or for censored times 1 less the concordance.
    has_signal : bool
        Whether the best candidate clearly beat ignoring X.
    importances : ndarray
        Each of the user's columns' share of the rise in held-out loss when one is shuffled;
        NaN if it was not measured.
    response : {"classes", "numbers", "several", "times"}
        What was fitted.
    linear_loss : float
        The same loss for the best linear rule of all the columns; NaN if none was tried.
    auc, linear_auc : float
        The held-out AUC of the choice and of that rule; NaN unless there are two classes.
    recipe : Recipe or None
        How to fit the choice again. A model file leaves it out.
    """

    components: FloatArray
    mean: FloatArray
    sd: FloatArray
    ranking: Ranking
    rule: Ensemble
    calibration: Calibration | None
    results: dict[str, NDArray[Any]]
    chosen: int
    loss: float
    chance_loss: float
    has_signal: bool
    importances: FloatArray
    response: str
    linear_loss: float = nan
    auc: float = nan
    linear_auc: float = nan
    recipe: Unstored[Recipe | None] = None


def tune(
    folds: Folds,
    targets: Targets,
    preparations: Preparations,
    space: SearchSpace,
    progress: Callable[[float], None],
    all_rows: AllRows | None = None,
) -> Tuned:
    """Choose a preparation and a predictor, and fit them; the folds may sample ``all_rows``."""
    response = targets.response(folds)
    trials = Trials(folds, response, preparations, space.priors)
    choice = search(trials, space, lambda done: progress(0.7 * done))
    importances = permutation_importance(trials, choice, preparations.n_sources)
    trials.forget_rows()

    entries, weights = zip(*choice.members, strict=True)
    recipe = Recipe([entry.candidate for entry in entries], weights, space)
    X, sources = preparations.of_all_rows(entries[0].preparation)
    rows = Training(X, response, final=True)
    found, terms = recipe.fit(rows, targets, all_rows.stand_in(rows, targets) if all_rows else None)

    calibration, has_signal = None, choice.trust > 0.5
    if isinstance(trials.scorer, LogLossScorer):
        calibration = trials.scorer.calibrate(choice.fitted_outputs, choice.trust)
        if all_rows and space.priors is None:
            counts = found.ranking.projected.counts
            calibration = replace(calibration, priors=counts / counts.sum())
    is_used = np.bincount(sources, found.directions.any(axis=0), len(importances)) > 0
    importances = np.maximum(importances, 0) * is_used * has_signal
    loss, linear_loss, chance_loss = held_out_losses(choice, trials, folds, targets).tolist()
    auc, linear_auc = held_out_aucs(choice, trials)
    return Tuned(
        found.directions,
        found.mean,
        found.sd,
        found.ranking,
        Ensemble(tuple(terms), *targets.units),
        calibration,
        candidate_table(choice, trials, targets),
        int(choice.weights.argmax()),
        loss if has_signal else chance_loss,
        chance_loss,
        has_signal,
        importances / (importances.sum() or 1.0),
        targets.kind,
        linear_loss,
        auc,
        linear_auc,
        recipe,
    )
