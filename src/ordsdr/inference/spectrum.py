"""A method's kernel on whitened rows: what permutations, the ladle and augmentation examine."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.inference.asymptotic.phd import standard_response
from ordsdr.inference.subject import NotApplicableError, Subject


@dataclass(frozen=True)
class Kernel:
    """The kernel of the observed rows, and the means to compute it for others.

    Attributes
    ----------
    subject : Subject
        With any counts written out as rows.
    sample : Sample
        Its rows, whitened and turned so that column j lies along eigenvector j.
    sizes : ndarray of shape (r,)
        The eigenvalues that are not 0 by construction, largest first; pHd's are squared.
    """

    subject: Subject
    sample: Sample
    sizes: FloatArray

    @property
    def unit(self) -> float:
        """What turns a sum of sizes into the statistic of the large-sample tests."""
        return self.subject.sample.size / (2 if _is_phd(self.subject) else 1)

    def refit(self, sample: Sample) -> tuple[FloatArray, FloatArray]:
        """Return the eigenvalues and directions of other rows."""
        return _spectrum(self.subject, sample)


def _spectrum(subject: Subject, sample: Sample) -> tuple[FloatArray, FloatArray]:
    reduction = subject.classical_refit(sample)
    sizes = np.abs(reduction.ranking.projected.eigenvalues)
    return sizes**2 if _is_phd(subject) else sizes, reduction.directions


def _is_phd(subject: Subject) -> bool:
    return subject.family in ("phd", "phd-response")


def kernel_of(subject: Subject, tool: str) -> Kernel:
    """Decompose the kernel, or say why ``tool`` cannot examine it."""
    subject.require_kernel(tool)
    subject.require_classical(tool)
    subject = subject.repeated().in_cells()
    sample = replace(subject.sample, X=subject.whitened.z)
    if _is_phd(subject):
        y = standard_response(subject.whitened, residuals=subject.family == "phd")
        if not y.any():
            raise NotApplicableError("y is linear in X, so pHd has no curvature to find. Use SIR.")
        sample = replace(sample, y=y, labels=None)
    sizes, directions = _spectrum(subject, sample)
    basis = np.linalg.qr(directions.T, mode="complete")[0]
    return Kernel(subject, replace(sample, X=sample.X @ basis), sizes)
