"""The scikit-learn transformer that takes a table as it is, and says what it did."""

from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.ramps import RampedRows
from ordsdr.core.data.sample import check_weights
from ordsdr.errors import FitWarning, GrossCellWarning, Phrase, ReadingWarning, warn
from ordsdr.preparation.learning import learn_preparation
from ordsdr.preparation.options import Options, group_column
from ordsdr.preparation.record import Preparation
from ordsdr.preparation.roles import Role
from ordsdr.preparation.schema import Columns, Kind, cell, read_columns
from ordsdr.preparation.steps.dates import DateCoding
from ordsdr.preparation.steps.levels import OTHER, LevelCoding
from ordsdr.wording import listed, quoted, quoted_list


def gross_cells(preparation: Preparation, columns: Columns) -> pd.DataFrame:
    """List the gross cells: ``row`` label, row ``position``, ``column``, ``value``."""
    rows, places, values = _find_gross(preparation, columns, 1.0)
    names = columns.names[preparation.schema.numeric[places]]
    return pd.DataFrame(
        {"row": list(columns.index[rows]), "position": rows, "column": names, "value": values}
    )


def warn_of_gross_cells(
    preparation: Preparation, columns: Columns, among: NDArray[np.bool_]
) -> None:
    """Name the first few gross cells ``among`` some columns, and say what became of them.

    Among thousands of genes some honest cells pass their limits, so there it takes more to warn.
    """
    numeric, limits = preparation.schema.numeric, preparation.limits
    widening = np.sqrt(np.clip(len(numeric) / 20, 1, 100))
    rows, places, values = _find_gross(preparation, columns, widening)
    is_drawn_in = values != values.clip(limits.least[places], limits.most[places])
    for chosen, fate in (is_drawn_in, "drawn in to its range"), (~is_drawn_in, "used as they are"):
        chosen = chosen & among[numeric[places]]
        if chosen.any():
            first = np.flatnonzero(chosen)[:6]
            names = columns.names[numeric[places]]
            cells = [f"{values[k]:.7g} in {cell(columns.index, rows[k], names[k])}" for k in first]
            named = listed(cells + [""] * (chosen.sum() - len(first)))
            message = f"Values far outside the rest of their column were {fate}: {named}."
            warn(GrossCellWarning(message), stacklevel=3)


def _find_gross(
    preparation: Preparation, columns: Columns, widening: float
) -> tuple[IntArray, IntArray, FloatArray]:
    limits, (low, high, _) = preparation.limits.widened(widening), columns.extent
    if not ((low < limits.lower) | (high > limits.upper)).any():
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)
    X = columns.stored(is_sparse=False).numbers
    rows, places = np.nonzero(limits.is_gross(X))
    return rows, places, X[rows, places]


def warn_of_new_batches(preparation: Preparation, columns: Columns) -> None:
    """Name the levels of a covariate whose effect was not learnt."""
    covariates = preparation.options.covariates(preparation.schema)
    for coding in preparation.codings:
        if isinstance(coding, LevelCoding) and coding.source in covariates:
            text = columns.text(coding.source)
            if new := sorted(text.levels[np.unique(text.codes[coding.places(text) == OTHER])]):
                message = (
                    f"Too few training rows had {quoted_list(new)} in the covariate "
                    f"{quoted(columns.names[coding.source])}, so that effect was not removed."
                )
                warn(FitWarning(message))


def describe(preparation: Preparation) -> list[str]:
    """Say what is done to which columns, a sentence for each step."""
    schema, counts = preparation.schema, preparation.log_counts
    kinds, numeric = schema.kinds, schema.numeric
    is_used, is_bounded = np.zeros((2, len(kinds)), bool)
    is_used[preparation.sources] = True
    is_bounded[numeric] = preparation.limits.is_bounded
    for own in preparation.codings:
        if isinstance(own, DateCoding):
            is_bounded[own.source] = np.isfinite([own.first, own.last]).any()
    clips = preparation.options.outliers == "clip"  # counts have a bound at 0 in any case
    with_unit = [j for j, own in schema.spellings.items() if own.unit and kinds[j] == Kind.NUMBER]
    steps = {
        "Read as numbers with a unit": with_unit,
        "Encoded by level": is_used & (kinds == Kind.LEVELS),
        "Read as dates": is_used & (kinds == Kind.DATE),
        "Read as times of day": is_used & (kinds == Kind.TIME_OF_DAY),
        "Gaps filled with the column's mean": numeric[preparation.filled],
        "Gaps also marked in a column of their own": numeric[preparation.marked],
        "Outliers drawn in to the range of the other values": is_bounded & clips,
        "Adjusted for": preparation.options.covariates(schema),
        "No trend in time is taken from": preparation.options.trendless(schema),
        "No cycles are taken from": preparation.options.cycleless(schema),
    }
    if counts:
        scale = "centred log-ratios" if counts.centred else "logs on a common library size"
        steps[f"Counts turned to {scale}"] = numeric[counts.columns]
        steps["The library size is taken from the reference genes"] = preparation.reference
        steps["Left out, as too few rows have a count"] = numeric[counts.rare]
    if preparation.normal_scores:
        steps["Skewed, and mapped to normal scores"] = numeric[preparation.normal_scores.columns]
    if ramps := preparation.ramps:
        bent = np.unique(preparation.sources[ramps.sources])
        steps["Each given a curve of its own in the directions"] = bent
    return _sentences(preparation, steps) + _left_out(preparation)


