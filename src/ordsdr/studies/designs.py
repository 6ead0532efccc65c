"""The two kinds of simulation: normal classes, and a continuous response with known directions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.studies.population import Population, Rule, Seed


@dataclass(frozen=True)
class ClassDesign:
    """A study of normal classes, scored by the test error of a rule on the leading directions.

    Attributes
    ----------
    name : str
        The label of its results.
    population : Population
        The classes. Each gets the same number of rows, whatever the priors.
    dimensions : tuple of int
        The numbers of directions to score.
    rule : {"qda", "lda"}
        The classifier that follows the reduction.
    sizes : tuple of int
        Training rows a class.
    rows : int
        Rows a class in one replicate; those that are not for training are for testing.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr.studies import ClassDesign, Population
    >>> design = ClassDesign("shift", Population([[0, 0], [0, 1]], np.eye(2)), dimensions=(1,))
    >>> design.sample(30, seed=0)[0].shape
    (60, 2)
    """

    name: str
    population: Population
    dimensions: tuple[int, ...]
    rule: Rule = "qda"
    sizes: tuple[int, ...] = (51, 100, 250)
    rows: int = 5000

    def sample(self, n: int, seed: Seed = None) -> tuple[FloatArray, IntArray]:
        """Draw X and y with ``n`` rows of each class."""
        return self.population.sample(n, seed)


@dataclass(frozen=True)
class RegressionDesign:
    """A study of a continuous response, scored by the distance from the true directions.

    Attributes
    ----------
    name : str
        The label of its results.
    features : callable
        From a number of rows and a NumPy generator to X.
    directions : ndarray of shape (d, p)
        The true directions.
    link : callable
        From ``X @ directions.T`` and one standard normal number a row to y.
    sizes : tuple of int
        Training rows.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr.studies import RegressionDesign
    >>> design = RegressionDesign(
    ...     "square",
    ...     features=lambda n, rng: rng.normal(size=(n, 10)),
    ...     directions=np.eye(10)[:1],
    ...     link=lambda index, noise: index[:, 0] ** 2 + 0.2 * noise,
    ... )
    >>> design.sample(30, seed=0)[1].shape
    (30,)
    """

    name: str
    features: Callable[[int, np.random.Generator], FloatArray]
    directions: FloatArray
    link: Callable[[FloatArray, FloatArray], FloatArray]
    sizes: tuple[int, ...] = (255, 500, 1250)

    def sample(self, n: int, seed: Seed = None) -> tuple[FloatArray, FloatArray]:
        """Draw X and y with ``n`` rows."""
        rng = np.random.default_rng(seed)
        X = self.features(n, rng)
        return X, self.link(X @ self.directions.T, rng.standard_normal(n))


Design: TypeAlias = ClassDesign | RegressionDesign
