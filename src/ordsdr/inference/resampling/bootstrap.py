"""Refit on resamples: how far the subspace moves, and what the loadings and scores range over."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import compact
from ordsdr.core.memory import require_memory
from ordsdr.core.moments.projection import (
    ProjectedMoments,
    column_moments,
    project_rows,
    projected_moments,
)
from ordsdr.core.ordering.orders import Order, score
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.inference.resampling.draws import Resampler, ResamplingOptions
from ordsdr.inference.resampling.statistics import ranks_by_spread, spread
from ordsdr.inference.robust.dimension import fit_null_model
from ordsdr.inference.robust.observations import Observations


@dataclass(frozen=True)
class _Original:
    """The fit to all rows, to which each resample is compared."""

    inputs: InferenceInput
    reduction: Reduction
    codes: IntArray
    resampler: Resampler
    scores: FloatArray
    basis: FloatArray
    order: Order
    is_relaxed: bool


def bootstrap(
    inputs: InferenceInput,
    count: int,
    names: NDArray[Any],
    confidence: float,
    options: ResamplingOptions,
) -> pd.DataFrame:
    """Summarise the first ``count`` directions over resamples of the rows or groups."""
    inputs = inputs.repeated()
    reduction = inputs.quiet_refit(inputs.sample)
    d, p = min(count, len(reduction.directions)), len(names)
    if d == 0:
        raise NotApplicableError(f"{inputs.name} finds no direction in these rows. Try DR.")
    require_memory(
        3 * options.count * d * p,
        f"Keeping {d} directions in {p:,} columns from {options.count:,} resamples",
        "Lower n_components or n_resamples.",
    )
    # Rows that were left out have no eigenvalue.
    order = "f" if inputs.settings.order == "eigenvalue" else inputs.settings.order
    scores = _scores(inputs, reduction, reduction.directions[:d])
    resampler = Resampler(inputs)
    resampler.require_resamples()
    is_relaxed = inputs.is_biased and not inputs.observations().is_reduced
    codes, basis = inputs.data.rows()[1], np.linalg.qr(scores)[0]
    original = _Original(inputs, reduction, codes, resampler, scores, basis, order, is_relaxed)
    replicates = options.map_surviving(lambda _, rng: _replicate(original, rng), "Resampling")
    summaries = _quantiles(np.array(replicates), [0.5, (1 - confidence) / 2, (1 + confidence) / 2])

    fitted = _criteria(original, reduction.ranking.projected.take(np.arange(d)))
    quantities = ["instability", "score", "spread"][: 1 + len(fitted)]
    ranks = np.arange(1, d + 1)
    table = pd.DataFrame(
        {
            "quantity": np.repeat([*quantities, "loading"], [d] * len(quantities) + [d * p]),
            "rank": np.append(np.tile(ranks, len(quantities)), np.repeat(ranks, p)),
            "column": pd.Series([None] * (d * len(quantities)) + names.tolist() * d, dtype=object),
            "estimate": np.concatenate([np.full(d, np.nan), *fitted, *reduction.directions[:d]]),
            **dict(zip(("median", "lower", "upper"), summaries, strict=True)),
        }
    )
    unit = "blocks of time" if inputs.is_series else "groups" if resampler.has_groups else "rows"
    table.attrs = {
        "resamples": f"{len(replicates)} of {unit}; scores are on the rows that each leaves out",
        "intervals": f"{100 * confidence:g}% percentile",
    }
    if is_relaxed:
        table.attrs["loadings"] = "resamples are freed of the fit's shrinkage and screening"
    elif inputs.is_biased:
        table.attrs["loadings"] = "too few rows to undo the shrinkage: these show stability only"
    return table


def _scores(inputs: InferenceInput, reduction: Reduction, directions: FloatArray) -> FloatArray:
    """Project all rows, and weight them so that inner products are covariances."""
    sample = inputs.data.rows()[0]  # for a partial method, centred in its groups
    scores, weights = project_rows(sample.X, reduction.mean, directions), sample.weights
    return scores if weights is None else scores * np.sqrt(weights)[:, None]


def _criteria(original: _Original, projected: ProjectedMoments) -> list[FloatArray]:
    scores = score(projected, original.order)
    return [scores, spread(projected)] if ranks_by_spread(original.inputs.settings) else [scores]


def _replicate(original: _Original, rng: np.random.Generator) -> FloatArray:
    """Return one resample's figures in the order of the table; NaN where it gives none."""
    inputs, (n, d) = original.inputs, original.scores.shape
    drawn = original.resampler.resample(rng)
    refit = inputs.quiet_refit(inputs.sample.take(drawn))
    found = min(d, len(refit.directions))
    figures = np.full((2 + ranks_by_spread(inputs.settings), d), np.nan)
    loadings = np.full((d, len(refit.mean)), np.nan)
    if found:
        scores = _scores(inputs, original.reduction, refit.directions[:found])
        signs = np.copysign(1.0, np.vecdot(scores.T, original.scores.T[:found]))
        directions = refit.directions[:found]
        if original.is_relaxed:
            directions = _unshrunk(inputs.take(drawn), directions)
        loadings[:found] = directions * signs[:, None]
        overlaps = (original.basis[:, :found].T @ np.linalg.qr(scores)[0]) ** 2
        shared = overlaps.cumsum(axis=0).cumsum(axis=1).diagonal()
        figures[0, :found] = np.maximum(1 - shared / np.arange(1, found + 1), 0)
        left_out = np.flatnonzero(np.bincount(drawn, minlength=n) == 0)
        figures[1:, :found] = _out_of_bag(original, refit, left_out, scores[left_out])
    return np.append(figures, loadings)


