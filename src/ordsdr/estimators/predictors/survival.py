"""A predictor of risk from censored times."""

from typing import Any

from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.containers import on_host
from ordsdr.core.data.sample import Sample
from ordsdr.errors import InputError, Phrase
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.predictors.predicting import accuracy_of, predictions_of
from ordsdr.estimators.predictors.tuned import TunedFit
from ordsdr.estimators.validation.response import is_censored


@with_shared_docs
class SDRSurvival(TunedFit):
    """Find the directions that the time to an event depends on, and predict risk from them.

    y is a structured array of (event, time), as in scikit-survival. The search is that of
    :class:`SDRRegressor`, on the deviance residuals of the Cox model with no columns.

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

    @property
    def cv_concordance_(self) -> float:
        """Harrell's concordance on held-out rows; 0.5 where no signal was found."""
        return 1 - self._fitted().loss

    def predict(self, X: Any) -> FloatArray:
        """Return each row's risk: the higher, the sooner the event."""
        return predictions_of(self, X)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return Harrell's concordance between the risks and the censored times."""
        return accuracy_of(self, X, y, sample_weight)
