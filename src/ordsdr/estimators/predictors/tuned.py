"""What the tuned fits share: the search, their directions, ``transform`` and ``summary``."""

from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.containers import is_lazy, is_on_device, on_host
from ordsdr.core.data.matrices import DeviceRows
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.weights import check_weights
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.search.space import Count, SearchSpace
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.search.tuning import tune
from ordsdr.core.selection.concordance import concordance
from ordsdr.core.selection.folds import Folds
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.distributed import map_rows
from ordsdr.estimators.base.estimator import Reducer, with_parameters
from ordsdr.estimators.base.projecting import project
from ordsdr.estimators.base.summary import summarise
from ordsdr.estimators.predictors.preparing import AsGiven, Learnt, as_rows, without_gross_values
from ordsdr.estimators.predictors.selection import SelectionMixin
from ordsdr.estimators.validation.columns import check_columns, check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_components, invalid, is_count
from ordsdr.estimators.validation.response import check_response, check_survival
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.estimators.validation.several import response_columns
from ordsdr.estimators.validation.splitting import check_folds
from ordsdr.preparation import Options, Preparer, candidate_options, learn_preparation, read_columns
from ordsdr.progress import progress_bar

# A fit to fewer numbers than this is over before a progress bar could be read.
_WORTH_A_BAR = 200_000
# The columns of cv_results_ that measure a candidate; the others describe it.
_MEASURES = ("log_loss", "error", "mse", "r2", "cost", "weight")


