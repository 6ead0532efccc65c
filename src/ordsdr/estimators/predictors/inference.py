"""Hand a fitted ``SDR`` to the tests and the bootstrap, which refit its choice with no search."""

from dataclasses import replace
from typing import Any

from sklearn.base import clone

from ordsdr.core.data.arrays import Matrix
from ordsdr.core.data.containers import is_on_device, on_host
from ordsdr.core.data.sample import Sample
from ordsdr.core.data.weights import check_weights
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.errors import held_warnings
from ordsdr.estimators.inference.arguments import column_names
from ordsdr.estimators.predictors.preparing import as_rows
from ordsdr.estimators.predictors.table import is_sparse
from ordsdr.estimators.validation.columns import check_rows
from ordsdr.estimators.validation.splitting import check_groups
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.preparation import learn_preparation


def tuned_inference_input(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any
) -> InferenceInput:
    """Pair the prepared rows with the candidates that the model chose."""
    rows, columns, features = _prepared(model, X, sample_weight)
    with held_warnings():  # the fit has given them
        targets = model._targets(rows, y, sample_weight)
        # A model file holds no recipe, but the same rows lead to the same one.
        recipe = (
            model._fitted().recipe
            or clone(model).fit(X, y, sample_weight, groups=groups)._fitted().recipe
        )
    sample, tuned = targets.sample, model._fitted()
    if targets.kind == "several":
        sample = replace(sample, y=targets.codes, labels=targets.slicing.labels)

    def refit(part: Sample) -> Reduction:
        if targets.kind == "several":
            raise NotApplicableError(
                "With several responses, SDR has tests only of the dimension and of the columns. "
                "Fit one response at a time to test its directions."
            )
        if part is sample and rows.shape[1] == len(tuned.mean):
            return Reduction(tuned.components, tuned.ranking, tuned.mean, tuned.sd, 0.0)
        return recipe.refit(part)

    codes = check_groups(groups, len(rows), sample_weight)
    inputs = InferenceInput("SDR", sample, columns, refit, codes, features=features)
    return replace(inputs, settings=replace(inputs.settings, order=model.order))


def _prepared(model: Any, X: Any, sample_weight: Any) -> tuple[Matrix, Any, Any]:
    """Return the rows as numbers, and for each of their columns its source's name and its own.

    The preparation is learnt again without y, since a level's mean response would pass any test.
    """
    if model.prepare_ is None:
        return check_rows(model, X, reset=False, in_blocks=is_sparse(X)), column_names(model), None
    fitted = model.prepare_.preparation_
    columns = fitted.read(on_host(X) if is_on_device(X) else X)
    weights = check_weights(sample_weight, columns.shape[0], model.weighting)
    preparation, rows = learn_preparation(columns, fitted.options, weights)
    return as_rows(rows), column_names(model)[preparation.sources], preparation.names
