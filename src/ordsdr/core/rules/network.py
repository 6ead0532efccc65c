"""A small neural network, fitted together with the directions that it takes its scores from.

The directions are penalised by their squares and by each column's length among them, which drops
the columns that do not help. While a network is fitted, each array has a column for each row.
"""

import math
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.descent import adam, minimise
from ordsdr.core.rules.affine import LogLoss, SquaredLoss
from ordsdr.core.rules.centres import synthetic_centres


@dataclass(frozen=True)
class Network:
    """``output @ [units, z, 1]`` for each row of scores z.

    A layer turns ``[u, 1]`` into units ``bend(layer @ [u, 1])``, starting from z. One layer bends
    by ``tanh(a)``, which levels off and suits few rows. Two bend by a SiLU, ``a expit(2 a)``.
    """

    hidden: FloatArray
    output: FloatArray
    second: FloatArray | None = None

    @classmethod
    def flat(cls, n_scores: int, widths: tuple[int, ...], n_outputs: int) -> Self:
        """Return a start for standardised scores, with unused units that point every way."""
        rng, layers = np.random.default_rng(0), []
        for before, width in pairwise([n_scores, *widths]):
            sds = (4 / before, 1.5) if len(widths) == 1 else (before**-0.5, 0.5)
            layers.append(rng.normal(size=(width, before + 1)) * np.repeat(sds, [before, 1]))
        return cls(layers[0], np.zeros((n_outputs, widths[-1] + n_scores + 1)), *layers[1:])

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """The fields that are in use, in their order."""
        return [self.hidden, self.output] + ([] if self.second is None else [self.second])

    def shifted(self, shift: FloatArray) -> "Network":
        """Return the same function of scores to which ``shift`` has been added."""
        hidden, output = self.hidden.copy(), self.output.copy()
        for layer in (hidden, output):
            layer[:, -1] -= layer[:, -1 - len(shift) : -1] @ shift
        return Network(hidden, output, self.second)

    def forward(self, scores: NDArray[Any]) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
        """Return the inputs of each layer and of the output, and the slopes of the bends."""
        ones = np.ones((1, scores.shape[1]), scores.dtype)
        units, inputs, slopes = scores, [], []
        for layer in self.arrays[::2]:
            inputs.append(np.concatenate([units, ones]))
            sums = layer @ inputs[-1]
            units = np.tanh(sums)
            slope = 1 - units * units
            if self.second is not None:
                units += 1
                slope = (slope * sums + units) / 2
                units *= sums / 2
            slopes.append(slope)
        return [*inputs, np.concatenate([units, inputs[0]])], slopes

    def backward(
        self, inputs: list[NDArray[Any]], slopes: list[NDArray[Any]], pulls: NDArray[Any]
    ) -> list[NDArray[Any]]:
        """Turn ``pulls``, a gradient in the outputs, into those in the scores and in ``arrays``."""
        on_arrays, back = [pulls @ inputs[-1].T], np.dot(self.output.T, pulls)
        pulls, direct = back[: len(slopes[-1])], back[len(slopes[-1]) : -1]
        if self.second is not None:
            pulls *= slopes[1]
            on_arrays.append(pulls @ inputs[1].T)
            pulls = self.second[:, :-1].T @ pulls
        pulls *= slopes[0]
        return [direct + self.hidden[:, :-1].T @ pulls, pulls @ inputs[0].T, *on_arrays]

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        return (self.output @ self.forward(scores.T)[0][-1]).T


class Prototypes(Network):
    """A network whose units share each row among the nearest of some points, ``hidden``.

    It sees neighbourhoods, as an eye or a tree does, and so finds planes that tanh units miss.
    """

    @classmethod
    def among(cls, scores: FloatArray, n_outputs: int) -> Self:
        """Return a start with unused units where the standardised scores lie."""
        points = synthetic_centres(scores, 20)
        return cls(points, np.zeros((n_outputs, len(points) + scores.shape[1] + 1)))

    def shifted(self, shift: FloatArray) -> "Network":
        output = self.output.copy()
        output[:, -1] -= output[:, -1 - len(shift) : -1] @ shift
        return Prototypes(self.hidden + shift, output)

    def forward(self, scores: NDArray[Any]) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
        """The units are three times a softmax of minus the squared distances."""
        inputs = np.concatenate([scores, np.ones((1, scores.shape[1]), scores.dtype)])
        units = np.column_stack([2 * self.hidden, -np.vecdot(self.hidden, self.hidden)]) @ inputs
        units -= units.max(axis=0)
        np.exp(np.maximum(units, -30, out=units), out=units)
        units *= 3 / units.sum(axis=0)
        return [inputs, np.concatenate([units, inputs])], [units]

    def backward(
        self, inputs: list[NDArray[Any]], slopes: list[NDArray[Any]], pulls: NDArray[Any]
    ) -> list[NDArray[Any]]:
        (units,), back = slopes, np.dot(self.output.T, pulls)
        on_units, direct = back[: len(units)], back[len(units) : -1]
        on_units -= np.einsum("un,un->n", on_units, units) / 3
        on_units *= units
        sums = 2 * (on_units @ inputs[0].T)
        on_hidden = sums[:, :-1] - sums[:, -1:] * self.hidden
        return [direct + 2 * self.hidden.T @ on_units, on_hidden, pulls @ inputs[1].T]


