"""The rows in eigenvalue order, beside the same rows in the criterion's order."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ordsdr.errors import InputError
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.models import last_step
from ordsdr.plot.displays.scores import ScoresDisplay, wants_held_out
from ordsdr.plot.style import plain


class OrderingDisplay:
    """What the leading directions show under eigenvalue order, and under a criterion.

    Parameters
    ----------
    by_eigenvalue, by_criterion : ScoresDisplay
        The same rows along the leading directions of each order.
    eigen_rank : array-like of int
        The place in eigenvalue order of each direction of ``by_criterion``.
    order_name : str, default="auto"
        The name of the criterion.

    Attributes
    ----------
    axes_, figure_ : pair of Axes, and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR2
    >>> from ordsdr.plot import OrderingDisplay
    >>> X, y = load_wine(return_X_y=True)
    >>> display = OrderingDisplay.from_estimator(SIR2().fit(X, y), X, y)
    >>> [ax.get_title("left") for ax in display.axes_]
    ['Eigenvalue order', 'Criterion order (auto)']
    """

    def __init__(
        self,
        by_eigenvalue: ScoresDisplay,
        by_criterion: ScoresDisplay,
        *,
        eigen_rank: ArrayLike,
        order_name: str = "auto",
    ) -> None:
        self.by_eigenvalue = by_eigenvalue
        self.by_criterion = by_criterion
        self.eigen_rank = eigen_rank
        self.order_name = order_name

    @classmethod
    def of(cls, assessment: Assessment, held_out: bool) -> Self:
        """Hold a model's scores in its two orders, without drawing them."""
        displays = {
            name: ScoresDisplay.of(assessment, held_out, place)
            for place, name in enumerate(assessment.orders)
        }
        name = next(name for name in displays if name != "eigenvalue")
        ranked = (
            assessment.reducer if name == next(iter(displays)) else assessment.reducer.reorder(name)
        )
        pair = displays["eigenvalue"], displays[name]
        return cls(*pair, eigen_rank=ranked.eigen_rank_[:2], order_name=name)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        directions: int | Sequence[int] | None = None,
        held_out: bool | Literal["auto"] = "auto",
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        axes: Sequence[Axes] | None = None,
    ) -> Self:
        """Draw a fitted estimator's own order beside eigenvalue order.

        If its own order is the eigenvalues', the criterion is ``"auto"``. ``directions`` is 1, 2
        or ``(1, 2)``; the other parameters are those of :meth:`ScoresDisplay.from_estimator`.
        """
        if not hasattr(step := last_step(estimator), "reorder"):
            raise InputError(
                f"{type(step).__name__} keeps only the directions that it chose, so it has no "
                "other order to show. Use ScoresDisplay, or a reduction such as DR."
            )
        assessment = Assessment(estimator, X, y, sample_weight, groups, n_scores=2)
        display = cls.of(assessment, wants_held_out(assessment, held_out))
        return display.plot(axes, directions=directions)

    def plot(
        self, axes: Sequence[Axes] | None = None, *, directions: int | Sequence[int] | None = None
    ) -> Self:
        """Draw on a pair of ``axes``, or in a new figure."""
        if axes is None:
            from matplotlib import pyplot as plt

            axes = plt.subplots(1, 2, figsize=(9.6, 4.2), layout="constrained")[1]
        left, right = axes
        self.by_eigenvalue.plot(left, directions=directions)
        self.by_criterion.plot(right, directions=directions)
        left.set_title("Eigenvalue order", loc="left", fontweight="bold", fontsize=11)
        title = f"Criterion order ({plain(self.order_name, 12)})"
        right.set_title(title, loc="left", fontweight="bold", fontsize=11)
        names = {
            f"Direction {place}": f"Direction {place} (eigenvalue rank {rank})"
            for place, rank in enumerate(np.ravel(self.eigen_rank), 1)
        }
        for label in (right.xaxis.label, right.yaxis.label):
            label.set_text(names.get(label.get_text(), label.get_text()))
        self.axes_, self.figure_ = (left, right), left.figure
        return self
