"""Words for a fit, and the table that ``summary()`` returns."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.slicing import Slicing
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import BASELINE, COMBINED, Figures
from ordsdr.core.ordering.orders import SIGNALS, Order, signal_kinds
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.search.tuning import Tuned
from ordsdr.wording import counted

_WEIGHTINGS = {
    "none": "none",
    "counts": "counts (repeated rows)",
    "relative": "relative (rescaled to their effective size)",
}
_ORDERS = {
    "auto": "auto (by F; directions that differ only in spread come before noise)",
    "bayes_error": "bayes_error (smaller is better)",
}
_NAMED_COLUMNS = 5
_SUMMARISED = {
    "error": "error",
    "auc": "AUC",
    "rank_correlation": "rank correlation",
    "r2": "R2",
    "concordance": "concordance",
}
_RESPONSES = {
    "numbers": "continuous",
    "several": "several, each on the scale of its standard deviation",
    "times": "censored times",
}
_METHODS = {
    "ridge": "a penalised linear fit",
    "moments": "a moment method",
    "index": "a smooth fit of a few directions",
    "metric": "a smooth fit in a learned metric",
    "columns": "a smooth fit of the columns",
}
_RULES = {
    "logistic": "logistic regression",
    "cox": "ridge Cox regression",
    "process": "a Gaussian process",
    "network": "a small neural network",
    "deep network": "a neural network of two layers",
}


class Summary(pd.DataFrame):
    """A DataFrame that prints the fit's choices, kept in ``attrs``, under its rows.

    A column that is all NaN does not apply to the fit, and is not printed.
    """

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(self.dropna(axis="columns", how="all") if len(self) else self)

    def _choices(self) -> list[str]:
        return [f"{name}: {value}" for name, value in self.attrs.items()]

    def __repr__(self) -> str:
        return "\n".join([repr(self._shown()), *self._choices()])

    def _repr_html_(self) -> str | None:
        table = self._shown()._repr_html_()
        return table and f"{table}<p>{'<br>'.join(map(escape, self._choices()))}</p>"


def describe_response(slicing: Slicing) -> str:
    """Say how the response was read."""
    if slicing.groups is not None:
        return f"{len(slicing)} slices in {counted(int(slicing.groups[-1]) + 1, 'group')}"
    if slicing.labels is not None:
        return f"categorical, {len(slicing)} classes"
    return f"continuous, {len(slicing)} slices"


def describe_order(order: Order) -> str:
    """Say what the directions are ranked by."""
    if callable(order):
        return getattr(order, "__name__", type(order).__name__)
    return _ORDERS.get(order, order)


def summarise(ranking: Ranking, n_components: int, order: Order, **choices: Any) -> Summary:
    """Tabulate a ranking; directions with equal scores share a rank."""
    places = np.arange(1, len(ranking.scores) + 1)
    differs = np.append(True, ranking.scores[1:] != ranking.scores[:-1])[: len(places)]
    table = Summary(
        {
            "rank": np.maximum.accumulate(places * differs),
            "score": ranking.scores,
            "eigenvalue": ranking.projected.eigenvalues,
            "eigen_rank": ranking.eigen_rank,
            "signal": SIGNALS[signal_kinds(ranking.projected)],
            "kept": places <= n_components,
        }
    )
    table.attrs = {
        "response": describe_response(ranking.slicing),
        "order": describe_order(order),
        "weights": _WEIGHTINGS[ranking.weighting],
        **choices,
    }
    return table


def limit_of_means(ranking: Ranking) -> str:
    """Explain why a method that sees only means has no more directions."""
    slices, found = len(ranking.slicing), len(ranking.scores)
    return (
        f"the means of the {slices} classes or slices differ in {counted(found, 'dimension')} "
        "(SAVE and DR also see differences in spread)"
    )


def beyond_baseline(figures: Figures) -> str:
    """Give the figures of the baseline and of the whole model, and the interval of their gap."""
    metric, alone = METRICS[figures.metric], figures.rivals[BASELINE]
    own, error = figures.values[figures.metric], alone.gap_error
    said = f"{metric.label} {metric.show(alone.values[figures.metric])} for the baseline alone"
    if not error > 0:  # the model is the baseline, so the gap is that of the model it turned down
        if (whole := figures.rivals.get(COMBINED)) is None:
            return f"{said}, and no other column"
        own, error = whole.values[figures.metric], whole.gap_error
    gain, reach = own - alone.values[figures.metric], 1.96 * error
    verdict = "a clear gain" if gain > reach else "no clear gain"
    return (
        f"{said} and {metric.show(own)} with the other columns, {verdict}: {gain:+.3f} "
        f"(95% interval {gain - reach:+.3f} to {gain + reach:+.3f})"
    )


def describe_tuned(tuned: Tuned, chosen: dict[str, Any], names: NDArray[Any]) -> dict[str, Any]:
    """Say what a tuned fit chose and how well that predicts, a line for each label."""
    lines: dict[str, Any] = {"preparation": chosen["preparation"], "method": _method(tuned, chosen)}
    lines |= {"dimension": len(tuned.components), **_held_out(tuned.figures)}
    if tuned.figures.time is not None:
        lines["held out"] = f"later rows, along {tuned.figures.time}"
    if tuned.response in _RESPONSES:
        lines["response"] = _RESPONSES[tuned.response]
    if BASELINE in tuned.figures.rivals:
        lines["beyond the baseline"] = beyond_baseline(tuned.figures)
    lines["signal"] = "yes" if tuned.figures.has_signal else "none found on held-out rows"
    if (tuned.importances > 0).any():
        lines["signal mainly in"] = _leading(names, tuned.importances)
    return lines


def _method(tuned: Tuned, chosen: dict[str, Any]) -> str:
    used = pd.DataFrame(tuned.results).query("weight > 0")
    if (used := used[used["screening"] > 0]).empty:
        return "the baseline alone"
    if len(set(used.get("rule", []))) == 1 and (rule := chosen["rule"]) in _RULES:
        words = _RULES[rule]
    elif len(used) > 1:
        are_lines = ((used["method"] == "ridge") | (used["rule"] == "logistic")).all()
        members = "penalised linear fits" if are_lines else "predictors"
        words = f"an average of {len(used)} {members}"
    else:
        words = _METHODS[chosen["method"]]
        if chosen["method"] == "moments" and "kernel" in chosen:
            words += f" ({chosen['kernel']})"
    if len(used) == 1 and chosen["screened_by"] != "none":
        words += f", on {counted(chosen['screening'], 'screened column')}"
    if any(used.get("splines", [])):
        words += ", with a curve for each column"
    return words


def _held_out(figures: Figures) -> dict[str, str]:
    lines = {}
    for name, label in _SUMMARISED.items():
        if pd.notna(figures.values.get(name)):
            lines[f"held-out {label}"] = METRICS[name].show(figures.values[name])
    if "error" in figures.values:
        chance = METRICS["error"].show(figures.chance["error"])
        lines["held-out error"] += f" (against {chance} by chance)"
    if figures.by_response is not None:
        lines["held-out R2 of each"] = ", ".join(map(METRICS["r2"].show, figures.by_response))
    if figures.without_gross:
        sound = figures.without_gross["r2"]
        lines["held-out R2 without gross responses"] = METRICS["r2"].show(sound)
    return lines


def _leading(names: NDArray[Any], importances: FloatArray) -> str:
    """Name the columns that matter most, down to a tenth of the first one's importance."""
    top = np.argsort(-importances, kind="stable")[:_NAMED_COLUMNS]
    top = top[importances[top] >= 0.1 * importances.max()]
    return ", ".join(f"{names[j]} ({importances[j]:.0%})" for j in top)
