"""What the held-out rows of a search say about its choice, in the user's units."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.survival import Survival
from ordsdr.core.search.choosing import Choice
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.trials import Trials
from ordsdr.core.selection.concordance import concordance
from ordsdr.core.selection.folds import Folds
from ordsdr.core.selection.scorers import LogLossScorer


def held_out_figures(
    choice: Choice, trials: Trials, folds: Folds, targets: Targets
) -> dict[str, FloatArray]:
    """Measure the choice, the best linear rule of all the columns, and chance, in that order.

    ``"loss"`` is as ``Tuned`` describes it, and two classes also get an ``"auc"``. The linear rule
    has NaN if the search tried none.
    """
    scorer, survival = trials.scorer, folds.sample.survival
    lines = [
        entry
        for entry in trials.entries
        if entry.candidate.is_linear and entry.candidate.screen.count is None
    ]
    line = min(lines, key=lambda entry: entry.losses @ scorer.weights, default=None)
    outputs = [choice.outputs, None if line is None else line.outputs]
    if survival is not None:
        held_out = survival.take(np.concatenate([split.held_out for split in trials.splits]))
        risks = [own if own is None else _ranks_in_folds(own[0], trials) for own in outputs]
        return {"loss": 1 - _concordances(held_out, risks, scorer.weights)}

    shares = scorer.weights / scorer.weights.sum()
    # The linear rule was picked from several too, and must allow for that as the choice does.
    of_line = np.nan
    if line is not None:
        of_line = max(line.reported @ shares, trials.table(lines).bias_corrected_loss())
    losses = np.array([choice.loss, of_line, scorer.chance.reported[0] @ shares])
    if not isinstance(scorer, LogLossScorer):
        return {"loss": losses * np.mean(targets.units[1] ** 2)}
    figures = {"loss": losses + scorer.unseen * (1 - losses)}
    if len(scorer.priors) == 2:  # the AUC is the concordance when one class "happens first"
        order = Survival(scorer.labels == 1, np.where(scorer.labels == 1, 0.0, 1.0))
        odds = [own if own is None else (own[1] - own[0]).astype(float) for own in outputs]
        figures["auc"] = _concordances(order, odds, scorer.weights)
    return figures


def _ranks_in_folds(risks: NDArray[Any], trials: Trials) -> FloatArray:
    """Each fold has a scale of its own, so risks are compared by their rank within it."""
    parts = np.split(risks, np.cumsum([len(split.held_out) for split in trials.splits[:-1]]))
    return np.concatenate([(own.argsort().argsort() + 0.5) / len(own) for own in parts])


def _concordances(times: Survival, risks: list[Any], weights: FloatArray) -> FloatArray:
    """Return the concordance of each of the risks, and then that of chance."""
    found = [np.nan if own is None else concordance(times, own, weights) for own in risks]
    return np.array([*found, 0.5])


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