def _left_out(preparation: Preparation) -> list[str]:
    schema = preparation.schema
    is_aside, is_text = preparation.options.set_aside(schema), schema.kinds == Kind.LEVELS
    is_unused = ~preparation.inputs & ~is_aside
    is_unused[preparation.options.trendless(schema)] = False
    if preparation.log_counts:  # the rare ones have a sentence of their own
        is_unused[schema.numeric[preparation.log_counts.rare]] = False
    steps = {
        "Left out as identifiers": is_aside & (schema.roles != Role.NO_GENE),
        "Left out, as they are not genes": is_aside & (schema.roles == Role.NO_GENE),
        "Left out, as too few rows share a value, or nearly all do": is_unused & is_text,
        "Left out, as empty or nearly so": is_unused & ~is_text,
    }
    return _sentences(preparation, steps)


def _sentences(preparation: Preparation, steps: dict[str, Any]) -> list[str]:
    named = {step: preparation.schema.labels[chosen] for step, chosen in steps.items()}
    return [f"{step}: {quoted_list(names)}." for step, names in named.items() if len(names)]


def reading_notes(columns: Columns, options: Options, has_groups: bool) -> list[ReadingWarning]:
    """Say how a training table was read, and which column gives the groups if none are given."""
    if has_groups or (position := group_column(columns, options)) is None:
        return list(columns.notes)
    name = quoted(columns.names[position])
    remedy = Phrase(f"Preparer(keep=[{name}])", "--drop ignores the column, and --categorical")
    groups = f"Rows with the same {name} are held out together. ", remedy, " makes it a predictor."
    return [*columns.notes, ReadingWarning(*groups)]


