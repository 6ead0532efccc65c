"""Choose the dimension of a method whose subspaces do not nest, by a rough fit of each."""

from dataclasses import replace

import numpy as np

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.sample import Sample, strata_of
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.pipeline import Settings, SlicedData, read_rows, reduce, regularize
from ordsdr.core.selection.dimension import DimensionChoice, choose_dimension
from ordsdr.core.selection.folds import thin
from ordsdr.core.selection.local_loss import local_loss

# The dimension is chosen on at most this many rows; local fits cost far more for each.
_MOST_ROWS, _MOST_LOCAL_ROWS = 20_000, 3000


def choose_subspace(
    data: SlicedData, settings: Settings, groups: IntArray | None, limit: int | None = None
) -> DimensionChoice:
    """Fit one dimension after another on held-out folds, up to ``limit``, while they help."""
    sample, method = data.rows()[0], settings.method
    working = regularize(data, method, settings.shrinkage).working
    largest, is_local = working.moments.n_features, method.chooses_by == "local fits"
    if len(sample.y) > (most := _MOST_LOCAL_ROWS if is_local else _MOST_ROWS):
        mixture = np.random.default_rng(0).normal(size=(1, largest))
        keys = project_rows(sample.X, working.mean, working.to_columns(mixture))[:, 0]
        ranked = np.lexsort((keys, sample.y))  # so that the order of the rows plays no part
        rows = ranked[thin(strata_of(sample)[ranked], most)[0]]
        sample, groups = sample.take(rows), None if groups is None else groups[rows]

    def refit(train: Sample, dimension: int | None) -> list[FloatArray]:
        rough = replace(settings, method=method.at(dimension, rough=True))
        return [reduce(read_rows(train, settings.slices), rough).directions]

    loss = local_loss if is_local and sample.labels is None else None
    orders = (settings.order,)
    return choose_dimension(
        sample,
        refit,
        orders=orders,
        largest=limit or largest,
        nested=False,
        groups=groups,
        loss=loss,
    )
