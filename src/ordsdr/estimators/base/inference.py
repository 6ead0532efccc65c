"""The methods by which a fitted reduction says how certain it is."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.parallel import Seed
from ordsdr.errors import InputError
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.base.summary import Summary
from ordsdr.estimators.validation.features import naming_columns
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.parameters import (
    check_choice,
    check_column_sets,
    check_count,
    check_permutations,
    check_resampling,
    check_share,
)
from ordsdr.inference.coordinates import ADJUSTMENTS, COLUMN_KINDS, ColumnSets, coordinate_tests
from ordsdr.inference.dimension import (
    DIMENSION_KINDS,
    ESTIMATES,
    ORDERING_KINDS,
    dimension_estimates,
    dimension_tests,
    ordering_test,
)
from ordsdr.inference.inputs import InferenceInput
from ordsdr.inference.resampling.bootstrap import bootstrap

_BOOTSTRAPPED_DIRECTIONS = 4


def _printable(table: pd.DataFrame) -> pd.DataFrame:
    result = Summary(table)
    result.attrs = table.attrs
    return result


class InferenceMixin(Reducer[Any]):
    """Tests and the bootstrap, for a linear reduction.

    Each method takes the rows that the model was fitted to, and leaves the model as it is. One
    whose assumptions plainly fail raises a ``ValueError`` that names what to use instead.
    """

    @abstractmethod
    def _inference_input(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> InferenceInput:
        """Check the data against the fit, and say how to refit."""

    def _testable(self, sets: ColumnSets) -> ColumnSets:
        """Leave out any columns that the method cannot test."""
        return sets

    @contextmanager
    def _examining(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> Iterator[InferenceInput]:
        if self._ranking.weighting != "none" and sample_weight is None:
            name = type(self).__name__
            raise InputError(f"This {name} was fitted with sample_weight. Pass the same weights.")
        check_aligned(X, y, sample_weight, groups)
        with naming_columns(self):
            yield self._inference_input(X, y, sample_weight, groups)

    def dimension_tests(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        kind: str | None = None,
        max_dim: int | None = None,
        n_permutations: int | None = None,
        groups: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> pd.DataFrame:
        """Test "k directions hold all that X says about y" against "more than k", k = 0, 1, ...

        The first k that is not rejected estimates the dimension. :meth:`ordering_test` says which
        of this model's directions are real.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As given to ``fit``.
        kind : {"robust", "general", "normal", "permutation", "independence"}, optional
            ``"robust"``, the default, fits the best k directions and asks whether another predicts
            held-out rows. It holds for columns of any distribution and for shrunk fits. The others
            are the classical tests of the rank of the method's kernel, for unshrunk fits whose
            weights are counts: ``"normal"`` assumes normal columns, ``"general"`` and
            ``"permutation"`` assume less, and ``"independence"`` is pHd's test of its residuals.
        max_dim : int, optional
            The last k to test. By default four are tested (ten by a chi-square test), and more for
            as long as all are rejected at level 5%; the robust test stops at ten.
        n_permutations : int, optional
            For ``kind="permutation"``, whose smallest p-value is 1 over this number plus 1. By
            default 99, and 999 if a p-value is then near 5%.
        groups : array-like of shape (n_samples,), optional
            Marks dependent rows, which are held out or permuted together.
        random_state : int, Generator or None, default=0
            Seeds the folds or the permutations.
        n_jobs : int or None, default=-1
            Workers, as in joblib. They do not change the result.

        Returns
        -------
        DataFrame
            ``null_dim``, ``statistic``, ``df`` (under normal theory; NaN where there are none) and
            ``p_value``.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from ordsdr import SIR
        >>> X, y = load_wine(return_X_y=True)
        >>> SIR().fit(X, y).dimension_tests(X, y).attrs["dimension at level 5%"]
        '2'
        """
        kind = "robust" if kind is None else kind
        check_choice("kind", kind, DIMENSION_KINDS)
        last = None if max_dim is None else check_count("max_dim", max_dim, 0)
        options = check_permutations(n_permutations, random_state, n_jobs)
        with self._examining(X, y, sample_weight, groups) as inputs:
            return _printable(dimension_tests(inputs, kind, last, options))

    def coordinate_tests(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        columns: Any = None,
        kind: str = "robust",
        adjust: str = "holm",
        groups: Any = None,
    ) -> pd.DataFrame:
        """Test whether a column, or a set of columns, adds anything to all the others.

        No dimension has to be chosen. There must be half again as many rows as columns.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As given to ``fit``.
        columns : list or dict, optional
            What to test; by default each column alone. An entry is a name, a position, or a list
            of them that is tested as one, such as a one-hot set. A dict names its entries.
        kind : {"robust", "general", "normal"}, default="robust"
            ``"robust"`` holds for columns of any distribution, and sees trends and symmetric
            effects. The others are the classical tests of SIR, SAVE or their sum, for unshrunk fits
            to independent rows; ``"normal"`` is also known as SIR's restricted test.
        adjust : {"holm", "fdr"}, default="holm"
            Hold the chance of any false rejection, or the false discovery rate.
        groups : array-like of shape (n_samples,), optional
            Marks dependent rows.

        Returns
        -------
        DataFrame
            ``column``, ``statistic``, ``df``, ``p_value`` and ``p_adjusted``.

        Examples
        --------
        >>> import numpy as np
        >>> from ordsdr import DR
        >>> X = np.random.default_rng(0).normal(size=(500, 5))
        >>> y = X[:, 0] + X[:, 3] ** 2
        >>> DR().fit(X, y).coordinate_tests(X, y).query("p_adjusted < 0.05")["column"].tolist()
        ['x0', 'x3']
        """
        check_choice("kind", kind, COLUMN_KINDS)
        check_choice("adjust", adjust, tuple(ADJUSTMENTS))
        with self._examining(X, y, sample_weight, groups) as inputs:
            sets = self._testable(check_column_sets(columns, inputs.columns))
            return _printable(coordinate_tests(inputs, sets, kind, adjust))

    def ordering_test(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        kind: str = "robust",
        n_permutations: int | None = None,
        groups: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> pd.DataFrame:
        """Test whether each ranked direction is more than fitted noise.

        The directions are found and ranked again for every fold or permutation, so the p-values
        allow for the fitting and for the selection, also with more columns than rows.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As given to ``fit``.
        kind : {"robust", "permutation"}, default="robust"
            ``"robust"`` asks whether a rank adds to the better ones on held-out rows, and passes no
            more ranks than there are dimensions. ``"permutation"`` holds each score against the
            best of fits to permuted responses; on skewed columns it passes too many later ranks.
        n_permutations, groups, random_state, n_jobs
            As in :meth:`dimension_tests`.

        Returns
        -------
        DataFrame
            ``rank``, ``score`` and ``signal``, as in ``summary``; ``statistic``, in standard errors
            or, by permutation, the score with variances shrunk as in the fit; ``chance``, which it
            must exceed at level 5%; and ``p_value``, which needs no adjustment.

        Examples
        --------
        >>> import numpy as np
        >>> from ordsdr import DR
        >>> X = np.random.default_rng(0).normal(size=(400, 4))
        >>> y = X[:, 0] + X[:, 1] ** 2
        >>> (DR().fit(X, y).ordering_test(X, y)["p_value"] < 0.05).tolist()
        [True, True, False, False]
        """
        check_choice("kind", kind, ORDERING_KINDS)
        options = check_permutations(n_permutations, random_state, n_jobs)
        with self._examining(X, y, sample_weight, groups) as inputs:
            return _printable(ordering_test(inputs, kind, options))

    def bootstrap(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        n_components: int | None = None,
        n_resamples: int = 200,
        confidence: float = 0.95,
        groups: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> pd.DataFrame:
        """Refit on resamples, to see how much the subspace, loadings and scores owe to chance.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As given to ``fit``.
        n_components : int, optional
            Directions to follow: by default those kept, or the first four if all are.
        n_resamples : int, default=200
            Classes are resampled separately, so that none vanishes.
        confidence : float, default=0.95
            The share of resamples between ``lower`` and ``upper``.
        groups : array-like of shape (n_samples,), optional
            Marks dependent rows, which are drawn and left out together.
        random_state, n_jobs
            As in :meth:`dimension_tests`.

        Returns
        -------
        DataFrame
            ``quantity``, ``rank``, ``column``, the fit's own ``estimate``, and the resamples'
            ``median``, ``lower`` and ``upper``. The quantities are:

            - ``"instability"`` of the span of the first ``rank`` directions, from 0 to 1;
            - ``"score"`` on the rows that a resample leaves out (F under ``order="eigenvalue"``);
            - ``"spread"``, the relative variance of the slice variances on those rows, where the
              order ranks by it;
            - ``"loading"`` of each ``column``, in its own units.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from ordsdr import SIR
        >>> X, y = load_wine(return_X_y=True)
        >>> table = SIR().fit(X, y).bootstrap(X, y, n_resamples=50)
        >>> table.groupby("quantity").size().to_dict()
        {'instability': 2, 'loading': 26, 'score': 2}
        """
        count = self.n_components_
        if n_components is not None:
            count = check_count("n_components", n_components)
        elif self.n_components is None:
            count = _BOOTSTRAPPED_DIRECTIONS
        confidence = check_share("confidence", confidence, 0.95)
        options = check_resampling("n_resamples", n_resamples, random_state, n_jobs)
        with self._examining(X, y, sample_weight, groups) as inputs:
            names = inputs.columns if inputs.features is None else inputs.features
            return _printable(bootstrap(inputs, count, names, confidence, options))


class KernelInferenceMixin(InferenceMixin):
    """Also estimates of the dimension, for a method whose directions come from a kernel."""

    def dimension_estimates(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        method: str | Sequence[str] | None = None,
        n_resamples: int = 200,
        groups: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = -1,
    ) -> pd.DataFrame:
        """Estimate the rank of the kernel without tests.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As given to ``fit``. Weights must be counts.
        method : {"bic", "ladle", "augmentation"} or a list of them, optional
            By default all that apply: BIC is for SIR, and only the ladle allows for groups. Skewed
            columns inflate them all, so by default none may choose more directions than
            :meth:`dimension_tests` finds. A method that is named chooses freely.
        n_resamples : int, default=200
            For the ladle. Augmentation draws its noise ten times.
        groups : array-like of shape (n_samples,), optional
            Marks dependent rows, which are resampled together.
        random_state, n_jobs
            As in :meth:`dimension_tests`.

        Returns
        -------
        DataFrame
            ``method``, ``dimension``, ``criterion`` (smaller is better) and ``chosen``. ``attrs``
            maps each method to its choice, and ``ordsdr.plot.DimensionDisplay`` draws the table.

        Examples
        --------
        >>> import numpy as np
        >>> from ordsdr import SIR
        >>> X = np.random.default_rng(0).normal(size=(500, 6))
        >>> y = X[:, 0] / (0.5 + (X[:, 1] + 1.5) ** 2)
        >>> SIR().fit(X, y).dimension_estimates(X, y).attrs
        {'bic': 2, 'ladle': 2, 'augmentation': 2}
        """
        methods = [method] if isinstance(method, str) else list(dict.fromkeys(method or ()))
        for name in methods:
            check_choice("method", name, ESTIMATES)
        options = check_resampling("n_resamples", n_resamples, random_state, n_jobs)
        with self._examining(X, y, sample_weight, groups) as inputs:
            return _printable(dimension_estimates(inputs, methods or None, options))
