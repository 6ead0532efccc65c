"""The columns that weigh most in a direction."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray
from ordsdr.errors import InputError
from ordsdr.estimators.validation.parameters import is_count
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.columns import wavelengths_of
from ordsdr.evaluation.loadings import ColumnWeights
from ordsdr.plot.style import (
    BLACK,
    BLUE,
    VERMILION,
    caption,
    class_name,
    legend_below,
    new_axes,
    plain,
    series_style,
)

_NEUTRAL, _NAMED_PEAKS = "#B8B8B8", 4


class LoadingsDisplay:
    """A bar for each of the heaviest columns of one direction; for a spectrum, a line.

    Parameters
    ----------
    loadings : array-like of shape (n_directions, n_features)
        Weights that can be compared from column to column.
    feature_names : sequence of str, optional
        By default ``x0``, ``x1`` and so on.
    signed : array-like of bool, default=True
        Which weights have a sign. That of a factor with several levels has none, and is grey.
    high_in : Categorical, optional
        The class in which each column is highest.
    wavelengths : array-like, optional
        Of each column, or NaN. By default they are read from names such as ``nm_900``.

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

    def __init__(
        self,
        loadings: ArrayLike,
        feature_names: Sequence[str] | None = None,
        *,
        signed: ArrayLike = True,
        high_in: pd.Categorical | None = None,
        wavelengths: ArrayLike | None = None,
    ) -> None:
        self.loadings = np.atleast_2d(np.asarray(loadings, dtype=np.float64))
        n_features = self.loadings.shape[1]
        self.feature_names = (
            [f"x{j}" for j in range(n_features)] if feature_names is None else list(feature_names)
        )
        self.signed = np.broadcast_to(signed, n_features)
        self.high_in = high_in
        if wavelengths is None:
            wavelengths = wavelengths_of(self.feature_names)
        self.wavelengths = None if wavelengths is None else np.asarray(wavelengths, float)

    @classmethod
    def of(cls, estimator: BaseEstimator, assessment: Assessment | None = None) -> Self:
        """Hold the weights of a fitted estimator's kept directions, without drawing them."""
        columns = ColumnWeights.of(estimator)
        weights, names, signed = columns.merged()
        if assessment is None:
            return cls(weights, names, signed=signed)
        first = np.unique(columns.sources, return_index=True)[1]
        found = assessment.leading.wavelengths
        wavelengths = None if found is None else found[first]
        high_in = assessment.leading.high_in[first]
        return cls(weights, names, signed=signed, high_in=high_in, wavelengths=wavelengths)

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any = None,
        y: Any = None,
        *,
        direction: int = 1,
        n_columns: int = 12,
        ax: Axes | None = None,
    ) -> Self:
        """Draw each column's weight per standard deviation, in a direction scaled to length 1.

        Given ``X`` and ``y``, a bar's colour says in which class its column is highest.
        """
        display = cls.of(estimator, None if X is None else Assessment(estimator, X, y))
        return display.plot(ax, direction=direction, n_columns=n_columns)

    def _top(self, direction: int, n_columns: int) -> list[int]:
        if not (is_count(direction) and direction <= len(self.loadings) and is_count(n_columns)):
            raise InputError(
                f"direction={direction!r} with n_columns={n_columns!r} is not valid. Both count "
                f"from 1, and there are {len(self.loadings)} directions."
            )
        weights = self.loadings[direction - 1]
        return [j for j in np.argsort(-np.abs(weights), kind="stable")[:n_columns] if weights[j]]

    def heaviest(self, direction: int = 1, n_columns: int = 12) -> list[tuple[str, float]]:
        """Return the names and weights of the heaviest columns of ``direction``, from 1."""
        top = self._top(direction, n_columns)
        return [(self.feature_names[j], float(self.loadings[direction - 1, j])) for j in top]

    def plot(self, ax: Axes | None = None, *, direction: int = 1, n_columns: int = 12) -> Self:
        """Draw the ``n_columns`` heaviest columns of ``direction`` on ``ax`` or a new figure."""
        top, everything = self._top(direction, n_columns), self.loadings[direction - 1]
        if self.wavelengths is not None:
            ax = new_axes(ax)
            _draw_spectrum(ax, self.wavelengths, everything)
            ax.set(xlabel="Wavelength", ylabel=f"Weight in direction {direction}")
            self.ax_, self.figure_ = ax, ax.figure
            return self
        weights, ax = everything[top], new_axes(ax, (6.0, 1.6 + 0.25 * max(len(top), 4)))
        self._draw_bars(ax, top, weights)
        ax.set_xlabel(f"Weight in direction {direction}")
        if len(top) < len(everything):
            share = weights @ weights / (everything @ everything or 1.0)
            caption(
                ax, f"{len(top)} of {len(everything):,} columns, {share:.0%} of the squared weight"
            )
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_bars(self, ax: Axes, columns: list[int], values: FloatArray) -> None:
        """Draw a bar for each of some columns: coloured by class or sign, or grey for a factor."""
        signed, keys = self.signed[columns], {}
        colours = np.where(values > 0, BLUE, VERMILION)
        if self.high_in is not None:
            codes, classes = self.high_in.codes[columns], self.high_in.categories
            colours = np.array([series_style(code)["color"] for code in codes])
            for code in np.unique(codes[signed]):
                keys[f"high in {class_name(classes[code], 28)}"] = series_style(code)["color"]
        if not signed.all():
            keys["several levels"] = _NEUTRAL
        names = [plain(self.feature_names[j], 24) for j in columns]
        ax.barh(range(len(values)), values, 0.7, color=np.where(signed, colours, _NEUTRAL))
        ax.set_yticks(range(len(values)), names, fontsize=9)
        ax.set_ylim(max(len(values), 4) - 0.4, -0.6)
        ax.axvline(0, color=BLACK, lw=0.8)
        ax.grid(False, axis="y")
        ax.locator_params(axis="x", nbins=5)
        if keys:
            patches = [Patch(color=colour) for colour in keys.values()]
            legend_below(ax, patches, list(keys), handlelength=1)


def _draw_spectrum(ax: Axes, wavelengths: FloatArray, weights: FloatArray) -> None:
    """Draw the weights as a line, and name the wavelengths of its largest peaks."""
    x, y = (own[~np.isnan(wavelengths)] for own in (wavelengths, weights))
    ax.plot(x, y, color=BLUE, lw=1.2)
    ax.axhline(0, color=BLACK, lw=0.8)
    ax.margins(0.02, 0.12)
    peaks = np.flatnonzero((y != 0) & (np.abs(y) == maximum_filter1d(np.abs(y), len(x) // 4 + 1)))
    for j in peaks[np.argsort(-np.abs(y[peaks]))[:_NAMED_PEAKS]]:
        side = "bottom" if y[j] > 0 else "top"
        ax.text(x[j], 1.03 * y[j], f"{x[j]:g}", ha="center", va=side, size=8)
