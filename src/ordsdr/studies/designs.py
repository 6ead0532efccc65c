"""The simulation designs of both papers, as their authors' code runs them.

The example and the Q, L, S and D studies are from Boonstra, Kim and Young (2025, arXiv 2510.27593);
config1 to config4 are from their companion paper on precision estimators (arXiv 2506.19192).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, toeplitz

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.studies.population import Population, Rule, Seed
from ordsdr.studies.tables import read_table

_P = 50
_NORMAL, _BETA1, _BETA2 = read_table("constants").to_numpy().T

# fmt: off
_CONFIG2_MEAN = np.array([-1.43, -0.66, -0.94, 0.31, -0.19, 0.89, 0.25, -0.34, 1.25, -1.60])
_CONFIG3_COVARIANCE = np.array([
    [10,  4,  5,  4,  3, 4,  4,  5,    4,  3],
    [ 4, 10,  5,  2,  4, 3,  3,  5,    4,  3],
    [ 5,  5, 10,  5,  5, 3,  4,  4,    4,  4],
    [ 4,  2,  5, 10,  3, 4,  2,  3,    4,  3],
    [ 3,  4,  5,  3, 12, 3,  4,  5,    3,  3],
    [ 4,  3,  3,  4,  3, 9,  3,  4,    4,  4],
    [ 4,  3,  4,  2,  4, 3, 14,  2,    2,  2],
    [ 5,  5,  4,  3,  5, 4,  2, 12,    1, -0.5],
    [ 4,  4,  4,  4,  3, 4,  2,  1,   14, -1],
    [ 3,  3,  4,  3,  3, 4,  2, -0.5, -1, 11],
])
_CONFIG4_MEAN = np.array([
    -0.2345, -0.1279,  0.0729,  0.4082, -0.2983,  0.3984,  0.4447,  0.1608,  0.1291, -0.4382,
    -0.2940, -0.3234,  0.1870, -0.1159,  0.2698, -0.0023,  0.2176,  0.4919, -0.1200,  0.2774,
     0.4347, -0.2879,  0.1517, -0.3744, -0.2328, -0.1139, -0.4866, -0.1176,  0.3697, -0.1597,
    -0.0179,  0.0996, -0.0065, -0.3138,  0.3274,  0.1685,  0.2942, -0.3921,  0.2237, -0.0887,
     0.3209,  0.1471,  0.2829,  0.0530,  0.0297,  0.2894, -0.4767, -0.0228,  0.2323,  0.1927,
])
# fmt: on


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


def _leading(values: ArrayLike) -> FloatArray:
    """Fill up a mean with zeros."""
    head = np.asarray(values, dtype=float)
    return np.pad(head, (0, _P - len(head)))


def _corner(block: ArrayLike) -> FloatArray:
    """Fill up a covariance with independent features of variance 1."""
    return block_diag(block, np.eye(_P - np.shape(block)[0]))


def _third_apart(p: int) -> FloatArray:
    """Return I + J with the third feature independent of the others, and of variance 10."""
    matrix = np.eye(p) + 1
    matrix[2] = matrix[:, 2] = 0
    matrix[2, 2] = 10
    return matrix


def _class_studies() -> Iterator[ClassDesign]:
    zero, one, identity = np.zeros(_P), np.ones(_P), np.eye(_P)
    step, pair = _leading([1] * 5 + [-1] * 5), _leading([1, 1])
    block5, block20 = (_corner(0.98 * np.eye(size) + 0.01) for size in (5, 20))
    nuisance = block_diag(np.eye(2), 0.1 * np.eye(_P - 2) + 9.9)
    studies: dict[str, tuple[ArrayLike, ArrayLike, int, Rule]] = {
        "Q1": ([zero, _NORMAL], [identity, _corner([[3, -2], [-2, 3]])], 2, "qda"),
        "Q2": ([zero, step], [identity, block5], 6, "qda"),
        "Q3": ([zero, identity[-1]], np.diag(2 - identity[-1]), 1, "qda"),
        "L1": ([zero, one], 0.75 * identity + 0.25, 1, "lda"),
        "L2": ([pair, -pair], nuisance, 1, "lda"),
        "L3": ([zero, step], [identity, block20], 20, "lda"),
        "S1": ([zero, step, one], [identity, block5, _third_apart(_P)], 7, "qda"),
        "S2": ([pair, -pair, zero], nuisance, 1, "lda"),
    }
    for name, (means, covariances, d, rule) in studies.items():
        yield ClassDesign(name, Population(means, covariances), (d,), rule)


def _autoregressive(correlation: float) -> FloatArray:
    return toeplitz(correlation ** np.arange(_P))


def _normal_rows(root: FloatArray, n: int, rng: np.random.Generator) -> FloatArray:
    return rng.standard_normal((n, len(root))) @ root.T


def _mixed_rows(mixture: Population, n: int, rng: np.random.Generator) -> FloatArray:
    return mixture.draw(rng.choice(len(mixture.priors), n, p=mixture.priors), rng)


def _line(index: FloatArray, noise: FloatArray) -> FloatArray:
    return index[:, 0] + noise


def _product(index: FloatArray, noise: FloatArray) -> FloatArray:
    return index[:, 0] * np.exp(index[:, 1] + 0.5 * noise)


def _regression_studies() -> Iterator[RegressionDesign]:
    normal = partial(_normal_rows, np.asarray(np.linalg.cholesky(_autoregressive(0.5))))
    mixture = Population(
        np.outer([-1, 0, 1], _leading([1] * 30)),
        [_autoregressive(correlation) for correlation in (0.1, 0.5, 0.9)],
        [0.4, 0.2, 0.4],
    )
    both = np.array([_BETA1, _BETA2])
    yield RegressionDesign("D1", normal, _NORMAL[None], _line)
    yield RegressionDesign("D2", normal, both, _product)
    yield RegressionDesign("D3", partial(_mixed_rows, mixture), both, _product)


def _companion_studies() -> Iterator[ClassDesign]:
    identity, one, steps = np.eye(10), np.ones(10), np.arange(3)[:, None]
    populations = [
        Population([0 * one, one], identity),
        Population(_CONFIG2_MEAN + steps, [identity, identity + 1, _third_apart(10)]),
        Population(5 * steps * one, [_CONFIG3_COVARIANCE, _CONFIG3_COVARIANCE, identity]),
        Population([np.zeros(_P), _CONFIG4_MEAN], [np.eye(_P), np.eye(_P) + 2]),
    ]
    for number, population in enumerate(populations, 1):
        p = population.means.shape[1]
        # No published best dimension is above 8, so the 40 further ones of config4 are left out.
        dimensions = tuple(range(1, 10))
        yield ClassDesign(f"config{number}", population, dimensions, "qda", (p + 1, 2 * p, 6 * p))


def _designs() -> Iterator[Design]:
    example = Population([[0, 2, 5], [0, 0, 0]], np.diag([3, 2, 1]))
    yield ClassDesign("example", example, (1,), "lda", (1000,))
    yield from _class_studies()
    yield from _regression_studies()
    yield from _companion_studies()


DESIGNS = MappingProxyType({design.name: design for design in _designs()})
"""Every published design, by name."""
