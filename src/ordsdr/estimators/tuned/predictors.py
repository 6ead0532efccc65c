"""The tuned fits that put prediction first: of classes, of numbers and of censored times."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.matrices import on_host
from ordsdr.core.data.sample import Sample, is_whole
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.search.families.moments import KERNELS
from ordsdr.core.search.space import ClassRule, SearchSpace
from ordsdr.errors import TARGET, Estimator, InputError, Phrase, Setting
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.validation.parameters import (
    check_choice,
    invalid,
    is_auto,
    is_count,
    is_fraction,
)
from ordsdr.estimators.validation.response import is_censored, response_columns
from ordsdr.estimators.validation.sample import check_sample

T = TypeVar("T")

_RULES: dict[str, ClassRule] = {"lda": 0.0, "qda": 1.0, "logistic": "logistic", "spline": "spline"}


@with_shared_docs
@with_parameters
class SDRClassifier(ClassifierMixin, TunedFit):
    """Reduce the columns and classify, with every setting chosen on held-out folds.

    Linear, quadratic and smooth rules are tried on directions from several sources, and averaged
    where that pays. Give a value to fix a setting, or a list to choose among its values. Giving
    ``shrinkage``, ``kernel``, ``order`` or ``rule`` keeps the search to one moment method.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions; None keeps all.
    screening : int, None, list or "auto", default="auto"
        How many columns to keep, taking each class's best in turn; None keeps all.
    shrinkage : float, list or "auto", default="auto"
        From 0 to 1: how far covariances move towards the diagonal of the pooled one.
    kernel : {"auto", "sir", "sir+sir2", "dr", "save", "sir2"} or list, default="auto"
        The moment method. ``"sir+sir2"`` follows SIR's directions with SIR-II's.
    order : str, callable or list, default="auto"
        How that method ranks its directions, as in :class:`SAVE`. ``"auto"`` leaves it to the
        search; ``["auto"]`` fixes the other estimators' default.
    rule : {"auto", "lda", "qda", "logistic", "spline"}, float or list, default="auto"
        A number from 0 to 1 blends LDA's covariance with QDA's. ``"spline"`` is a smooth function
        of the scores, for classes that are far from normal.
    priors : array-like of shape (n_classes,), mapping, "balanced" or None, default=None
        The share of each class among the rows to be predicted, in the order of ``classes_`` or
        by label. By default, their shares in the training rows.
    %(tuned)s

    Attributes
    ----------
    %(tuned_attributes)s
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. ``labels_`` has them in the order of an ordered categorical.
    cv_error_ : float
        The held-out error rate, corrected for having picked the best of many candidates.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SDRClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> SDRClassifier().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    screening: Any = "auto"
    shrinkage: Any = "auto"
    kernel: Any = "auto"
    order: Any = "auto"
    rule: Any = "auto"
    priors: ArrayLike | Mapping[Any, float] | str | None = None

    _response = "categorical"
    score = TunedFit.score

    def _space(self, sample: Sample) -> SearchSpace:
        labels = np.asarray(sample.labels)
        if not is_whole(labels):
            raise InputError(
                "Unknown label type: ",
                TARGET,
                f" is continuous, with values such as {labels[labels != np.rint(labels)][0]:g}.",
                " Use ",
                Estimator("SDRRegressor"),
                ", or give classes as whole numbers or text.",
            )
        return replace(
            super()._space(sample),
            screens=_options("screening", self.screening, _screen),
            shrinkages=_options("shrinkage", self.shrinkage, _shrinkage),
            kernels=_options("kernel", self.kernel, _kernel),
            orders=_options("order", self.order, _order),
            rules=_options("rule", self.rule, _rule),
            priors=_priors(self.priors, labels),
        )

    @property
    def priors_(self) -> FloatArray:
        """The prior probability of each of ``classes_``."""
        calibration = self._fitted().calibration
        assert calibration is not None
        return calibration.priors[self._class_order]

    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the logarithm of :meth:`predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _keeps_eigenvectors(self) -> bool:
        fixed = self.shrinkage, self.kernel, self.order, self.rule
        is_named = not all(map(is_auto, fixed))
        return is_named and self.best_params_.get("method", "moments") == "moments"


def _options(name: str, value: Any, read: Callable[[Any], T]) -> tuple[T, ...] | None:
    """Return None for ``"auto"``, and else the checked values to choose among."""
    if is_auto(value):
        return None
    values = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not values:
        raise InputError(Setting(name), " is an empty list. Give at least one value, or 'auto'.")
    return tuple(dict.fromkeys(map(read, values)))


def _screen(value: Any) -> int | None:
    if value is not None and not is_count(value):
        raise invalid("screening", value, "'auto', a number of columns, or None for all")
    return value and int(value)


def _shrinkage(value: Any) -> float:
    if not is_fraction(value):
        raise invalid("shrinkage", value, "'auto', or numbers from 0 to 1")
    return float(value)


def _kernel(value: Any) -> str:
    check_choice("kernel", value, tuple(KERNELS))
    return str(value)


def _order(value: Any) -> Order:
    criterion_for(value)
    return value


def _rule(value: Any) -> ClassRule:
    if isinstance(value, str) and value in _RULES:
        return _RULES[value]
    if not is_fraction(value):
        raise invalid(
            "rule", value, "'auto', 'lda', 'qda', 'logistic', 'spline' or a number from 0 to 1"
        )
    return float(value)


def _priors(given: Any, labels: NDArray[Any]) -> FloatArray | None:
    """Check priors that follow ``classes_``, and return them in the order of ``labels``."""
    if given is None:
        return None
    order = labels.argsort()
    classes, shares = labels[order].tolist(), given
    if isinstance(given, str):
        shares = [given == "balanced"] * len(classes)
    elif hasattr(given, "keys"):
        shares = [given.get(label, np.nan) for label in classes]
    priors = np.asarray(shares, float)
    valid = priors.shape == labels.shape and (np.isfinite(priors) & (priors >= 0)).all()
    if not valid or np.count_nonzero(priors) < 2:
        allowed = (
            f"'balanced', or a number of at least 0 for each of the {len(classes)} classes "
            f"{classes[:10]}, two or more of them positive"
        )
        raise invalid("priors", given, allowed)
    return priors[order.argsort()] / priors.sum()


@with_shared_docs
class SDRRegressor(RegressorMixin, TunedFit):
    """Find the directions that a response depends on, and predict it from their scores.

    Ridge regression, index models, Gaussian processes and neural networks are tried on held-out
    folds, and averaged where that pays. y may have a column for each of several responses. One that
    was never negative is not predicted below 0.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions; None keeps all.
    %(tuned)s

    Attributes
    ----------
    %(tuned_attributes)s
    cv_r2_ : float
        The held-out R², corrected for having picked the best of many candidates.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDRRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(600, 8))
    >>> y = X[:, 0] * X[:, 1] + 0.1 * rng.normal(size=600)
    >>> model = SDRRegressor().fit(X[:400], y[:400])
    >>> model.score(X[400:], y[400:]) > 0.95
    True
    """

    _response = "continuous"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _responses(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        columns = response_columns(y) or [y]
        return [
            check_sample(rows, own, sample_weight, "continuous", self.weighting) for own in columns
        ]

    score = TunedFit.score


@with_shared_docs
class SDRSurvival(TunedFit):
    """Find the directions that the time to an event depends on, and predict risk from them.

    y is a structured array of (event, time), as in scikit-survival. Ridge Cox regression is
    fitted; with many rows, so are :class:`SDRRegressor`'s curves, to the times' deviance residuals.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions; None keeps all.
    %(tuned)s

    Attributes
    ----------
    %(tuned_attributes)s
    cv_concordance_ : float
        Harrell's concordance on held-out rows.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDRSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 6))
    >>> time = rng.exponential(np.exp(-X[:, 0]))
    >>> y = np.rec.fromarrays([time < 2, np.minimum(time, 2)], names="event,time")
    >>> SDRSurvival().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.65
    True
    """

    _response = "auto"

    def _responses(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        if not is_censored(on_host(y)):
            how = "Pass y as np.rec.fromarrays([event, time]), where event is True or False"
            raise InputError(
                "SDRSurvival needs censored times. ",
                Phrase(how, "Name the column of events with --event"),
                ".",
            )
        return super()._responses(rows, y, sample_weight)
