"""Fit directions and a network of their scores together, against the log-loss.

The directions are penalised by their squares and by each column's length among them, which drops
the columns that do not help.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.quasi_newton import minimise
from ordsdr.core.rules.log_loss import LogLoss
from ordsdr.core.rules.network import Network

# The penalty on the rule, relative to that on the directions.
_RULE_PENALTY = 0.3
# The share of rows whose class may have nothing to do with their columns.
_STRAYS = 0.05
_LEAST_GAIN = 0.005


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
