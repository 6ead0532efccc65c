"""The one ranking of the user's columns that the terminal, the JSON and the report all show."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.ndimage import maximum_filter1d
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.sample import Sample, strata_of, weights_of
from ordsdr.core.heldout.folds import thin
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.evaluation.effects import Effects
from ordsdr.evaluation.loadings import ColumnWeights, column_sizes, high_in, prepared_rows
from ordsdr.evaluation.models import last_step

_LISTED_COLUMNS, _LISTED_GENES, _MOST_EFFECTS = 10, 20, 500
# A column gives the target away if alone it leaves no more than this share of chance's error.
_GIVEAWAY_SHARE, _GIVEAWAY_ROWS = 0.03, 3000
# No measurement is 2 to the power of this, so a column that passes it is not in log units.
_LARGEST_LOG = 50
_NUMBERED_NAME = re.compile(r"(\D*?)(\d+(?:\.\d+)?)(\D*(?:-1)?)")
_FEWEST_WAVELENGTHS, _N_BANDS = 20, 20
_EXPLAINED = {
    "log2_fold_change": "The fold change compares that class with the other rows.",
    "difference": "The difference is that class's mean less the other rows'; for logs, it is the "
    "log fold change.",
    "stability": "Stability is how often a column is selected again from half of the rows.",
    "importance": "Importance is a column's share of what held-out predictions lose when one is "
    "shuffled.",
    "effect": "The effect is how the prediction moves as the column grows and the others stay.",
}


class LeadingColumns:
    """The columns that a fitted linear model rests on.

    Parameters
    ----------
    model : estimator
    given : tuple
        X, y, the weights and the groups, as the model's last step was given them.
    sample : Sample
        The response and weights, with each row's position in X as ``X``.
    targets : list of str
        The name of each output.
    n_directions : int
        How many directions count towards a column's weight.
    """

    def __init__(
        self,
        model: BaseEstimator,
        given: tuple[Any, Any, ArrayLike | None, Any],
        sample: Sample,
        targets: Sequence[str],
        n_directions: int,
    ) -> None:
        self.model, self.given, self.sample = model, given, sample
        self.targets, self.n_directions = targets, n_directions
        self.weights = ColumnWeights.of(model)

    @cached_property
    def prepared(self) -> Matrix:
        """The columns that the directions are over."""
        return prepared_rows(last_step(self.model), self.given[0])

    def _dense(self, features: IntArray) -> FloatArray:
        part = self.prepared[:, features][self.sample.X]
        return part.toarray() if sparse.issparse(part) else np.asarray(part, float)

    @cached_property
    def high_in(self) -> pd.Categorical:
        """The class, or the end of the response, in which each prepared column is highest."""
        return high_in(self.prepared, self.sample, self.targets[0])

    @cached_property
    def wavelengths(self) -> FloatArray | None:
        """What ``wavelengths_of`` says of the prepared columns."""
        return wavelengths_of(self.weights.features, self.prepared)

    @property
    def has_short_list(self) -> bool:
        """Whether the model was asked for a short list of columns."""
        return bool(getattr(self.model, "max_features", None))

    @property
    def is_wide(self) -> bool:
        """Whether there are more columns than rows."""
        return len(self.weights.names) > len(self.sample.y)

    @property
    def is_gene_list(self) -> bool:
        """Whether a few columns stand out among very many, as genes do."""
        is_many = self.is_wide and self.wavelengths is None
        return isinstance(self.model, TunedFit) and (self.has_short_list or is_many)

    @cached_property
    def effects(self) -> Effects:
        """How a tuned fit's prediction moves with any column."""
        sample, X = self.sample, self.given[0]
        weights = np.bincount(sample.X, weights_of(sample), np.shape(X)[0]).astype(np.float64)
        return Effects(self.model, X, weights, self.targets, sample.levels is not None)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The leading columns by their position in X, or the whole of a short list."""
        if self.has_short_list:
            table = self.signature
        else:
            most = _LISTED_GENES if self.is_gene_list else _LISTED_COLUMNS
            table = self.ranked().head(most)
            if not isinstance(self.model, TunedFit):
                return table
            table = table[table["importance"].round(3) > 0]
            table = self._described(table, self.is_gene_list)
        # Without a size to go with it, "high in" would be read as the effect.
        is_classes = self.sample.labels is not None
        return table if is_classes else table.drop(columns="high_in", errors="ignore")

    def ranked(self) -> pd.DataFrame:
        """Rank the columns; of a spectrum, only the first wavelength of each band."""
        columns, values = self.weights, column_sizes(self.model, self.n_directions)
        if self.wavelengths is not None:
            band = columns.sources[~np.isnan(self.wavelengths)]
            own = values[band].to_numpy()
            values = values.drop(band[own < maximum_filter1d(own, len(band) // _N_BANDS + 1)])
        values = values[values > 0].sort_values(ascending=False, kind="stable")
        return pd.DataFrame({"column": columns.names[values.index], values.name: values})

    @cached_property
    def signature(self) -> pd.DataFrame:
        """Every column that a tuned fit uses, the most surely selected first."""
        model, (*rows, groups) = self.model, self.given
        used = model.get_support(indices=True)
        table = pd.DataFrame({"column": self.weights.names[used]}, used)
        table["stability"] = model.stability(*rows, groups=groups).to_numpy()[used]
        table["importance"] = model.feature_importances_[used]
        table = table.sort_values(["stability", "importance"], ascending=False)
        return self._described(table, True)

    def _described(self, table: pd.DataFrame, with_contrasts: bool) -> pd.DataFrame:
        """Add the model's direction for each column, and perhaps how it differs between classes."""
        has_weight = self.weights.weights.any(axis=0)
        used = table.index[table.index.isin(self.weights.sources[has_weight])]
        if with_contrasts:
            features = self.weights.heaviest(used)
            table = table.copy()
            pairs = zip(self.weights.names[used], self.weights.features[features], strict=True)
            table.loc[used, "column"] = [
                level if level.startswith(f"{name}=") else name for name, level in pairs
            ]
            table.insert(1, "high_in", pd.Series(self.high_in[features], used))
            if self.sample.labels is not None:
                name, sizes = self._contrasts(used.to_numpy(), features)
                table.insert(2, name, pd.Series(sizes, used))
        first = used[:_MOST_EFFECTS]
        found = pd.Series(self.effects.of(first.tolist()), first, object)
        table = table.assign(
            effect_on=found.map(lambda own: own.outcome),
            effect=found.map(lambda own: own.direction),
        ).astype({"effect_on": object, "effect": object})
        table.loc[~table.index.isin(used), "effect"] = "reference"
        return table

    def _contrasts(self, positions: IntArray, features: IntArray) -> tuple[str, FloatArray]:
        """Compare each column in the class where it is highest with the other rows.

        That is a log2 fold change for counts and for values too large to be logs. Others get the
        difference of their means, which for logs is the same thing.
        """
        values, is_count = self._dense(features), np.zeros(len(features), bool)
        if (preparer := self.model.prepare_) is not None:
            preparation = preparer.preparation_
            numeric, columns = preparation.schema.numeric, preparation.read(self.given[0])
            if preparation.log_counts is not None:
                is_count = np.isin(positions, numeric[preparation.log_counts.columns])
            is_plain = np.isin(positions, numeric) & ~is_count
            given = columns.numbers[:, numeric.searchsorted(positions[is_plain])][self.sample.X]
            given = given.toarray() if sparse.issparse(given) else given
            if (covariates := preparation.covariates(columns)) is not None:
                given = _adjusted(given, covariates[self.sample.X], weights_of(self.sample))
            values[:, is_plain] = given
        inside = self.sample.y[:, None] == self.high_in.codes[features]
        weights = weights_of(self.sample)[:, None] * np.isfinite(values)
        values[weights == 0] = 0
        with np.errstate(invalid="ignore"):  # one side may have only gaps
            own, rest = (
                np.sum(values * weights * side, axis=0) / np.sum(weights * side, axis=0)
                for side in (inside, ~inside)
            )
        if is_count.any():
            return "log2_fold_change", np.where(is_count, (own - rest) / np.log(2), np.nan)
        if len(own) and (own > _LARGEST_LOG).all() and (rest > 0).all():
            return "log2_fold_change", np.log2(own / rest)
        return "difference", own - rest

    def standardised(self, most: int) -> pd.DataFrame:
        """Give the first listed columns, prepared, in standard deviations from their means."""
        listed = self.table[self.table["effect"] != "reference"].head(most)
        values = self._dense(self.weights.heaviest(listed.index))
        values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)
        return pd.DataFrame(values, columns=listed["column"])

    def giveaway(self) -> str | None:
        """Name a leading column from which a small tree predicts held-out rows almost exactly."""
        kept = thin(strata_of(self.sample), _GIVEAWAY_ROWS)[0]
        y, is_number = self.sample.y[kept], self.sample.labels is None
        tree = (DecisionTreeRegressor if is_number else DecisionTreeClassifier)(random_state=0)
        for position in self.table.index[:3]:
            X = self._dense(np.flatnonzero(self.weights.sources == position))[kept]
            if not X.size:
                continue
            X = rankdata(np.nan_to_num(X), "dense", axis=0)
            folds = PredefinedSplit(np.lexsort([y, *X.T]).argsort() % 3)
            predicted = cross_val_predict(tree, X, y, cv=folds)
            if is_number:
                left = np.mean((predicted - y) ** 2) / y.var()
            else:
                left = np.sum(predicted != y) / (len(y) - np.bincount(y).max())
            if left <= _GIVEAWAY_SHARE:
                return str(self.weights.names[position])
        return None


