"""Choose columns by backward elimination with the coordinate tests."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ordsdr.core.data.sample import WEIGHTINGS
from ordsdr.errors import InputError, ignoring
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.methods.classical import DR
from ordsdr.estimators.validation.features import check_columns, check_rows, naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import (
    check_choice,
    check_column_sets,
    check_count,
    check_share,
    column_names,
)
from ordsdr.inference.coordinates import COLUMN_KINDS, column_tests, eliminate, results_table


class BackwardElimination(SelectorMixin, BaseEstimator):
    """Drop the column that adds least to the others, until each one left adds something.

    No model of y is assumed, so a column that acts only through a square or a product is kept.
    P-values after such a search are too small: judge the selection on held-out rows.

    Parameters
    ----------
    estimator : reduction, optional
        Says how y is read, and supplies the classical tests; ``DR()`` by default.
    alpha : float, default=0.05
        Stop when every p-value is below this. About this share of the idle columns survives.
    n_features_to_select : int, optional
        Stop at this many columns or sets, whatever their p-values.
    column_sets : dict or list of lists, optional
        Columns that stay or go together, such as a one-hot set. The others go one by one.
    kind : {"robust", "general", "normal"}, default="robust"
        As in ``coordinate_tests``. There must be half again as many rows as columns.
    weighting : {"relative", "counts"}, default="relative"
        ``"counts"``, here or in ``estimator``, reads ``sample_weight`` as repeated rows.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        Whether each column is kept.
    steps_ : DataFrame
        What was dropped, in order: ``column``, ``statistic``, ``df`` and ``p_value``.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import BackwardElimination
    >>> X = np.random.default_rng(0).normal(size=(600, 8))
    >>> y = X[:, 1] + X[:, 4] ** 2
    >>> BackwardElimination(alpha=0.01).fit(X, y).get_feature_names_out().tolist()
    ['x1', 'x4']
    """

    support_: NDArray[np.bool_]

    def __init__(
        self,
        estimator: LinearReduction | None = None,
        *,
        alpha: float = 0.05,
        n_features_to_select: int | None = None,
        column_sets: Any = None,
        kind: str = "robust",
        weighting: str = "relative",
    ) -> None:
        self.estimator = estimator
        self.alpha = alpha
        self.n_features_to_select = n_features_to_select
        self.column_sets = column_sets
        self.kind = kind
        self.weighting = weighting

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Eliminate columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Real numbers.
        y : array-like of shape (n_samples,)
            Classes or numbers.
        sample_weight : array-like of shape (n_samples,), optional
            See ``weighting``.

        Returns
        -------
        self
        """
        if hasattr(self, "support_"):
            del self.support_
        model = DR() if self.estimator is None else clone(self.estimator)
        if not isinstance(model, LinearReduction) or hasattr(model, "by"):
            raise InputError(f"estimator={model!r} cannot eliminate columns. Use SIR, SAVE or DR.")
        check_choice("kind", self.kind, COLUMN_KINDS)
        check_choice("weighting", self.weighting, WEIGHTINGS)
        if self.weighting == "counts":
            cast(BaseEstimator, model).set_params(weighting="counts")
        alpha, n_kept = check_share("alpha", self.alpha, 0.05), self.n_features_to_select
        check_aligned(X, y, sample_weight)
        rows = check_rows(self, X)
        sets = self._sets()
        if n_kept is not None and check_count("n_features_to_select", n_kept) > len(sets):
            raise InputError(
                f"n_features_to_select={n_kept}, but X has {len(sets)} columns or sets. Lower it."
            )
        with naming_columns(self):
            inputs = model._paired_with(rows, column_names(self), y, sample_weight, None)
            dropped = eliminate(column_tests(inputs, self.kind), sets, alpha, n_kept)
        self.steps_ = results_table(dropped)
        gone = [j for name in dropped for j in sets[name]]
        self.support_ = ~np.isin(np.arange(rows.shape[1]), gone)
        return self

    def _sets(self) -> dict[Any, Any]:
        """Return the given sets and every other column alone, in the order of X."""
        names = column_names(self)
        given = {} if self.column_sets is None else check_column_sets(self.column_sets, names)
        uses = np.zeros(len(names), dtype=np.intp)
        for own in given.values():
            uses[own] += 1
        alone = {names[j]: np.array([j]) for j in np.flatnonzero(uses == 0)}
        if clashes := [*names[uses > 1], *(name for name in given if name in alone)]:
            raise InputError(
                f"{clashes[0]!r} stands twice, in or beside column_sets. "
                "Put each column in one set, and give each set a name of its own."
            )
        return dict(sorted((given | alone).items(), key=lambda item: item[1].min()))

    def transform(self, X: Any) -> Any:
        """Return the columns that were kept."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):
            return super().transform(X)
        check_columns(self, X, reset=False)
        with ignoring(UserWarning):  # scikit-learn takes no numbers for names, and would say so
            return super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return self.support_
