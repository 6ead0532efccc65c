"""The figures that a fit deserves: which they are, and how each is saved."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubplotParams
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.heldout.folds import thin
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.errors import ignoring
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.effects import Effect
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.plot.displays.curves import DimensionCurveDisplay, FeatureCurveDisplay
from ordsdr.plot.displays.effects import EffectsDisplay
from ordsdr.plot.displays.loadings import LoadingsDisplay
from ordsdr.plot.displays.ordering import RankingDisplay
from ordsdr.plot.displays.predictions import PredictionsDisplay
from ordsdr.plot.displays.scores import ScoresDisplay
from ordsdr.plot.style import BLUE, GREY, VERMILION, legend_below, plain, tidy

FORMATS = ("svg", "pdf", "png")
# Small enough for the text to be read on a phone, or in one column of a paper.
_INCHES = (4.6, 3.9)
# Text stays text, so that a browser draws it in any script and an editor can change it.
_STYLE: list[Any] = [
    "default",
    {"svg.fonttype": "none", "svg.hashsalt": "ordsdr", "pdf.fonttype": 42},
]
_UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_PREDICTIONS = {
    "confusion": "Each class, and what it is taken for when a row goes to its likeliest class",
    "roc": "Rows found against false alarms, as the threshold moves",
    "calibration": "Probabilities against outcomes; the dotted line is agreement",
    "observed": "Observed against predicted values; the dotted line is agreement",
    "residuals": "Residuals against predicted values; the curve should stay near zero",
    "series": "Each period as it was observed, and as it was predicted from earlier ones",
    "survival": "Kaplan-Meier curves by held-out risk, with 95% bands",
}
_N_EFFECTS, _MAPPED_COLUMNS, _MAPPED_ROWS = 4, 25, 300


@dataclass(frozen=True)
class Panel:
    """One figure: its section of the page, a name for its file, and what it shows."""

    section: str
    name: str
    description: str
    draw: Callable[..., Any]

    def save(self, file: BinaryIO, format: str, dpi: int) -> None:
        """Draw the figure into a file."""
        with style.context(_STYLE):
            figure = Figure(_INCHES, subplotpars=SubplotParams(0.15, 0.14, 0.97, 0.93))
            self.draw(ax=figure.add_subplot())
            _fit_margins(figure)
            figure.savefig(file, format=format, dpi=dpi, metadata=_UNDATED.get(format))

    def svg(self) -> bytes:
        """Draw the figure for a browser, which has fonts for the letters that matplotlib lacks."""
        buffer = io.BytesIO()
        with ignoring(UserWarning):
            self.save(buffer, "svg", 170)
        return buffer.getvalue()


def _fit_margins(figure: Figure) -> None:
    """Make room for the labels. One pass does; matplotlib's layout engines take several."""
    box = Bbox.union([own for ax in figure.axes if (own := ax.get_tightbbox())])
    (left, bottom), (right, top) = figure.transFigure.inverted().transform(box)
    now, margin = figure.subplotpars, 0.015
    figure.subplots_adjust(
        left=min(now.left - left + margin + 0.06 * bool(figure.get_supylabel()), 0.6),
        bottom=min(now.bottom - bottom + margin, 0.6),
        right=max(now.right + 1 - right - margin, 0.65),
        top=max(now.top + 1 - top - margin, 0.65),
    )


def save_figures(assessment: Assessment, folder: StrPath, format: str = "svg") -> list[Path]:
    """Write each figure of the report to a file of its own in ``folder``; return their paths."""
    check_choice("format", format, FORMATS)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for panel in panels(assessment):
        paths.append(Path(folder, f"{panel.name}.{format}"))
        with atomic_write(paths[-1]) as file:
            panel.save(file, format, 300)
    return paths


def panels(assessment: Assessment) -> Iterator[Panel]:
    """List the figures that say something about this fit."""
    has_signal, reducer = assessment.conclusion.has_signal, assessment.reducer
    if reducer.n_components_ and not (has_signal is None and assessment.out_of_fold):
        yield from _scores(assessment)
    if has_signal:
        yield from _performance(assessment)
        yield from _columns(assessment)
    if hasattr(reducer, "reorder") and len(reducer.scores_) > 1:
        if has_signal:
            curve = DimensionCurveDisplay(assessment.comparison).plot
            yield Panel(
                "ordering", "dimensions", "Held-out results by the number of directions", curve
            )
        ranking = partial(RankingDisplay.from_estimator, reducer)
        yield Panel("details", "ranking", "Each direction's score against its eigenvalue", ranking)


