"""Methods by orders, judged on held-out rows beside the same rule with no reduction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.errors import Explained, InputError, NoSignalWarning, Part, held_warnings
from ordsdr.estimators.tuned.table import GrossResponseWarning
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.metrics import METRICS
from ordsdr.evaluation.models import (
    keeps_all,
    last_step,
    orders_for,
    preparer_of,
    response_of,
    weighting_of,
)
from ordsdr.evaluation.plain_model import Fits, PlainModel
from ordsdr.evaluation.refitting import HeldOut, refit
from ordsdr.evaluation.scorecard import Result, Scorecard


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
    _results: list[Result]
    _fits: list[Fits]
    messages: list[str | Explained]
    """The notes, with the parts by which the command spells them."""

    @property
    def metric(self) -> str:
        return self._plain.card.metric

    @cached_property
    def table(self) -> pd.DataFrame:
        table = self._plain.card.table(self._results)
        is_loss = self.metric in METRICS and METRICS[self.metric].is_loss
        return table.sort_values(self.metric, ascending=is_loss, kind="stable", ignore_index=True)

    @cached_property
    def by_dimension(self) -> pd.DataFrame:
        return self._plain.card.table(
            [p for fits in self._fits for p in self._plain.by_dimension(fits)]
        )

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.messages))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        tables = {(r.method, r.order): self._plain.card.predictions(r) for r in self._results}
        joined = pd.concat(tables, names=["method", "order"])
        return joined.reset_index(["method", "order"]).reset_index(drop=True)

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
    cv: Any = 5,
    repeats: int = 1,
    sample_weight: ArrayLike | None = None,
    weighting: str | None = None,
    groups: Any = None,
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
    cv : int, splitter or iterable of (train, test), default=5
        A number gives stratified folds that do not depend on the order of the rows.
    repeats : int, default=1
        How often to make that number of folds, each time in another way.
    sample_weight : array-like of shape (n_samples,), optional
        As in ``fit``; they weigh the held-out rows too.
    weighting : {"relative", "counts"}, optional
        How to read them. By default as counts if a model says so, and else as relative.
    groups : array-like of shape (n_samples,), optional
        Rows of one group are held out together.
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
    data = HeldOut.make_folds(
        X,
        y,
        next((r for m in named.values() if (r := response_of(m, y)) != "auto"), "auto"),
        cv=cv,
        repeats=repeats,
        sample_weight=sample_weight,
        weighting=weighting or weighting_of(*named.values()),
        groups=groups,
        preparer=next(filter(None, map(preparer_of, named.values())), None),
    )
    card, n_folds = Scorecard(data, scoring), len(data.splits)
    plain = PlainModel(card, rule)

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
        if "t" in wanted and card.n_classes != 2 and len(wanted) > 1:
            del wanted["t"]
            notes.append("The order t was skipped: it needs two classes.")
        try:
            with held_warnings() as caught:
                refits = refit(
                    data, model, list(wanted.values()), card.largest, partial(tell, place * n_folds)
                )
        except (ValueError, MemoryError) as error:
            refusals.append(error)
            notes.append(Explained(f"{name} was skipped: ", *_parts(error)))
            continue
        # The table says what has no signal, and the first notes name any gross response.
        caught = [
            own for own in caught if not isinstance(own, NoSignalWarning | GrossResponseWarning)
        ]
        for warning in caught[:1]:
            warned.setdefault(_parts(warning), []).append(name)
        if pick := keeps_all(model) and refits[0].predictions is None:
            notes.append(
                f"Where no dimension was given, the best one up to {card.largest} is shown. Each "
                "fold is predicted at the dimension that is best on the other folds."
            )
        fits = [Fits(name, order, refits, at) for at, order in enumerate(wanted)]
        results += map(plain.at_best_dimension if pick else plain.at_own_dimension, fits)
        every += fits
    if not results:
        raise refusals[0]
    notes += [Explained(f"{', '.join(names)}: ", *parts) for parts, names in warned.items()]
    return Comparison(plain, results + plain.baselines(), every, list(dict.fromkeys(notes)))


def _parts(message: BaseException) -> tuple[Part, ...]:
    """Return the parts of one of our messages, or another library's text."""
    return message.parts if isinstance(message, Explained) else (str(message),)


def _named(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        models = [models] if hasattr(models, "fit") or not np.iterable(models) else list(models)
        names = [type(last_step(model)).__name__ for model in models]
        models = dict(
            zip(names if len(set(names)) == len(names) else map(repr, models), models, strict=True)
        )
    steps = [last_step(model) for model in models.values()]
    if not steps or any(
        isinstance(step, type) or not (hasattr(step, "transform") or hasattr(step, "predict"))
        for step in steps
    ):
        raise InputError(
            "compare takes a list of transformers or predictors, such as [SIR(), DR()]."
        )
    return dict(models)
