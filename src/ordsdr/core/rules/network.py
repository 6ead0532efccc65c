"""Small neural networks for classes, fitted together with their directions by the log-loss.

The directions are penalised by their squares and by each column's length among them, which drops
the columns that do not help.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.descent import minimise
from ordsdr.core.rules.affine import LogLoss
from ordsdr.core.rules.centres import synthetic_centres

_N_PROTOTYPES, _SHARPNESS, _HEIGHT = 20, 2.0, 3.0

# The penalty on the rule, relative to that on the directions.
_RULE_PENALTY = 0.3
# The share of rows whose class may have nothing to do with their columns.
_STRAYS = 0.05
_LEAST_GAIN = 0.005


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


class Refinement:
    """Standardised rows and their classes, ready for any number of fits."""

    def __init__(self, rows: FloatArray, codes: IntArray, weights: FloatArray) -> None:
        self.columns = np.ascontiguousarray(rows.T, dtype=np.float32)
        self.loss = LogLoss(codes, weights, _STRAYS / (int(codes.max()) + 1))
        self.covariance = (self.columns * weights) @ self.columns.T / weights.sum()
        # Steps are taken in nearly whitened columns, where the search converges much sooner.
        variances, axes = np.linalg.eigh(self.covariance)
        self.stride = ((axes * np.sqrt(1.1 / (variances + 0.1))) @ axes.T).astype(np.float32)

    def fit(
        self, directions: FloatArray, rule: Network, penalty: float, n_steps: int
    ) -> tuple[FloatArray, Network]:
        """Improve directions (as rows) and their rule by up to ``n_steps`` steps."""
        columns, stride, d, count = self.columns, self.stride, len(directions), len(rule.hidden)
        first, second = directions.size, directions.size + rule.hidden.size
        features = np.ones((count + d + 1, columns.shape[1]), np.float32)
        units, inputs = features[:count], features[count:]
        # Units that were drawn towards 0 would all become alike, so they are held where they began.
        anchor = np.append(rule.hidden, np.zeros(rule.output.size)).astype(np.float32)

        def unpack(flat: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
            return (
                flat[:first].reshape(d, -1) @ stride,
                flat[first:second].reshape(count, -1),
                flat[second:].reshape(-1, len(features)),
            )

        def objective(flat: NDArray[Any]) -> tuple[float, NDArray[Any]]:
            B, hidden, output = unpack(flat)
            np.matmul(B, columns, out=inputs[:-1])
            rule.units(hidden, inputs, units)
            loss, pulls = self.loss(output @ features)
            back = output.T @ pulls
            on_scores, on_hidden = rule.gradients(hidden, inputs, units, back[:count])
            on_scores += back[count:-1]
            lengths, rest = np.sqrt(np.vecdot(B.T, B.T) + 1e-4), flat[first:] - anchor
            loss += 0.5 * penalty * float(lengths @ (lengths + 1) + _RULE_PENALTY * (rest @ rest))
            on_directions = on_scores @ columns.T + B * (penalty + 0.5 * penalty / lengths)
            parts = on_directions @ stride, on_hidden, pulls @ features.T
            gradient = np.concatenate(parts, axis=None)
            gradient[first:] += penalty * _RULE_PENALTY * rest
            return loss, gradient

        start = np.linalg.solve(stride, directions.T).T, rule.hidden, rule.output
        flat = np.concatenate(start, axis=None, dtype=np.float32)
        found = minimise(objective, flat, n_steps, _LEAST_GAIN)
        directions, hidden, output = unpack(found.astype(np.float64))
        return directions, type(rule)(hidden, output)
