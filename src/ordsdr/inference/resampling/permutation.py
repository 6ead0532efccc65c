"""A method's kernel on whitened rows, and its permutation test of dimension (Cook and Yin, 2001).

Under "dimension k" the first k whitened scores and y stay in place, and the other scores are
permuted together. One permutation serves every k.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample
from ordsdr.errors import Estimator, Part
from ordsdr.inference.asymptotic.theories import standard_response
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions, exceedances
from ordsdr.inference.resampling.statistics import can_stack, in_batches, stack_of, tail_sums

_TITLE = "Permuting"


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


def permutation_tests(
    kernel: KernelSpectrum, nulls: range, options: ResamplingOptions
) -> list[tuple[float, float]]:
    """Return the statistic and the p-value of each null dimension."""
    inputs = kernel.inputs
    resampler = Resampler(inputs)
    if resampler.has_groups:
        resampler.require_swaps()
    if can_stack(inputs):
        tails = _stacked_tails(kernel, nulls, resampler, options)
    else:
        task = partial(_refitted_tails, kernel, nulls, resampler)
        tails = np.array(options.map(task, _TITLE))
    results = []
    for k, null in zip(nulls, tails.T, strict=True):
        observed = kernel.sizes[k:].sum()
        p_value = (1 + exceedances(null, observed)) / (options.count + 1)
        results.append((kernel.unit * observed, float(p_value)))
    return results


def _refitted_tails(
    kernel: KernelSpectrum, nulls: range, resampler: Resampler, _: int, rng: np.random.Generator
) -> list[float]:
    z = kernel.sample.X
    mixed, tails = z[resampler.permutation(rng)], []
    for k in nulls:
        mixed[:, :k] = z[:, :k]
        tails.append(kernel.refit(replace(kernel.sample, X=mixed))[0][k:].sum())
    return tails


def _stacked_tails(
    kernel: KernelSpectrum, nulls: range, resampler: Resampler, options: ResamplingOptions
) -> FloatArray:
    rows, family = kernel.inputs.whitened, kernel.inputs.family
    assert family is not None
    by_slice, p = rows.by_slice, kernel.sample.X.shape[1]
    leading = kernel.sample.X[by_slice, : nulls[-1]]
    z = np.hstack([kernel.sample.X, leading])

    def tails(orders: IntArray) -> FloatArray:
        """Take one stack of moments for every k, with the unpermuted scores in its last columns."""
        mixed = z.take(orders[:, by_slice], axis=0)
        mixed[..., p:] = leading
        stack = stack_of(mixed, rows.moments.counts)
        return np.column_stack([tail_sums(family, stack, np.arange(k, p + k), k) for k in nulls])

    return in_batches(tails, resampler.permutation, rows, options, _TITLE)
