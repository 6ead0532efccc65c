"""What the two tuned predictors share: their directions, ``transform`` and ``summary``."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import column_or_1d

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.containers import on_host
from ordsdr.core.data.slicing import SlicePlan, slice_sample
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.folds import Folds
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.base.projecting import project
from ordsdr.estimators.base.summary import summarise
from ordsdr.estimators.validation.columns import check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import check_components
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.estimators.validation.several import response_columns
from ordsdr.estimators.validation.splitting import check_folds


class TunedPredictor(Reducer[Tuned]):
    """Base of the estimators that choose their directions and predict from the scores alone."""

    n_components: int | Literal["auto"] | None
    cv: Any

    _response: ClassVar[str]
    # The columns of cv_results_ that measure a candidate; the others describe it.
    _measures: ClassVar[tuple[str, ...]]

    @abstractmethod
    def _tune(self, folds: Folds, n_components: int | Literal["auto"] | None) -> Tuned:
        """Check the parameters, search and fit."""

    @abstractmethod
    def _verdict(self) -> dict[str, Any]:
        """Return what the summary says about held-out accuracy."""

    def _check_target(self, labels: Any) -> None:
        """Refuse a response of the wrong kind."""

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
    ) -> Self:
        """Choose the settings that were left open on held-out folds, then fit to all the rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Real numbers, in any units.
        y : array-like of shape (n_samples,)
            The response.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers count as repeated rows. Any others are relative.
        groups : array-like of shape (n_samples,), optional
            Rows of one group are held out together. A splitter given as ``cv`` receives them.

        Returns
        -------
        self
        """
        self._forget()
        check_components(asked := self.n_components)
        check_aligned(X, y, sample_weight, groups)
        rows = check_rows(self, X)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)  # scikit-learn asks predictors for this warning
        if response_columns(y) is not None:
            raise ValueError(
                f"{type(self).__name__} predicts one response, but y has {np.shape(y)[1]} columns. "
                "Fit one model to each, or find directions for them all with SIR or DR."
            )
        sample = check_sample(rows, y, sample_weight, self._response)
        self._check_target(sample.labels)
        slice_sample(sample, SlicePlan(2))  # refuses one class and a constant response
        with naming_columns(self):
            folds = check_folds(self.cv, sample, rows, y, sample_weight, groups)
            self._fit = self._tune(folds, asked if isinstance(asked, str | None) else int(asked))
        return self

    def _scores(self, X: Any) -> FloatArray:
        """Return the scores of any kind of X as a NumPy array, whatever ``set_output`` says."""
        tuned = self._fitted()
        return np.asarray(on_host(project(self, X, tuned.mean, tuned.sd, tuned.components)))

    def transform(self, X: Any) -> Any:
        """Compute ``(X - mean_) @ components_.T``, on which alone the predictions depend.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns that were fitted, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        tuned = self._fitted()
        return project(self, X, tuned.mean, tuned.sd, tuned.components)

    def summary(self) -> pd.DataFrame:
        """Tabulate the kept directions, with the chosen settings and their held-out accuracy.

        Returns
        -------
        DataFrame
            One row a direction. The choices are printed under it and held in ``attrs``.
        """
        tuned, choices = self._fitted(), self.best_params_
        choices["dimension"] = choices.pop("n_components")
        order = choices.pop("order", "most relevant first")
        signal = "yes" if tuned.has_signal else "none found on held-out rows"
        table = summarise(
            tuned.ranking, self.n_components_, order, **choices, **self._verdict(), signal=signal
        )
        table["rank"] = np.arange(1, len(table) + 1)
        return table

    @property
    def components_(self) -> FloatArray:
        """The directions, one a row, in the columns' own units."""
        return self._fitted().components

    @property
    def n_components_(self) -> int:
        """The number of directions."""
        return len(self.components_)

    @property
    def mean_(self) -> FloatArray:
        """The mean of each column."""
        return self._fitted().mean

    @property
    def scale_(self) -> FloatArray:
        """The standard deviation of each column; ``components_ * scale_`` compares columns."""
        return self._fitted().sd

    @property
    def has_signal_(self) -> bool:
        """Whether any candidate clearly beat ignoring X on held-out rows."""
        return self._fitted().has_signal

    @property
    def cv_results_(self) -> pd.DataFrame:
        """Every candidate that was tried, with its held-out losses; ``chosen`` marks the pick."""
        tuned = self._fitted()
        table = pd.DataFrame(tuned.results)
        return table.assign(chosen=table.index == tuned.chosen)

    @property
    def best_params_(self) -> dict[str, Any]:
        """The settings of the chosen candidate."""
        tuned = self._fitted()
        row = {name: column[tuned.chosen].item() for name, column in tuned.results.items()}
        row["n_components"] = self.n_components_
        return {k: v for k, v in row.items() if k not in self._measures and not pd.isna(v)}