def _scores(assessment: Assessment) -> Iterator[Panel]:
    """Draw the rows along the kept directions, and in the other order if that shows others."""
    reducer, count = assessment.reducer, min(assessment.reducer.n_components_, 2)
    own, sample = ScoresDisplay.of(assessment, assessment.out_of_fold), assessment.sample
    if assessment.conclusion.has_signal is not None and len(gross := assessment.gross_rows):
        own.sample_weight = np.bincount(sample.X, weights_of(sample), len(own.scores))
        own.sample_weight[gross] = 0  # beside them, the other rows would be one flat line
    along, sizes = {1: "the first direction", 2: "the first two directions"}, [1, 2][:count]
    if sample.labels is not None and len(sample.labels) > 2:  # one seldom parts several classes
        sizes.reverse()
    for size in sizes:
        draw = partial(own.plot, directions=(1, 2)[:size])
        yield Panel("scores", f"scores-{size}d", f"The rows along {along[size]}", draw)
    for place, (name, order) in list(enumerate(assessment.orders.items()))[1:]:
        size = sizes[0]
        if set(reducer.reorder(order).eigen_rank_[:size]) != set(reducer.eigen_rank_[:size]):
            other = ScoresDisplay.of(assessment, assessment.out_of_fold, place)
            draw = partial(other.plot, directions=(1, 2)[:size])
            yield Panel(
                "ordering", f"scores-{name}", f"The rows along {along[size]} in {name} order", draw
            )


def _performance(assessment: Assessment) -> Iterator[Panel]:
    """Draw the held-out predictions, and a tuned fit's results by the number of directions."""
    display = PredictionsDisplay(assessment.predictions, response_name=assessment.target)
    # With one direction, the scores already show what was observed.
    left_out = {"observed" if assessment.reducer.n_components_ == 1 else "residuals"}
    if "series" in display.kinds:
        left_out |= {"observed", "residuals", "confusion"}
    if assessment.figures.metric == "auc":  # nearly every row goes to the one large class
        left_out.add("confusion")
    for kind in display.kinds:
        if kind not in left_out:
            yield Panel("performance", kind, _PREDICTIONS[kind], partial(display.plot, kind=kind))
    if assessment.tuned is not None and len(assessment.by_dimension) > 1:
        description = (
            "The best single model with at most so many directions. Where its bar reaches the "
            "dashed line, it is not clearly worse or better than this model"
        )
        yield Panel("scores", "dimensions", description, partial(_dimensions, assessment))


