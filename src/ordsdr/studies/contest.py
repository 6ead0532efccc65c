"""Fit several methods to the same rows, sharing the moments and reordering each fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.pipeline import Settings, SlicedData, read_rows, reduce
from ordsdr.estimators.methods.inverse.classical import DR, SAVE, SIR, SIR2
from ordsdr.estimators.methods.pca import OrderedPCA
from ordsdr.estimators.methods.quadratic.ssdr import SSDR

Methods: TypeAlias = Mapping[str, Any] | Any
Orders: TypeAlias = Mapping[str, Order] | Sequence[Order] | Order

NONE = "none"
"""The method and the order of results that use all the columns, and the order of other models."""


@dataclass(frozen=True)
class Contender:
    """One method in one order, fitted: as ranked directions, or as a model that must be asked."""

    method: str
    order: str
    directions: FloatArray | None = None
    model: Any = None


class Contest:
    """The methods and orders of a study.

    Parameters
    ----------
    methods : estimator, or dict of estimators by name
        Never fitted themselves.
    orders : order, sequence or dict of orders by name, or None
        Applied to each method that has ``reorder``. None leaves each method its own.
    lenient : bool
        Whether a method that refuses the rows is left out of that one fit, or stops the study.
    """

    def __init__(self, methods: Methods, orders: Orders | None, lenient: bool = False) -> None:
        self.methods = _by_name(methods)
        self.orders = None if orders is None else _by_name(orders)
        self.lenient = lenient
        for name, method in self.methods.items():
            if name == NONE or isinstance(method, type) or not hasattr(method, "fit"):
                raise ValueError(
                    f"Method {name!r} is {method!r}. Give an estimator such as SAVE(), under any "
                    f"name but {NONE!r}."
                )
        for order in (self.orders or {}).values():
            criterion_for(order)
        self._settings: dict[str, Settings] = {
            name: method._settings()
            for name, method in self.methods.items()
            if _works_from_moments(method)
        }

    def fit(self, sample: Sample, largest: int) -> Iterator[Contender]:
        """Fit every method to a sample, for at least ``largest`` directions where it has them."""
        shared: dict[tuple[int, bool], SlicedData] = {}
        for name, method in self.methods.items():
            try:
                if name not in self._settings:
                    yield from self._fit_model(name, sample, largest)
                    continue
                settings = self._settings[name]
                key = (0, False)
                if sample.labels is None:
                    key = (settings.slices.count, settings.slices.adapt)
                if key not in shared:
                    shared[key] = read_rows(sample, settings.slices)
                reduction = reduce(shared[key], settings)
            except ValueError:
                if self.lenient:
                    continue
                raise
            for label, order in self._orders_for(method).items():
                ranked = reduction if order == settings.order else reduction.reordered(order)
                yield Contender(name, label, ranked.directions[:largest])

    def _orders_for(self, method: Any) -> dict[str, Order]:
        return self.orders or _by_name(method.order)

    def _fit_model(self, name: str, sample: Sample, largest: int) -> Iterator[Contender]:
        model = clone(self.methods[name])
        # Methods that are fitted for one dimension at a time would otherwise search for it.
        if getattr(model, "n_components", None) == "auto" and not hasattr(model, "predict"):
            model.set_params(n_components=largest)
        model.fit(sample.X, sample.y)
        if not hasattr(model, "reorder"):
            yield Contender(name, NONE, model=model)
            return
        for label, order in self._orders_for(model).items():
            yield Contender(name, label, model=model.reorder(order))


def class_sample(X: FloatArray, codes: NDArray[Any]) -> Sample:
    """Wrap rows whose classes are coded from 0, each of which occurs."""
    return Sample(X, codes, np.arange(codes.max() + 1))


def _works_from_moments(method: Any) -> bool:
    """Say whether fitting is no more than reading the moments and reducing them."""
    shares = type(method) in (SIR, SAVE, SIR2, DR, SSDR, OrderedPCA)
    return shares and method.slice_edges is None and method.response == "auto"


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        named = dict(given)
    else:
        items = list(given) if isinstance(given, list | tuple) else [given]
        named = {_name(item): item for item in items}
        if len(named) < len(items):
            raise ValueError(f"Two of {given!r} have the same name. Give a dict that names each.")
    if not named:
        raise ValueError("Give at least one method and one order, or None for the default.")
    return named


def _name(item: Any) -> str:
    return item if isinstance(item, str) else getattr(item, "__name__", type(item).__name__)
