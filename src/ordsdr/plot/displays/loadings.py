"""The columns that weigh most in a direction."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ordsdr.estimators.base.loadings import standardized
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.plot.style import BLACK, BLUE, VERMILION, new_axes, plain


class LoadingsDisplay:
    """A bar for each of the heaviest columns of one direction.

    Parameters
    ----------
    loadings : array-like of shape (n_directions, n_features)
        Weights that can be compared from column to column.
    feature_names : sequence of str, optional
        By default ``x0``, ``x1`` and so on.

    Attributes
    ----------
    ax_, figure_ : Axes and Figure
        Set by :meth:`plot`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR
    >>> from ordsdr.plot import LoadingsDisplay
    >>> model = SIR().fit(*load_wine(return_X_y=True, as_frame=True))
    >>> LoadingsDisplay.from_estimator(model).ax_.get_yticklabels()[0].get_text()
    'flavanoids'
    """

    def __init__(self, loadings: ArrayLike, feature_names: Sequence[str] | None = None) -> None:
        self.loadings = np.atleast_2d(np.asarray(loadings, dtype=np.float64))
        n_features = self.loadings.shape[1]
        self.feature_names = (
            [f"x{j}" for j in range(n_features)] if feature_names is None else list(feature_names)
        )

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Hold the weights of a fitted estimator's kept directions, without drawing them."""
        check_is_fitted(estimator)
        if not hasattr(estimator, "components_"):
            raise ValueError(
                f"{type(estimator).__name__} has no linear directions, so its columns have no "
                "weights. Use a linear method, such as DR."
            )
        names = getattr(estimator, "feature_names_in_", None)
        return cls(standardized(estimator, estimator.components_), names)

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, direction: int = 1, n_columns: int = 12, ax: Axes | None = None
    ) -> Self:
        """Draw each column's weight per standard deviation, in a direction scaled to length 1."""
        return cls.of(estimator).plot(ax, direction=direction, n_columns=n_columns)

    def heaviest(self, direction: int = 1, n_columns: int = 12) -> list[tuple[str, float]]:
        """Return the names and weights of the heaviest columns of ``direction``, from 1."""
        if not (is_count(direction) and direction <= len(self.loadings) and is_count(n_columns)):
            raise ValueError(
                f"direction={direction!r} with n_columns={n_columns!r} is not valid. Both count "
                f"from 1, and there are {len(self.loadings)} directions."
            )
        weights = self.loadings[direction - 1]
        order = np.argsort(-np.abs(weights), kind="stable")[:n_columns]
        return [(self.feature_names[j], float(weights[j])) for j in order if weights[j]]

    def plot(self, ax: Axes | None = None, *, direction: int = 1, n_columns: int = 12) -> Self:
        """Draw the ``n_columns`` heaviest columns of ``direction`` on ``ax`` or a new figure."""
        heaviest = self.heaviest(direction, n_columns)
        weights = np.array([weight for _, weight in heaviest])
        ax = new_axes(ax, (6.0, 1.2 + 0.25 * max(len(weights), 4)))
        ax.barh(range(len(weights)), weights, 0.7, color=np.where(weights > 0, BLUE, VERMILION))
        ax.set_yticks(range(len(weights)), [plain(name, 26) for name, _ in heaviest], fontsize=9)
        ax.set_ylim(len(weights) - 0.4, -0.6)
        ax.axvline(0, color=BLACK, lw=0.8)
        ax.grid(False, axis="y")
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel(f"Weight in direction {direction}")
        everything = self.loadings[direction - 1]
        if len(weights) < len(everything):
            share = weights @ weights / (everything @ everything or 1.0)
            title = (
                f"{len(weights)} of {len(everything):,} columns, {share:.0%} of the squared weight"
            )
            ax.set_title(title, loc="right", fontsize=8, color="#555555")
        self.ax_, self.figure_ = ax, ax.figure
        return self
