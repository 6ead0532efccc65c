"""A fitted model, checked once on held-out rows for the report, the figures and the terminal."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.losses import SIGNAL_MARGIN
from ordsdr.core.search.tuning import Tuned
from ordsdr.errors import Estimator, InputError, held_warnings
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.tuned.table import without_gross_values
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation import models
from ordsdr.evaluation.comparison import Comparison
from ordsdr.evaluation.conclusion import Conclusion
from ordsdr.evaluation.loadings import column_table, high_in, signature_table
from ordsdr.evaluation.plain_model import Fits, PlainModel
from ordsdr.evaluation.refitting import MOST_ROWS, HeldOut, Refit, refit
from ordsdr.evaluation.scorecard import Result, Scorecard
from ordsdr.preparation import Preparer
from ordsdr.wording import counted, quoted_list

_LISTED_COLUMNS = 30


def out_of_fold_scores(
    data: HeldOut, refits: list[Refit], place: int, own: FloatArray
) -> FloatArray:
    """Lay the folds' held-out scores in the order at ``place`` on the axes of the whole fit.

    ``own`` holds that fit's scores of the user's rows. Rows of weight 0 were never trained on, and
    keep them. Rows that no usable fold holds out get NaN.
    """
    sample = data.sample
    # The class means span this many directions, which a fold may find in any rotation.
    joint = max(2, 0 if sample.labels is None else len(sample.labels) - 1)
    scores = np.full((len(sample.y), own.shape[1]), np.nan)
    for split, fold in zip(data.splits, refits, strict=True):
        (train, new), target = fold.scores[place], own[data.thinned(split.train).X]
        blocks = [slice(0, joint), *(slice(j, j + 1) for j in range(joint, own.shape[1]))]
        scores[split.held_out] = np.hstack(
            [_matched(train.X[:, b], new[:, b], target[:, b]) for b in blocks]
        )
    return np.where(data.source[:, None] < 0, own, scores[data.source])


def _matched(train: FloatArray, new: FloatArray, target: FloatArray) -> FloatArray:
    """Turn and scale ``new`` as would bring ``train`` closest to ``target`` (Procrustes).

    Only training rows are matched, so no held-out row is moved towards its own class. Along a
    direction that the fold lacks, its rows are at the mean.
    """
    if not (train.shape[1] and target.shape[1]):
        return np.zeros((len(new), target.shape[1]))
    own, wanted = (np.maximum(part.std(axis=0), 1e-300) for part in (train, target))
    left, _, right = np.linalg.svd((train / own).T @ (target / wanted), full_matrices=False)
    return (new / own) @ left @ right * wanted


class Assessment:
    """What held-out rows say about a fitted model.

    Each part is worked out when it is first asked for, and all share one refit a fold.

    Parameters
    ----------
    model : estimator
        One of ours, or a pipeline that ends in one; fitted.
    X, y, sample_weight, groups : array-like
        As given to ``fit``.
    target : str, optional
        The name of the response.
    progress : callable, optional
        Called with the number of fits done and their total.
    n_scores : int, default=0
        How many candidate directions to score at least, kept or not.
    """

    def __init__(
        self,
        model: BaseEstimator,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: Any = None,
        target: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        n_scores: int = 0,
    ) -> None:
        self.model, self.reducer = model, models.last_step(model)
        if not isinstance(self.reducer, Reducer):
            raise InputError(
                f"{type(self.reducer).__name__} is not one of ordsdr's estimators. Give one of "
                "them, a pipeline that ends in one, or a transformer inside Reordered."
            )
        check_aligned(X, y, sample_weight, groups)
        self.X, self.y, self.sample_weight, self.groups = X, y, sample_weight, groups
        self.target = target or models.response_name(y)
        self.orders = models.orders_for(model)
        self.response = models.fitted_response(model, y)
        self._progress = progress
        self._width = max(n_scores, self.reducer.n_components_)

    @cached_property
    def sample(self) -> Sample:
        """The response and weights, with each row's position in the user's X as ``X``."""
        first, weighting = models.first_response(self.y), models.weighting_of(self.model)
        positions = np.arange(np.shape(self.X)[0])
        sample = check_sample(positions, first, self.sample_weight, self.response, weighting)
        with held_warnings():  # the comparison's notes name them
            return without_gross_values(sample, first, self.sample_weight)

    @property
    def out_of_fold(self) -> bool:
        """Whether the model's scores of its own training rows are optimistic."""
        return models.may_overfit(self.model, len(self.sample.y))

    @property
    def scores(self) -> FloatArray:
        """Each row's scores along the kept directions, out of fold if ``out_of_fold``."""
        return self.scores_in(0, self.out_of_fold)

    def scores_in(self, place: int, out_of_fold: bool) -> FloatArray:
        """Return each row's scores in one of ``orders``."""
        order = list(self.orders.values())[place]
        with held_warnings():  # the fit has given them
            rows = models.last_inputs(self.model, self.X)
            own = models.leading_scores(self.reducer, rows, self._width, order)
        return out_of_fold_scores(self._data, self._refits, place, own) if out_of_fold else own

    def are_training_rows(self) -> bool:
        """Say whether the model was fitted to these very rows and responses."""
        scores = replace(self.sample, X=self.scores_in(0, False)[self.sample.X])
        return models.are_training_rows(self.model, scores, self.y)

    @cached_property
    def _data(self) -> HeldOut:
        return HeldOut.make_folds(
            self.X,
            self.y,
            self.response,
            sample_weight=self.sample_weight,
            weighting=models.weighting_of(self.model),
            groups=self.groups,
            preparer=models.preparer_of(self.model),
            limit=len(self.sample.y) if self.out_of_fold else MOST_ROWS,
        )

    @cached_property
    def card(self) -> Scorecard:
        """The held-out rows, and how they are measured."""
        return Scorecard(self._data)

    @cached_property
    def _refits(self) -> list[Refit]:
        def tell(done: int) -> None:
            if self._progress is not None:
                self._progress(done, len(self._data.splits))

        count = max(self.card.largest, self._width)
        with held_warnings():
            return refit(self._data, self.model, list(self.orders.values()), count, tell)

    @property
    def _fits(self) -> list[Fits]:
        name = type(self.reducer).__name__
        return [Fits(name, order, self._refits, place) for place, order in enumerate(self.orders)]

    @cached_property
    def results(self) -> list[Result]:
        """The model in each of ``orders``, then all the columns, then chance."""
        plain, size, results = PlainModel(self.card), self.reducer.n_components_, []
        for fits in self._fits:
            result = plain.at_own_dimension(fits)
            if self._keeps_all and size > self.card.largest:  # the last ones may be ignored
                result = plain.at_best_dimension(fits, result)
            results.append(replace(result, n_components=size))
        return results + plain.baselines()

    @property
    def _keeps_all(self) -> bool:
        return models.keeps_all(self.model) and not hasattr(self.reducer, "predict")

    @cached_property
    def comparison(self) -> Comparison:
        """Those results as ``compare`` gives them."""
        plain = PlainModel(self.card)
        return Comparison(plain, self.results, self._fits, [*plain.describe()])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The model's prediction of each held-out row."""
        return self.card.predictions(self.results[0])

    @cached_property
    def has_signal(self) -> bool:
        """Whether the model predicts held-out rows clearly better than chance."""
        return self.card.beats_chance(self.results[0].predictions)

    @cached_property
    def n_telling(self) -> int:
        """Two if a kept second direction clearly adds to the first on held-out rows; else one."""
        curve = PlainModel(self.card).by_dimension(self._fits[0], 2)
        gains = [self.card.gain(point.predictions) for point in curve]
        return 1 + (self.reducer.n_components_ > 1 and gains[-1] - gains[0] > SIGNAL_MARGIN)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The columns that matter most; none without a signal, or for a nonlinear model."""
        if not (self.has_signal and hasattr(self.reducer, "components_")):
            return pd.DataFrame(columns=["column", "weight", "feature", "high_in"])
        return column_table(self.model, self.high_in, self.n_telling, _LISTED_COLUMNS)

    @property
    def has_short_list(self) -> bool:
        """Whether the model was asked for a short list of columns."""
        return bool(getattr(self.reducer, "max_features", None))

    @cached_property
    def signature(self) -> pd.DataFrame:
        """The columns that a tuned fit uses, and how surely each is selected."""
        rows = models.last_inputs(self.model, self.X), self.y, self.sample_weight
        stability = self.reducer.stability(*rows, groups=self.groups)
        return signature_table(self.reducer, self.high_in, stability)

    @cached_property
    def high_in(self) -> pd.Categorical:
        """The class, or the end of the response, in which each prepared column is highest."""
        return high_in(self.model, self.X, self.sample, self.target)

    @property
    def n_columns(self) -> int:
        """How many columns the model could use: identifiers and covariates do not count."""
        preparer = models.preparer_of(self.model)
        return np.shape(self.X)[1] if preparer is None else len(set(preparer.sources_))

    @property
    def search_conclusion(self) -> Conclusion | None:
        """The answer from a tuned fit's own held-out figures, with no refit; else None."""
        tuned = self.reducer._fitted()
        if not isinstance(tuned, Tuned):
            return None
        columns = column_table(self.model, self.high_in, 1, _LISTED_COLUMNS)
        return Conclusion.of_search(tuned, self.target, self.n_columns, columns)

    @cached_property
    def conclusion(self) -> Conclusion:
        """The answer in a few sentences."""
        preparation = _preparation_notes(models.preparer_of(self.model))
        try:
            own, *_, unreduced, chance = self.results
        except ValueError as error:
            return Conclusion.unchecked(error, preparation)
        unreduced = replace(unreduced, n_components=self.n_columns)
        conclusion = Conclusion.of(
            self.card, own, unreduced, chance, self.target, self.columns, preparation
        )
        if self._keeps_all and own.n_components > self.card.largest:
            conclusion.lines.append(
                "No number of directions was asked for, so all are kept, and the plain model uses "
                "as many of the first as help. Ask for 'auto' to keep only those."
            )
        return conclusion


def _preparation_notes(preparer: Preparer | None) -> list[str]:
    """Say what was done to the columns, with the gross cells, which a loaded model has lost."""
    if preparer is None:
        return []
    if not len(cells := getattr(preparer, "gross_cells_", pd.DataFrame())):
        return preparer.notes_
    count, names = counted(len(cells), "value"), quoted_list(cells["column"].unique())
    return [f"Replaced {count} far outside the rest of the column: {names}.", *preparer.notes_]


def signature(
    model: BaseEstimator,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    *,
    groups: Any = None,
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
