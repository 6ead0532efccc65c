"""A tuned fit from end to end: search on folds, then fit the choice to all the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordsdr.core.rules.ensemble import Ensemble
from ordsdr.core.search.evidence import candidate_table, held_out_aucs, held_out_losses
from ordsdr.core.search.final import Recipe
from ordsdr.core.search.importance import permutation_importance
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.stages import search
from ordsdr.core.search.stand_in import AllRows
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.training import Training
from ordsdr.core.search.trials import Preparations, Trials
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.folds import Folds
from ordsdr.core.selection.scorers import LogLossScorer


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
