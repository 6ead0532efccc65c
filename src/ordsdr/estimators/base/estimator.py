"""The base of every estimator that turns rows into a few scores."""

import copy
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.reduction import Ranking

Record = TypeVar("Record")
Model = TypeVar("Model")


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def with_parameters(cls: type[Model]) -> type[Model]:
    """Write the ``__init__`` that scikit-learn expects, from the attributes and inherited ones."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


class Reducer(
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
    Generic[Record],
    metaclass=ABCMeta,
):
    """A supervised transformer whose fitted state is one frozen record, ``_fit``.

    Fitted attributes are properties that read the record, so a model is whole or not fitted.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    _fit: Record

    @property
    @abstractmethod
    def n_components_(self) -> int:
        """The number of directions kept."""

    @property
    @abstractmethod
    def _ranking(self) -> Ranking:
        """How the classes or slices look along each direction."""

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    def __dask_tokenize__(self) -> Any:
        """Tell Dask that fits differ; it would compare dataclasses by their parameters alone."""
        from dask.base import normalize_token

        return type(self).__name__, normalize_token(vars(self))

    def _fitted(self) -> Record:
        if "_fit" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._fit

    def _forget(self) -> None:
        """Drop the last fit, so that a failed one cannot leave a mixture behind."""
        self.__dict__.pop("_fit", None)

    def _copy(self) -> Self:
        """Share the frozen record, but not the settings that ``set_output`` changes in place."""
        other = copy.copy(self)
        for name in ("_sklearn_output_config", "_metadata_request"):
            if name in vars(self):
                setattr(other, name, copy.deepcopy(getattr(self, name)))
        return other

    def _per_deviation(self, directions: FloatArray) -> FloatArray:
        return directions * self.scale_

    def _standardized(self, directions: FloatArray) -> FloatArray:
        """Give each column's weight per standard deviation, with each direction of length 1."""
        weights = self._per_deviation(directions)
        lengths = np.linalg.norm(weights, axis=1, keepdims=True)
        return weights / np.where(lengths > 0, lengths, 1)
