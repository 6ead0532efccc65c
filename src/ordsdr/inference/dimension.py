"""Tables on the dimension: tests, estimates that need none, and the test of the ranked directions.

The estimates are BIC, the ladle and predictor augmentation.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.linalg.eigen import symmetric_inverse_root
from ordsdr.core.ordering.orders import SIGNALS, signal_kinds
from ordsdr.errors import Phrase
from ordsdr.inference.asymptotic.theories import dimension_kinds, dimension_theory
from ordsdr.inference.inputs import LEVEL, InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions
from ordsdr.inference.resampling.ordering import permuted_ranks
from ordsdr.inference.resampling.permutation import KernelSpectrum, kernel_of, permutation_tests
from ordsdr.inference.resampling.statistics import can_stack, in_batches, spectra, stack_of
from ordsdr.inference.robust.dimension import MOST_NULLS, null_tests, rank_tests

DIMENSION_KINDS = ("robust", "general", "normal", "permutation", "independence")
ORDERING_KINDS = ("robust", "permutation")

# The fewest nulls that are tested: when each costs a fit or a set of permutations, and by formula.
_FEWEST_FITTED, _FEWEST_BY_FORMULA = 4, 10
_TOOL, _INSTEAD = "A classical test of dimension", "kind='robust'"

_Row = tuple[float, float, float]

ESTIMATES = ("bic", "ladle", "augmentation")

_AUGMENTATIONS = 10


def dimension_tests(
    inputs: InferenceInput, kind: str, max_dim: int | None, options: ResamplingOptions
) -> pd.DataFrame:
    """Test each null dimension up to ``max_dim``, or at least until one stands."""
    if kind == "robust":
        tests = _robust(inputs.repeated().thinned(), options.seed)
        tests = islice(tests, MOST_NULLS) if max_dim is None else tests
        table = _table(tests, _FEWEST_FITTED, max_dim, kind)
    elif kind == "permutation":
        kernel = kernel_of(inputs, _TOOL, _INSTEAD)
        table = options.until_clear(lambda each: _by_permutation(kernel, max_dim, each))
    else:
        table = _by_theory(inputs, kind, max_dim)
    standing = np.flatnonzero(table["p_value"] > LEVEL)
    found = f"{standing[0]}" if len(standing) else f"{len(table)} or more"
    table.attrs["dimension at level 5%"] = found
    return table


def _table(tests: Iterable[_Row], fewest: int, max_dim: int | None, title: str) -> pd.DataFrame:
    rows: list[_Row] = []
    for row in islice(tests, None if max_dim is None else max_dim + 1):
        rows.append(row)
        if max_dim is None and len(rows) >= fewest and any(p > LEVEL for _, _, p in rows):
            break
    table = pd.DataFrame(rows, columns=["statistic", "df", "p_value"])
    table.insert(0, "null_dim", np.arange(len(rows)))
    table.attrs = {"test": title}
    return table


def _robust(inputs: InferenceInput, seed: int) -> Iterator[_Row]:
    rows, p_value = inputs.observations(seed), 0.0
    for k, (statistic, own) in enumerate(null_tests(rows)):
        if k == 0 and rows.is_reduced:
            # The method's first direction may find what the principal components miss.
            p_first = next(rank_tests(rows, inputs.fold_scores, 1, LEVEL))[2]
            p_value = min(2 * own, 2 * p_first, 1.0)
        else:
            p_value = max(p_value, own)  # a null contains those before it
        yield statistic, np.nan, p_value


def _by_theory(inputs: InferenceInput, kind: str, max_dim: int | None) -> pd.DataFrame:
    inputs.require_classical(_TOOL, _INSTEAD)
    if kind not in dimension_kinds(inputs):
        raise NotApplicableError(f"{inputs.name} has no test of kind={kind!r}. Use {_INSTEAD}.")
    inputs.require_independent(f"kind={kind!r}", _INSTEAD)
    theory, title = dimension_theory(inputs, kind), kind
    if inputs.family == "phd-response":
        title += "; it rejects too often if y has a linear trend, unlike that of residuals=True"
    tests = (theory.dimension(k, kind == "general") for k in range(theory.n_nulls))
    rows = ((test.statistic, test.df, test.p_value) for test in tests)
    return _table(rows, _FEWEST_BY_FORMULA, max_dim, title)


def _by_permutation(
    kernel: KernelSpectrum, max_dim: int | None, options: ResamplingOptions
) -> pd.DataFrame:
    """One set of permutations serves several nulls."""
    nulls = range(len(kernel.sizes))[: None if max_dim is None else max_dim + 1]
    rows = (
        (statistic, np.nan, p_value)
        for first in nulls[::_FEWEST_FITTED]
        for statistic, p_value in permutation_tests(kernel, nulls[first:][:_FEWEST_FITTED], options)
    )
    title = f"{options.count} permutations of {Resampler(kernel.inputs).scheme}"
    return _table(rows, _FEWEST_FITTED, max_dim, title)


def ordering_test(inputs: InferenceInput, kind: str, options: ResamplingOptions) -> pd.DataFrame:
    """Give each direction a p-value that allows for all the directions that were searched."""
    inputs = inputs.repeated()
    reduction = inputs.quiet_refit(inputs.sample)
    ranking = reduction.ranking
    if kind == "permutation":
        inputs.require_plain_sample("A permutation test", "kind='robust'")
        table = options.until_clear(lambda each: permuted_ranks(inputs, reduction, each))
    else:
        inputs = inputs.thinned()
        rows = inputs.observations(options.seed)
        tests = rank_tests(rows, inputs.fold_scores, len(ranking.scores), LEVEL)
        table = pd.DataFrame(tests, columns=["statistic", "chance", "p_value"])
        table.attrs = {"test": "robust, on held-out rows", "statistic": "in standard errors"}
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    table.insert(1, "score", ranking.scores)
    table.insert(2, "signal", SIGNALS[signal_kinds(ranking.projected)])
    return table


def dimension_estimates(
    inputs: InferenceInput, methods: Sequence[str] | None, options: ResamplingOptions
) -> pd.DataFrame:
    """Tabulate each estimate's criterion, which is least at the dimension that it chooses."""
    instead = Phrase("dimension_tests", "the tests of dimension")
    kernel = kernel_of(inputs, "An estimate of the kernel's rank", instead)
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
