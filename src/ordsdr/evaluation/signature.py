"""The short list of columns that a tuned fit rests on."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.errors import Estimator, InputError
from ordsdr.estimators.predictors.tuned import TunedFit
from ordsdr.evaluation.assessment import Assessment


def signature(
    model: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None, *, groups: Any = None
) -> pd.DataFrame:
    """List the columns that a tuned fit uses, the most surely selected first.

    Parameters
    ----------
    model : SDR, SDRClassifier, SDRRegressor or SDRSurvival
        Fitted, usually with ``max_features``.
    X, y, sample_weight, groups : array-like
        As given to ``fit``.

    Returns
    -------
    DataFrame
        For each ``column``: the class, or the end of the response, that it is ``high_in`` once
        prepared; its ``stability``; and its ``importance``. The index is its position in X. A
        factor goes by the name of its heaviest level.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDR, signature
    >>> y = np.repeat(["healthy", "tumour"], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 50))
    >>> X[20:, 7] += 4
    >>> signature(SDR(max_features=1).fit(X, y), X, y)
      column high_in  stability  importance
    7     x7  tumour        1.0         1.0
    """
    if not isinstance(model, TunedFit):
        raise InputError(
            f"{type(model).__name__} is not a tuned fit. For a signature use ",
            Estimator("SDR"),
            " with max_features.",
        )
    return Assessment(model, X, y, sample_weight, groups).signature
