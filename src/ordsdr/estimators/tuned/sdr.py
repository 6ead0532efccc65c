"""The reduction that needs no decisions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.metaestimators import available_if

from ordsdr.core.data.arrays import FloatArray, Matrix
from ordsdr.core.data.matrices import is_on_device, on_host
from ordsdr.core.data.sample import Sample, check_weights
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.search.space import SearchSpace
from ordsdr.errors import held_warnings
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.inference import InferenceMixin
from ordsdr.estimators.tuned.base import TunedFit, accuracy_of, outputs_of, predictions_of
from ordsdr.estimators.tuned.table import as_rows, is_sparse
from ordsdr.estimators.validation.features import check_rows
from ordsdr.estimators.validation.parameters import column_names
from ordsdr.estimators.validation.response import response_columns
from ordsdr.estimators.validation.sample import check_groups, check_sample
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


def _may_have_classes(model: "SDR") -> bool:
    if model.__sklearn_is_fitted__():
        return model._fitted().calibration is not None
    return model.response != "continuous"


@with_shared_docs
@with_parameters
class SDR(InferenceMixin, TunedFit):
    """Find the few directions that keep the most about the response, whatever the table.

    It starts from the moment methods, refines their directions against a predictive loss where
    held-out rows say that this helps, and ranks the result. It takes classes, numbers, several
    responses and censored times, and also predicts them from its own directions.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        The number of directions. ``"auto"`` keeps the fewest that lose almost nothing on held-out
        rows, and None keeps all.
    response : {"auto", "categorical", "continuous"}, default="auto"
        How to read y, as in :class:`SIR`.
    order : str or callable, default="auto"
        How to rank the kept directions, as in :class:`SAVE`.
    %(tuned)s

    Attributes
    ----------
    %(tuned_attributes)s

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 8))
    >>> model = SDR().fit(X, X[:, 0] + X[:, 1] ** 2 + 0.3 * rng.normal(size=500))
    >>> np.abs(model.components_).argmax(axis=1).tolist()
    [0, 1]
    """

    response: str = "auto"
    order: Order = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags()  # scikit-learn reads them if there is predict_proba
        return tags

    def _responses(self, rows: Matrix, y: Any, sample_weight: ArrayLike | None) -> list[Sample]:
        if (columns := response_columns(y)) is None:
            return [check_sample(rows, y, sample_weight, self.response, self.weighting)]

        def read(own: Any) -> Sample:
            """Among several responses, whole numbers are numbers unless declared otherwise."""
            is_number = (
                self.response == "auto" and pd.Series(own).infer_objects().dtype.kind in "iuf"
            )
            response = "continuous" if is_number else self.response
            return check_sample(rows, own, sample_weight, response, self.weighting)

        return [read(own) for own in columns]

    def _space(self, sample: Sample) -> SearchSpace:
        criterion_for(self.order)
        return replace(super()._space(sample), predicts=False, order=self.order)

    def _inference_input(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> InferenceInput:
        return tuned_inference_input(self, X, y, sample_weight, groups)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict from ``transform(X)``: the class, the response or responses, or a risk.

        Among several responses, one of classes gets a column for each class, with its indicator.
        """
        return predictions_of(self, X)

    @available_if(_may_have_classes)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each row's probability of each of ``classes_``, calibrated on held-out rows."""
        return outputs_of(self, X)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy for classes, R² for numbers, or the concordance for times."""
        return accuracy_of(self, X, y, sample_weight)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, after a fit to classes."""
        if self._fitted().calibration is None:
            raise AttributeError("This SDR was not fitted to classes.")
        return np.asarray(self._fitted().ranking.slicing.labels)
