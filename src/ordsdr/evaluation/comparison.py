"""Methods by orders, judged on held-out rows beside the same rule with no reduction."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from ordsdr.core.data.arrays import IntArray
from ordsdr.core.heldout.metrics import METRICS, Predictions
from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.errors import (
    Explained,
    GrossResponseWarning,
    InputError,
    NoSignalWarning,
    Part,
    Setting,
    ShiftWarning,
    held_warnings,
    ignoring,
)
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.models import is_projection, keeps_all, last_step, orders_for, response_of
from ordsdr.evaluation.plain_model import Fits, PlainModel, Result
from ordsdr.evaluation.refitting import HeldOut, refit

_WITHOUT_GROSS = "r2_without_gross"
# Partial least squares adds to its fit slowly, and on spectra needs dozens of components.
_MOST_PROJECTIONS = 32


@dataclass(repr=False, eq=False)
class Comparison:
    """The outcome of :func:`compare`.

    Attributes
    ----------
    table : DataFrame
        One row for each method and order, best first, with ``"all columns"`` (no reduction) and
        ``"no columns"`` (chance) among them. Its columns are ``method``, ``order``,
        ``n_components``, the metric that ranks them and its ``std_error``, the other metrics, and
        ``beats_chance``.
    by_dimension : DataFrame
        The same columns, for each number of leading directions.
    metric : str
        The column that ranks the table.
    notes : list of str
        How the rows were held out and predicted, and anything that was skipped.
    predictions : DataFrame
        Each method's prediction of each held-out row; ``row`` is its position in X.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR, compare
    >>> result = compare([SIR()], *load_wine(return_X_y=True), orders=["auto"])
    >>> result.metric, result.by_dimension["n_components"].tolist()
    ('error', [1, 2])
    """

    _plain: PlainModel
    _scoring: "_Scoring"
    _results: list[Result]
    _fits: list[Fits]
    messages: list[str | Explained]
    """The notes, with the parts by which the command spells them."""

    @property
    def metric(self) -> str:
        return self._scoring.name

    @cached_property
    def table(self) -> pd.DataFrame:
        table, metric = self._scoring.table(self._results), self.metric
        is_loss = metric in METRICS and METRICS[metric].is_loss
        key = _WITHOUT_GROSS if metric == "r2" and _WITHOUT_GROSS in table else metric
        return table.sort_values(key, ascending=is_loss, kind="stable", ignore_index=True)

    @cached_property
    def by_dimension(self) -> pd.DataFrame:
        return self._scoring.table([p for own in self._fits for p in self._plain.by_dimension(own)])

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.messages))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        tables = {
            (r.method, r.order): self._plain.data.predictions(r.predictions) for r in self._results
        }
        joined = pd.concat(tables, names=["method", "order"])
        return joined.reset_index(["method", "order"]).reset_index(drop=True)

    @classmethod
    def of(cls, plain: PlainModel, results: list[Result], fits: list[Fits]) -> Self:
        """Gather results that are already at hand."""
        return cls(plain, _Scoring(plain.data, None), results, fits, [*plain.describe()])

    def __repr__(self) -> str:
        return "\n".join([self.table.round(3).to_string(index=False), *self.notes])


def compare(
    models: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any,
    *,
    orders: Sequence[Order] | None = None,
    rule: str = "auto",
    scoring: Any = None,
    cv: Any = None,
    repeats: int = 1,
    sample_weight: ArrayLike | None = None,
    weighting: str | None = None,
    groups: Any = None,
    time: str | int | None = "auto",
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Cross-validate methods and orders on the same folds.

    Preparation, slicing, shrinkage, directions, order and rule are all fitted again without each
    fold.

    Parameters
    ----------
    models : list of estimators, or dict from name to estimator
        Ours, any scikit-learn transformer or predictor, or pipelines of them; they are cloned.
        A predictor is judged by its own predictions, and a transformer by a plain rule on its
        scores. One with ``n_components=None`` is shown at its best dimension.
    X : array-like of shape (n_samples, n_features)
        The rows. Text and gaps need models that prepare them.
    y : array-like of shape (n_samples,) or (n_samples, n_responses)
        Classes, numbers or censored times. Several responses are all fitted, and the first is
        predicted.
    orders : list, optional
        Values of ``order``. By default each model's own, and ``"eigenvalue"``.
    rule : {"auto", "lda", "qda"}, default="auto"
        How classes are predicted from scores. ``"auto"`` moves from LDA towards QDA as far as
        the other folds support. Numbers are predicted by a line or a spline.
    scoring : str or callable, optional
        What ranks the table: one of its metrics, or any scikit-learn scorer. By default
        ``"error"``, but ``"log_loss"`` if one class has three quarters of the rows; ``"r2"``
        for numbers; ``"concordance"`` for censored times.
    cv : int, splitter or iterable of (train, test), optional
        A number gives stratified folds that do not depend on the order of the rows. By default
        that of the first tuned fit among the models, or else 5.
    repeats : int, default=1
        How often to make that number of folds, each time in another way.
    sample_weight : array-like of shape (n_samples,), optional
        As in ``fit``; they weigh the held-out rows too.
    weighting : {"relative", "counts"}, optional
        How to read them. By default as counts if a model says so, and else as relative.
    groups : array-like of shape (n_samples,), optional
        Rows of one group are held out together.
    time : str, int or None, default="auto"
        The column along which each period is predicted from earlier ones, as in :class:`SDR`.
        ``"auto"`` follows the first tuned fit among the models.
    progress : callable, optional
        Called with the number of fits done and their total.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR2, compare
    >>> table = compare([SIR2(n_components=2)], *load_wine(return_X_y=True)).table
    >>> error = table.set_index("order")["error"]
    >>> bool(error["auto"] < error["eigenvalue"])
    True
    """
    named = _named(models)
    orders = [orders] if isinstance(orders, str) or callable(orders) else orders
    check_choice("rule", rule, ("auto", "lda", "qda"))
    for order in orders or ():
        criterion_for(order)
    data = HeldOut(
        list(named.values()),
        X,
        y,
        next((r for m in named.values() if (r := response_of(m, y)) != "auto"), "auto"),
        cv=cv,
        repeats=repeats,
        sample_weight=sample_weight,
        weighting=weighting,
        groups=groups,
        time=time,
    )
    plain, measure, n_folds = PlainModel(data, rule), _Scoring(data, scoring), len(data.splits)

    def tell(before: int, done: int) -> None:
        if progress is not None:
            progress(before + done, len(named) * n_folds)

    results: list[Result] = []
    every: list[Fits] = []
    notes: list[str | Explained] = [*plain.describe()]
    warned: dict[tuple[Part, ...], list[str]] = {}
    refusals = []
    for place, (name, model) in enumerate(named.items()):
        wanted = orders_for(model, orders)
        if "t" in wanted and len(data.card.priors) != 2 and len(wanted) > 1:
            del wanted["t"]
            notes.append("The order t was skipped: it needs two classes.")
        most = _MOST_PROJECTIONS if is_projection(last_step(model)) else data.largest
        told = partial(tell, place * n_folds)
        try:
            with held_warnings() as caught:
                refits = refit(data, model, list(wanted.values()), most, told)
        except (ValueError, MemoryError) as error:
            refusals.append(error)
            notes.append(Explained(f"{name} was skipped: ", *_parts(error)))
            continue
        # The table says what has no signal or does not carry over to other rows, and the first
        # notes name any gross response.
        said = NoSignalWarning | GrossResponseWarning | ShiftWarning
        caught = [own for own in caught if not isinstance(own, said)]
        for warning in caught[:1]:
            warned.setdefault(_parts(warning), []).append(name)
        if pick := keeps_all(model) and refits[0].predictions is None:
            notes.append(
                f"Where no dimension was given, the best one up to {data.largest} is shown "
                f"({_MOST_PROJECTIONS} for PLS). Each fold is predicted at the "
                "dimension that is best on the other folds."
            )
        fits = [Fits(name, order, refits, at) for at, order in enumerate(wanted)]
        results += [
            plain.at_best_dimension(own, most=most) if pick else plain.at_own_dimension(own)
            for own in fits
        ]
        every += fits
    if not results:
        raise refusals[0]
    notes += [Explained(f"{', '.join(names)}: ", *parts) for parts, names in warned.items()]
    results += plain.baselines()
    return Comparison(plain, measure, results, every, list(dict.fromkeys(notes)))


