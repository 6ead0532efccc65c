"""Small smooth rules for classes: a plane, plus one layer of units."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.rules.centres import synthetic_centres

_N_PROTOTYPES, _SHARPNESS, _HEIGHT = 20, 2.0, 3.0


@dataclass(frozen=True)
class Network:
    """``output @ [units, z, 1]`` for each row of scores z: log-likelihoods.

    The units are ``tanh(hidden @ [z, 1])``. While they are fitted, each array has one column for
    each row of the data, and ``inputs`` holds ``[z, 1]``.
    """

    hidden: FloatArray
    output: FloatArray

    @classmethod
    def flat(cls, scores: FloatArray, n_classes: int) -> Self:
        """Return a start for standardised scores, in which no unit is used yet."""
        hidden = cls.scattered(scores)
        return cls(hidden, np.zeros((n_classes, len(hidden) + scores.shape[1] + 1)))

    @staticmethod
    def scattered(scores: FloatArray) -> FloatArray:
        """Return units that point every way."""
        d = scores.shape[1]
        hidden = np.random.default_rng(0).normal(size=(8 + 3 * d // 2, d + 1))
        return hidden * np.append(np.full(d, 4 / d), 1.5)

    @staticmethod
    def units(hidden: NDArray[Any], inputs: NDArray[Any], out: NDArray[Any]) -> None:
        """Write the units' values to ``out``."""
        np.tanh(np.matmul(hidden, inputs, out=out), out=out)

    @staticmethod
    def gradients(
        hidden: NDArray[Any], inputs: NDArray[Any], units: NDArray[Any], pulls: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Turn ``pulls``, a gradient in the units, into those in the scores and in ``hidden``."""
        pulls *= 1 - units * units
        return hidden[:, :-1].T @ pulls, pulls @ inputs.T

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        count = len(self.hidden)
        features = np.ones((self.output.shape[1], len(scores)))
        features[count:-1] = scores.T
        self.units(self.hidden, features[count:], features[:count])
        return features.T @ self.output.T


class Prototypes(Network):
    """A network whose units share each row among the nearest of some points, ``hidden``.

    It sees neighbourhoods, as an eye or a tree does, and so finds better planes than tanh units.
    """

    @staticmethod
    def scattered(scores: FloatArray) -> FloatArray:
        """Return points where the scores lie."""
        return synthetic_centres(scores, _N_PROTOTYPES)

    @staticmethod
    def units(hidden: NDArray[Any], inputs: NDArray[Any], out: NDArray[Any]) -> None:
        """Write the shares, a softmax of minus the squared distances, to ``out``."""
        planes = np.concatenate([hidden, -0.5 * np.vecdot(hidden, hidden)[:, None]], axis=1)
        np.matmul(_SHARPNESS * planes, inputs, out=out)
        out -= out.max(axis=0)
        np.exp(np.maximum(out, -30, out=out), out=out)
        out *= _HEIGHT / out.sum(axis=0)

    @staticmethod
    def gradients(
        hidden: NDArray[Any], inputs: NDArray[Any], units: NDArray[Any], pulls: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Turn ``pulls``, a gradient in the units, into those in the scores and in ``hidden``."""
        pulls -= np.einsum("un,un->n", pulls, units) / _HEIGHT
        pulls *= units
        sums = _SHARPNESS * (pulls @ inputs.T)
        return (_SHARPNESS * hidden.T) @ pulls, sums[:, :-1] - sums[:, -1:] * hidden
