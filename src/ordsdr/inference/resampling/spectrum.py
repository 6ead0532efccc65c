"""A method's kernel on whitened rows: what permutations, the ladle and augmentation examine."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.errors import Estimator, Part
from ordsdr.inference.asymptotic.phd import standard_response
from ordsdr.inference.inputs import InferenceInput, NotApplicableError


@dataclass(frozen=True)
class KernelSpectrum:
    """The kernel of the observed rows, and the means to compute it for others.

    Attributes
    ----------
    inputs : InferenceInput
        With any counts written out as rows.
    sample : Sample
        Its rows, whitened and turned so that column j lies along eigenvector j.
    sizes : ndarray of shape (r,)
        The eigenvalues that are not 0 by construction, largest first; pHd's are squared.
    """

    inputs: InferenceInput
    sample: Sample
    sizes: FloatArray

    @property
    def unit(self) -> float:
        """What turns a sum of sizes into the statistic of the large-sample tests."""
        return self.inputs.sample.size / (2 if _is_phd(self.inputs) else 1)

    def refit(self, sample: Sample) -> tuple[FloatArray, FloatArray]:
        """Return the eigenvalues and directions of other rows."""
        return _spectrum(self.inputs, sample)


def _spectrum(inputs: InferenceInput, sample: Sample) -> tuple[FloatArray, FloatArray]:
    reduction = inputs.classical_refit(sample)
    sizes = np.abs(reduction.ranking.projected.eigenvalues)
    return sizes**2 if _is_phd(inputs) else sizes, reduction.directions


def _is_phd(inputs: InferenceInput) -> bool:
    return inputs.family in ("phd", "phd-response")


def kernel_of(inputs: InferenceInput, tool: str, instead: Part) -> KernelSpectrum:
    """Decompose the kernel, or say why ``tool`` cannot examine it."""
    inputs.require_kernel(tool, instead)
    inputs.require_classical(tool, instead)
    inputs = inputs.repeated().in_cells()
    sample = replace(inputs.sample, X=inputs.whitened.z)
    if _is_phd(inputs):
        y = standard_response(inputs.whitened, residuals=inputs.family == "phd")
        if not y.any():
            raise NotApplicableError(
                "The response is linear in the columns, so pHd has no curvature to find. Use ",
                Estimator("SIR"),
                ".",
            )
        sample = replace(sample, y=y, labels=None)
    sizes, directions = _spectrum(inputs, sample)
    basis = np.linalg.qr(directions.T, mode="complete")[0]
    return KernelSpectrum(inputs, replace(sample, X=sample.X @ basis), sizes)
