"""Several responses at once: joint cells, or each response's own slices side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ordsdr.core.compute.memory import require_memory
from ordsdr.core.data.arrays import IntArray
from ordsdr.core.data.sample import Sample, weights_of
from ordsdr.core.data.slicing import SlicePlan, Slicing, slice_sample, slice_within
from ordsdr.core.moments.row_pass import slice_moments
from ordsdr.core.moments.sliced import SliceMoments
from ordsdr.core.moments.tails import Tails
from ordsdr.core.pipeline import SlicedData, require_room
from ordsdr.errors import Estimator, Setting


def joint_cells(responses: Sequence[Sample], plans: Sequence[SlicePlan]) -> Sample:
    """Slice the first response, the second inside each slice, and so on; cells become classes."""
    codes: IntArray = np.zeros(len(responses[0].y), np.intp)
    names = [""]
    for response, plan in zip(responses, plans, strict=True):
        parents, places, codes = slice_within(response, codes, plan)
        names = [f"{names[g]}.{h + 1}" for g, h in zip(parents, places, strict=True)]
    labels = np.array([f"cell {name[1:]}" for name in names])
    return replace(responses[0], y=codes, labels=labels, levels=None)


def _side_by_side(responses: Sequence[Sample], plan: SlicePlan) -> tuple[Slicing, list[IntArray]]:
    """Name every response's slices in one list; return each row's slice of each response."""
    sliced = [slice_sample(response, plan) for response in responses]
    names = [
        f"response {j}, {own.name(h)}" for j, (own, _) in enumerate(sliced) for h in range(len(own))
    ]
    return Slicing(np.array(names), None), [codes.astype(np.intp) for _, codes in sliced]


def read_marginal(responses: Sequence[Sample], plan: SlicePlan) -> SlicedData:
    """Take moments on which a kernel is the average of the single responses' kernels.

    Every response's slices share out the same rows, so with a q-th of the weight each they have
    the total covariance of those rows.
    """
    X, weights, q = responses[0].X, responses[0].weights, len(responses)
    slicing, codes = _side_by_side(responses, plan)
    require_room(X.shape[0], X.shape[1], n_kept=2 * len(slicing))
    parts = [slice_moments(X, own, own.max() + 1, weights) for own in codes]
    moments = SliceMoments(
        np.concatenate([part.counts for part in parts]) / q,
        np.concatenate([part.means for part in parts]),
        np.mean([part.within for part in parts], axis=0),
        np.concatenate([part.covariances for part in parts]),
    )
    return SlicedData(slicing, responses[0].weighting, moments, tails=Tails.of(X, weights))


def stacked(responses: Sequence[Sample], plan: SlicePlan) -> Sample:
    """Return rows with the moments of :func:`read_marginal`: one copy for each response."""
    first, q = responses[0], len(responses)
    require_memory(
        q * np.prod(first.X.shape, dtype=float),
        f"A copy of the rows for each of {q} responses",
        "Use ",
        Estimator("SIR"),
        " or ",
        Estimator("DR"),
        " with a number for ",
        Setting("n_components"),
        ", which need none.",
    )
    slicing, codes = _side_by_side(responses, plan)
    starts = np.cumsum([0] + [own.max() + 1 for own in codes[:-1]])
    rows = np.tile(np.arange(len(first.y)), q)
    y = np.concatenate([own + start for own, start in zip(codes, starts, strict=True)])
    return Sample(first.X[rows], y, slicing.labels, weights_of(first)[rows] / q, first.weighting)
