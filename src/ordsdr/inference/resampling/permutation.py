"""The permutation test of dimension (Cook and Yin, 2001), for any supervised kernel.

Under "dimension k" the first k whitened scores and y stay in place, and the other scores are
permuted together. One permutation serves every k.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.inference.resampling import stacks
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions, exceedances
from ordsdr.inference.resampling.spectrum import KernelSpectrum

_TITLE = "Permuting"


def permutation_tests(
    kernel: KernelSpectrum, nulls: range, options: ResamplingOptions
) -> list[tuple[float, float]]:
    """Return the statistic and the p-value of each null dimension."""
    inputs = kernel.inputs
    resampler = Resampler(inputs)
    if resampler.has_groups:
        resampler.require_swaps()
    if stacks.can_stack(inputs):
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
    by_slice, z = rows.by_slice, kernel.sample.X
    leading, counts = z[by_slice, : nulls[-1]], rows.moments.counts
    if family == "sir":
        tails = _sir_tails(leading, counts, nulls)
    else:
        z = np.hstack([z, np.zeros_like(leading)])
        tails = partial(_spread_tails, family, leading, counts, nulls)
    return stacks.in_batches(
        lambda orders: tails(z.take(orders[:, by_slice], axis=0)),
        resampler.permutation,
        rows,
        options,
        _TITLE,
    )


def _sir_tails(
    leading: FloatArray, counts: FloatArray, nulls: range
) -> Callable[[FloatArray], FloatArray]:
    """Prepare SIR's tails, which need one product with the permuted rows and k x k algebra."""
    n, H = len(leading), len(counts)
    slices = np.repeat(np.eye(H) / np.sqrt(counts * n), counts.astype(np.intp), axis=0).T
    fixed, leading_means = np.vstack([slices, leading.T / n]), slices @ leading

    def tails(mixed: FloatArray) -> FloatArray:
        products, out = fixed @ mixed, []
        for k in nulls:
            # The permuted columns are still white; only their correlation with the rest is new.
            means, cross = products[:, :H, k:], products[:, H : H + k, k:]
            left = leading_means[:, :k] - means @ cross.mT
            gram = means @ means.mT + left @ np.linalg.solve(np.eye(k) - cross @ cross.mT, left.mT)
            out.append(np.linalg.eigvalsh(gram)[:, : H - k].sum(axis=1))
        return np.column_stack(out)

    return tails


def _spread_tails(
    family: str, leading: FloatArray, counts: FloatArray, nulls: range, mixed: FloatArray
) -> FloatArray:
    """Take one stack of moments for every k; ``mixed`` has room for ``leading`` at its end."""
    p = mixed.shape[2] - leading.shape[1]
    mixed[..., p:] = leading
    stack = stacks.stack_of(mixed, counts)
    return np.column_stack([stacks.tail_sums(family, stack, np.arange(k, p + k), k) for k in nulls])
