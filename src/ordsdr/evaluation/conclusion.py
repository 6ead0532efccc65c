"""The answer about a fit in a few sentences, for the top of the page and of the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.heldout.scorecard import ALL_COLUMNS, LINEAR, Figures, Rival
from ordsdr.errors import Explained, Part, Phrase
from ordsdr.wording import counted, listed, quoted

_NAMED_COLUMNS = 5
# The metrics that are quoted, by the one that leads.
_QUOTED = {
    "error": ("error", "auc"),
    "auc": ("auc", "log_loss"),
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
        The columns that matter, as ``column_table`` gives them.
    gross_rows : str
        The gross responses and their rows, in words.
    giveaway : str or None
        A column that alone predicts the response almost without error.
    rare_class : str
        What the model is worth for finding a rare class, in words.
    """

    targets: Sequence[str]
    n_directions: int
    n_columns: int
    is_tuned: bool
    columns: pd.DataFrame
    gross_rows: str = ""
    giveaway: str | None = None
    rare_class: str = ""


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
        else:
            found = (
                f"the {counted(count, 'direction')} may be noise"
                if count
                else "no direction was found"
            )
            headline = f"No clear gain over chance on {rows}: {found} ({own})."
            lines = _without_signal(figures, subject)
        messages: list[str | Explained] = [*_cautions(figures, subject), *lines]
        messages.append(f"Chance gives {_quote(figures, figures.chance)}.")
        if figures.has_signal:
            messages += filter(None, [subject.rare_class, _leading_columns(subject.columns)])
        return cls(figures.has_signal, headline, messages)


def _quote(figures: Figures, values: Mapping[str, float], most: int = 2) -> str:
    names = [name for name in _QUOTED[figures.metric] if pd.notna(values.get(name))][:most]
    return ", ".join(f"{METRICS[name].label} {METRICS[name].show(values[name])}" for name in names)


def _cautions(figures: Figures, subject: Subject) -> list[str | Explained]:
    """Say what the headline's figure does and does not stand for."""
    lines: list[str | Explained] = []
    if subject.giveaway is not None:
        name = quoted(subject.giveaway)
        remedy: Part = Phrase("drop it from X", f"leave it out with --drop {name}")
        said = (
            f"{name} alone all but gives the target away. If it restates the target, or is "
            "not known in advance, "
        )
        lines.append(Explained(said, remedy, "."))
    if figures.by_response is not None:
        pairs = zip(subject.targets, figures.by_response, strict=False)
        if len(subject.targets) != len(figures.by_response):  # classes have an output each
            pairs = zip(
                map(str, range(1, 1 + len(figures.by_response))), figures.by_response, strict=True
            )
        lines.append(
            f"That is their mean R². Each has: {listed((f'{n} {v:.3f}' for n, v in pairs), 20)}."
        )
    if figures.without_gross:
        lines.append(
            f"The columns do not explain {subject.gross_rows}. "
            f"Without those rows: {_quote(figures, figures.without_gross)}."
        )
    if figures.time:
        lines.append(
            f"The rows form a series along {quoted(figures.time)}, so each period was predicted "
            "from earlier ones only."
        )
    return lines


def _relation(figures: Figures, rival: Rival) -> str:
    """Compare the model with a rival, in the one metric that is quoted for the rival."""
    metric = METRICS[figures.metric]
    own, theirs = figures.values[figures.metric], rival.values[figures.metric]
    lead = theirs - own if metric.is_loss else own - theirs
    word = "better" if lead > 0 else "worse"
    if metric.show(own) == metric.show(theirs) or not abs(lead) > min(rival.gap_error, 0.02):
        return "about the same as"
    return (
        f"{word} than"
        if abs(lead) > 2 * rival.gap_error
        else f"{word}, though perhaps by chance, than"
    )


def _name_of_rival(subject: Subject) -> str:
    columns = f"all {subject.n_columns:,} columns" if subject.n_columns > 1 else "the column"
    if subject.is_tuned:
        return f"the best single model of {columns} that the search met"
    return f"a plain model of {columns}"


def _against_rivals(figures: Figures, subject: Subject) -> list[str]:
    lines = []
    if best := figures.rivals.get(ALL_COLUMNS):
        theirs = _quote(figures, best.values, 1)
        lines.append(f"That is {_relation(figures, best)} {_name_of_rival(subject)} ({theirs}).")
        if best.share > 0:
            share = "all" if best.share > 0.995 else f"{best.share:.0%}"
            holds = "direction holds" if subject.n_directions == 1 else "directions hold"
            measure = {"r2": "squared error", "concordance": "concordance"}.get(
                figures.metric, "log-loss"
            )
            lines[-1] += f" The {holds} {share} of that model's gain over chance in {measure}."
    linear = figures.rivals.get(LINEAR)
    if linear and not (
        best and _quote(figures, best.values, 1) == _quote(figures, linear.values, 1)
    ):
        lines.append(
            f"A linear model of all the columns gives {_quote(figures, linear.values, 1)}."
        )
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
    sizes = columns.iloc[:, 1]
    names = ", ".join(columns["column"][sizes >= 0.1 * sizes.iloc[0]].head(_NAMED_COLUMNS))
    which = "that matter most" if "importance" in columns else "of largest weight"
    return f"Columns {which}: {names}."
