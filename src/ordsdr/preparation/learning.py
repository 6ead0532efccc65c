"""Learn a preparation from the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.errors import InputError
from ordsdr.preparation.reading.columns import Columns, Kind
from ordsdr.preparation.record import Options, Preparation, mended
from ordsdr.preparation.steps import levels
from ordsdr.preparation.steps.adjustment import learn_adjustment
from ordsdr.preparation.steps.dates import DateCoding, learn_dates
from ordsdr.preparation.steps.limits import Limits, extent_of, survey, unlimited
from ordsdr.preparation.steps.scales import learn_log_counts, learn_normal_scores, rows_seen

_FEWEST_IN_BATCH = 3
# So many gross cells in one column may be a real group of rows, which an indicator keeps.
_FEWEST_IN_CLUSTER = 4
_MOST_NUMBERED_BATCHES = 12
_MOST_REPEATED_CELLS = 2**22


def learn_preparation(
    columns: Columns, options: Options, weights: FloatArray | None = None, y: Any = None
) -> tuple[Preparation, Matrix]:
    """Learn from these rows, in silence, and return them prepared.

    Parameters
    ----------
    columns : Columns
    options : Options
    weights : ndarray, optional
        A row of weight zero plays no part.
    y : array-like, optional
        With it, a column of many levels becomes their mean responses instead of indicators. The
        rows returned here leave their own response out, so fit to them and not to ``apply``'s.
    """
    if weights is not None and not weights.all():
        if not (used := weights > 0).any():
            raise InputError("The weights are all zero.")
        rows, y = replace(columns.take(used), whole=None), y if y is None else np.asarray(y)[used]
        preparation, prepared = learn_preparation(rows, options, weights[used], y)
        X = preparation.apply(columns)
        if preparation.codings:
            X[used] = prepared
        return preparation, X
    covariates = options.covariates(columns.layout)
    if options.skew != "keep" or options.counts == "clr" or len(covariates):
        columns = columns.stored(is_sparse=False)
    repeats = weights if options.weighting == "counts" else None
    fewest = _fewest_rows(columns.shape[0] if repeats is None else repeats.sum())

    if repeats is not None and (copies := _copies(repeats, columns.shape[1])).max() > 1:
        repeated = replace(columns.take(np.arange(len(copies)).repeat(copies)), whole=None)
        shares = (repeats / copies).repeat(copies)
        preparation, X = _learn_numbers(repeated, options, shares, fewest)
        X = X[np.cumsum(copies) - 1]
    else:
        preparation, X = _learn_numbers(columns, options, weights, fewest)
    weights = np.ones(columns.shape[0]) if weights is None else weights
    codings, left_out = _learn_codings(columns, options, weights, y, fewest)
    if codings:
        is_coded = np.isin(columns.layout.numeric, [coding.source for coding in codings])
        kept, filled, marked = (
            k[~is_coded[k]] for k in (preparation.kept, preparation.filled, preparation.marked)
        )
        preparation = replace(
            preparation, kept=kept, filled=filled, marked=marked, codings=tuple(codings)
        )

    X, sources = preparation.assemble(columns, X), preparation.assembled_sources
    for j, values in left_out.items():
        X[:, sources == j] = values
    if len(covariates):
        adjustment = learn_adjustment(X, np.isin(sources, covariates), weights)
        preparation, X = replace(preparation, adjustment=adjustment), adjustment.apply(X)
    if not X.shape[1]:
        raise InputError(
            "No column is left to predict from: each is an identifier, a covariate or empty, or "
            f"has no two values that {fewest} rows share."
        )
    return preparation, X


def _fewest_rows(n_rows: float) -> int:
    """Return how many rows make a level or an indicator: five, and down to two in a small table.

    Fewer would fit noise, and would single people out in a saved model.
    """
    return int(min(max(n_rows // 20, 2), 5))


def _copies(counts: FloatArray, n_columns: int) -> IntArray:
    """Say how often to repeat each row: by its count, or in proportion if those are very large."""
    share = min(1.0, _MOST_REPEATED_CELLS / (counts.sum() * n_columns))
    return np.ceil(share * counts).astype(np.intp)


def _learn_numbers(
    columns: Columns, options: Options, weights: FloatArray | None, fewest: int
) -> tuple[Preparation, Matrix]:
    """Return the preparation of the numeric columns, and those columns with their gaps unfilled."""
    measured, covariates = options.measurements(columns), options.covariates(columns.layout)
    counted = options.count_columns(columns) if options.counts else measured[:0]
    limits, messy = _learn_limits(columns, counted, weights)
    X = mended(columns, limits, copy=bool(options.counts) or options.skew != "keep")

    is_kept = np.zeros(X.shape[1], dtype=bool)
    is_kept[measured] = True
    is_kept |= np.isin(columns.layout.numeric, covariates)
    filled = marked = messy
    if len(messy):
        n_rows, n_gaps = len(X), np.isnan(X)[:, messy].sum(axis=0)
        n_gross = n_gaps - np.isnan(columns.numbers)[:, messy].sum(axis=0)
        is_kept[messy[(n_gaps > 0) & (n_rows - n_gaps < fewest)]] = False
        # The more columns have gaps, the more it takes for one pattern to be worth a column.
        enough = max(fewest, min(len(messy) / 10, n_rows / 5))
        filled = messy[n_gaps > 0]
        marked = messy[(n_gaps >= enough) | (n_gross >= max(fewest, _FEWEST_IN_CLUSTER))]

    log_counts = normal_scores = None
    if options.counts:
        log_counts = learn_log_counts(X, counted, options.counts == "clr", fewest)
        X, is_kept[log_counts.rare] = log_counts.apply(X), False
        if not columns.layout.is_sparse:
            means = np.nansum(X, axis=0) / np.maximum((~np.isnan(X)).sum(axis=0), 1)
            limits.fill[counted] = means[counted]
    elif options.look_like_counts(columns):  # scaling would give the rarest the most weight
        has_zeros = measured[columns.extent.low[measured] == 0]
        is_kept[has_zeros] &= rows_seen(columns.numbers[:, has_zeros]) >= fewest
    if options.skew == "normal":
        skewed = measured[columns.survey.is_skewed[measured]]
        if normal_scores := learn_normal_scores(X, skewed):
            normal_scores.apply(X)
            limits.fill[normal_scores.columns] = 0.0
    if len(covariates):
        limits.fill[measured] = np.nan
    kept, filled, marked = np.flatnonzero(is_kept), filled[is_kept[filled]], marked[is_kept[marked]]
    preparation = Preparation(columns.layout, options, limits, kept, filled, marked)
    return replace(preparation, log_counts=log_counts, normal_scores=normal_scores), X


def _learn_limits(
    columns: Columns, counted: IntArray, weights: FloatArray | None
) -> tuple[Limits, IntArray]:
    """Return the limits, and the columns in which the whole table has gaps or gross cells.

    Only those are learnt again from these rows: the limits of the rest change no cell of the table.
    """
    limits = columns.survey.limits
    if columns.layout.is_sparse:
        return limits, counted[:0]
    # Logs tame any count, so only a negative one is gross.
    zeros = np.zeros(len(counted))
    lenient = replace(unlimited(limits.fill[counted]), lower=zeros, floor=zeros)
    messy = np.flatnonzero(limits.updated(counted, lenient).affect(columns.extent))
    if len(messy) and (columns.whole or weights is not None):
        X = columns.numbers[:, messy]
        limits = limits.updated(messy, survey(X, extent_of(X), weights).limits)
    return limits.updated(counted, lenient), messy


def _learn_codings(
    columns: Columns, options: Options, weights: FloatArray, y: Any, fewest: int
) -> tuple[list[levels.LevelCoding | DateCoding], dict[int, FloatArray]]:
    """Return the codings of text, dates and batches, and the training values of level means."""
    covariates = options.covariates(columns.layout)
    is_identifier = options.identifiers(columns.layout)
    repeats = weights if options.weighting == "counts" else None
    codings, left_out = [], {}
    for j in sorted({*(j for j in columns.others if not is_identifier[j]), *covariates.tolist()}):
        coding: levels.LevelCoding | DateCoding | None
        if columns.layout.kinds[j] >= Kind.DATE:
            copies = 1 if repeats is None else _copies(repeats, columns.shape[1])
            coding = learn_dates(j, np.repeat(columns.values(j), copies), fewest)
        elif j in covariates:
            coding = _learn_batches(columns, j, repeats, fewest)
        else:
            text = columns.text(j)
            counts = text.counts(repeats)
            frequent = levels.frequent_levels(text, counts, fewest)
            if text.ordered:
                coding = levels.learn_ranks(j, text, counts, fewest)
            elif y is not None and len(frequent) > levels.MANY_LEVELS:
                coding, left_out[j] = levels.learn_means(j, text, frequent, y, weights)
            else:
                coding = levels.learn_indicators(j, text, counts, fewest)
        if coding and (len(coding.suffixes) or j in covariates):
            codings.append(coding)
    return codings, left_out


def _learn_batches(
    columns: Columns, j: int, repeats: FloatArray | None, fewest: int
) -> levels.LevelCoding | None:
    """Give a covariate an effect for each level; a few whole numbers are the names of batches."""
    if j not in columns.others:
        values = np.unique(columns.values(j))
        values = values[np.isfinite(values)]
        n_rows = columns.shape[0] if repeats is None else repeats.sum()
        is_few = len(values) <= min(_MOST_NUMBERED_BATCHES, n_rows / (2 * fewest))
        if not (columns.layout.is_identifier[j] or (is_few and (values == values.round()).all())):
            return None
    text = columns.text(j)
    fewest = min(fewest, _FEWEST_IN_BATCH)
    return levels.learn_indicators(j, text, text.counts(repeats), fewest, pool=False)
