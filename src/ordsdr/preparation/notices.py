"""Tell the user what a preparation does, and what it met in their rows."""

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.errors import FitWarning, warn
from ordsdr.preparation.reading.columns import Columns, Kind, cell
from ordsdr.preparation.record import Preparation
from ordsdr.preparation.steps.levels import OTHER, LevelCoding
from ordsdr.wording import listed, quoted, quoted_list


class GrossCellWarning(FitWarning):
    """Some cells lie so far from the rest of their columns that they were replaced."""


def gross_cells(preparation: Preparation, columns: Columns, widening: float = 1.0) -> pd.DataFrame:
    """List the gross cells: ``row`` label, row ``position``, ``column``, ``value``."""
    rows, places, values = _find_gross(preparation, columns, widening)
    names = columns.names[preparation.layout.numeric[places]]
    return pd.DataFrame(
        {"row": list(columns.index[rows]), "position": rows, "column": names, "value": values}
    )


def warn_of_gross_cells(preparation: Preparation, columns: Columns) -> None:
    """Name the first few gross cells.

    Among thousands of genes some honest cells pass their limits, so there it takes more to warn.
    """
    widening = np.sqrt(np.clip(len(preparation.layout.numeric) / 20, 1, 100))
    if not len(_find_gross(preparation, columns, widening)[0]):
        return
    cells = gross_cells(preparation, columns, widening).itertuples()
    named = listed(f"{c.value:.7g} in {cell(c.row, c.column)}" for c in cells)
    message = f"Values far outside the rest of their column were replaced: {named}."
    warn(GrossCellWarning(message), stacklevel=3)


def _find_gross(
    preparation: Preparation, columns: Columns, widening: float
) -> tuple[IntArray, IntArray, FloatArray]:
    limits, (low, high, _) = preparation.limits.widened(widening), columns.extent
    is_used = np.zeros(len(low), dtype=bool)
    is_used[preparation.kept] = True
    if not (is_used & ((low < limits.lower) | (high > limits.upper))).any():
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    X = columns.stored(is_sparse=False).numbers
    rows, places = np.nonzero(limits.is_gross(X) & is_used)
    return rows, places, X[rows, places]


def warn_of_new_batches(preparation: Preparation, columns: Columns) -> None:
    """Name the levels of a covariate whose effect was not learnt."""
    covariates = preparation.options.covariates(preparation.layout)
    for coding in preparation.codings:
        if isinstance(coding, LevelCoding) and coding.source in covariates:
            text = columns.text(coding.source)
            if new := sorted(text.levels[np.unique(text.codes[coding.places(text) == OTHER])]):
                warn(
                    FitWarning(
                        f"Too few training rows had {quoted_list(new)} in the covariate "
                        f"{quoted(columns.names[coding.source])}, so that effect was not removed."
                    )
                )


def describe(preparation: Preparation) -> list[str]:
    """Say what is done to which columns, a sentence for each step."""
    layout, options, counts = preparation.layout, preparation.options, preparation.log_counts
    kinds, numeric = layout.kinds, layout.numeric
    is_used, is_identifier = np.zeros(len(kinds), bool), options.identifiers(layout)
    is_used[preparation.sources] = True
    covariates = options.covariates(layout)
    is_identifier[covariates] = False
    steps = {
        "Encoded by level": is_used & (kinds == Kind.LEVELS),
        "Read as dates": is_used & (kinds >= Kind.DATE),
        "Gaps filled with the column's mean": numeric[preparation.filled],
        "Gaps also marked in a column of their own": numeric[preparation.marked],
        "Adjusted for": covariates,
        "Left out as identifiers": is_identifier,
        "Left out, as too few rows share a value": ~preparation.needed & ~is_identifier,
    }
    if counts:
        scale = "centred log-ratios" if counts.centred else "logs on a common library size"
        steps[f"Counts turned to {scale}"] = numeric[counts.columns]
        steps["Left out, as too few rows have a count"] = numeric[counts.rare]
    if preparation.normal_scores:
        steps["Skewed, and mapped to normal scores"] = numeric[preparation.normal_scores.columns]
    named = {step: layout.labels[chosen] for step, chosen in steps.items()}
    return [f"{step}: {quoted_list(names)}." for step, names in named.items() if len(names)]
