"""Held-out predictions against what was observed."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import auc, confusion_matrix, roc_curve

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.errors import InputError
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.comparison import compare
from ordsdr.evaluation.effects import class_of_interest
from ordsdr.evaluation.models import orders_for, response_name
from ordsdr.plot.displays.points import draw_points
from ordsdr.plot.style import (
    BLACK,
    BLUE,
    GREY,
    VERMILION,
    caption,
    class_name,
    date_ticks,
    legend_below,
    new_axes,
    plain,
    series_style,
)

_MOST_CURVES, _MOST_CLASSES, _MOST_NUMBERED, _MOST_TICKS = 7, 30, 12, 300
# Longer series are averaged over this many periods: numbers, and the shares of a class.
_MOST_PERIODS, _MOST_SHARES = 400, 25
_DIAGONAL: dict[str, Any] = {"color": GREY, "lw": 1, "ls": ":"}


class PredictionsDisplay:
    """How held-out rows were predicted.

    ``kind`` is ``"confusion"``, ``"roc"`` or ``"calibration"`` for classes; ``"observed"`` or
    ``"residuals"`` for numbers; and ``"survival"``, Kaplan-Meier curves by risk group, for
    censored times. The first of each is the default. Predictions that have a ``period``, as the
    report's do for a series, also offer ``"series"``.

    Parameters
    ----------
    predictions : DataFrame
        The rows of one method and order, from the ``predictions`` of :func:`ordsdr.compare`.
    response_name : str, default="y"
        For the axes.

    Attributes
    ----------
    ax_, figure_ : Axes and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from ordsdr import SIR
    >>> from ordsdr.plot import PredictionsDisplay
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> PredictionsDisplay.from_estimator(SIR(1), X, y, kind="roc").ax_.get_ylabel()
    'True positive rate'
    """

    def __init__(self, predictions: pd.DataFrame, *, response_name: str = "y") -> None:
        if "method" in predictions and predictions.groupby(["method", "order"]).ngroups > 1:
            raise InputError("These are the predictions of several methods or orders. Select one.")
        self.predictions = predictions
        self.response_name = response_name

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any,
        *,
        kind: str | None = None,
        cv: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Cross-validate a clone of ``estimator`` with :func:`ordsdr.compare`, and draw that."""
        result = compare({"": estimator}, X, y, cv=cv, sample_weight=sample_weight, groups=groups)
        own = result.predictions.groupby(["method", "order"])
        table = own.get_group(("", next(iter(orders_for(estimator)))))
        return cls(table, response_name=response_name(y)).plot(ax, kind=kind)

    @property
    def kinds(self) -> dict[str, Callable[[Axes, pd.DataFrame, str], None]]:
        """The figures that suit these predictions."""
        if "risk" in self.predictions:
            return {"survival": _survival}
        kinds = {"observed": _observed, "residuals": _residuals}
        if self.predictions["observed"].dtype == "category":
            kinds = {"confusion": _confusion, "roc": _roc, "calibration": _calibration}
        return kinds | ({"series": _series} if "period" in self.predictions else {})

    def plot(self, ax: Axes | None = None, *, kind: str | None = None) -> Self:
        """Draw one ``kind`` of figure on ``ax``, or in a new figure."""
        kind = kind or next(iter(self.kinds))
        check_choice("kind", kind, tuple(self.kinds))
        ax, table = new_axes(ax, (5.2, 4.6)), self.predictions
        # Repeated folds give a row several lines, and each stands for a part of it.
        rows = 1 / table.groupby("row")["row"].transform("size") if "weight" in table else 1.0
        table = table.assign(weight=table.get("weight", 1.0), rows=rows)
        self.kinds[kind](ax, table, self.response_name)
        caption(ax, f"{table['rows'].sum():,.0f} held-out rows")
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _confusion(ax: Axes, table: pd.DataFrame, name: str) -> None:
    """Count the rows of each pair of classes, and shade each observed class by its shares.

    Sums of weights are no numbers of rows, so weighted rows get the shares alone.
    """
    observed, predicted = table["observed"].cat, table["predicted"].cat
    codes = np.sort(observed.codes.value_counts().index[:_MOST_CLASSES])
    counts = confusion_matrix(
        observed.codes, predicted.codes, labels=codes, sample_weight=table["weight"]
    )
    shares = counts / table["weight"].groupby(observed.codes).sum()[codes].to_numpy()[:, None]
    edges = np.arange(len(codes) + 1) - 0.5
    cells = ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, ec="white", lw=0.5)
    size = 10 if len(codes) < 6 else 7
    names = [plain(label, 14) for label in observed.categories[codes]]
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        range(len(codes)),
        names,
        size=size,
        **slant if len(codes) * max(map(len, names)) > 36 else {},
    )
    ax.set_yticks(range(len(codes)), names, size=size)
    ax.set(xlabel="Predicted", ylabel=f"Observed {plain(name)}", ylim=(edges[-1], -0.5))
    ax.grid(False)
    if len(codes) > _MOST_NUMBERED:
        ax.figure.colorbar(cells, ax=ax, label="Share of the observed class")
        return
    are_rows, has_room = np.allclose(table["weight"], table["rows"]), len(codes) < 6
    for (i, j), count in np.ndenumerate(counts):
        share = f"{shares[i, j]:.1%}" if has_room else f"{shares[i, j]:.0%}"
        text = f"{count:,.0f}" if are_rows else share
        if are_rows and has_room and count:
            text += f"\n({share})"
        colour = "white" if shares[i, j] > 0.55 else BLACK if count else GREY
        ax.text(j, i, text, ha="center", va="center", color=colour, size=size)