class Preparer(TransformerMixin, BaseEstimator):
    """Turn a table with text, dates and gaps into numbers.

    It takes pandas and Polars frames, arrays and sparse matrices, and learns only from the
    training rows and never from the response. A column that needs no change keeps its values.

    Parameters
    ----------
    skew : {"keep", "normal", "auto"}, default="keep"
        With ``"normal"``, skewed columns are mapped to normal scores. With ``"auto"``, a tuned
        fit chooses on held-out rows.
    counts : {"auto", None, "log", "clr"}, default="auto"
        Scale counts to a common library size and take logs, or centred log-ratios. Features
        that hardly any rows have are left out. ``"auto"`` does so for a table of counts.
    n_reference : int, optional
        Take the library size from so many stable genes, and not from all the counts. A tuned fit
        with ``max_features`` sets this, so that its list needs no other genes.
    outliers : {"auto", "keep", "clip"}, default="auto"
        With ``"clip"``, a column that has gross training cells is held within the range of its
        other values. ``"auto"`` keeps them, unless a tuned fit's held-out rows favour clipping.
    adjust : list of str or int, optional
        Covariates, text or numeric. Their linear effect is removed from the other columns, and
        they are left out themselves.
    baseline : list of str or int, optional
        Columns that keep their own scale, such as an age beside counts.
    keep : list of str or int, optional
        Columns to use even if they look like identifiers.
    without_trend, without_cycles : list of str or int, optional
        Columns of times that give no trend, and dates that give no place in the year, the week or
        the day. A tuned fit to a series chooses both for its time, on held-out rows.
    day_first : bool, optional
        Whether 03/04/2024 is in April. By default the training dates settle it.
    weighting : {"relative", "counts"}, default="relative"
        With ``"counts"``, weights stand for repeated rows.

    Attributes
    ----------
    sources_ : ndarray of shape (n_features_out,)
        The position in X of the column behind each prepared column.
    notes_ : list of str
        What is done to which columns.
    gross_cells_ : DataFrame
        The training cells far outside the rest of their column: the ``row`` label, its
        ``position``, the ``column`` and the ``value``. A model file leaves this out.
    preparation_ : Preparation
        All that was learnt.
    n_features_in_, feature_names_in_
        As in scikit-learn, except that numbers count as names too.

    Examples
    --------
    >>> import pandas as pd
    >>> from ordsdr import Preparer
    >>> table = pd.DataFrame(
    ...     {
    ...         "age": [30, None, 50, 40],
    ...         "smokes": ["no", "yes", "yes", "no"],
    ...     }
    ... )
    >>> Preparer().set_output(transform="pandas").fit_transform(table)
        age  smokes=yes
    0  30.0         0.0
    1  40.0         1.0
    2  50.0         1.0
    3  40.0         0.0
    """

    def __init__(
        self,
        *,
        skew: str = "keep",
        counts: str | None = "auto",
        n_reference: int | None = None,
        outliers: str = "auto",
        adjust: Any = None,
        baseline: Any = None,
        keep: Any = None,
        without_trend: Any = None,
        without_cycles: Any = None,
        day_first: bool | None = None,
        weighting: str = "relative",
    ) -> None:
        self.skew = skew
        self.counts = counts
        self.n_reference = n_reference
        self.outliers = outliers
        self.adjust = adjust
        self.baseline = baseline
        self.keep = keep
        self.without_trend = without_trend
        self.without_cycles = without_cycles
        self.day_first = day_first
        self.weighting = weighting

    @classmethod
    def fitted(cls, preparation: Preparation, columns: Columns | None = None) -> Self:
        """Wrap a learnt preparation, and warn of what is odd in its training ``columns``."""
        return cls(**asdict(preparation.options))._adopt(preparation, columns)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the rows of X. The response is not used."""
        self._learn(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Matrix:
        """Learn from the rows of X, and return them prepared."""
        return self._learn(X, sample_weight)

    def transform(self, X: Any) -> Matrix:
        """Return new rows prepared. Columns are matched by name, and extra ones are ignored."""
        check_is_fitted(self)
        rows = self.preparation_.apply(self.read(X, in_full=True))
        return rows[:] if isinstance(rows, RampedRows) else rows

    def prepared(self, X: Any) -> Matrix:
        """Do the same whatever ``set_output`` says, from only the columns that a fit uses."""
        return self.preparation_.apply(self.read(X))

    def read(self, X: Any, in_full: bool = False) -> Columns:
        """Read new rows as the training rows were read, and warn of what is odd in them."""
        columns = self.preparation_.read(X, in_full)
        warn_of_gross_cells(self.preparation_, columns, self.preparation_.needed)
        warn_of_new_batches(self.preparation_, columns)
        return columns

    @property
    def sources_(self) -> IntArray:
        """The position in X of the column behind each prepared column."""
        return self.preparation_.sources

    @property
    def notes_(self) -> list[str]:
        """What is done to the columns, in a few sentences."""
        return describe(self.preparation_)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the prepared columns, such as ``age`` and ``region=north``."""
        check_is_fitted(self)
        if input_features is None:
            return self.preparation_.names.copy()
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return self.preparation_.named(names)

    def _learn(self, X: Any, sample_weight: Any) -> Matrix:
        options, columns = Options(**self.get_params()), read_columns(X, self.day_first)
        weights = check_weights(sample_weight, columns.shape[0], self.weighting)
        preparation, prepared = learn_preparation(columns, options, weights)
        for note in columns.notes:
            warn(note, stacklevel=3)
        self._adopt(replace(preparation, options=options), columns)
        return prepared

    def _adopt(self, preparation: Preparation, columns: Columns | None) -> Self:
        self.preparation_ = preparation
        self.n_features_in_ = len(preparation.schema.kinds)
        self.__dict__.pop("feature_names_in_", None)
        if preparation.schema.names is not None:
            self.feature_names_in_ = preparation.schema.names
        if columns is not None:
            self.gross_cells_ = gross_cells(preparation, columns)
            for sentence in _left_out(preparation):
                warn(ReadingWarning(sentence), stacklevel=4)
            warn_of_gross_cells(preparation, columns, preparation.inputs)
            warn_of_new_batches(preparation, columns)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def split_pipeline(model: Any) -> tuple[Preparer | None, Any]:
    """Take a pipeline of a preparer and one more step apart; give any other model after None."""
    if isinstance(model, Pipeline) and len(model) == 2 and type(model[0]) is Preparer:
        return model[0], model[1]
    return None, model
