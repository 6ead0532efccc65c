"""A fitted model, checked once on held-out rows for the report, the figures and the terminal."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray, IntArray
from ordsdr.core.data.matrices import on_host
from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.folds import N_FOLDS, Folds
from ordsdr.core.heldout.scorecard import ALL_COLUMNS, SIGNAL_GAIN, Figures, Rival
from ordsdr.core.search.evidence import Evidence
from ordsdr.errors import Estimator, InputError, held_warnings
from ordsdr.estimators.base.estimator import Reducer
from ordsdr.estimators.tuned.base import TunedFit
from ordsdr.estimators.validation.pairing import check_aligned
from ordsdr.estimators.validation.response import name_rows
from ordsdr.estimators.validation.sample import check_sample
from ordsdr.evaluation import models
from ordsdr.evaluation.columns import LeadingColumns
from ordsdr.evaluation.comparison import Comparison
from ordsdr.evaluation.conclusion import Conclusion, Subject
from ordsdr.evaluation.effects import Effect, as_dates
from ordsdr.evaluation.plain_model import Fits, PlainModel, Result
from ordsdr.evaluation.refitting import MOST_ROWS, HeldOut, Refit, predictions_table, refit
from ordsdr.preparation import read_columns
from ordsdr.preparation.preparer import split_pipeline

# Bands need no more rows than this in each fold's fit.
_BAND_ROWS = 2000


class FoldScores(NamedTuple):
    """One fold's training rows in the user's X, its held-out places, and the scores of both."""

    rows: IntArray
    train: FloatArray
    held_out: IntArray
    new: FloatArray


class Assessment:
    """What held-out rows say about a fitted model.

    A tuned fit has held rows out itself, and its own figures are the only ones. Any other model is
    fitted again once a fold. Each part is worked out when it is first asked for.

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
    time : str, int or None, default="auto"
        As in ``compare``.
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
        time: str | int | None = "auto",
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
        self.targets = [self.target]
        if np.shape(y)[1:] > (1,):
            self.targets = list(map(str, getattr(y, "columns", range(1, 1 + np.shape(y)[1]))))
        self.orders = models.orders_for(model)
        self.response = models.fitted_response(model, y)
        self._progress, self._time = progress, time
        # Steps before a tuned fit may have seen the rows that it held out.
        is_own = isinstance(self.reducer, TunedFit) and split_pipeline(model)[1] is self.reducer
        self.tuned: TunedFit | None = self.reducer if is_own else None
        self._width = max(n_scores, self.reducer.n_components_)

    @cached_property
    def sample(self) -> Sample:
        """The response and weights, with each row's position in the user's X as ``X``."""
        first, weighting = models.first_response(self.y), models.weighting_of(self.model)
        positions = np.arange(np.shape(self.X)[0])
        return check_sample(positions, first, self.sample_weight, self.response, weighting)

    @cached_property
    def outputs(self) -> list[str]:
        """The names of what is predicted; among several responses, each class has its own."""
        if self.tuned is None or len(self.targets) == 1:
            return self.targets[:1]
        names, responses = [], self.tuned._responses(np.empty((len(self.y), 0)), self.y, None)
        for name, own in zip(self.targets, responses, strict=True):
            names += [name] if own.labels is None else [f"P({name} = {k})" for k in own.labels]
        return names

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
            own = models.leading_scores(self.reducer, self._rows[0], self._width, order)
        if not out_of_fold:
            return own
        n_classes = 0 if self.sample.labels is None else len(self.sample.labels)
        return out_of_fold_scores(own, *self._fold_scores(place), n_classes)

    @cached_property
    def _rows(self) -> tuple[Any, Any, ArrayLike | None, Any]:
        """The arguments of ``fit``, as the last step was given them."""
        with held_warnings():
            return models.last_inputs(self.model, self.X), self.y, self.sample_weight, self.groups

    def _fold_scores(self, place: int) -> tuple[list[FoldScores], IntArray]:
        if self.tuned is None:
            data, scores = self._data, [fit.scores[place] for fit in self._refits]
            return [
                FoldScores(data.thinned(split.train).X, train.X, split.held_out, new)
                for split, (train, new) in zip(data.splits, scores, strict=True)
            ], data.source
        (folds, fits), used = self._tuned_refits, self.sample.X
        source, rows, parts = np.full(np.shape(self.X)[0], -1), used[folds.rows], []
        source[used] = folds.source
        table = self._rows[0]
        if self.tuned.prepare_ is not None:  # the cells are read once, and not for each fit
            table = self.tuned.prepare_.preparation_.read(on_host(table))
        for (train, held_out), fit in zip(folds.splits, fits, strict=True):
            with held_warnings():
                scores = np.asarray(on_host(fit._scores(table)))[rows]
            parts.append(FoldScores(rows[train], scores[train], held_out, scores[held_out]))
        return parts, source

    @cached_property
    def _tuned_refits(self) -> tuple[Folds, list[TunedFit]]:
        """A tuned fit's choice, fitted without each fold; for bands alone, a sample will do."""
        most = sys.maxsize if self.out_of_fold else _BAND_ROWS
        X, y, weights, groups = self._rows
        if groups is None and (name := self.figures.time) is not None:
            # Neighbours in a series err alike, so each fold is a whole period.
            table = read_columns(X, (own := self.reducer.prepare_) and own.day_first)
            times = pd.Series(table.values(table.names.tolist().index(name)))
            groups = np.ceil(N_FOLDS * times.rank(pct=True, na_option="top").to_numpy())
        return self.reducer._fits_in_folds(X, y, weights, groups, most)

    def are_training_rows(self) -> bool:
        """Say whether the model was fitted to these very rows and responses."""
        scores = replace(self.sample, X=self.scores_in(0, False)[self.sample.X])
        return models.are_training_rows(self.model, scores, self.y)

    @cached_property
    def _data(self) -> HeldOut:
        limit = len(self.sample.y) if self.out_of_fold else MOST_ROWS
        given = {"sample_weight": self.sample_weight, "groups": self.groups, "limit": limit}
        return HeldOut([self.model], self.X, self.y, self.response, time=self._time, **given)

    @cached_property
    def _refits(self) -> list[Refit]:
        def tell(done: int) -> None:
            if self._progress is not None:
                self._progress(done, len(self._data.splits))

        count = max(self._data.largest, self._width)
        with held_warnings():
            return refit(self._data, self.model, list(self.orders.values()), count, tell)

    @property
    def _fits(self) -> list[Fits]:
        name = type(self.reducer).__name__
        return [Fits(name, order, self._refits, place) for place, order in enumerate(self.orders)]

    @cached_property
    def results(self) -> list[Result]:
        """The model in each of ``orders``, then all the columns, then chance."""
        plain, size, results = PlainModel(self._data), self.reducer.n_components_, []
        for fits in self._fits:
            result = plain.at_own_dimension(fits)
            if self._keeps_all and size > self._data.largest:  # the last ones may be ignored
                result = plain.at_best_dimension(fits, result)
            results.append(replace(result, n_components=size))
        return results + plain.baselines()

    @property
    def _keeps_all(self) -> bool:
        return models.keeps_all(self.model) and not hasattr(self.reducer, "predict")

    @cached_property
    def comparison(self) -> Comparison:
        """Those results as ``compare`` gives them."""
        return Comparison.of(PlainModel(self._data), self.results, self._fits)

    @cached_property
    def figures(self) -> Figures:
        """All that is claimed about the model."""
        if self.tuned is not None:
            return self.tuned._fitted().figures
        own, *others, unreduced, _ = self.results
        rivals = {ALL_COLUMNS: unreduced.predictions}
        for other in others:
            if not np.allclose(other.predictions.values, own.predictions.values):
                rivals[f"{other.order} order"] = other.predictions
        return self._data.card.figures(own.predictions, rivals)

    @cached_property
    def _evidence(self) -> Evidence:
        if self.tuned is not None:
            return self.tuned._evidence(*self._rows)
        folds, card = self._data.folds, self._data.card
        gross = np.flatnonzero(folds.is_gross[folds.source])
        return Evidence(card, self.results[0].predictions, folds.rows[card.places], gross)

    @cached_property
    def by_dimension(self) -> dict[int, Rival]:
        """The figures of a search's best single candidate with at most so many directions."""
        if self.figures.without_gross:  # gross responses would hide every difference
            return {}
        card, tried = self._evidence.card, self._evidence.by_dimension
        rivals = {str(size): card.predictions(outputs) for size, outputs in tried.items()}
        found = card.figures(self._evidence.predictions, rivals).rivals
        return {int(size): rival for size, rival in found.items()}

    @property
    def gross_rows(self) -> IntArray:
        """The positions in X of the rows whose response is gross."""
        if not self.figures.without_gross:
            return np.arange(0)
        return self.sample.X[self._evidence.gross_rows]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The model's prediction of each held-out row, but for those with a gross response.

        It has a ``weight`` only if rows are weighted, and a ``period`` if they form a series.
        """
        card, own, rows = self._evidence.card, self._evidence.predictions, self._evidence.rows
        table = predictions_table(card, own, self.sample.labels).assign(row=rows)
        if card.kind == "several" and self.tuned is not None:  # which were standardised
            rule = self.tuned._fitted().rule
            numbers = ["observed", "predicted"]
            table[numbers] = table[numbers] * rule.scale[0] + rule.offset[0]
        if card.times is not None:
            preparer = models.preparer_of(self.model)
            schema = None if preparer is None else preparer.preparation_.schema
            is_date = schema is not None and card.time in schema.labels[schema.dates]
            table["period"] = as_dates(card.times) if is_date else card.times
        table = table[~card.is_gross]
        if self.sample_weight is None and (table["weight"] % 1 == 0).all():  # merged copies
            table = table.loc[table.index.repeat(table["weight"])].drop(columns="weight")
        return table.sort_values("row", kind="stable", ignore_index=True)

    @property
    def method_notes(self) -> list[str]:
        """How the rows were held out and predicted."""
        if self.tuned is None:
            return self.comparison.notes
        card = self._evidence.card
        together = "" if card.groups is None else ", with each group in one fold"
        note = (
            f"{len(card.places):,} rows were held out of the search{together}. Each was predicted "
            "by the settings that the others chose."
        )
        if ALL_COLUMNS in self.figures.rivals:
            note += " “All columns” is the best single model tried on them."
        return [note]

    @cached_property
    def n_telling(self) -> int:
        """Two if a kept second direction adds to the first; else one."""
        if self.tuned is not None or self.reducer.n_components_ < 2:
            return min(self.reducer.n_components_, 2)
        curve = PlainModel(self._data).by_dimension(self._fits[0], 2)
        gains = [self._data.card.gain(point.predictions) for point in curve]
        return 1 + (gains[-1] - gains[0] > SIGNAL_GAIN)

    @cached_property
    def leading(self) -> LeadingColumns:
        """What is known of the columns of a linear model."""
        return LeadingColumns(self.model, self._rows, self.sample, self.outputs, self.n_telling)

    @property
    def columns(self) -> pd.DataFrame:
        """The columns that matter most; none without a signal, or for a nonlinear model."""
        if not (self.figures.has_signal and hasattr(self.reducer, "components_")):
            return pd.DataFrame(columns=["column", "weight"])
        return self.leading.table

    def effects(self, positions: Sequence[int]) -> list[Effect]:
        """Return how a tuned fit's prediction moves with some columns, with standard errors."""
        folds, fits = self._tuned_refits
        share = np.mean([len(train) for train, _ in folds.splits]) / len(folds.rows)
        return self.leading.effects.of(positions, fits, float(share))

    @property
    def n_columns(self) -> int:
        """How many columns the model could use: identifiers and covariates do not count."""
        preparer = models.preparer_of(self.model)
        return np.shape(self.X)[1] if preparer is None else len(set(preparer.sources_))

    @cached_property
    def conclusion(self) -> Conclusion:
        """The answer in a few sentences."""
        try:
            figures = self.figures
        except ValueError as error:
            return Conclusion.unchecked(error)
        may_leak = self.n_columns > 1 and len(self.targets) == 1 and not self.sample.survival
        gross = self._evidence.gross_rows if figures.without_gross else np.arange(0)
        subject = Subject(
            self.targets if figures.by_response is not None else [self.target],
            self.reducer.n_components_,
            self.n_columns,
            self.tuned is not None,
            self.columns,
            outputs=self.outputs,
            gross_rows=name_rows(self.y, self.sample_weight, gross),
            giveaway=self.leading.giveaway() if may_leak and len(self.columns) else None,
            rare_class=self._rare_class() if self._evidence.card.has_dominant_class else "",
            by_dimension=self.by_dimension if self.reducer.n_components_ > 1 else {},
        )
        conclusion = Conclusion.of(figures, subject)
        if self._keeps_all and self.reducer.n_components_ > self._data.largest:
            conclusion.messages.append(
                "No number of directions was asked for, so all are kept, and the plain model uses "
                "as many of the first as help. Ask for 'auto' to keep only those."
            )
        return conclusion

    def _rare_class(self) -> str:
        """Say what the model is worth for finding the rarest class."""
        truth, given = self._evidence.card.truth, self._evidence.predictions.probabilities
        assert given is not None
        assert self.sample.labels is not None
        rare = self._evidence.card.priors.argmin()
        order = np.argsort(-given[:, rare], kind="stable")
        hits, top = (truth.weights * (truth.y == rare))[order], np.cumsum(truth.weights[order])
        found = np.interp(0.1, top / top[-1], np.cumsum(hits)) / (hits.sum() or 1.0)
        return (
            f"Only {self._evidence.card.priors[rare]:.1%} of the rows are in class "
            f"{self.sample.labels[rare]}, so error rates say little. The likeliest tenth of the "
            f"rows holds {found:.0%} of that class."
        )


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
        For each ``column``: the class, or the end of the response, that it is ``high_in`` when
        taken alone; its ``stability`` and ``importance``; and, for the first 500, its ``effect``
        in the model on ``effect_on``. With classes it also has that class's ``log2_fold_change``
        over the other rows, or their ``difference`` if the values may be logs already. The index
        is the column's position in X. A factor goes by the name of its heaviest level.

    Examples
    --------
    >>> import numpy as np
    >>> from ordsdr import SDR, signature
    >>> y = np.repeat(["healthy", "tumour"], 20)
    >>> X = np.random.default_rng(0).normal(size=(40, 50))
    >>> X[20:, 7] += 4
    >>> signature(SDR(max_features=1).fit(X, y), X, y).round(1).iloc[:, :5]
      column high_in  difference  stability  importance
    7     x7  tumour         3.9        1.0         1.0
    """
    if not isinstance(model, TunedFit):
        raise InputError(
            f"{type(model).__name__} is not a tuned fit. For a signature use ",
            Estimator("SDR"),
            " with max_features.",
        )
    return Assessment(model, X, y, sample_weight, groups).leading.signature


def out_of_fold_scores(
    own: FloatArray, folds: Sequence[FoldScores], source: IntArray, n_classes: int
) -> FloatArray:
    """Lay each fold's held-out scores on the axes of the whole fit.

    ``own`` holds that fit's scores of the user's rows, and ``source`` their places in the folds.
    Rows of weight 0 were never trained on, and keep their scores. Rows that no fold holds out
    get NaN.
    """
    # The class means span this many directions, which a fold may find in any rotation.
    joint = max(2, n_classes - 1)
    blocks = [slice(0, joint), *(slice(j, j + 1) for j in range(joint, own.shape[1]))]
    n_places = max(source.max(), *(fold.held_out.max() for fold in folds)) + 1
    scores = np.full((n_places, own.shape[1]), np.nan)
    for rows, train, held_out, new in folds:
        scores[held_out] = np.hstack(
            [_matched(train[:, b], new[:, b], own[rows, b]) for b in blocks]
        )
    return np.where(source[:, None] < 0, own, scores[source])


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