def _events(table: pd.DataFrame) -> tuple[list[int], np.ndarray, FloatArray]:
    """Return classes, outcomes and probabilities. Of two, the first is drawn only if rare."""
    observed = table["observed"].cat
    given = table[[f"probability_{label}" for label in observed.categories]].to_numpy()
    outcomes = observed.codes.to_numpy()[:, None] == np.arange(given.shape[1])
    sizes = table["weight"].to_numpy() @ outcomes
    codes = [class_of_interest(sizes)] if len(sizes) == 2 else np.flatnonzero(sizes).tolist()
    return codes, outcomes[:, codes].T, given[:, codes].T


def _roc(ax: Axes, table: pd.DataFrame, name: str) -> None:
    """Draw each class against the rest. Many curves are thin, and named by their mean area."""
    codes, outcomes, given = _events(table)
    lines, labels, areas, is_many = [], [], [], len(codes) > _MOST_CURVES
    n_ordered = len(table["observed"].cat.categories) * table["observed"].cat.ordered
    for h, outcome, probability in zip(codes, outcomes, given, strict=True):
        false, true, _ = roc_curve(outcome, probability, sample_weight=table["weight"])
        lines += ax.plot(
            false, true, color=series_style(h, n_ordered)["color"], lw=0.8 if is_many else 1.8
        )
        areas.append(auc(false, true))
        labels.append(f"{class_name(table['observed'].cat.categories[h], 18)}: AUC {areas[-1]:.3f}")
    if is_many:
        lines = [Line2D([], [], color=GREY)]
        labels = [f"a curve for each class: mean AUC {np.mean(areas):.3f}"]
    ax.plot([0, 1], [0, 1], **_DIAGONAL)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    legend_below(ax, lines, labels, handlelength=1)


def _calibration(ax: Axes, table: pd.DataFrame, name: str) -> None:
    """Draw observed shares in bins of the probabilities, with Wilson's 95% intervals.

    The probabilities of more than two classes are pooled.
    """
    codes, outcomes, given = _events(table)
    order = np.argsort(given, axis=None)
    outcomes, given = outcomes.ravel()[order], given.ravel()[order]
    weights = np.tile(table["weight"], len(codes))[order]
    # Bins of equal information, p (1 - p) a row, put few points among rows that are nearly sure.
    information = np.cumsum(weights * (given * (1 - given) + 0.01))
    n_bins = int(np.clip(np.sqrt(information[-1]), 3, 10))
    bins = (information / information[-1] * (n_bins - 1e-9)).astype(int)[given.searchsorted(given)]
    bins = np.unique(bins, return_inverse=True)[1]
    size = np.bincount(bins, weights)
    mean, share = (np.bincount(bins, weights * values) / size for values in (given, outcomes))
    centre = (share * size + 2) / (size + 4)
    half = 2 * np.sqrt(size * share * (1 - share) + 1) / (size + 4)
    ax.plot(mean, share, "o-", ms=5, lw=1.2, color=BLUE)
    ax.vlines(mean, centre - half, centre + half, color=BLUE, lw=1)
    ax.plot(*[[0, max(*mean, *(centre + half))]] * 2, **_DIAGONAL)
    classes = table["observed"].cat.categories
    label = "a class" if len(codes) > 1 else class_name(classes[codes[0]], 18)
    ax.set(xlabel=f"Predicted probability of {label}", ylabel="Observed share")


def _against_predicted(ax: Axes, table: pd.DataFrame, values: pd.Series, name: str) -> None:
    sample = Sample(
        table[["predicted"]].to_numpy(), values.to_numpy(), None, table["weight"].to_numpy()
    )
    draw_points(ax, sample, "")
    ax.set_xlabel(f"Predicted {plain(name)}")


def _observed(ax: Axes, table: pd.DataFrame, name: str) -> None:
    _against_predicted(ax, table, table["observed"], name)
    ax.axline((table["predicted"].mean(),) * 2, slope=1, **_DIAGONAL)
    ax.set_ylabel(f"Observed {plain(name)}")


