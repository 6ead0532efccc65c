"""The answer about a fit in a few sentences, for the top of the page and of the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import ALL_COLUMNS, BASELINE, LINEAR, Figures, Rival
from ordsdr.errors import Explained, Part, Phrase
from ordsdr.estimators.base.summary import beyond_baseline
from ordsdr.wording import counted, listed, quoted

_NAMED_COLUMNS = 5
# The metrics that are quoted, by the one that leads.
_QUOTED = {
    "error": ("error", "rank_correlation", "auc"),
    "auc": ("auc", "rank_correlation", "log_loss"),
    "r2": ("r2", "rmse"),
    "concordance": ("concordance",),
}


@dataclass(frozen=True)
class Subject:
    """What a conclusion is about, beside its figures.

    Attributes
    ----------
    targets : list of str
        The name of each response.
    n_directions, n_columns : int
    is_tuned : bool
        Whether the rivals come from the model's own search.
    columns : DataFrame
        The columns that matter, as ``LeadingColumns`` ranks them.
    outputs : list of str
        The name of each figure in ``by_response``.
    gross_rows : str
        The gross responses and their rows, in words.
    giveaway : str or None
        A column that alone predicts the response almost without error.
    rare_class : str
        What the model is worth for finding a rare class, in words.
    by_dimension : dict of Rival
        The best single model with at most so many directions.
    """

    targets: Sequence[str]
    n_directions: int
    n_columns: int
    is_tuned: bool
    columns: pd.DataFrame
    outputs: Sequence[str] = ()
    gross_rows: str = ""
    giveaway: str | None = None
    rare_class: str = ""
    by_dimension: Mapping[int, Rival] = field(default_factory=dict)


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
    messages : list of str or Explained
        How that compares with all the columns and with chance, and which columns matter.
    """

    has_signal: bool | None
    headline: str
    messages: list[str | Explained]

    @property
    def lines(self) -> list[str]:
        """The messages, with parameters spelled as in Python."""
        return list(map(str, self.messages))

    @classmethod
    def unchecked(cls, reason: Exception) -> Self:
        """Say that no rows could be held out."""
        return cls(None, "This fit could not be checked on held-out rows.", [str(reason)])

    @classmethod
    def of(cls, figures: Figures, subject: Subject) -> Self:
        """Put figures into words."""
        own, count = _quote(figures, figures.values), subject.n_directions
        rows = "later rows" if figures.time else "held-out rows"
        if figures.has_signal:
            verb = "predicts" if count == 1 else "predict"
            headline = (
                f"{counted(count, 'direction')} {verb} {listed(subject.targets)} on {rows}: {own}."
            )
            lines = _against_rivals(figures, subject)
            if figures.without_gross:  # which make every model's figures those of chance
                sound = _quote(figures, figures.without_gross)
                headline, lines = f"{headline} Without the gross responses: {sound}.", []
        else:
            noise = f"the {counted(count, 'direction')} may be noise"
            found = noise if count else "no direction was found"
            headline = f"No clear gain over chance on {rows}: {found} ({own})."
            lines = _without_signal(figures, subject)
        if BASELINE in figures.rivals:
            lines = [f"Beyond the baseline: {beyond_baseline(figures)}."]
        chance = f"Chance gives {_quote(figures, figures.chance)}."
        messages: list[str | Explained] = [*lines, chance, *_cautions(figures, subject)]
        if figures.has_signal:
            firmness, leading = _how_firm(figures, subject), _leading_columns(subject.columns)
            messages += filter(None, [firmness, subject.rare_class, leading])
        if subject.giveaway is not None:  # no comparison means anything until that is settled
            messages = [_giveaway(subject.giveaway), *messages[len(lines) :]]
        return cls(figures.has_signal, headline, messages)


def _quote(figures: Figures, values: Mapping[str, float], most: int = 2) -> str:
    names = [name for name in _QUOTED[figures.metric] if pd.notna(values.get(name))][:most]
    return ", ".join(f"{METRICS[name].label} {METRICS[name].show(values[name])}" for name in names)


def _giveaway(column: str) -> Explained:
    name = quoted(column)
    remedy: Part = Phrase("drop it from X", f"leave it out with --drop {name}")
    said = (
        f"The column {name} alone all but gives the target away. If it restates the target, or is "
        "not known in advance, "
    )
    return Explained(said, remedy, ".")


def _cautions(figures: Figures, subject: Subject) -> list[str]:
    """Say what the headline's figure does and does not stand for."""
    lines = []
    if figures.by_response is not None:
        pairs = zip(subject.outputs, figures.by_response, strict=True)
        each = listed((f"{value:.3f} for {name}" for name, value in pairs), 20)
        lines.append(f"The model's R² is the mean of {each}.")
    if figures.without_gross:
        lines.append(f"The columns do not explain {subject.gross_rows}. Check those rows.")
        if not figures.has_signal:
            lines[-1] += f" Without them: {_quote(figures, figures.without_gross)}."
    if figures.time:
        lines.append(
            f"The rows form a series along {quoted(figures.time)}, so each period was predicted "
            "from earlier ones only."
        )
        if figures.metric == "r2":
            lines[-1] += " Chance is the mean of those earlier rows."
    return lines


