"""What the tuned fits share: their parameters, ``fit``, predictions and fitted attributes."""

from contextlib import AbstractContextManager
from copy import copy
from dataclasses import field, replace
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, _safe_indexing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import DeviceRows, is_lazy, is_on_device, on_host
from ordsdr.core.data.sample import Sample, check_weights
from ordsdr.core.heldout.concordance import concordance
from ordsdr.core.heldout.folds import N_FOLDS, Folds, usable_splits
from ordsdr.core.heldout.intervals import Intervals
from ordsdr.core.heldout.metrics import METRICS
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.parallel import own_threads
from ordsdr.core.rules.ensemble import Ensemble
from ordsdr.core.search.constants import SEARCH_ROWS
from ordsdr.core.search.evidence import Evidence
from ordsdr.core.search.families.baseline import split_off
from ordsdr.core.search.final import Recipe
from ordsdr.core.search.response import Targets
from ordsdr.core.search.space import Count, SearchSpace
from ordsdr.core.search.stand_in import AllRows
from ordsdr.core.search.training import Training
from ordsdr.core.search.tuning import Tuned, tune, without_values
from ordsdr.errors import (
    TARGET,
    Estimator,
    GrossResponseWarning,
    InputError,
    NoSignalWarning,
    Setting,
    ShiftWarning,
    held_warnings,
    warn,
)
from ordsdr.estimators.base.distributed import map_rows
from ordsdr.estimators.base.estimator import Reducer, with_parameters
from ordsdr.estimators.base.linear import project
from ordsdr.estimators.base.summary import describe_tuned, summarise
from ordsdr.estimators.tuned.table import AsGiven, Learnt, TrainingTable, as_rows
from ordsdr.estimators.validation.features import check_columns, check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import (
    check_components,
    column_names,
    invalid,
    is_auto,
    is_count,
    is_fraction,
)
from ordsdr.estimators.validation.response import (
    check_response,
    check_survival,
    name_rows,
    outlying_rows,
    response_columns,
)
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.preparation import Preparer
from ordsdr.preparation.domain import Domain, GivenRows
from ordsdr.preparation.equation import Equation
from ordsdr.preparation.frames import column_labels
from ordsdr.preparation.overlap import without_absent
from ordsdr.progress import progress_bar

# The columns of cv_results_ that measure a candidate; the others describe it.
_MEASURES = ("log_loss", "error", "mse", "r2", "cost", "weight")

# A fit to fewer numbers than this is over before a progress bar could be read.
_WORTH_A_BAR = 200_000


def _given_roles(space: SearchSpace, preparations: AsGiven | Learnt) -> SearchSpace:
    """Add the baseline, and leave room in a short list for the reference genes."""
    if isinstance(limit := space.max_features, int):
        if limit <= preparations.n_reference:
            raise invalid("max_features", limit, "more than the number of reference genes")
        limit -= preparations.n_reference
    if preparations.baseline and (space.names_a_method or space.splines is True):
        raise InputError(
            "A model with a ",
            Setting("baseline"),
            " is linear. Leave splines, shrinkage, kernel, order and rule open.",
        )
    return replace(space, max_features=limit, baseline=preparations.baseline)


