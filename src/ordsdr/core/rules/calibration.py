"""Turn a rule's log-likelihoods into probabilities that held-out rows bear out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ordsdr.core.data.arrays import FloatArray


@dataclass(frozen=True)
class Calibration:
    """Class h gets ``prior_h * exp(inverse_temperature * log_likelihood_h + offset_h)``, rescaled.

    That is mixed with a small ``floor`` of the priors, so that no row can cost an unbounded loss.
    """

    priors: FloatArray
    inverse_temperature: float
    floor: float
    offsets: FloatArray | float = 0.0

    def __call__(self, log_likelihoods: FloatArray) -> FloatArray:
        """Return probabilities: one row a row, one column a class."""
        with np.errstate(divide="ignore"):
            logits = self.inverse_temperature * log_likelihoods + self.offsets + np.log(self.priors)
        return (1.0 - self.floor) * softmax(logits, axis=1) + self.floor * self.priors
