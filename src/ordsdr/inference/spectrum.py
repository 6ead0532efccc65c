"""A method's kernel on whitened rows: what permutations, the ladle and augmentation examine."""

from dataclasses import dataclass, replace

import numpy as np

from ordsdr.core.arrays import FloatArray
from ordsdr.core.sample import Sample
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
        The eigenvalues that are not 0 by construction, largest first.
    """

    subject: Subject
    sample: Sample
    sizes: FloatArray

    def refit(self, sample: Sample) -> tuple[FloatArray, FloatArray]:
        """Return the eigenvalues and directions of other rows."""
        return _spectrum(self.subject, sample)


def _spectrum(subject: Subject, sample: Sample) -> tuple[FloatArray, FloatArray]:
    reduction = subject.classical_refit(sample)
    return reduction.ranking.projected.eigenvalues, reduction.directions


def kernel_of(subject: Subject, tool: str) -> Kernel:
    """Decompose the kernel, or say why ``tool`` cannot examine it."""
    if not subject.has_kernel or subject.settings.method.sees in ("variance", "within"):
        raise NotApplicableError(
            f"{tool} finds the rank of a kernel that depends on y, and {subject.name} has none. "
            "Use ordering_test, or n_components='auto'."
        )
    subject.require_classical(tool)
    subject = subject.repeated()
    sample = replace(subject.sample, X=subject.whitened.z)
    sizes, directions = _spectrum(subject, sample)
    basis = np.linalg.qr(directions.T, mode="complete")[0]
    return Kernel(subject, replace(sample, X=sample.X @ basis), sizes)
