"""The reduction that needs no decisions."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.data.arrays import FloatArray, IntArray, Matrix
from ordsdr.core.data.matrices import is_on_device, on_host
from ordsdr.core.data.sample import Sample, check_weights
from ordsdr.core.heldout.folds import Time
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.core.ordering.reduction import Reduction
from ordsdr.core.search.evidence import Evidence
from ordsdr.core.search.final import Recipe
from ordsdr.core.search.space import SearchSpace
from ordsdr.errors import held_warnings
from ordsdr.estimators.base.docstrings import with_shared_docs
from ordsdr.estimators.base.estimator import with_parameters
from ordsdr.estimators.base.inference import InferenceMixin
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.table import as_rows, is_sparse
from ordsdr.estimators.validation.features import check_rows
from ordsdr.estimators.validation.parameters import column_names
from ordsdr.estimators.validation.response import response_columns
from ordsdr.estimators.validation.sample import check_groups, check_sample, find_time
from ordsdr.inference.inputs import InferenceInput, NotApplicableError
from ordsdr.preparation import groups_of, learn_preparation, read_columns


@with_shared_docs
@with_parameters
class SDR(TunedFit, InferenceMixin):
    """Find the few directions that keep the most about the response, whatever the table.

    It starts from the moment methods, refines their directions against a predictive loss where
    held-out rows say that this helps, and ranks the result. It takes classes, numbers, several
    responses and censored times, and also predicts them from its own directions. To
    scikit-learn it is a classifier or a regressor once it is fitted, or given ``response``.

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
    cv_error_, cv_r2_, cv_concordance_ : float
        Whichever suits the response, on held-out rows, corrected for the choice among candidates.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, after a fit to classes.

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
        """Pair the prepared rows with the candidates that the model chose."""
        rows, sources, features, covariates = self._prepared(X, sample_weight)
        columns = column_names(self)[sources]
        with held_warnings():  # the fit has given them
            targets = self._targets(rows, y, sample_weight)
        full = self._in_full(X, y, sample_weight, groups)
        recipe, gross = cast(Recipe, full.recipe), cast(Evidence, full.evidence).gross_rows
        sample, tuned = targets.sample, self._fitted()
        if targets.kind == "several":
            sample = replace(sample, y=targets.codes, labels=targets.slicing.labels)

        def refit(part: Sample) -> Reduction:
            if targets.kind == "several":
                raise NotApplicableError(
                    "With several responses, SDR tests only the dimension and the columns. "
                    "Fit one response at a time to test its directions."
                )
            if part is sample and rows.shape[1] == len(tuned.mean):
                return Reduction(tuned.components, tuned.ranking, tuned.mean, tuned.sd, 0.0)
            return recipe.refit(part, sources)

        if self.prepare_ is not None:
            groups = groups_of(X, groups, self.prepare_)
        codes = check_groups(groups, len(rows), sample_weight)
        inputs = InferenceInput(
            "SDR", sample, columns, refit, codes, features=features, covariates=covariates
        )
        if tuned.figures.time is not None:
            inputs = inputs.in_time(self._times(X, sample, sample_weight))
        if len(gross):  # the fit has left them out
            inputs = inputs.take(np.delete(np.arange(len(sample.y)), gross[gross < len(sample.y)]))
        return replace(inputs, settings=replace(inputs.settings, order=self.order))

    def _times(self, X: Any, sample: Sample, sample_weight: Any) -> FloatArray:
        """Return the column along which the fit took the rows for a series."""
        columns = read_columns(X, self.prepare_ and self.prepare_.day_first)
        asked = self._fitted().figures.time if self.time == "auto" else self.time
        weights = check_weights(sample_weight, len(columns), self.weighting)
        return cast(Time, find_time(asked, columns, sample, weights, None)).values

    def _prepared(
        self, X: Any, sample_weight: Any
    ) -> tuple[Matrix, IntArray, Any, FloatArray | None]:
        """Return the rows as numbers, each column's source and its name, and any covariates.

        The preparation is learnt again without y, as a level's mean of y would pass any test.
        """
        if self.prepare_ is None:
            given = check_rows(self, X, reset=False, in_blocks=is_sparse(X))
            return given, np.arange(given.shape[1]), None, None
        fitted = self.prepare_.preparation_
        columns = fitted.schema.read(on_host(X) if is_on_device(X) else X, fitted.inputs)
        weights = check_weights(sample_weight, columns.shape[0], self.weighting)
        preparation, rows = learn_preparation(columns, fitted.options, weights)
        if (covariates := preparation.covariates(columns)) is not None and weights is not None:
            covariates = covariates[weights > 0]
        return as_rows(rows), preparation.sources, preparation.names, covariates
