"""What the held-out rows of a search say about its choice, in the user's units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.survival import Survival
from ordsdr.core.search.choosing import Choice
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.trials import Entry, Trials
from ordsdr.core.selection.concordance import concordance
from ordsdr.core.selection.folds import Folds
from ordsdr.core.selection.scorers import LogLossScorer


def held_out_losses(choice: Choice, trials: Trials, folds: Folds, targets: Targets) -> FloatArray:
    """Return the ``loss``, ``linear_loss`` and ``chance_loss`` that ``Tuned`` describes."""
    scorer, survival, lines = trials.scorer, folds.sample.survival, _lines(trials)
    if survival is not None:
        times = survival.take(np.concatenate([split.held_out for split in trials.splits]))
        risks = [_ranks_in_folds(own[0], trials) for own in _outputs(choice, lines)]
        return 1 - np.append(_concordances(times, risks, scorer.weights), 0.5)
    shares, of_line = scorer.weights / scorer.weights.sum(), np.nan
    if lines:  # This rule was picked from several too, and allows for that as the choice does.
        corrected = trials.table(lines).bias_corrected_loss(np.arange(len(lines) + 1) > 0)
        of_line = max(lines[0].reported @ shares, corrected)
    losses = np.array([choice.loss, of_line, scorer.chance.reported[0] @ shares])
    if isinstance(scorer, LogLossScorer):
        return losses + scorer.unseen * (1 - losses)
    return losses * np.mean(targets.units[1] ** 2)


def held_out_aucs(choice: Choice, trials: Trials) -> list[float]:
    """Return its ``auc`` and ``linear_auc``: the concordance when one class "happens first"."""
    scorer = trials.scorer
    if not isinstance(scorer, LogLossScorer) or len(scorer.priors) != 2:
        return [np.nan, np.nan]
    times = Survival(scorer.labels == 1, np.where(scorer.labels == 1, 0.0, 1.0))
    odds = [(own[1] - own[0]).astype(float) for own in _outputs(choice, _lines(trials))]
    return _concordances(times, odds, scorer.weights)


def _lines(trials: Trials) -> list[Entry]:
    """List the linear rules of all the columns, best first."""
    lines = [e for e in trials.entries if e.candidate.is_linear and not e.candidate.screen.count]
    return sorted(lines, key=lambda entry: entry.losses @ trials.scorer.weights)


def _outputs(choice: Choice, lines: list[Entry]) -> list[NDArray[Any]]:
    return [choice.outputs, *(entry.outputs for entry in lines[:1])]


def _ranks_in_folds(risks: NDArray[Any], trials: Trials) -> FloatArray:
    """Each fold has a scale of its own, so risks are compared by their rank within it."""
    parts = np.split(risks, np.cumsum([len(split.held_out) for split in trials.splits[:-1]]))
    return np.concatenate([(own.argsort().argsort() + 0.5) / len(own) for own in parts])


def _concordances(times: Survival, risks: list[FloatArray], weights: FloatArray) -> list[float]:
    """Return the concordance of the choice's risks, and of the linear rule's or else NaN."""
    return [*(concordance(times, own, weights) for own in risks), np.nan][:2]


def candidate_table(choice: Choice, trials: Trials, targets: Targets) -> dict[str, NDArray[Any]]:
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