def _adjusted(values: FloatArray, covariates: FloatArray, weights: FloatArray) -> FloatArray:
    """Take the covariates' linear effects off some columns, which keep their units and means."""
    known, shares = np.isfinite(values), weights / weights.sum()
    means = shares @ np.where(known, values, 0) / (shares @ known)
    centred, roots = covariates - shares @ covariates, np.sqrt(shares)[:, None]
    slopes = np.linalg.lstsq(centred * roots, np.where(known, values - means, 0) * roots)[0]
    return values - centred @ slopes


def for_reading(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give a ranking headings in words, and explain each of its figures in a sentence."""
    notes = [note for name, note in _EXPLAINED.items() if name in table]
    if "effect" in table and (table["effect"] == "reference").any():
        notes.insert(-1, "Reference genes are there to give each row's library size.")
    if "effect" in table and table["effect_on"].nunique() == 1:
        heading = f"effect on {table['effect_on'].dropna().iloc[0]}"
        table = table.drop(columns="effect_on").rename(columns={"effect": heading})
    spaced = {name: name.replace("_", " ") for name in ("high_in", "log2_fold_change", "effect_on")}
    return table.rename(columns=spaced), notes


def wavelengths_of(names: Sequence[str] | np.ndarray, X: Matrix | None = None) -> FloatArray | None:
    """Return each column's wavelength, or NaN, if most of the columns make up a spectrum.

    Their names then differ only by a number that moves in even steps, as ``nm_900``, ``nm_902``
    do. Names that go up by one, as any numbered columns do, need neighbours in X to move together.
    """
    if len(names) < _FEWEST_WAVELENGTHS:
        return None
    matches = [_NUMBERED_NAME.fullmatch(str(name)) for name in names]
    if (middle := matches[len(names) // 2]) is None:
        return None
    numbers = np.array(
        [float(m[2]) if m and m.group(1, 3) == middle.group(1, 3) else np.nan for m in matches]
    )
    places = np.flatnonzero(~np.isnan(numbers))
    if 2 * len(places) < len(names):
        return None
    steps = np.diff(numbers[places])
    usual = np.median(steps)
    if (steps * usual <= 0).any() or np.mean(np.abs(steps / usual - 1) < 0.75) < 0.9:
        return None
    if usual != 1:
        return numbers
    if X is None or sparse.issparse(X):
        return None
    rows = pd.DataFrame(X[:500][:, places[:2000]])
    rows = rows.loc[:, rows.std() > 0]
    rows = ((rows - rows.mean()) / rows.std(ddof=0)).to_numpy()
    return numbers if np.median(np.mean(rows[:, 1:] * rows[:, :-1], axis=0)) > 0.95 else None
