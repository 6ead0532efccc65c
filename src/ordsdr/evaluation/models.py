"""One way to ask any model about itself: a tuned fit, a named method, a pipeline or another's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.slicing import SlicePlan
from ordsdr.core.memory import require_memory
from ordsdr.core.ordering.orders import Order
from ordsdr.errors import Estimator
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.base.ranked import RankedTransformer
from ordsdr.estimators.methods.reordered import rank_columns
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.validation.response import is_censored
from ordsdr.preparation import Preparer


def steps_of(model: BaseEstimator) -> list[BaseEstimator]:
    """List a pipeline's estimators; any other model is its own only step."""
    if not isinstance(model, Pipeline):
        return [model]
    used = [step for _, step in model.steps if step not in (None, "passthrough")]
    return [inner for step in used for inner in steps_of(step)]


def last_step(model: BaseEstimator) -> BaseEstimator:
    """Return the estimator that gives the scores or the predictions."""
    return steps_of(model)[-1]


def suited(X: Any, step: BaseEstimator) -> Any:
    """Make sparse rows dense for a step that cannot take them."""
    if not sparse.issparse(X) or get_tags(step).input_tags.sparse:
        return X
    require_memory(
        3 * np.prod(X.shape), f"{type(step).__name__} on dense rows", "Use ", Estimator("SDR"), "."
    )
    return X.toarray()


def last_inputs(model: BaseEstimator, X: Any) -> Any:
    """Pass rows through all but the last step of a fitted model."""
    *early, last = steps_of(model)
    for step in early:
        X = step.transform(suited(X, step))
    return suited(X, last)


def preparer_of(model: BaseEstimator) -> Preparer | None:
    """Return the ``Preparer`` that a model applies, or will apply, to the user's columns."""
    first = steps_of(model)[0]
    own = getattr(first, "prepare_", getattr(first, "prepare", first))
    if isinstance(own, str):  # a tuned fit that has yet to choose one
        return Preparer(adjust=first.adjust, baseline=first.baseline)
    return own if isinstance(own, Preparer) else None


def fitted_preparer(model: BaseEstimator) -> Preparer:
    """Return that of a model that is known to have one, as the command's models do."""
    preparer = preparer_of(model)
    assert preparer is not None
    return preparer


def weighting_of(*models: BaseEstimator) -> str:
    """Return ``"counts"`` if any of the models reads weights so, and else ``"relative"``."""
    said = [getattr(last_step(model), "weighting", None) for model in models]
    return "counts" if "counts" in said else "relative"


def setting_of(models: Sequence[BaseEstimator], name: str, default: Any) -> Any:
    """Return a parameter of the first tuned fit among the models."""
    tuned = [step for step in map(last_step, models) if isinstance(step, TunedFit)]
    return getattr(tuned[0], name) if tuned else default


def leading_scores(
    step: BaseEstimator, X: Any, count: int, order: Order | None = None
) -> FloatArray:
    """Project on the first ``count`` candidates, kept or not; there may be fewer."""
    if isinstance(step, RankedTransformer):
        step = (step if order is None else step.reorder(order))._keeping(count)
    scores = step.transform(X)
    return np.asarray(scores.toarray() if sparse.issparse(scores) else scores, float)[:, :count]


def orders_for(model: BaseEstimator, orders: Any = None) -> dict[str, Order | None]:
    """Name the orders to judge a model in; None stands for the one that its fit ends in."""
    step = last_step(model)
    if not isinstance(step, RankedTransformer):
        return {"tuned" if isinstance(step, Reducer) else "": None}
    orders = orders or [step.order, "auto" if step.order == "eigenvalue" else "eigenvalue"]
    return {
        order if isinstance(order, str) else getattr(order, "__name__", "custom"): (
            None if order == step.order else order
        )
        for order in orders
    }


def keeps_all(model: BaseEstimator) -> bool:
    """Say whether a model was given no dimension, and so keeps every direction."""
    return getattr(last_step(model), "n_components", 0) is None


def is_projection(step: BaseEstimator) -> bool:
    """Say whether a step is a regressor such as PLS, which reduces classes by their indicators."""
    return is_regressor(step) and hasattr(step, "transform") and not isinstance(step, Reducer)


def response_of(model: BaseEstimator, y: Any) -> str:
    """Return how a model reads y: ``"categorical"``, ``"continuous"`` or ``"auto"``."""
    step = last_step(model)
    if is_censored(y):
        return "auto"
    if getattr(step, "slice_edges", None) is not None:
        return "continuous"
    if isinstance(step, Reducer) and hasattr(step, "response"):
        return step.response
    if is_classifier(step):
        return "categorical"
    return "continuous" if is_regressor(step) and not is_projection(step) else "auto"


def first_response(y: Any) -> Any:
    """Return y, or the first of several responses."""
    return _safe_indexing(y, 0, axis=1) if np.ndim(y) == 2 else y


def response_name(y: Any) -> str:
    """Return the name of the (first) response, or ``"y"``."""
    name = "survival" if is_censored(y) else getattr(first_response(y), "name", None)
    return "y" if name in (None, "") else str(name)


def fitted_response(model: BaseEstimator, y: Any) -> str:
    """Return how a fitted model read its (first) response."""
    slicing = last_step(model)._ranking.slicing
    if is_censored(y) or np.shape(y)[1:] > (1,) or slicing.groups is not None:
        return response_of(model, y)  # its slices are not those of the first response alone
    return "continuous" if slicing.labels is None else "categorical"


def may_overfit(model: BaseEstimator, n_rows: int) -> bool:
    """Say whether a fitted model may separate its training rows far better than new ones."""
    step = last_step(model)
    if not hasattr(step, "components_"):
        return True
    size = min(n_rows, step._ranking.projected.counts.sum())
    return not rows_are_plentiful(size, int(np.count_nonzero(step.scale_)))


def are_training_rows(model: BaseEstimator, scores: Sample, y: Any) -> bool:
    """Say whether scores have the moments that the fit recorded of its training rows.

    Along the first direction, each slice must have the recorded mean. With several responses, all
    the rows together must have the recorded variance. The partial methods record only their mean.
    """
    ranking, first = last_step(model)._ranking, replace(scores, X=scores.X[:, :1])
    stored, tolerance = ranking.projected, 1e-4 * first.X.std()
    if ranking.slicing.groups is not None:
        return bool(abs(np.average(first.X[:, 0], weights=first.weights)) < tolerance)
    if np.shape(y)[1:] > (1,):
        found = np.cov(first.X[:, 0], aweights=first.weights, ddof=0)
        within = (stored.counts - 1) @ stored.variances[:, 0] / stored.counts.sum()
        return bool(abs(np.sqrt(found) - np.sqrt(stored.between[0] + within)) < tolerance)
    if np.ptp(first.y) == 0:
        return False
    found = rank_columns(first, SlicePlan(edges=ranking.slicing.edges), 1).projected.means
    return len(found) == len(stored.means) and np.allclose(
        found, stored.means[:, :1], rtol=0, atol=tolerance
    )
