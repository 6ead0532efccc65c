"""The answer about a fit in a few sentences, for the top of the page and of the terminal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ordsdr.core.data.sample import weights_of
from ordsdr.core.search.tuning import Tuned
from ordsdr.estimators.tuned.base import held_out_r2
from ordsdr.evaluation.metrics import METRICS
from ordsdr.evaluation.scorecard import DOMINANT_SHARE, Result, Scorecard
from ordsdr.wording import counted

_NAMED_COLUMNS = 5
# The measures that are quoted, by the one that ranks results.
_QUOTED = {
    "error": ("error", "auc"),
    "log_loss": ("auc", "log_loss"),
    "r2": ("r2", "rmse"),
    "concordance": ("concordance",),
}


@dataclass(frozen=True)
class Conclusion:
    """What a fit found, in plain text.

    Attributes
    ----------
    has_signal : bool or None
        Whether held-out rows are predicted clearly better than by chance; None if none could be
        held out.
    headline : str
        How many directions there are, and how well they predict.
    lines : list of str
        How that compares with all the columns and with chance, and which columns matter.
    preparation : list of str
        What was done to the columns.
    """

    has_signal: bool | None
    headline: str
    lines: list[str]
    preparation: list[str]

    @classmethod
    def unchecked(cls, reason: Exception, preparation: list[str]) -> Self:
        """Say that no rows could be held out."""
        return cls(
            None, "This fit could not be checked on held-out rows.", [str(reason)], preparation
        )

    @classmethod
    def of(
        cls,
        card: Scorecard,
        own: Result,
        unreduced: Result,
        chance: Result,
        target: str,
        columns: pd.DataFrame,
        preparation: list[str],
    ) -> Self:
        """Put a model's held-out result beside those of all the columns and of chance."""

        def figures(result: Result) -> str:
            values = {n: card.measure(n, result.predictions)[0] for n in _QUOTED[card.metric]}
            return _quoted(values)

        has_signal = card.beats_chance(own.predictions)
        headline = _headline(has_signal, own.n_components, target, figures(own))
        rest = f"all {unreduced.n_components:,} columns"
        if not has_signal:
            lines = [
                f"Chance gives {figures(chance)}.",
                f"A plain model of {rest} gives {figures(unreduced)}.",
            ]
            if card.beats_chance(unreduced.predictions):
                lines.append("That model does beat chance, so another method may find the signal.")
            return cls(False, headline, lines, preparation)
        relation = ("worse than", "not clearly different from", "better than")[
            1 + card.lead(own, unreduced)
        ]
        lines = [
            f"That is {relation} a plain model of {rest} ({figures(unreduced)}).",
            f"Chance gives {figures(chance)}.",
        ]
        if card.metric == "log_loss" and card.n_classes == 2:
            lines.append(_rare_class(card, own))
        return cls(True, headline, lines + _listed(columns), preparation)

    @classmethod
    def of_search(cls, tuned: Tuned, target: str, n_columns: int, columns: pd.DataFrame) -> Self:
        """Say the same from the rows that a tuned fit held out itself."""
        own, linear, chance = _search_figures(tuned)
        target = "the responses" if tuned.response == "several" else target
        headline = _headline(tuned.has_signal, len(tuned.components), target, own)
        if not tuned.has_signal:
            return cls(False, headline, ["No candidate did clearly better than that."], [])
        lines = [f"A linear model of all {n_columns:,} columns gives {linear}."] * bool(linear)
        lines.append(f"Chance gives {chance}.")
        if tuned.response == "classes" and tuned.chance_loss <= 1 - DOMINANT_SHARE:
            lines.append("Most rows are in one class, so error rates say little.")
        return cls(True, headline, lines + _listed(columns), [])


def _headline(has_signal: bool, count: int, target: str, figures: str) -> str:
    directions = counted(count, "direction")
    if has_signal:
        return f"{directions} predict{'s' * (count == 1)} {target} on held-out rows: {figures}."
    found = f"the {directions} may be noise" if count else "no direction was found"
    return f"No clear gain over chance: {found} ({figures})."


def _quoted(values: dict[str, float]) -> str:
    return ", ".join(f"{METRICS[n].label} {METRICS[n].show(v)}" for n, v in values.items())


def _search_figures(tuned: Tuned) -> list[str]:
    """Quote the figures of the choice, of a linear rule (if one was tried) and of chance."""
    loss, table = np.array([tuned.loss, tuned.linear_loss, tuned.chance_loss]), pd.DataFrame()
    if tuned.response == "classes":
        table["error"] = loss
        if tuned.has_signal and np.isfinite(tuned.auc):
            table["auc"] = tuned.auc, tuned.linear_auc, 0.5
    elif tuned.response == "times":
        table["concordance"] = 1 - loss
    else:
        table["r2"] = held_out_r2(loss, tuned.chance_loss)
        if tuned.response == "numbers":
            table["rmse"] = np.sqrt(loss)
    return [_quoted(row.dropna().to_dict()) for _, row in table.iterrows()]


def _rare_class(card: Scorecard, own: Result) -> str:
    """Say what the model is worth for finding the rarer of two classes."""
    truth, weights = card.truth, weights_of(card.truth)
    probabilities = own.predictions.probabilities
    assert probabilities is not None
    assert truth.labels is not None
    rare = np.bincount(truth.y, weights).argmin()
    order = np.argsort(-probabilities[:, rare], kind="stable")
    hits, top = (weights * (truth.y == rare))[order], np.cumsum(weights[order]) / weights.sum()
    found = np.interp(0.1, top, np.cumsum(hits)) / hits.sum()
    return (
        f"Only {hits.sum() / weights.sum():.1%} of the rows are in class {truth.labels[rare]}, so "
        f"error rates say little. The likeliest tenth of the rows holds {found:.0%} of that class."
    )


def _listed(columns: pd.DataFrame) -> list[str]:
    """Name any leading columns, down to a tenth of the first one's figure."""
    if columns.empty:
        return []
    sizes = columns.iloc[:, 1]
    names = ", ".join(columns["column"][sizes >= 0.1 * sizes.iloc[0]].head(_NAMED_COLUMNS))
    which = "that matter most" if "importance" in columns else "of largest weight"
    return [f"Columns {which}: {names}."]