@dataclass(frozen=True)
class Penalties:
    """On the directions' squares, on each column's length among them, and on the network."""

    squares: float
    lengths: float
    network: float


@dataclass(frozen=True)
class Refinement:
    """Centred features in single precision and their loss, ready for any number of fits.

    Features of one of the ``owners`` are penalised as one column, each times its ``price``.
    """

    features: NDArray[np.float32]
    loss: LogLoss | SquaredLoss
    owners: IntArray
    price: NDArray[np.float32]

    @cached_property
    def covariance(self) -> FloatArray:
        """Of the features."""
        scaled = self.features * np.sqrt(self.loss.weights / self.loss.weights.sum())[:, None]
        return (scaled.T @ scaled).astype(np.float64)

    @cached_property
    def _whitener(self) -> NDArray[np.float32]:
        """Steps in nearly whitened features converge much sooner."""
        variances, axes = np.linalg.eigh(self.covariance + np.diag(0.1 * self.price))
        return ((axes * np.sqrt(1.1 / variances)) @ axes.T).astype(np.float32)

    def fit(
        self,
        directions: FloatArray,
        network: Network,
        penalties: Penalties,
        n_steps: int,
        seed: int = 0,
    ) -> tuple[FloatArray, Network]:
        """Improve directions (as rows) and their network: two layers by Adam, one by L-BFGS."""
        loss, whitener = copy(self.loss), self._whitener if network.second is None else None
        first = directions if whitener is None else np.linalg.solve(whitener, directions.T).T
        shapes = [own.shape for own in (first, *network.arrays)]
        places = list(pairwise(np.cumsum([0, *map(math.prod, shapes)]).tolist()))
        start = np.concatenate([first, *network.arrays], axis=None, dtype=np.float32)
        # Units of one layer would all become alike if drawn to 0, so they are held at their start.
        anchor = np.zeros_like(start[first.size :])
        if network.second is None:
            anchor[: network.hidden.size] = network.hidden.ravel()

        def unpack(flat: NDArray[Any]) -> tuple[NDArray[Any], Network]:
            B, *arrays = (
                flat[a:b].reshape(own) for (a, b), own in zip(places, shapes, strict=True)
            )
            return B if whitener is None else B @ whitener, type(network)(*arrays)

        def objective(flat: NDArray[Any], rows: Any = slice(None)) -> tuple[float, NDArray[Any]]:
            (B, own), features = unpack(flat), self.features[rows]
            inputs, slopes = own.forward(B @ features.T)
            value, pulls = loss(own.output @ inputs[-1], rows)
            pulls *= len(self.features) / len(features)
            on_scores, *on_arrays = own.backward(inputs, slopes, pulls)
            squares = np.bincount(self.owners, np.einsum("dj,dj->j", B, B) * self.price) + 1e-4
            lengths, rest = np.sqrt(squares), flat[B.size :] - anchor
            value += penalties.squares * squares.sum() / 2 + penalties.lengths * lengths.sum()
            shrinking = (penalties.squares + penalties.lengths / lengths).astype(np.float32)
            on_B = on_scores @ features + B * (shrinking[self.owners] * self.price)
            parts = on_B if whitener is None else on_B @ whitener, *on_arrays
            gradient = np.concatenate(parts, axis=None)
            gradient[B.size :] += penalties.network * rest
            return value + penalties.network * float(rest @ rest) / 2, gradient

        if whitener is None:
            found = adam(objective, start, len(self.features), n_steps, seed)
        else:
            found = minimise(objective, start, n_steps, 0.005)
        return unpack(found.astype(np.float64))