def _residuals(ax: Axes, table: pd.DataFrame, name: str) -> None:
    _against_predicted(ax, table, table["observed"] - table["predicted"], name)
    ax.axhline(0, **_DIAGONAL)
    ax.set_ylabel("Observed less predicted")


def _series(ax: Axes, table: pd.DataFrame, name: str) -> None:
    """Draw what was observed and predicted against time; for classes, the share of one."""
    values, most, label = table[["observed", "predicted"]], _MOST_PERIODS, plain(name)
    if table["observed"].dtype == "category":
        codes, outcomes, given = _events(table)
        values = pd.DataFrame({"observed": 1.0 * outcomes[-1], "predicted": given[-1]}, table.index)
        most = min(_MOST_SHARES, max(len(table) // 20, 2))
        label = f"Share of {class_name(table['observed'].cat.categories[codes[-1]], 18)}"
    steps = table["period"].rank(method="dense") - 1
    periods, weights = steps // np.ceil((steps.max() + 1) / most), table["weight"]
    totals = values.mul(weights, axis=0).groupby(periods).sum()
    means = totals.div(weights.groupby(periods).sum(), axis=0)
    times = table["period"].groupby(periods).mean()
    lines = ax.plot(times, means["observed"], color=BLACK, lw=0.9)
    lines += ax.plot(times, means["predicted"], color=VERMILION, lw=1.2)
    if times.dtype.kind == "M":
        date_ticks(ax, 6)
    if len(means) < len(table) and most == _MOST_PERIODS:
        label += ", mean of each period"
    ax.set(xlabel="Time", ylabel=label)
    legend_below(ax, lines, ["observed", "predicted"])


def _kaplan_meier(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the curve by time, with Greenwood's 95% band on the log-log scale.

    Weights are scaled to add up to Kish's effective number of rows.
    """
    weights = rows["weight"] * rows["weight"].sum() / (rows["weight"] ** 2 / rows["rows"]).sum()
    leaving = weights.groupby(rows["time"]).sum()
    events = (weights * rows["event"]).groupby(rows["time"]).sum()
    at_risk = leaving[::-1].cumsum()[::-1]
    curve = (1 - events / at_risk).clip(lower=0).cumprod()
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt((events / (at_risk * (at_risk - events))).cumsum()) / -np.log(curve)
    reach = np.exp(1.96 * error.fillna(0))
    table = pd.DataFrame({"curve": curve, "low": curve**reach, "high": curve ** (1 / reach)})
    table["is_censored"] = ~rows.groupby("time")["event"].all()
    return table[at_risk >= 0.1 * leaving.sum()]  # the last few rows make steps of any height


def _survival(ax: Axes, table: pd.DataFrame, name: str) -> None:
    """Draw Kaplan-Meier curves for thirds of the risk within each fold; halves if rows are few."""
    names = ["low", "middle", "high"] if table["event"].sum() >= 60 else ["low", "high"]
    risks = table.groupby("fold")["risk"]
    places = ((risks.rank() - 0.5) / risks.transform("size") * len(names)).astype(int)
    groups = {names[place]: rows for place, rows in table.groupby(places)}
    colours = {"low": BLUE, "middle": GREY, "high": VERMILION}
    for risk, rows in groups.items():
        steps, colour = _kaplan_meier(rows), colours[risk]
        times, (curve, low, high) = [0, *steps.index], ([1, *steps[k]] for k in steps.columns[:3])
        ax.step(times, curve, where="post", color=colour, lw=1.8)
        ax.fill_between(times, low, high, step="post", color=colour, alpha=0.17, lw=0)
        if len(rows) <= _MOST_TICKS:
            ax.plot(steps["curve"][steps["is_censored"]], "|", color=colour, ms=5, mew=0.8)
    ax.set(xlabel="Time", ylabel="Share without the event", xlim=(0, None), ylim=(0, 1.02))
    ax.locator_params(axis="x", nbins=5)
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= ax.get_xlim()[1]]

    def write(text: str, time: float, line: int, shift: float = 0, **look: Any) -> None:
        spot: dict[str, Any] = {"xycoords": ax.get_xaxis_transform(), "textcoords": "offset points"}
        ax.annotate(text, (time, 0), (shift, -42 - 12 * line), size=9, **spot, **look)

    write("Rows at risk", 0, 0, -16, ha="right")
    for line, (risk, rows) in enumerate(groups.items(), 1):
        write(f"{risk} risk", 0, line, -16, ha="right", color=colours[risk], weight="bold")
        for tick in ticks:
            write(f"{rows['rows'][rows['time'] >= tick].sum():,.0f}", tick, line, ha="center")
