"""SIR and SAVE given a categorical predictor, which is kept and not reduced."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.coordinates.sliced_data import SlicedData
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.inverse.kernels import save_kernel
from ordsdr.core.methods.inverse.partial import read_groups, solve_unpooled
from ordsdr.core.methods.inverse.solvers import CLASSICAL
from ordsdr.core.methods.method import Method
from ordsdr.core.pipeline import Settings
from ordsdr.errors import InputError, Setting
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.linear import LinearReduction
from ordsdr.estimators.base.summary import describe_response
from ordsdr.estimators.validation.parameters import check_choice, column_names
from ordsdr.inference.coordinates import ColumnSets
from ordsdr.preparation.frames import column_finder


@with_parameters
class PartialReduction(LinearReduction):
    """Base of the partial methods."""

    by: str | int | Sequence[str | int] | None = None
    pooled: bool = True

    def _testable(self, sets: ColumnSets) -> ColumnSets:
        by = self._group_columns(column_names(self))
        if not (others := {name: own for name, own in sets.items() if not set(own) <= set(by)}):
            remedy = " is always kept. Test it in a fit without it."
            raise InputError(Setting("by", self.by), remedy)
        return others

    def _group_columns(self, names: Iterable[Any]) -> list[int]:
        """Return the positions of the columns in ``by``."""
        by: Iterable[Any] = [] if self.by is None else np.array(self.by, dtype=object, ndmin=1)
        return list(map(column_finder("by", names), by))

    def _encoded(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "iter_columns"):
            return X
        names = list(X.columns)
        for place in self._group_columns(names):
            name = names[place]
            codes = pd.factorize(np.asarray(X[name]), sort=True)[0]
            if (codes < 0).any():
                raise InputError(
                    f"Column {name!r} has no group in row {codes.argmin()}. Drop such rows, or "
                    "give them a level of their own."
                )
            if isinstance(X, pd.DataFrame):
                X = X.copy(deep=False)
                X.isetitem(place, codes)
            else:
                X = X.with_columns(**{name: codes})
        return X

    def _read(self, sample: Sample, settings: Settings) -> SlicedData:
        check_choice("pooled", self.pooled, (True, False))
        names = getattr(self, "feature_names_in_", range(sample.X.shape[1]))
        return read_groups(sample, self._group_columns(names), settings.slices)

    def _notes(self, sample: Sample, data: SlicedData) -> dict[str, str]:
        kind = "continuous" if sample.labels is None else "categorical"
        kind = "censored" if sample.survival else kind
        return {"response": f"{kind}, {describe_response(data.slicing)}"}


@with_shared_docs
class PartialSIR(PartialReduction):
    """Partial SIR (Chiaromonte, Cook and Li, 2002): what y depends on, given the group.

    The groups may respond to the directions in different ways, even opposite ones. Each group's
    kernel counts by its share of the rows.

    Parameters
    ----------
    %(shared)s
    %(partial)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import PartialSIR
    >>> X = np.random.default_rng(0).normal(size=(600, 4))
    >>> X[:, 3] = np.where(np.arange(600) % 2, 1, -1)
    >>> model = PartialSIR(n_components=1, by=3).fit(X, X[:, 0] * X[:, 3])
    >>> model.components_.round().astype(int)
    array([[1, 0, 0, 0]])
    """

    def _method(self) -> Method:
        if self.pooled:
            return CLASSICAL["sir"]
        solve = partial(solve_unpooled, lambda moments: moments.between)
        return Method(solve, standardize=False, sees="means", family="sir-unpooled")


@with_shared_docs
class PartialSAVE(PartialReduction):
    """Partial SAVE: means and spreads of the slices inside each group.

    Parameters
    ----------
    %(shared)s
    %(partial)s

    Attributes
    ----------
    %(attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import PartialSAVE
    >>> X = np.random.default_rng(0).normal(size=(1000, 5))
    >>> X[:, 4] = np.arange(1000) % 2
    >>> y = np.where(X[:, 4], X[:, 0], X[:, 1]) ** 2
    >>> sorted(PartialSAVE(n_components=2, by=4).fit(X, y).components_.argmax(axis=1).tolist())
    [0, 1]
    """

    def _method(self) -> Method:
        if self.pooled:
            return CLASSICAL["save"]
        return Method(partial(solve_unpooled, save_kernel), False, family="save-unpooled")
