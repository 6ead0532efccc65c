"""The prediction against one column, in the column's own units."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ordsdr.core.data.sample import check_weights
from ordsdr.errors import Estimator, InputError
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.validation.parameters import column_names
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.effects import Effect, Effects
from ordsdr.plot.style import BLUE, caption, date_ticks, new_axes, plain
from ordsdr.preparation.frames import column_finder

_MOST_LEVELS = 6
# Student's t for a 95% band, as the standard errors rest on five fits.
_T_QUANTILE = 2.776


class EffectsDisplay:
    """How a tuned fit's mean prediction moves with one column, while the others stay as they are.

    This is the model's own direction, which can oppose that of the column taken alone. It is not
    a cause. The 95% band is for the curve's shape, and comes from fits without each fold.

    Parameters
    ----------
    effect : Effect
        The ``column``, its ``values``, the ``predicted`` ``outcome`` at each with ``std_errors``,
        and the ``direction`` in words.

    Attributes
    ----------
    line_ : Line2D
        The curve, or the points of a column of levels.
    ax_, figure_ : Axes and Figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ordsdr import SDRRegressor
    >>> from ordsdr.plot import EffectsDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = SDRRegressor(cv=2).fit(X, y)
    >>> EffectsDisplay.from_estimator(model, X, y, column="bmi").effect.direction
    'rises'
    """

    def __init__(self, effect: Effect) -> None:
        self.effect = effect

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: Any = None,
        column: str | int | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Move one column through its range in every row, and draw the mean prediction.

        Parameters
        ----------
        estimator : SDR, SDRClassifier, SDRRegressor or SDRSurvival
            Fitted.
        X : array-like
            The training rows; without ``y``, any rows.
        y : array-like, optional
            Needed for the band.
        column : str or int, optional
            A name or a position. By default the most important column.
        sample_weight, groups : array-like of shape (n_samples,), optional
            As given to ``fit``.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        EffectsDisplay
        """
        if not isinstance(estimator, TunedFit):
            raise InputError(
                f"{type(estimator).__name__} is not a tuned fit, so it has no predictions to "
                "draw. Use ",
                Estimator("SDR"),
                " on its own, or LoadingsDisplay.",
            )
        check_is_fitted(estimator)
        position = _position(estimator, column)
        if y is None:
            weights = check_weights(sample_weight, np.shape(X)[0])
            (effect,) = Effects(estimator, X, weights).of([position])
        else:
            (effect,) = Assessment(estimator, X, y, sample_weight, groups).effects([position])
        return cls(effect).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on ``ax``, or in a new figure."""
        ax, effect = new_axes(ax), self.effect
        x, y = effect.values, effect.predicted
        margins = 0 * y if effect.std_errors is None else _T_QUANTILE * effect.std_errors
        low, high = y - margins, y + margins
        if effect.outcome.startswith("P("):
            low, high = low.clip(0, 1), high.clip(0, 1)
        if x.dtype == object or len(x) <= 2:
            self._draw_levels(ax, low, high)
        else:
            (self.line_,) = ax.plot(x, y, color=BLUE, lw=1.8)
            if effect.std_errors is not None:
                ax.fill_between(x, low, high, color=BLUE, alpha=0.2, lw=0)
            if x.dtype.kind == "M":
                date_ticks(ax, 4)
            caption(ax, effect.direction)
        column = plain(effect.column, 24)
        ax.set_xlabel(f"{column} ({effect.scale})" if effect.scale else column)
        ax.set_ylabel(plain(f"Predicted {effect.outcome}", 44))
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_levels(self, ax: Axes, low: np.ndarray, high: np.ndarray) -> None:
        """Give each level a point; of many, those with the lowest and the highest predictions."""
        values, y = self.effect.values, self.effect.predicted
        shown = np.arange(len(y))
        if len(y) > _MOST_LEVELS + 1:
            shown = np.argsort(y)[np.r_[: _MOST_LEVELS // 2, -(_MOST_LEVELS // 2) : 0]]
            caption(ax, f"the ends of {len(y)} levels")
        places = np.arange(len(shown))
        (self.line_,) = ax.plot(places, y[shown], "o", color=BLUE, ms=5)
        ax.vlines(places, low[shown], high[shown], color=BLUE, alpha=0.35, lw=4)
        names = [f"{own:g}" if isinstance(own, float) else plain(own, 12) for own in values[shown]]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(
            places,
            names,
            **slant if len(names) > 2 and len(names) * max(map(len, names)) > 20 else {},
        )
        ax.set_xlim(-0.5, len(shown) - 0.5)


def _position(model: TunedFit, column: str | int | None) -> int:
    names = list(column_names(model))
    if column is None:
        return int(np.argmax(model.feature_importances_ + 1e-9 * model.get_support()))
    position = column_finder("column", names)(column)
    if not model.get_support()[position]:
        raise InputError(f"The model does not use {names[position]!r}, so it has no effect.")
    return position
