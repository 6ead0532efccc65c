"""Estimates of the dimension that need no test: BIC, the ladle and predictor augmentation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import symmetric_inverse_root
from ordsdr.errors import Phrase
from ordsdr.inference.dimension import dimension_tests
from ordsdr.inference.inputs import LEVEL, InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions
from ordsdr.inference.resampling.permutation import KernelSpectrum, kernel_of
from ordsdr.inference.resampling.statistics import can_stack, in_batches, spectra, stack_of

ESTIMATES = ("bic", "ladle", "augmentation")

_AUGMENTATIONS = 10
_INSTEAD = Phrase("dimension_tests", "the tests of dimension")


def dimension_estimates(
    inputs: InferenceInput, methods: Sequence[str] | None, options: ResamplingOptions
) -> pd.DataFrame:
    """Tabulate each estimate's criterion, which is least at the dimension that it chooses."""
    kernel = kernel_of(inputs, "An estimate of the kernel's rank", _INSTEAD)
    most = len(kernel.sizes)
    if methods is None:
        # On skewed columns a kernel has more rank than the data have dimensions.
        most = (dimension_tests(inputs, "robust", None, options)["p_value"] <= LEVEL).sum()
        methods = [name for name in ESTIMATES if _objection(inputs, name) is None]
    parts = []
    for name in methods:
        if objection := _objection(inputs, name):
            raise NotApplicableError(f"{objection} Use method='ladle'.")
        criterion = {"bic": _bic, "ladle": _ladle, "augmentation": _augmentation}[name]
        values = criterion(kernel, options)
        dims = np.arange(len(values))
        chosen = dims == values[: most + 1].argmin()
        columns = {"method": name, "dimension": dims, "criterion": values, "chosen": chosen}
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts, ignore_index=True)
    table.attrs = {row.method: row.dimension for row in table[table["chosen"]].itertuples()}
    return table


def _objection(inputs: InferenceInput, name: str) -> str | None:
    if name == "bic" and (inputs.family != "sir" or inputs.data.slicing.groups is not None):
        return f"BIC's penalty is tuned to the eigenvalues of SIR, not those of {inputs.name}."
    if name != "ladle" and inputs.groups is not None:
        return f"method={name!r} assumes independent rows, but they come in groups."
    return None


def _bic(kernel: KernelSpectrum, _: ResamplingOptions) -> FloatArray:
    """Return -2 times the penalised likelihood of Zhu, Miao and Peng (2006)."""
    (n, p), H = kernel.sample.X.shape, len(kernel.inputs.data.slicing)
    k = np.arange(min(p, H - 1) + 1)
    losses = np.pad(kernel.sizes - np.log1p(kernel.sizes), (0, len(k) - len(kernel.sizes)))
    return n * losses[::-1].cumsum()[::-1] + H * np.log(n) / n * k * (2 * p - k + 1)


def _ladle(kernel: KernelSpectrum, options: ResamplingOptions) -> FloatArray:
    """Add how much the first k eigenvectors move under resampling to eigenvalue k + 1.

    After Luo and Li (2016). Spans are compared in the metric of the observed rows.
    """
    inputs, p = kernel.inputs, kernel.sample.X.shape[1]
    most = min(p - 1 if p <= 10 else int(p / np.log(p)), len(kernel.sizes))
    if most == 0:
        return _scree(kernel.sizes, min(p, len(kernel.sizes)))
    if inputs.groups is None and can_stack(inputs):
        moves = _stacked_moves(kernel, most, options)
    else:
        resampler = Resampler(inputs)
        resampler.require_resamples()

        def task(_: int, rng: np.random.Generator) -> FloatArray:
            return _moves(kernel.refit(kernel.sample.take(resampler.resample(rng)))[1], most)

        moves = np.array(options.map_surviving(task, "Resampling"))
    variability = np.append(0.0, moves.mean(axis=0))
    sizes = np.append(kernel.sizes, 0.0)[: most + 1]
    return variability / (1 + variability.sum()) + sizes / (1 + sizes.sum())


def _moves(directions: FloatArray, most: int) -> FloatArray:
    """Return ``1 - |det|`` of the overlap of the first k directions with the first k axes."""
    basis = np.linalg.qr(directions[..., :most, :].mT)[0]
    moves = np.ones((*basis.shape[:-2], most))
    for k in range(1, basis.shape[-1] + 1):
        moves[..., k - 1] -= np.abs(np.linalg.det(basis[..., :k, :k]))
    return moves


def _stacked_moves(kernel: KernelSpectrum, most: int, options: ResamplingOptions) -> FloatArray:
    """Resample within the slices, which keeps their sizes."""
    rows, family = kernel.inputs.whitened, kernel.inputs.family
    assert family is not None
    z, counts = kernel.sample.X[rows.by_slice], rows.moments.counts
    sizes = counts.astype(np.intp)
    starts, lengths = np.repeat(sizes.cumsum() - sizes, sizes), np.repeat(counts, sizes)

    def draw(rng: np.random.Generator) -> IntArray:
        return starts + (rng.random(len(z)) * lengths).astype(np.intp)

    def work(drawn: IntArray) -> FloatArray:
        stack = stack_of(z.take(drawn, axis=0), counts)
        return _moves(spectra(family, stack)[1], most)

    return in_batches(work, draw, rows, options, "Resampling")


def _scree(sizes: FloatArray, most: int) -> FloatArray:
    """Return eigenvalue k + 1 over 1 plus the sum up to it, for k from 0 to ``most``."""
    padded = np.append(sizes, 0.0)[: most + 1]
    return padded / (1 + padded.cumsum())


def _augmentation(kernel: KernelSpectrum, options: ResamplingOptions) -> FloatArray:
    """Add how much of the first k eigenvectors falls on added noise to eigenvalue k + 1.

    After Luo and Li (2021).
    """
    (n, p), most = kernel.sample.X.shape, len(kernel.sizes)

    def task(_: int, rng: np.random.Generator) -> FloatArray:
        noise = rng.standard_normal((n, p // 5 + 1))
        wider = np.hstack([kernel.sample.X, noise - noise.mean(axis=0)])
        wider = wider @ symmetric_inverse_root(wider.T @ wider / n)
        squares = kernel.refit(replace(kernel.sample, X=wider))[1][:most] ** 2
        return squares[:, p:].sum(axis=1) / squares.sum(axis=1)

    if p + p // 5 + 1 >= n - len(kernel.inputs.data.slicing):
        raise NotApplicableError(
            f"Augmentation adds {p // 5 + 1} columns, too many for {n} rows and {p} columns. Use ",
            Phrase("method='ladle'", "--components auto"),
            ".",
        )
    on_noise = np.mean(replace(options, count=_AUGMENTATIONS).map(task, "Augmenting"), axis=0)
    return np.append(0.0, on_noise.cumsum()) + _scree(kernel.sizes, most)
