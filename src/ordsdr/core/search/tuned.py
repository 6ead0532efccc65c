"""The fitted state of a tuned fit."""

from dataclasses import dataclass
from math import nan
from typing import Any

from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.rules.calibration import Calibration
from ordsdr.core.rules.ensemble import Ensemble
from ordsdr.core.rules.spline import Spline
from ordsdr.core.search.final import Recipe


@dataclass(frozen=True)
class Tuned:
    """Directions, the function of their scores that predicts, and the evidence for both.

    Attributes
    ----------
    components : ndarray of shape (d, p)
        The directions, in the prepared columns' own units.
    mean, sd : ndarray of shape (p,)
        Of those columns.
    ranking : Ranking
        How the classes or slices look along each direction.
    rule : Ensemble, or in a file of format 1 a Spline
        From scores to log-likelihoods, or to the response.
    calibration : Calibration or None
        From log-likelihoods to probabilities.
    results : dict of ndarray
        One row a candidate.
    chosen : int
        The row of the one with the most weight.
    loss, chance_loss : float
        On held-out rows, allowing for the choice, and when X is ignored: the error rate, the
        squared error, or for censored times 1 less the concordance.
    has_signal : bool
        Whether the best candidate clearly beat ignoring X.
    importances : ndarray or None
        Each of the user's columns' share of the rise in held-out loss when one is shuffled.
    response : {"classes", "numbers", "several", "times"} or None
        What was fitted. A file of format 1 has neither this nor ``importances``.
    linear_loss : float
        The same loss for the best linear rule of all the columns; NaN if none was tried.
    auc, linear_auc : float
        The held-out AUC of the choice and of that rule; NaN unless there are two classes.
    recipe : Recipe or None
        How to fit the choice again. A model file leaves it out.
    """

    components: FloatArray
    mean: FloatArray
    sd: FloatArray
    ranking: Ranking
    rule: Ensemble | Spline
    calibration: Calibration | None
    results: dict[str, NDArray[Any]]
    chosen: int
    loss: float
    chance_loss: float
    has_signal: bool
    importances: FloatArray | None = None
    response: str | None = None
    linear_loss: float = nan
    auc: float = nan
    linear_auc: float = nan
    recipe: Recipe | None = None

    @property
    def holds_rows(self) -> bool:
        """Whether the rule's centres may be training rows' scores, as they were in format 1."""
        return isinstance(self.rule, Spline) and len(self.rule.basis.centres) > 0
