"""From new rows to a tuned fit's scores, and from those to its predictions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import r2_score

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.containers import is_lazy, is_on_device, on_host
from ordsdr.core.data.matrices import DeviceRows
from ordsdr.core.data.weights import check_weights
from ordsdr.core.moments.projection import project_rows
from ordsdr.core.search.targets import Targets
from ordsdr.core.selection.concordance import concordance
from ordsdr.estimators.base.distributed import map_rows
from ordsdr.estimators.base.projecting import project
from ordsdr.estimators.predictors.preparing import as_rows
from ordsdr.estimators.validation.response import check_response, check_survival


def scores_of(model: Any, X: Any) -> Any:
    """Return the scores as an array of the kind of X, whatever ``set_output`` says."""
    tuned, preparer = model._fitted(), model.prepare_
    if preparer is None:
        return project(model, X, tuned.mean, tuned.sd, tuned.components)

    def in_memory(rows: Any) -> FloatArray:
        return project_rows(as_rows(preparer.prepared(rows)), tuned.mean, tuned.components)

    if is_lazy(X):
        return map_rows(model, X, in_memory)
    return DeviceRows(X).put(in_memory(on_host(X))) if is_on_device(X) else in_memory(X)


def outputs_of(model: Any, X: Any) -> FloatArray:
    """Return each row's predicted responses, or the probability of each class."""
    tuned = model._fitted()
    outputs = tuned.rule(np.asarray(on_host(scores_of(model, X))))
    return outputs if tuned.calibration is None else tuned.calibration(outputs)


def predictions_of(model: Any, X: Any) -> NDArray[Any]:
    """Return the most probable class, the response or responses, or the risk."""
    outputs = outputs_of(model, X)
    if model._fitted().calibration is not None:
        return model.classes_[outputs.argmax(axis=1)]
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def accuracy_of(model: Any, X: Any, y: Any, sample_weight: ArrayLike | None) -> float:
    """Return the share of right classes, the concordance or R², for any y that ``fit`` takes."""
    predicted, tuned = predictions_of(model, X), model._fitted()
    weights, y = check_weights(sample_weight, len(predicted)), on_host(y)
    if tuned.response == "times":
        return concordance(check_survival(y, len(predicted)), predicted, weights)
    if tuned.response == "several":  # one of classes is predicted as an indicator for each
        y = Targets.of(model._responses(np.empty((len(predicted), 0)), y, None)).values
    if tuned.calibration is None:
        return float(r2_score(y, predicted, sample_weight=weights))
    codes, labels = check_response(y, len(predicted), "categorical")
    right = np.asarray(labels, dtype=object)[codes] == predicted.astype(object)
    return float(np.average(right, weights=weights))
