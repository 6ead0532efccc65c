"""Words for a fit, and the table that ``summary()`` returns."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.data.slicing import Slicing
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import BASELINE, COMBINED, Figures
from ordsdr.core.ordering.orders import SIGNALS, Order, signal_kinds
from ordsdr.core.ordering.reduction import Ranking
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