def _parts(message: BaseException) -> tuple[Part, ...]:
    """Return the parts of one of our messages, or another library's text."""
    return message.parts if isinstance(message, Explained) else (str(message),)


def _named(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        models = [models] if hasattr(models, "fit") or not np.iterable(models) else list(models)
        names = [type(last_step(model)).__name__ for model in models]
        if len(set(names)) < len(names):
            names = list(map(repr, models))
        models = dict(zip(names, models, strict=True))
    steps = [last_step(model) for model in models.values()]
    if not steps or any(
        isinstance(step, type) or not (hasattr(step, "transform") or hasattr(step, "predict"))
        for step in steps
    ):
        raise InputError(
            "compare takes a list of transformers or predictors, such as [SIR(), DR()]."
        )
    return dict(models)


class _Scoring:
    """The measure that ranks a comparison: one of our metrics, or a scorer of scikit-learn's."""

    def __init__(self, data: HeldOut, scoring: Any) -> None:
        self.card, self.labels, self.scorer = data.card, data.sample.labels, None
        card = data.card
        self.name = "log_loss" if card.has_dominant_class else card.metrics[0]
        if scoring is None or scoring in card.metrics:
            self.name = scoring or self.name
            return
        is_scorer = callable(scoring) or scoring in set(get_scorer_names()) - set(METRICS)
        if is_scorer and card.kind != "times":
            self.name, self.scorer = "score" if callable(scoring) else scoring, get_scorer(scoring)
            if callable(scoring):
                return
            # It fails if it is for another kind of response.
            with suppress(ValueError, AttributeError), ignoring(UserWarning):
                self._apply(card.truth.chance, np.arange(len(card.fold)))
                return
        others = "" if card.kind == "times" else ", or one of scikit-learn's scorers"
        raise InputError(
            Setting("scoring", scoring),
            f" is not known for {card.kind}. Use {', '.join(card.metrics)}{others}.",
        )

    def table(self, results: Sequence[Result]) -> pd.DataFrame:
        """Tabulate results: the measure that ranks them and its standard error, then the others."""
        card, rows = self.card, []
        leading = ["method", "order", "n_components", self.name, "std_error"]
        for result in results:
            own, figures = result.predictions, card.figures(result.predictions, {})
            value, error = self._measure(own) if self.scorer else card.measure(self.name, own)
            named = result.method, result.order, result.n_components, value, error
            row = dict(zip(leading, named, strict=True)) | figures.values
            if figures.without_gross:
                row[_WITHOUT_GROSS] = figures.without_gross["r2"]
            rows.append(row | {"beats_chance": figures.has_signal or self._ranks_well(own)})
        return pd.DataFrame(rows, columns=None if rows else leading)

    def _ranks_well(self, own: Predictions) -> bool:
        """Calibrate probabilities and try again, as they may have been meant for other priors."""
        if (given := own.probabilities) is None:
            return False
        ratios = np.log(given + 1e-3) - np.log(given.mean(axis=0) + 1e-3)
        return self.card.beats_chance(self.card.predictions(ratios.T))

    def _measure(self, own: Predictions) -> tuple[float, float]:
        """Average the scorer over the folds, as ``cross_val_score`` does."""
        fold, places = self.card.fold, self.card.places
        values = pd.Series([self._apply(own, np.flatnonzero(fold == k)) for k in np.unique(fold)])
        return values.mean(), values.sem() * np.sqrt(len(places) / len(np.unique(places)))

    def _apply(self, own: Predictions, rows: IntArray) -> float:
        """Score some rows. A scorer asks a model, so it is given one that replays predictions."""
        assert self.scorer is not None
        truth = self.card.as_given
        y, weights = truth.y[rows].ravel(), truth.weights[rows]
        model: _Replay = _ReplayRegressor(own, None)
        if self.labels is not None:
            y, model = self.labels[y], _ReplayClassifier(own, self.labels)
        weighted = {"sample_weight": weights} if np.ptp(weights) else {}
        return self.scorer(model, rows, y, **weighted)


class _Replay(BaseEstimator):
    """A model whose X is the places of rows among stored predictions."""

    def __init__(self, predicted: Predictions, labels: Any) -> None:
        self.predicted = predicted
        self.labels = labels


class _ReplayRegressor(RegressorMixin, _Replay):
    def predict(self, places: np.ndarray) -> np.ndarray:
        return self.predicted.values[places, 0]


class _ReplayClassifier(ClassifierMixin, _Replay):
    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    def predict(self, places: np.ndarray) -> np.ndarray:
        return self.labels[self.predicted.values[places]]

    def predict_proba(self, places: np.ndarray) -> np.ndarray:
        assert self.predicted.probabilities is not None
        return self.predicted.probabilities[places][:, np.argsort(self.labels)]