def _unshrunk(inputs: InferenceInput, directions: FloatArray) -> FloatArray:
    """Turn directions into the nearest span that fits these rows by least squares, unpenalised.

    Resamples of a shrunk fit gather round its bias, so their intervals would miss the truth.
    """
    white, columns = inputs.whitened, inputs.data.working("total")
    z, sd = white.z, columns.sd
    rows = Observations(replace(white.sample, X=z), None, inputs.strata)
    scores = project_rows(white.sample.X, columns.mean, directions)
    start = np.linalg.lstsq(rows.coordinates, scores)[0].astype(float)
    span = fit_null_model(rows, start).scores
    basis = np.linalg.qr((z.T * white.shares) @ span)[0]
    shrunk = (z.T * white.shares) @ scores
    turned = basis @ (basis.T @ shrunk)
    turned *= np.linalg.norm(shrunk, axis=0) / np.linalg.norm(turned, axis=0)
    return turned.T @ white.loadings / np.where(sd > 0, sd, np.inf)


def _out_of_bag(
    original: _Original, refit: Reduction, rows: IntArray, scores: FloatArray
) -> list[FloatArray] | float:
    present, codes = compact(original.codes[rows], len(original.reduction.ranking.slicing))
    if not 2 <= len(present) < len(rows):
        return np.nan
    weights = original.inputs.sample.weights
    if weights is not None:
        weights = weights[rows]
        scores = scores / np.sqrt(weights)[:, None]
    fitted = refit.ranking.projected
    moments = column_moments(scores, codes, len(present), weights)
    values = fitted.eigenvalues[: scores.shape[1]]
    return _criteria(original, projected_moments(*moments, values, fitted.n_features))


def _quantiles(replicates: FloatArray, levels: list[float]) -> FloatArray:
    """Take order statistics of each column, which may hold infinite scores, ignoring NaN."""
    ordered, sizes = np.sort(replicates, axis=0), np.sum(~np.isnan(replicates), axis=0)
    places = np.clip(np.rint(np.outer(levels, sizes + 1)) - 1, 0, np.maximum(sizes - 1, 0))
    return np.take_along_axis(ordered, places.astype(np.intp), axis=0)
