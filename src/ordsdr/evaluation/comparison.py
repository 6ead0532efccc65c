"""Methods by orders, judged on held-out rows beside the same rule with no reduction."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordsdr.core.ordering.orders import Order, criterion_for
from ordsdr.estimators.predictors.tuned import TunedPredictor
from ordsdr.estimators.validation.parameters import check_choice
from ordsdr.evaluation.held_out import HeldOut, response_of
from ordsdr.evaluation.scorecard import Row, Scorecard


@dataclass(frozen=True, repr=False)
class Comparison:
    """The outcome of :func:`compare`.

    Attributes
    ----------
    table : DataFrame
        One row for each method and order, best first, with ``"all columns"`` (no reduction) and
        ``"no columns"`` (chance) among them. Its columns are ``method``, ``order``,
        ``n_components``, the metric, ``std_error``, and ``beats_chance`` (by two standard errors).
    by_dimension : DataFrame
        The same columns, for each number of leading directions.
    metric : {"error", "r2"}
        The share of rows misclassified, or R².
    notes : list of str
        How the rows were held out and predicted, and anything that was skipped.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from ordsdr import SIR, compare
    >>> result = compare([SIR()], *load_wine(return_X_y=True), orders=["auto"])
    >>> result.metric, result.by_dimension["n_components"].tolist()
    ('error', [1, 2])
    """

    table: pd.DataFrame
    by_dimension: pd.DataFrame
    metric: str
    notes: list[str]

    @classmethod
    def of(
        cls, card: Scorecard, rows: list[Row], curves: list[Row], notes: list[str]
    ) -> "Comparison":
        """Tabulate the rows of some methods, and add the two baselines."""
        table = pd.DataFrame([*rows, *card.baselines()])
        by_dimension = pd.DataFrame(curves, columns=table.columns)
        table = table.sort_values(
            card.metric, ascending=card.metric == "error", kind="stable", ignore_index=True
        )
        return cls(table, by_dimension, card.metric, list(dict.fromkeys(card.notes + notes)))

    def __repr__(self) -> str:
        return "\n".join([self.table.round(3).to_string(index=False), *self.notes])


def orders_for(model: Any, orders: Sequence[Order] | None = None) -> dict[str, Order | None]:
    """Name the orders to judge a model in; None stands for the one that its fit ends in."""
    if isinstance(model, TunedPredictor):
        return {"tuned": None}
    if orders is None:
        orders = [model.order, "auto" if model.order == "eigenvalue" else "eigenvalue"]
    return {
        order if isinstance(order, str) else getattr(order, "__name__", "custom"): (
            None if order == model.order else order
        )
        for order in orders
    }


def compare(
    models: Mapping[str, Any] | Sequence[Any],
    X: Any,
    y: Any,
    *,
    orders: Sequence[Order] | None = None,
    rule: str = "auto",
    cv: Any = 5,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Cross-validate methods and orders on the same folds.

    Slicing, shrinkage, directions, order and rule are all fitted again without each fold.

    Parameters
    ----------
    models : list of estimators, or dict from name to estimator
        They are cloned. One with ``n_components=None`` is shown at its best dimension, with a
        figure that is corrected for that choice. The tuned predictors use their own rule.
    X : array-like of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,) or (n_samples, n_responses)
        Classes or numbers. Several responses are all fitted, and the first is predicted.
    orders : list, optional
        Values of ``order``. By default each model's own, and ``"eigenvalue"``.
    rule : {"auto", "lda", "qda"}, default="auto"
        How classes are predicted from scores. ``"auto"`` moves from LDA towards QDA as far as
        the training rows support. Numbers are predicted by a line or a spline.
    cv : int, splitter or iterable of (train, test), default=5
        A number deals stratified folds that do not depend on the order of the rows.
    sample_weight : array-like of shape (n_samples,), optional
        As in ``fit``; they weigh the held-out rows too.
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
    response = next((r for r in map(response_of, named.values()) if r != "auto"), "auto")
    card = Scorecard(HeldOut.make_folds(X, y, response, cv, sample_weight, groups), rule)
    n_folds, done = len(card.data.folds), count(1)

    def step() -> None:
        if progress is not None:
            progress(next(done), n_folds * len(named))

    rows: list[Row] = []
    curves: list[Row] = []
    notes, refusals = [], []
    for place, (name, model) in enumerate(named.items()):
        done, wanted = count(place * n_folds + 1), orders_for(model, orders or None)
        if "t" in wanted and card.n_classes != 2 and len(wanted) > 1:
            del wanted["t"]
            notes.append("The order t was skipped: it needs two classes.")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                refits = card.data.refit(model, list(wanted.values()), card.largest, step)
            except (ValueError, MemoryError) as error:
                refusals.append(error)
                notes.append(f"{name} was skipped: {error}")
                continue
        notes += [f"{name}: {warning.message}" for warning in caught[:1]]
        own_rows, own_curves = card.judge(name, model, list(wanted), refits)
        rows, curves = rows + own_rows, curves + own_curves
    if not rows:
        raise refusals[0]
    return Comparison.of(card, rows, curves, notes)


def _named(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        models = list(models) if np.iterable(models) else [models]
        names = [type(model).__name__ for model in models]
        models = dict(
            zip(names if len(set(names)) == len(names) else map(repr, models), models, strict=True)
        )
    if not models or not all(
        hasattr(model, "summary") and not isinstance(model, type) for model in models.values()
    ):
        raise ValueError("compare takes a list of ordsdr's estimators, such as [SIR(), SAVE()].")
    return dict(models)
