"""Learn a preparation, in silence: first from X alone, and then from the rows of one fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.errors import InputError
from ordsdr.preparation.options import Options, group_codes, group_column
from ordsdr.preparation.record import Preparation, mended
from ordsdr.preparation.roles import Role
from ordsdr.preparation.schema import Columns, Kind
from ordsdr.preparation.steps import levels
from ordsdr.preparation.steps.adjustment import learn_adjustment
from ordsdr.preparation.steps.dates import DateCoding, learn_dates
from ordsdr.preparation.steps.limits import barely_varying, survey
from ordsdr.preparation.steps.scales import learn_log_counts, learn_normal_scores

_FEWEST_IN_BATCH = 3
_MOST_NUMBERED_BATCHES = 12
_MOST_REPEATED_CELLS = 2**22


def learn_preparation(
    columns: Columns, options: Options, weights: FloatArray | None = None, y: Any = None
) -> tuple[Preparation, Matrix]:
    """Take both steps on the same rows, and return the rows prepared."""
    preparation = learn_columns(columns, options, weights, with_means=y is not None)
    return learn_effects(preparation, columns, weights, y)


def learn_columns(
    columns: Columns, options: Options, weights: FloatArray | None, with_means: bool
) -> Preparation:
    """Learn the fills, bounds, scales and levels. No response is used, so all folds share them.

    Parameters
    ----------
    columns : Columns
    options : Options
    weights : ndarray or None
        A row of weight zero plays no part.
    with_means : bool
        Whether a column of many levels is to become their mean responses, and not indicators.
    """
    columns, weights = observed(columns.alone(), weights, options.weighting)
    options = options.settled(columns)
    is_regressed = len(options.covariates(columns.schema)) or len(options.forced(columns.schema))
    if options.skew != "keep" or options.counts == "clr" or is_regressed:
        columns = columns.stored(is_sparse=False)
    repeats = weights if options.weighting == "counts" else None
    fewest = _fewest_rows(len(columns) if repeats is None else repeats.sum())
    codings = _learn_codings(columns, options, repeats, fewest, with_means)
    return replace(_learn_numbers(columns, options, weights, fewest), codings=codings)


def observed(
    columns: Columns, weights: FloatArray | None, weighting: str
) -> tuple[Columns, FloatArray | None]:
    """Leave out the rows of weight zero, and repeat those that are counted more than once.

    Very large counts give fewer copies, in proportion. The copies share their row's weight.
    """
    if weights is None:
        return columns, None
    if not weights.any():
        raise InputError("The weights are all zero.")
    copies = (weights > 0).astype(np.intp)
    if weighting == "counts":
        share = min(1.0, _MOST_REPEATED_CELLS / (weights.sum() * columns.shape[1]))
        copies = np.ceil(share * weights).astype(np.intp)
    if (copies == 1).all():
        return columns, weights
    rows = np.arange(len(copies)).repeat(copies)
    return columns.take(rows).alone(), weights[rows] / copies[rows]


def _fewest_rows(n_rows: float) -> int:
    """Return how many rows make a level or an indicator: five, and down to two in a small table.

    Fewer would fit noise, and would single people out in a saved model.
    """
    return int(min(max(n_rows // 20, 2), 5))


def _learn_numbers(
    columns: Columns, options: Options, weights: FloatArray | None, fewest: int
) -> Preparation:
    """Return the preparation of the numeric columns."""
    schema, X = columns.schema, columns.numbers
    measured, covariates = options.measurements(schema), options.covariates(schema)
    found = columns.survey if weights is None else survey(X, columns.extent, weights)
    limits = found.limits if options.outliers == "clip" else found.limits.without_bounds()
    if not schema.is_sparse:
        limits = limits.holding(barely_varying(X, columns.extent, found.sd, fewest), columns.extent)
    is_kept = np.isin(schema.numeric, np.r_[covariates, options.forced(schema)])
    is_kept[measured] = True

    filled = marked = np.flatnonzero(columns.extent.has_gaps & is_kept & (not schema.is_sparse))
    if len(filled):
        n_gaps = np.isnan(X)[:, filled].sum(axis=0)
        is_kept[filled[len(X) - n_gaps < fewest]] = False
        # The more columns have gaps, the more it takes for one pattern to be worth a column.
        marked = filled[n_gaps >= max(fewest, min(len(filled) / 10, len(X) / 5))]
    limits = limits.cleared(~is_kept)

    log_counts = normal_scores = None
    if options.counts:
        counted = options.count_columns(columns)
        limits = limits.cleared(counted)  # logs tame any count, so only a negative one is gross
        if not schema.is_sparse:
            limits.lower[counted] = limits.least[counted] = 0.0
        X = mended(columns, limits, copy=True)
        is_centred = options.counts == "clr"
        log_counts = learn_log_counts(X, counted, is_centred, fewest, options.n_reference)
        is_kept[log_counts.rare] = False
        if not schema.is_sparse:
            X, counted = log_counts.apply(X), counted[is_kept[counted]]
            is_filled = ~np.isnan(X)
            sums, sizes = X.sum(axis=0, where=is_filled), is_filled.sum(axis=0)
            limits.fill[counted] = sums[counted] / sizes[counted]
    if options.skew == "normal":
        X = X if options.counts else mended(columns, limits, copy=False)
        skewed = np.intersect1d(measured, np.flatnonzero(found.is_skewed & is_kept))
        if normal_scores := learn_normal_scores(X, skewed):
            limits.fill[normal_scores.columns] = 0.0
    if len(covariates):
        limits.fill[measured] = np.nan
    kept, filled, marked = np.flatnonzero(is_kept), filled[is_kept[filled]], marked[is_kept[marked]]
    return Preparation(schema, options, limits, kept, filled, marked, (), log_counts, normal_scores)


def _learn_codings(
    columns: Columns, options: Options, repeats: FloatArray | None, fewest: int, with_means: bool
) -> tuple[levels.LevelCoding | DateCoding, ...]:
    """Return the codings of text and dates, but for the batches among the covariates."""
    schema = columns.schema
    codings: list[levels.LevelCoding | DateCoding] = []
    is_aside, covariates = options.set_aside(schema), options.covariates(schema)
    position = group_column(columns, options)
    are_people = position is not None and schema.roles[position] == Role.PEOPLE
    people = group_codes(columns, position) if position is not None and are_people else None
    for j in (j for j in columns.others if not is_aside[j]):
        coding: levels.LevelCoding | DateCoding | None = None
        if schema.kinds[j] != Kind.LEVELS:
            coding = learn_dates(j, columns.values(j), fewest, options.outliers == "clip")
            if coding and j in options.trendless(schema) and j not in covariates:
                coding = replace(coding, has_trend=False)
            if coding and j in options.cycleless(schema):
                coding = replace(coding, periods=coding.periods[:0])
        elif j not in covariates:
            text = columns.text(j)
            counts = text.counts(repeats)
            is_frequent = counts[:-1] >= fewest
            if people is not None:  # a level such as an address recurs in one person's rows
                rows = np.unique(people * len(counts) + text.codes + 1, return_index=True)[1]
                is_frequent &= text[rows].counts()[:-1] >= _fewest_rows(people.max() + 1)
            frequent = levels.frequent_levels(text, is_frequent)
            if text.ordered:
                coding = levels.learn_ranks(j, text, counts, fewest)
            elif with_means and len(frequent) > levels.MANY_LEVELS:
                codings.append(levels.awaiting_means(j, text, frequent))
            else:
                coding = levels.learn_indicators(j, text, frequent, counts, fewest)
        if coding and len(coding.suffixes):
            codings.append(coding)
    return tuple(codings)


def learn_effects(
    preparation: Preparation, columns: Columns, weights: FloatArray | None = None, y: Any = None
) -> tuple[Preparation, Matrix]:
    """Finish what `learn_columns` began, with the levels' mean responses and covariates' effects.

    The rows come back prepared. Each leaves its own response out of its level's mean, so fit to
    these and not to those of ``apply``.
    """
    if weights is not None and not (used := weights > 0).all():
        y = y if y is None else np.asarray(y)[used]
        preparation, prepared = learn_effects(preparation, columns.take(used), weights[used], y)
        X = preparation.apply(columns)
        if preparation.codings:
            X[used] = prepared
        return preparation, X
    schema, shares = preparation.schema, np.ones(len(columns)) if weights is None else weights
    codings, left_out = list(preparation.codings), {}
    for k, coding in enumerate(codings):
        if isinstance(coding, levels.LevelCoding) and not len(coding.suffixes):
            text = columns.text(coding.source)
            codings[k], left_out[coding.source] = levels.learn_means(coding, text, y, shares)
    preparation = replace(preparation, codings=tuple(codings))
    if len(covariates := preparation.options.covariates(schema)):
        preparation = _with_batches(preparation, columns, covariates, shares)

    X, sources = preparation.apply(columns), preparation.assembled_sources
    for j, values in left_out.items():
        X[:, sources == j] = values
    if len(covariates):
        adjustment = learn_adjustment(X, np.isin(sources, covariates), shares)
        preparation, X = replace(preparation, adjustment=adjustment), adjustment.apply(X)
    if not X.shape[1]:
        raise InputError(
            "No column is left to predict from: each is an identifier, a covariate or empty, or "
            "has no two values that several rows share."
        )
    needed = {j: own for j, own in schema.spellings.items() if preparation.needed[j]}
    if len(needed) < len(schema.spellings):
        preparation = replace(preparation, schema=replace(schema, spellings=needed))
    return preparation, X


def _with_batches(
    preparation: Preparation, columns: Columns, covariates: IntArray, weights: FloatArray
) -> Preparation:
    """Give a covariate an effect for each level; a few whole numbers are the names of batches."""
    schema, batches = preparation.schema, []
    repeats = weights if preparation.options.weighting == "counts" else None
    n_rows = len(columns) if repeats is None else repeats.sum()
    fewest = _fewest_rows(n_rows)
    for j in covariates[schema.kinds[covariates] <= Kind.LEVELS].tolist():
        if schema.kinds[j] == Kind.NUMBER and schema.roles[j] == Role.PREDICTOR:
            values = np.unique(columns.values(j))
            values = values[np.isfinite(values)]
            is_few = len(values) <= min(_MOST_NUMBERED_BATCHES, n_rows / (2 * fewest))
            if not (is_few and (values == values.round()).all()):
                continue
        text, enough = columns.text(j), min(fewest, _FEWEST_IN_BATCH)
        counts = text.counts(repeats)
        frequent = levels.frequent_levels(text, counts[:-1] >= enough)
        batches.append(levels.learn_indicators(j, text, frequent, counts, enough, pool=False))
    is_coded = np.isin(schema.numeric, [coding.source for coding in batches])
    kept, filled, marked = (
        own[~is_coded[own]] for own in (preparation.kept, preparation.filled, preparation.marked)
    )
    codings, limits = (*preparation.codings, *batches), preparation.limits.cleared(is_coded)
    return replace(
        preparation, limits=limits, kept=kept, filled=filled, marked=marked, codings=codings
    )
