"""Directions and a small smooth rule of their scores, fitted together against the log-loss.

The rule is a plane plus one layer of tanh units. The directions are penalised by their squares and
by each column's length among them, which drops the columns that do not help.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.rules.affine import log_loss

# The penalty on the rule, relative to that on the directions.
_RULE_PENALTY = 0.3


@dataclass(frozen=True)
class Network:
    """``output @ [tanh(hidden @ [z, 1]), z, 1]`` for each row of scores z: log-likelihoods."""

    hidden: FloatArray
    output: FloatArray

    @classmethod
    def flat(cls, n_scores: int, n_classes: int) -> "Network":
        """Return a start: units that point every way, none of them used yet.

        Few scores get sharp units, which can follow a winding boundary.
        """
        n_units = 8 + 3 * n_scores // 2
        hidden = np.random.default_rng(0).normal(size=(n_units, n_scores + 1))
        hidden *= np.append(np.full(n_scores, 4 / n_scores), 1.5)
        return cls(hidden, np.zeros((n_classes, n_units + n_scores + 1)))

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Return the outputs: one row a row of ``scores``."""
        inputs = np.column_stack([scores, np.ones(len(scores))])
        return np.hstack([np.tanh(inputs @ self.hidden.T), inputs]) @ self.output.T


class Refinement:
    """Standardised rows and their classes, ready for any number of fits."""

    def __init__(self, rows: FloatArray, indicators: FloatArray, weights: FloatArray) -> None:
        self.columns = np.ascontiguousarray(rows.T, dtype=np.float32)
        self.members = np.ascontiguousarray(indicators.T * weights, dtype=np.float32)
        self.levels = np.log(weights @ indicators / weights.sum()).astype(np.float32)[:, None]
        self.covariance = (self.columns * weights) @ self.columns.T / weights.sum()
        # Steps are taken in nearly whitened columns, where the search converges much sooner.
        variances, axes = np.linalg.eigh(self.covariance)
        self.stride = (axes * np.sqrt(1.1 / (variances + 0.1))) @ axes.T

    def fit(
        self, directions: FloatArray, rule: Network, penalty: float, n_steps: int
    ) -> tuple[FloatArray, Network]:
        """Improve directions (as rows) and their rule by ``n_steps`` steps of L-BFGS."""
        columns, stride, d, units = self.columns, self.stride, len(directions), len(rule.hidden)
        cuts = directions.size, directions.size + rule.hidden.size
        features = np.ones((units + d + 1, columns.shape[1]), np.float32)

        # Units that were drawn towards 0 would straighten out before they came into use.
        flat_rule = Network.flat(d, len(rule.output))
        anchor = np.concatenate([flat_rule.hidden.ravel(), flat_rule.output.ravel()])

        def unpack(flat: Any) -> tuple[Any, Any, Any]:
            return (
                flat[: cuts[0]].reshape(d, -1) @ stride,
                flat[cuts[0] : cuts[1]].reshape(units, -1),
                flat[cuts[1] :].reshape(-1, len(features)),
            )

        def objective(flat: FloatArray) -> tuple[float, FloatArray]:
            exact, *_ = parts = unpack(flat)
            B, hidden, output = (part.astype(np.float32) for part in parts)
            np.matmul(B, columns, out=features[units:-1])
            bends = np.tanh(hidden @ features[units:], out=features[:units])
            loss, pulls = log_loss(output @ features + self.levels, self.members)
            back = output.T @ pulls
            back[:units] *= 1 - bends * bends
            on_scores = back[units:-1] + hidden[:, :-1].T @ back[:units]
            lengths, rest = np.sqrt(np.vecdot(exact.T, exact.T) + 1e-4), flat[cuts[0] :] - anchor
            loss += 0.5 * penalty * (lengths @ (lengths + 1) + _RULE_PENALTY * rest @ rest)
            on_directions = on_scores @ columns.T + penalty * exact * (1 + 0.5 / lengths)
            gradients = (
                on_directions @ stride,
                back[:units] @ features[units:].T,
                pulls @ features.T,
            )
            gradient = np.concatenate([part.ravel() for part in gradients])
            gradient[cuts[0] :] += penalty * _RULE_PENALTY * rest
            return loss, gradient

        start = np.linalg.solve(stride, directions.T).T, rule.hidden, rule.output
        flat = np.concatenate([part.ravel() for part in start]).astype(np.float32)
        options = {"maxiter": n_steps, "ftol": 1e-6}
        found = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options).x
        directions, hidden, output = unpack(found)
        return directions, Network(hidden, output)
