"""A classifier that chooses its own reduction and rule."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import is_whole
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.search.classification import tune_classifier
from ordsdr.core.search.recipe import KERNELS, Menu, Rule
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.tuned import Tuned
from ordsdr.core.selection.folds import Folds
from ordsdr.estimators.predictors.tuned import TunedPredictor
from ordsdr.estimators.validation.parameters import (
    check_choice,
    check_shrinkage,
    is_count,
    is_fraction,
)

T = TypeVar("T")

_RULES: dict[str, Rule] = {"lda": 0.0, "qda": 1.0, "spline": "spline"}


class SDRClassifier(ClassifierMixin, TunedPredictor):
    """Reduce the columns and classify, with every setting chosen on held-out folds.

    The search covers how many columns to keep, the shrinkage, the kernel, the order, the
    dimension and the rule. Give a value to fix any of them, or a list to choose among its values.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions; None keeps all that the kernel gives.
    screening : int, None, list or "auto", default="auto"
        How many columns to keep, by their F statistic; None keeps all.
    shrinkage : float, list or "auto", default="auto"
        From 0 to 1: how far covariances move towards the diagonal of the pooled one.
    kernel : {"auto", "sir", "sir+sir2", "dr", "save", "sir2"} or list, default="auto"
        The source of the directions. ``"sir+sir2"`` follows SIR's directions with SIR-II's.
    order : str, callable or list, default="auto"
        How to rank the directions, as in :class:`SAVE`. ``"auto"`` chooses among the kernel's own
        order, ``"bayes_error"`` and the other estimators' default; ``["auto"]`` fixes the last.
    rule : {"auto", "lda", "qda", "spline"}, float or list, default="auto"
        A number from 0 to 1 blends LDA's covariance with QDA's. ``"spline"`` is LDA on radial
        features of the scores, for classes that are far from normal.
    priors : array-like of shape (n_classes,), mapping or None, default=None
        The share of each class among the rows to be predicted, in the order of ``classes_`` or
        by label. By default, their shares in the training rows.
    cv : int, splitter or iterable of (train, test), default=5
        A number deals stratified folds that do not depend on the order of the rows.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The directions; columns that were screened out have weight 0.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    best_params_ : dict
        The chosen settings.
    cv_results_ : DataFrame
        Every candidate, with its held-out log-loss and error rate.
    cv_error_ : float
        The held-out error rate, corrected for having picked the best of many candidates.
    has_signal_ : bool
        Whether any candidate clearly beat the priors.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SDRClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = SDRClassifier().fit(X[::2], y[::2])
    >>> model.transform(X).shape
    (178, 2)
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    _response = "categorical"
    _measures = ("log_loss", "error", "cost")

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = "auto",
        *,
        screening: Any = "auto",
        shrinkage: Any = "auto",
        kernel: Any = "auto",
        order: Any = "auto",
        rule: Any = "auto",
        priors: ArrayLike | Mapping[Any, float] | None = None,
        cv: Any = 5,
    ) -> None:
        self.n_components = n_components
        self.screening = screening
        self.shrinkage = shrinkage
        self.kernel = kernel
        self.order = order
        self.rule = rule
        self.priors = priors
        self.cv = cv

    def _check_target(self, labels: Any) -> None:
        if not is_whole(labels):
            raise ValueError(
                "Unknown label type: y is continuous, with values such as "
                f"{labels[labels != np.rint(labels)][0]:g}. Use SDRRegressor, or give classes as "
                "whole numbers or text."
            )

    def _tune(self, folds: Folds, n_components: int | Literal["auto"] | None) -> Tuned:
        n_columns = folds.sample.X.shape[1]
        menu = Menu(
            _options("screening", self.screening, lambda value: _screen(value, n_columns)),
            _options("shrinkage", self.shrinkage, _shrinkage),
            _options("kernel", self.kernel, _kernel),
            _options("order", self.order, _order),
            _options("rule", self.rule, _rule),
            n_components,
        )
        return tune_classifier(folds, menu, _priors(self.priors, folds.sample.labels))

    def _verdict(self) -> dict[str, Any]:
        chance = self._fitted().chance_loss
        return {"held-out error": f"{self.cv_error_:.3g} (against {chance:.3g} without X)"}

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels."""
        return np.asarray(self._fitted().ranking.slicing.labels)

    @property
    def priors_(self) -> FloatArray:
        """The prior probability of each class."""
        calibration = self._fitted().calibration
        assert calibration is not None
        return calibration.priors

    @property
    def cv_error_(self) -> float:
        """The held-out error rate, corrected for having picked the best of many candidates."""
        return self._fitted().loss

    def predict_proba(self, X: Any) -> FloatArray:
        """Return each class's probability, calibrated on the held-out folds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The columns that were fitted, in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow ``classes_``.
        """
        tuned = self._fitted()
        assert tuned.calibration is not None
        return tuned.calibration(tuned.rule(self._scores(X)))

    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the logarithm of :meth:`predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _options(name: str, value: Any, read: Callable[[Any], T]) -> tuple[T, ...] | None:
    """Return None for ``"auto"``, and else the checked values to choose among."""
    if isinstance(value, str) and value == "auto":
        return None
    values = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not values:
        raise ValueError(f"{name} is an empty list. Give at least one value, or 'auto'.")
    return tuple(dict.fromkeys(map(read, values)))


def _screen(value: Any, n_columns: int) -> Screen:
    if value is not None and not is_count(value):
        raise ValueError(
            f"screening={value!r} is not valid. Use 'auto', a number of columns, or None for all."
        )
    return Screen() if value is None or value >= n_columns else Screen(int(value))


def _shrinkage(value: Any) -> float:
    intensity = check_shrinkage(value)
    if intensity == "auto":
        raise ValueError("A list for shrinkage must hold numbers from 0 to 1, not 'auto'.")
    return intensity


def _kernel(value: Any) -> str:
    check_choice("kernel", value, tuple(KERNELS))
    return str(value)


def _order(value: Any) -> Order:
    criterion_for(value)
    return value


def _rule(value: Any) -> Rule:
    if isinstance(value, str) and value in _RULES:
        return _RULES[value]
    if is_fraction(value):
        return float(value)
    raise ValueError(
        f"rule={value!r} is not valid. Use 'auto', 'lda', 'qda', 'spline' or a number from 0 to 1."
    )


def _priors(given: Any, labels: Any) -> FloatArray | None:
    if given is None:
        return None
    classes = labels.tolist()
    by_label = hasattr(given, "keys")
    priors = np.asarray([given.get(c, np.nan) for c in classes] if by_label else given, float)
    valid = priors.shape == labels.shape and (np.isfinite(priors) & (priors >= 0)).all()
    if not valid or np.count_nonzero(priors) < 2:
        raise ValueError(
            f"priors={given!r} is not valid. Give a number of at least 0 for each of the "
            f"{len(classes)} classes {classes[:10]}, two or more of them positive."
        )
    return priors / priors.sum()