@with_parameters
class TunedFit(Reducer[Tuned]):
    """Base of the estimators that choose their directions, and predict from the scores alone."""

    n_components: Count = field(default="auto", kw_only=False)
    max_features: Count = None
    splines: bool | Literal["auto"] = "auto"
    prepare: Any = "auto"
    adjust: Any = None
    baseline: Any = None
    time: str | int | None = "auto"
    weighting: str = "relative"
    cv: Any = 5
    n_jobs: int | None = None

    _response: ClassVar[str]
    _domain = cast(Domain | None, None)  # an older model file has none

    def _predicts(self) -> str | None:
        """Return the kind of response, as ``Targets`` names it; None if y has yet to show it."""
        if self.__sklearn_is_fitted__():
            return self._fit.response
        kinds = {"categorical": "classes", "continuous": "numbers"}
        if hasattr(self, "response"):
            return kinds.get(self.response)
        return kinds.get(self._response, "times")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = self.prepare is not None
        if (kind := self._predicts()) in ("classes", None):  # predict_proba needs these tags
            tags.estimator_type, tags.classifier_tags = kind and "classifier", ClassifierTags()
        elif kind != "times":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _responses(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        """Check y, which a subclass may allow to have several columns."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)  # scikit-learn asks predictors for this warning
        if response_columns(y) is not None:
            raise InputError(
                f"{type(self).__name__} predicts one response, but there are {np.shape(y)[1]}. "
                "Fit one model to each, or find directions for them all with ",
                Estimator("SDR"),
                ".",
            )
        return [check_sample(rows, y, sample_weight, self._response, self.weighting)]

    def _space(self, sample: Sample) -> SearchSpace:
        """Check the parameters that steer the search."""
        check_components(self.n_components)
        limit: Any = self.max_features
        asked: Any = self.n_components
        if not (limit is None or is_count(limit) or is_auto(limit)):
            raise invalid("max_features", limit, "a positive integer, 'auto' or None")
        asked, limit = (int(own) if is_count(own) else own for own in (asked, limit))
        if isinstance(asked, int) and isinstance(limit, int) and asked > limit:
            raise InputError(
                Setting("n_components", asked),
                " is more than ",
                Setting("max_features", limit),
                ".",
            )
        if not isinstance(self.splines, bool | np.bool_) and self.splines != "auto":
            raise invalid("splines", self.splines, "'auto', True or False")
        splines: Any = self.splines if isinstance(self.splines, str) else bool(self.splines)
        if splines is True and self.prepare is None:
            raise InputError(
                Setting("splines", True),
                " adds prepared columns. Use ",
                Setting("prepare", "auto"),
                ".",
            )
        return SearchSpace(asked, limit, self.prepare is not None and splines)

    def _targets(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Targets:
        return Targets.of(self._responses(rows, y, sample_weight))

    def _outlying(self, targets: Targets) -> NDArray[np.bool_]:
        """Flag the rows whose response is far out; preparing a table includes its response."""
        if self.prepare is None or targets.values is None or targets.kind == "times":
            return np.zeros(len(targets.codes), bool)
        return outlying_rows(targets.values)

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Choose the settings that were left open on held-out folds, then fit to all the rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            In any units. Text, dates, gaps and gross cells are prepared inside each fold.
        y : array-like of shape (n_samples,)
            The response.
        sample_weight : array-like of shape (n_samples,), optional
            Read as ``weighting`` says.
        groups : array-like of shape (n_samples,), optional
            Rows of one group are held out together. A splitter given as ``cv`` receives them.

        Returns
        -------
        self
        """
        self._forget()
        with naming_columns(self), self._threads():
            self._search(*self._read(X, y, sample_weight, groups))
        gross = self._evidence(X, y, sample_weight, groups).gross_rows
        if named := name_rows(y, sample_weight, gross):
            remedy = "The fit leaves those rows out; check them."
            warn(
                GrossResponseWarning(f"The columns do not explain {named}. {remedy}"), stacklevel=2
            )
        return self

    def _threads(self) -> AbstractContextManager[object]:
        """Return the context in which a fit uses its share of the cores."""
        if not (self.n_jobs is None or is_count(self.n_jobs) or self.n_jobs == -1):
            raise invalid("n_jobs", self.n_jobs, "a number of threads, -1 for every core, or None")
        return own_threads(self.n_jobs, is_repeatable=True)

    def _evidence(self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any) -> Evidence:
        """Return the rows behind the figures."""
        return cast(Evidence, self._in_full(X, y, sample_weight, groups).evidence)

    def _in_full(self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any) -> Tuned:
        """Return the fit with the parts that a model file lacks, which the same rows give again."""
        if (tuned := self._fitted()).recipe is not None:
            return tuned
        with held_warnings():  # the first fit has given them
            return clone(self).fit(X, y, sample_weight, groups=groups)._fitted()

    def _fits_in_folds(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any, most_rows: int
    ) -> tuple[Folds, list[Self]]:
        """Fit the choice without each fold, with no search, to about ``most_rows`` at most.

        Each fit is a model that can transform and predict. The folds' splits have its rows.
        """
        tuned = self._in_full(X, y, sample_weight, groups)
        recipe, gross = cast(Recipe, tuned.recipe), cast(Evidence, tuned.evidence).gross_rows
        recipe = replace(recipe, space=replace(recipe.space, n_components="auto"))
        folds, targets, preparations = self._read_again(X, y, sample_weight, groups, N_FOLDS)
        targets = without_values(targets, gross)
        response, splits, fits = targets.response(folds), [], []
        for split in usable_splits(folds, len(folds.rows), response.codes):
            train = split.train[~np.isin(folds.rows[split.train], gross)]
            kept, own = response.take(train).thinned(most_rows)
            rows, sources = preparations.of_all_rows(0, train[kept])
            found, terms, ramps = recipe.fit(
                Training(rows, own, recipe.space.names_a_method, sources), targets
            )
            fit = copy(self)
            fit._domain = None
            fit.prepare_ = self.prepare_ and Preparer.fitted(
                replace(cast(Learnt, preparations).preparation, ramps=ramps)
            )
            fit._fit = replace(
                tuned,
                components=found.directions,
                mean=found.mean,
                sd=found.sd,
                rule=Ensemble(tuple(terms), *(unit[: own.n_outputs] for unit in targets.units)),
            )
            splits.append((train[kept], split.held_out))
            fits.append(fit)
        return replace(folds, splits=splits), fits

    def _read_again(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        groups: Any,
        cv: int,
        repeats: int = 1,
    ) -> tuple[Folds, Targets, AsGiven | Learnt]:
        """Read the training rows into shuffled folds, with only the preparation that was chosen."""
        prepare = self.prepare_ and clone(self.prepare_)
        twin = clone(self).set_params(cv=cv, time=None, prepare=prepare)
        with held_warnings(), naming_columns(twin):  # the fit has given the warnings
            found = twin._read(X, y, sample_weight, groups, repeats)
        given = X if hasattr(X, "columns") else np.empty((0, twin.n_features_in_))
        check_columns(self, given, reset=False)
        return found

    def _read(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any, repeats: int = 1
    ) -> tuple[Folds, Targets, AsGiven | Learnt]:
        """Check the data and record their columns; deal the rows, and list the preparations."""
        check_aligned(X, y, sample_weight, groups)
        table = TrainingTable.read(self, X, sample_weight)
        targets = self._targets(table.rows, y, sample_weight)
        folds = table.folds(self, targets, y, groups, repeats)
        return folds, targets, table.preparations(folds)

    def _search(
        self,
        folds: Folds,
        targets: Targets,
        preparations: AsGiven | Learnt,
        all_rows: AllRows | None = None,
    ) -> None:
        """Tune, and keep the result. The folds may hold only a sample of ``all_rows``."""
        space, quiet = self._space(targets.sample), np.prod(folds.sample.X.shape) < _WORTH_A_BAR
        space = _given_roles(space, preparations)
        folds = replace(folds, is_outlying=self._outlying(targets)[folds.rows])
        with progress_bar(f"Fitting {type(self).__name__}", quiet) as progress:
            fit = tune(folds, targets, preparations, space, progress, all_rows)
        self.prepare_, self._fit = preparations.preparer(fit, is_list=bool(space.max_features)), fit
        self._domain = preparations.domain(folds, fit)
        if space.n_components == "auto" and not (space.predicts or self.has_signal_):
            found = " clearly better than chance on held-out rows. What is kept may be noise."
            warn(NoSignalWarning("No direction predicts ", TARGET, found), stacklevel=3)

    def _forget(self) -> None:
        self.__dict__.pop("prepare_", None)
        self.__dict__.pop("_domain", None)
        super()._forget()

    def transform(self, X: Any) -> Any:
        """Compute ``(prepare_.transform(X) - mean_) @ components_.T``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The columns that were fitted. Those of a frame are matched by name, and it needs
            only those of ``get_support()``.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The scores, on which alone the predictions depend.

        Warns
        -----
        ShiftWarning
            If many of the rows are unlike the training rows; see :meth:`novelty`.
        """
        return self._scores(X)

    def _scores(self, X: Any) -> Any:
        """Return the scores as an array of the kind of X, whatever ``set_output`` says."""
        tuned, preparer = self._fitted(), self.prepare_
        if preparer is None:
            if (listed := self._only_support(X)) is not None:
                used = self.get_support()
                return project_rows(listed, tuned.mean[used], tuned.components[:, used])
            scores = project(self, X, tuned.mean, tuned.sd, tuned.components)
            if not is_lazy(X):
                rows = check_rows(None, X, in_blocks=True)
                self._warn_of_shift(GivenRows.of_numbers(rows, column_names(self)))
            return scores

        def in_memory(rows: Any) -> FloatArray:
            columns, directions = preparer.read(rows), tuned.components
            self._warn_of_shift(GivenRows(columns, preparer.preparation_))
            if columns.is_absent is not None:
                is_absent = columns.is_absent[preparer.sources_]
                directions = directions * without_absent(tuned.loadings, is_absent)
            prepared = as_rows(preparer.preparation_.apply(columns))
            return project_rows(prepared, tuned.mean, directions)

        if is_lazy(X):
            return map_rows(self, X, in_memory)
        return DeviceRows(X).put(in_memory(on_host(X))) if is_on_device(X) else in_memory(X)

    def _only_support(self, X: Any) -> Matrix | None:
        """Return the columns that are used, from a frame that has them but lacks others."""
        names, fitted = column_labels(X), getattr(self, "feature_names_in_", None)
        if names is None or fitted is None or len(names) >= len(fitted) or is_lazy(X):
            return None
        places = pd.Index(names).get_indexer_for(fitted[self.get_support()])
        if len(places) != self.get_support().sum() or (places < 0).any():
            return None
        return check_rows(None, _safe_indexing(X, places, axis=1))

    def _given(self, X: Any) -> GivenRows:
        """Read new rows, and leave them unprepared."""
        if self.prepare_ is not None:
            return GivenRows(self.prepare_.preparation_.read(X), self.prepare_.preparation_)
        if (listed := self._only_support(X)) is None:
            rows = check_rows(self, X, reset=False, in_blocks=True)
        else:
            rows = np.zeros((len(listed), self.n_features_in_))
            rows[:, self.get_support()] = listed
        return GivenRows.of_numbers(rows, column_names(self))

    def _warn_of_shift(self, given: GivenRows) -> None:
        if self._domain is not None and (warning := self._domain.shift(given)):
            warn(warning, stacklevel=5)

    def novelty(self, X: Any) -> pd.DataFrame:
        """Say which rows are unlike the training rows, and so should not be trusted.

        A row is judged as it is given, by the columns that the model uses: their values, alone
        and together, unknown levels and unusual gaps. A later date is no novelty. The limit was
        set on held-out rows, so that one or two honest rows in a hundred are outside.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            As for ``transform``.

        Returns
        -------
        DataFrame
            For each row its ``distance``, whether it is ``outside`` the limit of 1, and if it is,
            the ``column`` most to blame.
        """
        self._fitted()
        if self._domain is None:
            raise InputError("This model was saved without a measure of novelty. Fit it again.")
        given = self._given(on_host(X))
        distance, blamed, _ = self._domain.judge(given)
        names = np.append(column_names(self), np.array(None))[blamed]
        index = X.index if isinstance(X, pd.DataFrame) else given.columns.index
        column = pd.Series(names, index, dtype=object, copy=False)
        table = {"distance": distance, "outside": distance > 1, "column": column}
        return pd.DataFrame(table, copy=False)

    def _outputs(self, X: Any) -> FloatArray:
        """Return each row's predicted responses, or its probability of each of ``labels_``."""
        return self._outputs_of(np.asarray(on_host(self._scores(X))))

    def _outputs_of(self, scores: FloatArray) -> FloatArray:
        tuned = self._fitted()
        outputs = tuned.rule(scores)
        return outputs if tuned.calibration is None else tuned.calibration(outputs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict from ``transform(X)``: the likeliest class, the response or responses, or a risk.

        A higher risk is a sooner event. Among several responses, one of classes gets a column for
        each class, with its indicator.
        """
        outputs = self._outputs(X)
        if (labels := self.labels_) is not None:
            return labels[outputs.argmax(axis=1)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    @available_if(lambda model: model._predicts() in ("classes", None))
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each row's probability of each of ``classes_``, calibrated on held-out rows."""
        return self._outputs(X)[:, self._class_order]

    @available_if(lambda model: model._predicts() in ("numbers", None))
    def predict_interval(self, X: Any, level: float = 0.9) -> FloatArray:
        """Give each row an interval that holds its response with probability ``level``.

        It comes from the residuals of held-out rows, which respect groups and time, and its width
        follows the prediction. It holds on average over rows like the training rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            As for ``transform``.
        level : float, default=0.9
            Between 0 and 1. The response is as likely to lie above the interval as below it.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end; not negative if the training response never was.
        """
        tuned = self._fitted()
        if not (is_fraction(level) and 0 < level < 1):
            raise invalid("level", level, "a number between 0 and 1, such as 0.9")
        if self._predicts() == "several":
            raise InputError("Intervals are for one response. Fit one model to each.")
        if tuned.intervals is None:
            raise InputError("This model was saved without intervals. Fit it again.")
        return self._interval(self.predict(X), level)

    def _interval(self, predicted: FloatArray, level: float) -> FloatArray:
        tuned = self._fitted()
        ends = cast(Intervals, tuned.intervals)(predicted, level)
        return ends.clip(0) if np.isfinite(tuned.rule.least[0]) else ends

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy for classes, R² for numbers, or Harrell's concordance for times."""
        with held_warnings(ShiftWarning):  # the figure itself shows what a shift costs
            predicted, kind = self.predict(X), self._predicts()
        weights, y = check_weights(sample_weight, len(predicted)), on_host(y)
        if kind == "times":
            return concordance(check_survival(y, len(predicted)), predicted, weights)
        if kind == "several":  # one of classes is predicted as an indicator for each
            y = Targets.of(self._responses(np.empty((len(predicted), 0)), y, None)).values
        if kind != "classes":
            return float(r2_score(y, predicted, sample_weight=weights))
        codes, labels = check_response(y, len(predicted), "categorical")
        right = np.asarray(labels, dtype=object)[codes] == predicted.astype(object)
        return float(np.average(right, weights=weights))

    def equation(self) -> pd.DataFrame:
        """Write the directions as a scorecard, in the columns' own units.

        A row's score is the sum, over the columns, of the points for its value. Look a level up,
        or ``"(other)"`` if it is not listed, and interpolate a number between the listed values.

        Returns
        -------
        DataFrame
            The ``points`` of each ``direction`` (from 1), ``column`` and ``value``; a missing
            value stands for a gap. At the ends of a range, ``beyond`` says whether the points run
            on ``"straight"``, stay ``"level"`` or turn ``"logarithmic"``. Where a value is not
            the table's own, as for counts, the ``note`` says what it is.
        """
        tuned, preparation = self._fitted(), self.prepare_ and self.prepare_.preparation_
        parts = tuned.components, tuned.mean, tuned.sd, column_names(self)
        return Equation(*parts, preparation, self._domain).table()

    def summary(self) -> pd.DataFrame:
        """Tabulate the kept directions, and say how well they predict held-out rows.

        Returns
        -------
        DataFrame
            One row a direction. The conclusion is printed under it and held in ``attrs``;
            ``best_params_`` has the details of the search.
        """
        tuned, chosen = self._fitted(), self.best_params_
        order = getattr(self, "order", "auto")
        if isinstance(order, list | tuple):
            order = chosen.get("order", "auto")
        lines = describe_tuned(tuned, chosen, column_names(self))
        table = summarise(tuned.ranking, len(tuned.components), order, **lines)
        table["rank"] = np.arange(1, len(table) + 1)
        if not self._keeps_eigenvectors():
            table[["eigenvalue", "eigen_rank"]] = np.nan
        return table

    def _per_deviation(self, directions: FloatArray) -> FloatArray:
        if ramps := self.prepare_ and self.prepare_.preparation_.ramps:
            return ramps.folded(directions, self.mean_, self.scale_)
        return super()._per_deviation(directions)

    def _keeps_eigenvectors(self) -> bool:
        """Say whether the directions are a moment method's, as its eigenproblem gave them."""
        return False

    @property
    def _ranking(self) -> Ranking:
        return self._fitted().ranking

    @property
    def labels_(self) -> NDArray[Any] | None:
        """The classes in their declared order, if y has one, for figures and tables; else None."""
        return self._ranking.slicing.labels if self._predicts() == "classes" else None

    @property
    def _class_order(self) -> IntArray:
        if (labels := self.labels_) is None:
            raise AttributeError(f"This {type(self).__name__} was not fitted to classes.")
        return labels.argsort()

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, sorted as scikit-learn requires."""
        return np.asarray(self.labels_)[self._class_order]

    def _figure(self, metric: str) -> float:
        if metric not in (values := self._fitted().figures.values):
            label = METRICS[metric].label
            raise AttributeError(f"The response of this {type(self).__name__} has no {label}.")
        return values[metric]

    @property
    def cv_error_(self) -> float:
        """For classes, the held-out error rate, corrected for the choice among candidates."""
        return self._figure("error")

    @property
    def cv_r2_(self) -> float:
        """For numbers, the held-out R², corrected for the choice among candidates."""
        return self._figure("r2")

    @property
    def cv_concordance_(self) -> float:
        """For censored times, Harrell's concordance on held-out rows."""
        return self._figure("concordance")

    @property
    def components_(self) -> FloatArray:
        """The directions, one a row, in the prepared columns' own units."""
        return self._fitted().components

    @property
    def n_components_(self) -> int:
        """The number of directions."""
        return len(self.components_)

    @property
    def mean_(self) -> FloatArray:
        """The mean of each prepared column."""
        return self._fitted().mean

    @property
    def scale_(self) -> FloatArray:
        """Each prepared column's standard deviation; ``components_ * scale_`` compares them."""
        return self._fitted().sd

    @property
    def feature_importances_(self) -> FloatArray:
        """For each column of X, its share of the rise in held-out loss when one is shuffled."""
        if np.isnan(importances := self._fitted().importances).all():
            raise AttributeError("This model was saved without importances. Fit it again.")
        return importances

    @property
    def has_signal_(self) -> bool:
        """Whether held-out rows are predicted clearly better than by ignoring X."""
        return self._fitted().figures.has_signal

    @property
    def cv_results_(self) -> pd.DataFrame:
        """Every candidate and its held-out losses; ``chosen`` has the most ``weight``."""
        tuned = self._fitted()
        table = pd.DataFrame(tuned.results)
        return table.assign(chosen=table.index == tuned.chosen)

    @property
    def best_params_(self) -> dict[str, Any]:
        """The settings of the chosen candidate, and how many are ``averaged``."""
        tuned = self._fitted()
        row = {name: column[tuned.chosen].item() for name, column in tuned.results.items()}
        row["n_components"] = len(tuned.components)
        row["averaged"] = int(np.count_nonzero(tuned.results["weight"]))
        return {k: v for k, v in row.items() if k not in _MEASURES and not pd.isna(v)}

    def get_support(self, indices: bool = False) -> NDArray[Any]:
        """Say which columns of X are used, reference genes too, as a mask or as ``indices``."""
        used: NDArray[Any] = np.count_nonzero(self.components_, axis=0) > 0
        if self.prepare_ is not None:
            used = np.bincount(self.prepare_.sources_, used, self.n_features_in_) > 0
            used[self.prepare_.preparation_.reference] = True
        return np.flatnonzero(used) if indices else used

    @property
    def feature_curve_(self) -> pd.DataFrame:
        """The held-out losses of the best candidate with each number of columns.

        All rank the columns as the ``chosen`` one does, anew in each fold.
        """
        results = self.cv_results_
        chosen = results[results["chosen"]].iloc[0]
        ranking = "mean" if chosen["screened_by"] == "none" else chosen["screened_by"]
        alike = results["screened_by"].isin([ranking, "none"])
        alike &= results["preparation"] == chosen["preparation"]
        ordered = results[alike].sort_values(
            ["screening", "chosen", "cost"], ascending=[True, False, True]
        )
        best = ordered.drop_duplicates("screening").rename(columns={"screening": "n_features"})
        kept = ["n_features", "error", "log_loss", "r2", "mse", "chosen"]
        return best.filter(kept).reset_index(drop=True)

    def stability(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: Any = None,
        n_resamples: int = 50,
    ) -> pd.Series:
        """Say how often each column is selected from a random half of the rows.

        Each half is prepared and screened anew, with the settings and the number of columns that
        the fit chose, as in stability selection (Meinshausen and Bühlmann, 2010). Halves keep the
        shares of the classes, and are the same at every call and in any order of the rows.

        Parameters
        ----------
        X, y, sample_weight, groups : array-like
            As given to ``fit``. The rows of a group stay together.
        n_resamples : int, default=50
            The number of halves.

        Returns
        -------
        Series
            From 0 to 1, for each column of X in turn.
        """
        results = self.cv_results_
        if not is_count(n_resamples):
            raise invalid("n_resamples", n_resamples, "a positive integer")
        screens = results.loc[results["weight"] > 0, ["screened_by", "screening"]].to_numpy()
        halvings = (n_resamples + 1) // 2
        folds, targets, preparations = self._read_again(X, y, sample_weight, groups, 2, halvings)
        response, counts = targets.response(folds), np.zeros(self.n_features_in_)
        halves = usable_splits(folds, len(response.codes), response.codes)[:n_resamples]
        with progress_bar("Resampling") as progress:
            for done, half in enumerate(halves, 1):
                rows, own = response.take(half.train).thinned(SEARCH_ROWS)
                try:
                    prepared = preparations.of_fold(0, half.train[rows], half.held_out[:1])
                except InputError:  # so few rows leave no column, and select none
                    continue
                training = Training(prepared.train, own, sources=prepared.sources)
                if preparations.baseline:
                    training = split_off(training, preparations.baseline).rest or training
                    counts[list(preparations.baseline)] += 1
                picked = [
                    training.varying if by == "none" else training.ranked(by)[:count]
                    for by, count in screens
                ]
                counts[np.unique(prepared.sources[np.concatenate(picked)])] += 1
                progress(done / len(halves))
        return pd.Series(
            counts / len(halves), getattr(self, "feature_names_in_", None), name="stability"
        )