def _lead(figures: Figures, rival: Rival) -> float:
    """Return by how much the model beats a rival, in the leading metric."""
    own, theirs = figures.values[figures.metric], rival.values[figures.metric]
    return theirs - own if METRICS[figures.metric].is_loss else own - theirs


def _compared(figures: Figures, rival: Rival, name: str) -> str:
    """Compare the model with a rival, in words that agree with the figures as they are shown."""
    lead, theirs = _lead(figures, rival), _quote(figures, rival.values, 1)
    slight = min(max(rival.gap_error, figures.std_errors[figures.metric] / 2), 0.02)
    if theirs == _quote(figures, figures.values, 1) or not abs(lead) > slight:
        return f"That is about the same as {name} ({theirs})."
    doubt = "" if abs(lead) > 2 * rival.gap_error else ", though the gap may be chance"
    return f"That is {'better' if lead > 0 else 'worse'} than {name} ({theirs}){doubt}."


def _how_firm(figures: Figures, subject: Subject) -> str:
    """Say whether fewer directions would do as well."""
    fewer = {d: own for d, own in subject.by_dimension.items() if d < subject.n_directions}
    if not fewer:
        return ""
    close = [d for d, own in fewer.items() if _lead(figures, own) <= 2 * own.gap_error]
    size = min(close) if close else max(fewer)
    theirs = _quote(figures, fewer[size].values, 1)
    if close:
        does = "is not clearly worse" if _lead(figures, fewer[size]) > 0 else "does no worse"
        return f"The number of directions is not firm: a model with {size} {does} ({theirs})."
    return f"Fewer directions did clearly worse: the best model with {size} gives {theirs}."


def _all_columns(subject: Subject) -> str:
    few = {1: "the one column", 2: "both columns"}
    return few.get(subject.n_columns, f"all {subject.n_columns:,} columns")


def _name_of_rival(subject: Subject) -> str:
    if subject.is_tuned:
        return f"the best single model tried on {_all_columns(subject)}"
    return f"a plain model of {_all_columns(subject)}"


def _against_rivals(figures: Figures, subject: Subject) -> list[str]:
    """Compare the model with the stronger of its rivals, and quote a linear one that is weaker."""
    best, linear = figures.rivals.get(ALL_COLUMNS), figures.rivals.get(LINEAR)
    name, of_linear = _name_of_rival(subject), f"linear model of {_all_columns(subject)}"
    if linear and (
        best is None
        or _lead(figures, linear) < _lead(figures, best)
        or _quote(figures, best.values, 1) == _quote(figures, linear.values, 1)
    ):
        best, name, linear = linear, f"a {of_linear}", None
    if best is None:
        return []
    lines = [_compared(figures, best, name)]
    # Where the model is no worse, a share under the whole would contradict that sentence.
    if 0 < best.share < 0.995 and lines[0].startswith("That is worse"):
        keeps = "direction keeps" if subject.n_directions == 1 else "directions keep"
        measure = ", in log-loss" if figures.metric in ("error", "auc") else ""
        lines[0] += f" The {keeps} {best.share:.0%} of that model's gain over chance{measure}."
    if linear:
        lines.append(f"A {of_linear} gives {_quote(figures, linear.values, 1)}.")
    return lines


def _without_signal(figures: Figures, subject: Subject) -> list[str]:
    metric = METRICS[figures.metric]
    lines = []
    if pd.notna(error := figures.std_errors.get(figures.metric, np.nan)):
        lines.append(f"The standard error of that {metric.label} is {metric.show(error)}.")
    if best := figures.rivals.get(ALL_COLUMNS):
        name = _name_of_rival(subject)
        lines.append(f"{name[0].upper()}{name[1:]} gives {_quote(figures, best.values, 1)}.")
        if best.has_signal:
            lines[-1] += " That does beat chance, so more directions or another method may too."
    return lines


def _leading_columns(columns: pd.DataFrame) -> str:
    """Name any leading columns, down to a tenth of the first one's figure."""
    if columns.empty:
        return ""
    if "stability" in columns:
        return f"The short list of {len(columns):,}: {listed(columns['column'], _NAMED_COLUMNS)}."
    measure = "importance" if "importance" in columns else "weight"
    is_named = columns[measure] >= 0.1 * columns[measure].iloc[0]
    names = ", ".join(columns["column"][is_named].head(_NAMED_COLUMNS))
    which = "that matter most" if measure == "importance" else "of largest weight"
    return f"Columns {which}: {names}."
