"""How a tuned fit's prediction moves with one column, while the others stay as they are.

This is Friedman's (2001) partial dependence. A score is a sum with a term for each of the user's
columns, so one column is moved by exchanging its term, and no table is built or prepared again.
"""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import on_host
from ordsdr.core.rules.centres import evenly_spaced
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.table import is_sparse
from ordsdr.estimators.validation.features import check_rows
from ordsdr.estimators.validation.parameters import column_names
from ordsdr.preparation.schema import Kind

# The rows among which values are looked for, and those over which predictions are averaged.
_MOST_ROWS, _MOST_CELLS, _N_AVERAGED = 5000, 2**22, 64
_N_VALUES, _N_PERIODS, _MOST_LEVELS = 12, 24, 20
# A curve has turned once it has come back by this share of its whole range.
_LEAST_TURN = 0.2
# Where the mean curve spans less than this share of the rows' own curves, they disagree.
_LEAST_AGREEMENT = 0.3


@dataclass(frozen=True)
class Effect:
    """The mean prediction when every row is given each of some values of one column.

    Attributes
    ----------
    column : str
    scale : str
        What the values are, if they are not the column's own, such as ``"log counts"``.
    values : ndarray
        Ascending numbers or dates, or the names of levels.
    outcome : str
        What is predicted. Of several classes or responses, it is the one that moves most.
    predicted : ndarray
    std_errors : ndarray or None
        Of the curve's departures from its own mean.
    direction : str
        The curve in words, such as ``"rises, then falls"``.
    """

    column: str
    scale: str
    values: NDArray[Any]
    outcome: str
    predicted: FloatArray
    std_errors: FloatArray | None
    direction: str


class _Grid(NamedTuple):
    """Some values of a column, and the rows that have each; then those with a gap, if any."""

    values: NDArray[Any]
    rows: list[IntArray]
    scale: str = ""


class _Terms:
    """One fit's scores of some rows, which can be taken apart by the user's columns."""

    def __init__(self, model: TunedFit, table: Matrix) -> None:
        self.sources: IntArray
        self.model, self.sources = model, np.arange(len(model.mean_))
        if model.prepare_ is not None:
            preparation = model.prepare_.preparation_
            table, self.sources = preparation.apply(table), preparation.sources
        self.prepared = table if sparse.issparse(table) else table[:]
        self.scores = self.prepared @ model.components_.T - model.mean_ @ model.components_.T

    def made_from(self, column: int) -> FloatArray:
        """Return the prepared columns that one of the user's became."""
        part = self.prepared[:, np.flatnonzero(self.sources == column)]
        return part.toarray() if sparse.issparse(part) else part

    def term(self, column: int) -> FloatArray:
        """Return what a column adds to each row's scores."""
        return self.made_from(column) @ self.model.components_[:, self.sources == column].T

    def moved(self, column: int, grid: _Grid, rows: IntArray) -> FloatArray:
        """Score some rows at each value of the grid, in the shape (values, rows, directions)."""
        term = self.term(column)
        given = np.array([term[own].mean(axis=0) for own in grid.rows])
        return given[:, None] + (self.scores - term)[rows]

    def curves(self, column: int, grid: _Grid, rows: IntArray) -> FloatArray:
        """Predict those rows, in the shape (values, rows, outputs)."""
        outputs = self.model._outputs_of(np.vstack([*self.moved(column, grid, rows)]))
        return outputs.reshape(len(grid.rows), len(rows), -1)

    def log_odds(self, column: int, grid: _Grid, rows: IntArray) -> FloatArray:
        """Do the same for each class's log-likelihood, less the mean of them all."""
        outputs = self.model._fitted().rule(np.vstack([*self.moved(column, grid, rows)]))
        outputs -= outputs.mean(axis=1, keepdims=True)
        return outputs.reshape(len(grid.rows), len(rows), -1)


