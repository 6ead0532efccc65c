"""The base of every estimator that turns rows into a few scores."""

import copy
from abc import ABCMeta, abstractmethod
from typing import ClassVar, Generic, Self, TypeVar

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

Record = TypeVar("Record")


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
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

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
