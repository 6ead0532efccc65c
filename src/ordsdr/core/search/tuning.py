"""A tuned fit from end to end: search on folds, then fit the choice to all the rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.moments.projection import project_rows, score_moments
from ordsdr.core.ordering.reduction import Ranking, arranged, unranked
from ordsdr.core.rules.ensemble import Ensemble, Term
from ordsdr.core.search import constants
from ordsdr.core.search.choosing import Choice, search
from ordsdr.core.search.directions import Weighted, merge_lines, shared_directions, widen
from ordsdr.core.search.fits import fit_candidates
from ordsdr.core.search.importance import permutation_importance
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.training import Training
from ordsdr.core.search.trials import Preparations, Trials
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.concordance import concordance
from ordsdr.core.selection.folds import Folds
from ordsdr.core.selection.scorers import LogLossScorer
from ordsdr.errors import InputError, Setting


def tune(
    folds: Folds,
    targets: Targets,
    preparations: Preparations,
    space: SearchSpace,
    progress: Callable[[float], None],
) -> Tuned:
    """Choose a preparation and a predictor, and fit them."""
    response = targets.response(folds)
    trials = Trials(folds, response, preparations, space.priors)
    choice = search(trials, space, lambda done: progress(0.7 * done))
    entries, weights = zip(*choice.members, strict=True)
    importances = permutation_importance(trials, choice, preparations.n_sources)
    trials.forget_rows()

    X, sources = preparations.of_all_rows(entries[0].preparation)
    whole = Training(X, response, final=True)
    models = fit_candidates(whole, [entry.candidate for entry in entries])
    components, ranking, terms = _ranked(
        list(zip(models, weights, strict=True)), whole, targets, space
    )

    importances[np.setdiff1d(np.arange(len(importances)), sources[components.any(axis=0)])] = 0
    importances = np.maximum(importances, 0) * (has_signal := choice.trust > 0.5)
    scorer, calibration = trials.scorer, None
    if isinstance(scorer, LogLossScorer):
        calibration = scorer.calibrate(choice.outputs, choice.trust)
    loss, chance_loss = _reported_losses(choice, trials, folds, targets)
    return Tuned(
        components,
        whole.mean,
        whole.sd,
        ranking,
        Ensemble(tuple(terms), *targets.units),
        calibration,
        _results(choice, trials, targets),
        int(choice.weights.argmax()),
        loss if has_signal else chance_loss,
        chance_loss,
        has_signal,
        importances / (importances.sum() or 1.0),
        targets.kind,
    )


def _ranked(
    members: Weighted, whole: Training, targets: Targets, space: SearchSpace
) -> tuple[FloatArray, Ranking, Sequence[Term]]:
    """Return the directions, best first, their ranking, and the rules as terms of their scores."""
    (first, weight), weighting = members[0], targets.sample.weighting
    support = whole.ranked("mean")
    used = np.isin(
        support, np.concatenate([np.arange(len(whole.sd))[m.columns] for m, _ in members])
    )
    least = space.n_components if isinstance(space.n_components, int) else 1
    if space.names_a_method and first.ranking is not None:
        components = widen(first, len(whole.sd))
        ranking = replace(first.ranking, slicing=targets.slicing, weighting=weighting)
        terms = [Term(np.eye(len(components)), first.rule, weight)]
    else:
        if space.n_components is None:
            least = min(used.sum(), len(whole.X) - 1, constants.MOST_CURVED_COLUMNS)
        room = constants.MOST_CURVED_COLUMNS if not space.max_features else used.sum()
        support = np.r_[support[used], support[~used]][: max(room, least)]
        components, values, terms = shared_directions(
            merge_lines(members, whole), whole, least, support
        )
        response, scores = whole.response, project_rows(whole.X, whole.mean, components)
        projected = score_moments(
            scores, response.codes, response.n_slices, response.counts, values, len(whole.varying)
        )
        before, ranking = components.copy(), unranked(projected, targets.slicing, weighting)
        ranking = arranged(components, whole.sd, ranking, space.order)
        places = ranking.eigen_rank - 1
        signs = np.sign(np.vecdot(components, before[places]))[:, None]
        terms = [replace(term, inputs=term.inputs[places] * signs) for term in terms]
    if len(components) < least:
        raise InputError(
            Setting("n_components", least),
            f" is more than the {len(components)} directions that these columns and settings "
            "give. Use a smaller number, or 'auto'.",
        )
    return components, ranking, terms


def _reported_losses(
    choice: Choice, trials: Trials, folds: Folds, targets: Targets
) -> tuple[float, float]:
    """Return the held-out loss of the choice and of chance, as ``Tuned`` describes them."""
    scorer, survival = trials.scorer, folds.sample.survival
    if survival is not None:
        ends = np.cumsum([len(split.held_out) for split in trials.splits])
        # Each fold has a scale of its own, so risks are compared by their rank within it.
        ranks = [
            (risk.argsort().argsort() + 0.5) / len(risk)
            for risk in np.split(choice.outputs[0], ends[:-1])
        ]
        rows = np.concatenate([split.held_out for split in trials.splits])
        return 1 - concordance(survival.take(rows), np.concatenate(ranks), scorer.weights), 0.5
    losses = np.array([choice.loss, np.average(scorer.chance.reported[0], weights=scorer.weights)])
    if isinstance(scorer, LogLossScorer):
        losses += scorer.unseen * (1 - losses)
    else:
        losses *= np.mean(targets.units[1] ** 2)
    return float(losses[0]), float(losses[1])


def _results(choice: Choice, trials: Trials, targets: Targets) -> dict[str, NDArray[Any]]:
    """Tabulate the candidates and their held-out losses."""
    table, names = trials.table(choice.entries), trials.preparations.names
    candidates = [entry.candidate for entry in choice.entries]
    reported = table.means(table.reported)
    columns: dict[str, Any] = {
        "preparation": [names[entry.preparation] for entry in choice.entries],
        "screening": choice.widths,
        "screened_by": [
            "none" if own.screen.count is None else own.screen.by for own in candidates
        ],
        "method": [own.method for own in candidates],
        "shrinkage": [round(own.shrinkage, 6) for own in candidates],
        "kernel": [own.kernel for own in candidates],
        "order": [own.order if isinstance(own.order, str) else "custom" for own in candidates],
        "n_components": [own.n_components for own in candidates],
        "rule": [own.rule_name for own in candidates],
        "blend": [own.blend if own.rule == "normal" else np.nan for own in candidates],
        "penalty": [own.penalty or np.nan for own in candidates],
    }
    if targets.values is None:
        columns |= {"log_loss": table.means(table.losses)[1:], "error": reported[1:]}
    else:
        del columns["blend"], columns["kernel"], columns["order"]
        mse = reported[1:] * np.mean(targets.units[1] ** 2)
        columns |= {"mse": mse, "r2": 1 - reported[1:] / max(reported[0], 1e-300)}
    columns |= {"cost": table.costs[1:] - table.costs[1:].min(), "weight": choice.weights}
    return {name: np.asarray(values) for name, values in columns.items()}