@with_parameters
class TunedFit(SelectionMixin, Reducer[Tuned]):
    """Base of the estimators that choose their directions, and predict from the scores alone."""

    n_components: Count = field(default="auto", kw_only=False)
    max_features: Count = None
    prepare: Any = "auto"
    adjust: Any = None
    weighting: str = "relative"
    cv: Any = 5

    _response: ClassVar[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = self.prepare is not None
        return tags

    def _responses(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        """Check y, which a subclass may allow to have several columns."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)  # scikit-learn asks predictors for this warning
        if response_columns(y) is not None:
            raise InputError(
                f"{type(self).__name__} predicts one response, but there are {np.shape(y)[1]}. "
                "Fit one model to each, or find directions for them all with SDR."
            )
        return [check_sample(rows, y, sample_weight, self._response, self.weighting)]

    def _space(self, sample: Sample) -> SearchSpace:
        """Check the parameters that steer the search."""
        check_components(self.n_components)
        limit: Any = self.max_features
        asked: Any = self.n_components
        if not (limit is None or is_count(limit) or (isinstance(limit, str) and limit == "auto")):
            raise invalid("max_features", limit, "a positive integer, 'auto' or None")
        asked, limit = (int(own) if is_count(own) else own for own in (asked, limit))
        if isinstance(asked, int) and isinstance(limit, int) and asked > limit:
            raise InputError(
                Setting("n_components", asked),
                " is more than ",
                Setting("max_features", limit),
                ".",
            )
        return SearchSpace(asked, limit)

    def _options(self) -> Options | None:
        """Return the preparation that was asked for, or the first of those to choose among."""
        if isinstance(self.prepare, Preparer):
            own = Options(**self.prepare.get_params())
            return replace(
                own,
                adjust=own.adjust if self.adjust is None else self.adjust,
                weighting=self.weighting,
            )
        if isinstance(self.prepare, str) and self.prepare == "auto":
            return Options(adjust=self.adjust, weighting=self.weighting)
        if self.prepare is not None:
            raise invalid("prepare", self.prepare, "'auto', a Preparer or None")
        if self.adjust is not None:
            raise InputError(
                Setting("adjust"), " is done in preparation. Use ", Setting("prepare", "auto"), "."
            )
        return None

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
        with naming_columns(self):
            folds, targets, preparations = self._read(X, y, sample_weight, groups)
            space, quiet = self._space(targets.sample), np.prod(folds.sample.X.shape) < _WORTH_A_BAR
            with progress_bar(f"Fitting {type(self).__name__}", quiet) as progress:
                fit = tune(folds, targets, preparations, space, progress)
        self.prepare_ = None
        if isinstance(preparations, Learnt):
            self.prepare_ = Preparer.fitted(preparations.preparation, preparations.columns)
        self._fit = fit
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any, repeats: int = 1
    ) -> tuple[Folds, Targets, AsGiven | Learnt]:
        """Check the data and record their columns; deal the rows, and list the preparations."""
        options = self._options()
        check_aligned(X, y, sample_weight, groups)
        if options is None:
            rows = check_rows(self, X, in_blocks=hasattr(X, "tocsr"))
        else:
            columns = read_columns(on_host(X) if is_on_device(X) else X)
            check_columns(self, X if hasattr(X, "columns") else columns, reset=True)
        n_rows = len(rows) if options is None else columns.shape[0]
        weights = check_weights(sample_weight, n_rows, self.weighting)
        used = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        if options is not None:
            rows = as_rows(learn_preparation(columns, options, weights if len(used) else None)[1])
        responses = self._responses(rows, y, sample_weight)
        if options is not None:
            responses = [without_gross_values(own, used) for own in responses]
        targets, first = Targets.of(responses), (response_columns(y) or [y])[0]
        folds = check_folds(self.cv, targets.sample, rows, first, sample_weight, groups, repeats)
        if options is None:
            return folds, targets, AsGiven(folds)
        offered = candidate_options(columns, options) if self.prepare == "auto" else [options]
        return folds, targets, Learnt(columns, offered, used[folds.rows], folds)

    def _forget(self) -> None:
        self.__dict__.pop("prepare_", None)
        super()._forget()

    def transform(self, X: Any) -> Any:
        """Compute ``(prepare_.transform(X) - mean_) @ components_.T``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The columns that were fitted; those of a frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The scores, on which alone the predictions depend.
        """
        return self._scores(X)

    def _scores(self, X: Any) -> Any:
        """Return the scores as an array of the kind of X, whatever ``set_output`` says."""
        tuned, preparer = self._fitted(), self.prepare_
        if preparer is None:
            return project(self, X, tuned.mean, tuned.sd, tuned.components)

        def scores_of(rows: Any) -> FloatArray:
            prepared = as_rows(preparer.prepared(rows))
            return project_rows(prepared, tuned.mean, tuned.components)

        if is_lazy(X):
            return map_rows(self, X, lambda rows: scores_of(np.asarray(rows)))
        return DeviceRows(X).put(scores_of(on_host(X))) if is_on_device(X) else scores_of(X)

    def _outputs(self, X: Any) -> FloatArray:
        """Return each row's predicted responses, or the probability of each class."""
        tuned = self._fitted()
        outputs = tuned.rule(np.asarray(on_host(self._scores(X))))
        return outputs if tuned.calibration is None else tuned.calibration(outputs)

    def _predictions(self, X: Any) -> NDArray[Any]:
        """Return the most probable class, the response or responses, or the risk."""
        outputs, tuned = self._outputs(X), self._fitted()
        if tuned.calibration is not None:
            return np.asarray(tuned.ranking.slicing.labels)[outputs.argmax(axis=1)]
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _score(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> float:
        """Return the accuracy, the concordance or R², for any y that ``fit`` takes."""
        predicted, tuned = self._predictions(X), self._fitted()
        weights, y = check_weights(sample_weight, len(predicted)), on_host(y)
        if tuned.response == "times":
            return concordance(check_survival(y, len(predicted)), predicted, weights)
        if tuned.calibration is None:
            return float(r2_score(y, predicted, sample_weight=weights))
        codes, labels = check_response(y, len(predicted), "categorical")
        right = np.asarray(labels, dtype=object)[codes] == predicted.astype(object)
        return float(np.average(right, weights=weights))

    def summary(self) -> pd.DataFrame:
        """Tabulate the kept directions, with the chosen settings and their held-out accuracy.

        Returns
        -------
        DataFrame
            One row a direction. The choices are printed under it and held in ``attrs``.
        """
        tuned, choices = self._fitted(), self.best_params_
        choices["dimension"] = choices.pop("n_components")
        order = getattr(self, "order", "auto")
        order = choices.get("order", "auto") if isinstance(order, list | tuple) else order
        choices = {k: v for k, v in choices.items() if k != "order" and v != "none"}
        if tuned.calibration is not None:
            held_out = {
                "held-out error": f"{tuned.loss:.3g} (against {tuned.chance_loss:.3g} by chance)"
            }
        elif tuned.response == "times":
            held_out = {"held-out concordance": f"{1 - tuned.loss:.3g}"}
        else:
            held_out = {"held-out R2": f"{self._held_out_r2():.3g}"}
        signal = "yes" if tuned.has_signal else "none found on held-out rows"
        table = summarise(
            tuned.ranking, self.n_components_, order, **choices, **held_out, signal=signal
        )
        table["rank"] = np.arange(1, len(table) + 1)
        return table

    def _held_out_r2(self) -> float:
        tuned = self._fitted()
        return 1 - tuned.loss / tuned.chance_loss if tuned.chance_loss else 0.0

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
        if (importances := self._fitted().importances) is None:
            raise AttributeError("This model was saved without importances. Fit it again.")
        return importances

    @property
    def has_signal_(self) -> bool:
        """Whether any candidate clearly beat ignoring X on held-out rows."""
        return self._fitted().has_signal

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
        row["n_components"] = self.n_components_
        if "weight" in row:
            row["averaged"] = int(np.count_nonzero(tuned.results["weight"]))
        return {k: v for k, v in row.items() if k not in _MEASURES and not pd.isna(v)}
