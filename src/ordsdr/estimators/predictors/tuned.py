"""What the tuned fits share: their parameters, the steps of ``fit``, and the fitted attributes."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.sample import Sample
from ordsdr.core.search.space import Count, SearchSpace
from ordsdr.core.search.stand_in import AllRows
from ordsdr.core.search.targets import Targets
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.search.tuning import tune
from ordsdr.core.selection.folds import Folds
from ordsdr.errors import TARGET, Estimator, InputError, NoSignalWarning, Setting, warn
from ordsdr.estimators.base.estimator import Reducer, with_parameters
from ordsdr.estimators.predictors.describing import chosen_settings, summary_of
from ordsdr.estimators.predictors.gross_values import without_gross_values
from ordsdr.estimators.predictors.predicting import scores_of
from ordsdr.estimators.predictors.preparing import AsGiven, Learnt
from ordsdr.estimators.predictors.selection import SelectionMixin
from ordsdr.estimators.predictors.table import TrainingTable
from ordsdr.estimators.validation.columns import naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_components, invalid, is_count
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.estimators.validation.several import response_columns
from ordsdr.progress import progress_bar

# A fit to fewer numbers than this is over before a progress bar could be read.
_WORTH_A_BAR = 200_000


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

    def _targets(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> Targets:
        """Check y; preparing a table includes its response."""
        responses = self._responses(rows, y, sample_weight)
        if self.prepare is not None:
            pairs = zip(responses, response_columns(y) or [y], strict=True)
            responses = [without_gross_values(*pair, sample_weight) for pair in pairs]
        return Targets.of(responses)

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
            self._search(*self._read(X, y, sample_weight, groups))
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, groups: Any, repeats: int = 1
    ) -> tuple[Folds, Targets, AsGiven | Learnt]:
        """Check the data and record their columns; deal the rows, and list the preparations."""
        check_aligned(X, y, sample_weight, groups)
        table = TrainingTable.read(self, X, sample_weight)
        targets = self._targets(table.rows, y, sample_weight)
        folds = table.folds(self.cv, targets, y, groups, repeats)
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
        with progress_bar(f"Fitting {type(self).__name__}", quiet) as progress:
            fit = tune(folds, targets, preparations, space, progress, all_rows)
        self.prepare_, self._fit = preparations.preparer(), fit
        if space.n_components == "auto" and not (space.predicts or fit.has_signal):
            found = " on held-out rows better than chance. What is kept is likely noise."
            warn(NoSignalWarning("No direction predicts ", TARGET, found), stacklevel=3)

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
        return scores_of(self, X)

    def summary(self) -> pd.DataFrame:
        """Tabulate the kept directions, and say how well they predict held-out rows.

        Returns
        -------
        DataFrame
            One row a direction. The conclusion is printed under it and held in ``attrs``;
            ``best_params_`` has the details of the search.
        """
        return summary_of(self)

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
        return chosen_settings(self._fitted())