class Effects:
    """Works out the effects of a tuned fit's columns, on the rows of X.

    Parameters
    ----------
    model : SDR, SDRClassifier, SDRRegressor or SDRSurvival
        Fitted.
    X : array-like
    weights : ndarray, optional
        One for each row.
    targets : list of str
        The name of the response, or of each output of several.
    is_ordered : bool
        Whether classes have an order, so that their mean rank is what moves.
    """

    def __init__(
        self,
        model: TunedFit,
        X: Any,
        weights: FloatArray | None = None,
        targets: Sequence[str] = ("y",),
        is_ordered: bool = False,
    ) -> None:
        self.model, self.targets, self.is_ordered = model, targets, is_ordered
        weights = np.ones(np.shape(X)[0]) if weights is None else weights
        count = np.clip(_MOST_CELLS // model.n_features_in_, 4 * _N_AVERAGED, _MOST_ROWS)
        rows = evenly_spaced(np.flatnonzero(weights), count)
        if model.prepare_ is None:
            self.table = check_rows(model, X, reset=False, in_blocks=is_sparse(X))[rows]
        else:
            self.table = model.prepare_.preparation_.read(on_host(X)).take(rows)
        self.weights, self.own = weights[rows], _Terms(model, self.table)
        shares = (np.arange(_N_AVERAGED) + 0.5) / _N_AVERAGED
        self.averaged = _rows_at(self.own.scores[:, 0], self.weights, shares)

    def of(
        self, columns: Sequence[int], refits: Sequence[TunedFit] = (), share: float = 0.8
    ) -> list[Effect]:
        """Return the effects of the columns at some positions in X.

        Standard errors come from ``refits``, each fitted to a ``share`` of the rows, as in the
        delete-d jackknife.
        """
        names, effects = column_names(self.model), []
        n_outputs = len(self.model._fitted().rule.offset)  # a fold may have lacked a class
        whole = [own for own in refits if len(own._fitted().rule.offset) == n_outputs]
        folds = [_Terms(own, self.table) for own in whole]
        for column in columns:
            grid = self._grid(column)
            count, curves = len(grid.values), self.own.curves(column, grid, self.averaged)
            # Where every row is certain of its class, only the odds show which way a column leans.
            is_sure = self.model.labels_ is not None and np.ptp(curves, axis=0).max() < 1e-6
            leaning = self.own.log_odds(column, grid, self.averaged) if is_sure else curves
            outcome, mix = self._outcome(leaning.mean(axis=1))
            curves, errors = curves @ mix, None
            if len(folds) > 1:
                again = [own.curves(column, grid, self.averaged)[:count] @ mix for own in folds]
                shapes = np.mean(again, axis=2)
                shapes -= shapes.mean(axis=1, keepdims=True)
                errors = shapes.std(axis=0) * np.sqrt(share / (1 - share))
            predicted, words = curves[:count].mean(axis=1), _in_words(grid.values, leaning @ mix)
            effects.append(
                Effect(
                    str(names[column]), grid.scale, grid.values, outcome, predicted, errors, words
                )
            )
        return effects

    def _outcome(self, curves: FloatArray) -> tuple[str, FloatArray]:
        """Name the one quantity to follow, and give its weight on each output."""
        tuned, labels, n_outputs = self.model._fitted(), self.model.labels_, curves.shape[1]
        if labels is not None and self.is_ordered and n_outputs > 2:
            return f"mean rank of {self.targets[0]}", np.arange(1.0, n_outputs + 1)
        output = int(np.argmax(np.ptp(curves, axis=0) / tuned.rule.scale))
        if tuned.calibration is not None and labels is not None:
            if n_outputs == 2:
                output = class_of_interest(tuned.calibration.priors)
            name = f"P({self.targets[0]} = {labels[output]})"
        elif tuned.response == "times":
            name = "risk"
        else:
            name = (
                self.targets[output] if n_outputs == len(self.targets) else f"output {output + 1}"
            )
        return name, np.eye(n_outputs)[output]

    def _grid(self, column: int) -> _Grid:
        if self.model.prepare_ is None:
            return _numbers(self.own.made_from(column)[:, 0], self.weights)
        preparation = self.model.prepare_.preparation_
        kind, counts = preparation.schema.kinds[column], preparation.log_counts
        if kind == Kind.LEVELS:
            text = self.table.text(column)
            sizes = text.counts(self.weights)[:-1]
            codes = np.lexsort((text.levels, -sizes))[: min(_MOST_LEVELS, np.count_nonzero(sizes))]
            codes = np.sort(codes) if text.ordered else codes
            grid = _Grid(text.levels[codes], [np.flatnonzero(text.codes == k) for k in codes])
            return _with_gaps(grid, text.codes < 0)
        if kind != Kind.NUMBER:
            days, term = self.table.values(column), self.own.term(column)
            return _with_gaps(_dates(days, term, kind == Kind.DATE), np.isnan(days))
        # These two steps mix the columns, so a cell alone does not settle its term.
        is_count = counts is not None and column in preparation.schema.numeric[counts.columns]
        if is_count or preparation.adjustment is not None:
            grid = _numbers(self.own.made_from(column)[:, 0], self.weights)
            return grid._replace(scale="log counts" if is_count else "adjusted")
        values = self.table.values(column)
        return _with_gaps(_numbers(values, self.weights), np.isnan(values))


def class_of_interest(sizes: FloatArray) -> int:
    """Of two classes, give the second, unless the first is the rare one."""
    return int(sizes[1] <= 2 * sizes[0])


def _rows_at(values: FloatArray, weights: FloatArray, shares: FloatArray) -> IntArray:
    """Find the rows whose values are the weighted quantiles at some shares."""
    order = np.argsort(values, kind="stable")
    return order[np.searchsorted(np.cumsum(weights[order]), shares * weights.sum())]


def _numbers(values: FloatArray, weights: FloatArray) -> _Grid:
    """Take all the values if they are few, and else quantiles that leave out the far ends."""
    known, shares = np.flatnonzero(np.isfinite(values)), np.linspace(0.025, 0.975, _N_VALUES)
    distinct = known[np.unique(values[known], return_index=True)[1]]
    rows = distinct
    if len(distinct) > _N_VALUES:
        rows = known[_rows_at(values[known], weights[known], shares)]
        if np.ptp(values[rows]) == 0:  # nearly every row has the same value
            rows = np.r_[rows, distinct[(shares * len(distinct)).astype(np.intp)]]
    grid, first = np.unique(values[rows], return_index=True)
    return _Grid(grid, list(rows[first, None]))


def _dates(days: FloatArray, term: FloatArray, has_day: bool) -> _Grid:
    """Group the rows by period, day of the week or hour: whichever the model follows most."""
    known = np.flatnonzero(~np.isnan(days))
    times = pd.Series(days[known])

    def grouped(keys: Any) -> tuple[NDArray[Any], list[IntArray]]:
        found = times.groupby(keys).indices
        return np.array(list(found)), [known[own] for own in found.values()]

    grids = [_Grid(*grouped(times % 1 * 24 // 1), "hour")]
    if has_day:
        periods = grouped(times.rank() * _N_PERIODS // (len(times) + 1))[1]
        middles = as_dates(np.array([days[own].mean() for own in periods]))
        weekdays, rows = grouped((times + 3) // 1 % 7)  # 1970 began on a Thursday
        names = np.array(list(calendar.day_name), object)[weekdays.astype(np.intp)]
        grids = [_Grid(middles, periods), _Grid(names, rows, "day of the week"), *grids]

    def explained(grid: _Grid) -> float:
        return float(sum(np.sum(term[own].sum(axis=0) ** 2) / len(own) for own in grid.rows))

    return max(grids, key=explained)


def as_dates(days: FloatArray) -> NDArray[np.datetime64]:
    """Turn days since 1970 into dates, to the second."""
    return np.round(86_400 * days).astype("datetime64[s]")


def _with_gaps(grid: _Grid, is_gap: NDArray[np.bool_]) -> _Grid:
    return grid._replace(rows=[*grid.rows, np.flatnonzero(is_gap)]) if is_gap.any() else grid


def _in_words(values: NDArray[Any], curves: FloatArray) -> str:
    """Describe curves of shape (values, rows); one more line than ``values`` is for a gap."""
    mean = curves.mean(axis=1)
    if np.ptp(mean) <= 1e-9 * np.abs(mean).max():
        return "none"
    if np.ptp(mean) < _LEAST_AGREEMENT * np.ptp(curves, axis=0).mean():
        return "depends on other columns"
    curve = mean[: len(values)]
    if len(curve) < len(mean) and np.ptp(curve) < np.ptp(mean) / 2:
        return f"{'higher' if mean[-1] > curve.mean() else 'lower'} where it is missing"
    if values.dtype == object:
        high, low = values[curve.argmax()], values[curve.argmin()]
        if len(values) == 2:
            return f"higher for {high} than for {low}"
        return f"highest for {high}, lowest for {low}"
    moves = _moves(curve)
    return ", then ".join(moves) if len(moves) < 3 else "rises and falls"


def _moves(curve: FloatArray) -> list[str]:
    """List a curve's rises and falls in turn, passing over its small wiggles."""
    least, moves = _LEAST_TURN * np.ptp(curve), list[str]()
    low = high = curve[0]
    for value in curve:
        low, high = min(low, value), max(high, value)
        if value - low > least and moves[-1:] != ["rises"]:
            moves, high = [*moves, "rises"], value
        elif high - value > least and moves[-1:] != ["falls"]:
            moves, low = [*moves, "falls"], value
    return moves