def _dimensions(assessment: Assessment, ax: Axes) -> None:
    """Bars are two standard errors of the gap to the model, on the same rows."""
    figures, tried = assessment.figures, assessment.by_dimension
    metric, own = METRICS[figures.metric], figures.values[figures.metric]
    values = [rival.values[figures.metric] for rival in tried.values()]
    margins = [2 * rival.gap_error for rival in tried.values()]
    others = tidy(ax).errorbar(list(tried), values, margins, fmt="o-", color=BLUE, ms=5, lw=1.2)
    ax.axhline(own, color=VERMILION, lw=1, ls="--")
    # With chance in view, a gap of no consequence is not drawn large.
    chance = ax.axhline(figures.chance[figures.metric], color=GREY, lw=1.5, ls=":")
    count = assessment.reducer.n_components_
    (mark,) = ax.plot(count, own, "D", color=VERMILION, ms=7, zorder=3)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    if metric.format_spec.endswith("%"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.set_ylim(bottom=max(ax.get_ylim()[0], -0.02 * ax.get_ylim()[1]))
    ax.set(xlabel="Number of directions", ylabel=f"Held-out {metric.label}")
    legend_below(ax, [mark, others, chance], ["this model", "best tried", "chance"])


def _columns(assessment: Assessment) -> Iterator[Panel]:
    """Draw the effects of the leading columns, and their heat map or the directions' weights."""
    if (table := assessment.columns).empty:
        return
    leading, reducer = assessment.leading, assessment.reducer
    # One wavelength does not move on its own, and one gene of thousands hardly moves a prediction.
    has_effects = "effect" in table and leading.wavelengths is None and not leading.is_wide
    draw: Callable[..., Any]
    if leading.is_gene_list:
        values = leading.standardised(_MAPPED_COLUMNS)
        description = (
            "The listed columns in the training rows, in standard deviations. They were chosen on "
            "these rows, so new rows will part less cleanly"
        )
        draw = partial(_heat_map, values, assessment.sample, assessment.target)
        yield Panel("columns", "heat-map", description, draw)
    if leading.has_short_list and len(reducer.feature_curve_) > 1:
        description = (
            "The best candidate with each number of columns, on the folds of the search. "
            "Being the best, it looks a little better than it is"
        )
        draw = partial(FeatureCurveDisplay.from_estimator, reducer)
        yield Panel("columns", "number-of-columns", description, draw)
    if has_effects:
        effects = assessment.effects(table.index[table["effect"] != "reference"][:_N_EFFECTS])
        description = (
            "The mean prediction as one column moves and the others stay, with 95% bands from fits "
            "without each fold"
        )
        yield Panel("columns", "effects", description, partial(_effects, effects))
    if len(table) > 1 and not leading.is_gene_list:
        loadings = LoadingsDisplay.of(assessment.model, assessment)
        loadings.high_in = None  # colours by class would be read as effects
        for rank in range(1, 2 if has_effects else 1 + assessment.n_telling):
            description = f"The weights in direction {rank}, for one standard deviation of a column"
            description += _trend(assessment, rank)
            draw = partial(loadings.plot, direction=rank)
            yield Panel("columns", f"loadings-{rank}", description, draw)


def _trend(assessment: Assessment, rank: int) -> str:
    """Say which way the response goes along a direction, whose sign is arbitrary."""
    sample, ranking = assessment.sample, assessment.reducer._ranking
    if len(assessment.targets) > 1 or ranking.slicing.groups is not None:
        return ""
    means, name = ranking.projected.means[:, rank - 1], assessment.target
    if sample.labels is not None and sample.levels is None:
        if len(sample.labels) > 2:
            return ""
        name = f"the share of {name} = {sample.labels[1]}"
    if np.ptp(means) == 0 or abs(trend := np.corrcoef(means, range(len(means)))[0, 1]) < 0.7:
        return ""
    name = "the risk" if sample.survival else name
    return f". Along it, {name} {'rises' if trend > 0 else 'falls'}"


def _effects(effects: Sequence[Effect], ax: Axes) -> None:
    """Put small axes in the place of ``ax``; those of one outcome share their scale."""
    figure, is_shared = ax.figure, len({effect.outcome for effect in effects}) == 1
    ax.remove()
    shape = (2, 2) if len(effects) > 2 else (1, len(effects))
    has_slant = any(own.values.dtype == object and len(own.values) > 2 for own in effects[:2])
    gaps = {"wspace": 0.12 if is_shared else 0.5, "hspace": 1.0 if has_slant else 0.55}
    with style.context({"font.size": 9}):
        grid = figure.subplots(*shape, sharey=is_shared, squeeze=False, gridspec_kw=gaps).ravel()
        for own, effect in zip(grid, effects, strict=False):
            own.locator_params(nbins=4)
            EffectsDisplay(effect).plot(own)
            own.set_ylabel("" if is_shared else plain(effect.outcome, 22))
    for unused in grid[len(effects) :]:
        unused.remove()
    if is_shared:
        figure.supylabel(plain(f"Predicted {effects[0].outcome}", 44), size=10)


def _heat_map(values: pd.DataFrame, sample: Sample, target: str, ax: Axes) -> None:
    """Give each column a line, and order the rows by their class or response."""
    rows = thin(strata_of(sample), _MAPPED_ROWS)[0]
    rows = rows[np.argsort(sample.y[rows], kind="stable")]
    look: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -2.5, "vmax": 2.5, "interpolation": "none"}
    image = ax.imshow(values.to_numpy()[rows].T, aspect="auto", **look)
    ax.figure.colorbar(image, ax=ax, aspect=30, ticks=[-2, 0, 2])
    ax.set_yticks(range(values.shape[1]), [plain(name, 18) for name in values], size=7.5)
    ax.tick_params(length=0)
    if sample.labels is None:
        order = "late or no event to early event" if sample.survival else f"low to high {target}"
        ax.set(xticks=[], xlabel=plain(f"Rows, from {order}", 44))
        return
    codes, starts, sizes = np.unique(sample.y[rows], return_index=True, return_counts=True)
    names = [plain(label, 14) for label in sample.labels[codes]]
    is_crowded = max(map(len, names)) > 40 * sizes.min() / len(rows)
    ax.set_xticks(starts + (sizes - 1) / 2, names, size=9, rotation=90 * is_crowded)
    ax.vlines(starts[1:] - 0.5, -0.5, values.shape[1] - 0.5, color="black", lw=1)
    ax.set_xlabel(f"Rows, by {plain(target)}")
