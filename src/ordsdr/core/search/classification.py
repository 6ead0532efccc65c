"""Tune a classifier: search on held-out folds, then apply the chosen recipe to all the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.criteria import f_statistic
from ordsdr.core.ordering.orders import score
from ordsdr.core.ordering.reduction import Ranking
from ordsdr.core.pipeline import require_room
from ordsdr.core.rules.gaussian import GaussianRule
from ordsdr.core.rules.spline import Spline
from ordsdr.core.search.class_search import ClassSearch, spline_centres
from ordsdr.core.search.recipe import Menu, Rule
from ordsdr.core.search.tuned import FINAL_ROWS, Tuned, final_centres, widen
from ordsdr.core.selection.folds import Folds


def tune_classifier(folds: Folds, menu: Menu, priors: FloatArray | None) -> Tuned:
    """Choose a recipe within ``menu``, fit it and calibrate it."""
    sample = folds.sample
    require_room(*sample.X.shape)
    search = ClassSearch(folds, menu, priors)
    recipe, held_out = search.run()
    whole, ledger = search.whole, search.ledger

    view = whole.view(recipe, None if menu.n_components is None else recipe.n_components)
    rule: GaussianRule | Spline
    if recipe.rule == "spline":
        n_centres = final_centres(spline_centres(recipe.n_components))
        rule = whole.spline(view, (recipe.smoothing,), FINAL_ROWS, n_centres)
    else:
        rule = GaussianRule.of(view.moments, recipe.rule, view.lifts)
    projected = view.projected()
    own_order = recipe.order == "eigenvalue"
    scores = f_statistic(projected) if own_order else score(projected, recipe.order)
    chance = float(ledger.means(ledger.reported)[0])
    return Tuned(
        components=widen(view.directions, view.columns, sample.X.shape[1]),
        mean=whole.mean,
        sd=np.sqrt(whole.columns.eigenvalues),
        ranking=Ranking(scores, view.places + 1, projected, whole.slicing, sample.weighting),
        rule=rule,
        calibration=search.judge.calibrate(held_out, search.trust),
        results=_results(search),
        chosen=ledger.candidates.index(recipe) - 1,
        loss=ledger.bias_corrected_loss() if search.trust > 0.5 else chance,
        chance_loss=chance,
        has_signal=search.trust > 0.5,
    )


def _rule_name(rule: Rule) -> str:
    return rule if rule == "spline" else {0.0: "lda", 1.0: "qda"}.get(rule, "blend")


def _results(search: ClassSearch) -> dict[str, NDArray[Any]]:
    ledger = search.ledger
    recipes = [recipe for recipe in ledger.candidates if recipe is not None]
    columns: dict[str, Any] = {
        "screening": [r.screen.count or search.n_columns for r in recipes],
        "screened_by": ["none" if r.screen.count is None else r.screen.by for r in recipes],
        "shrinkage": [r.shrinkage for r in recipes],
        "averaged": [len(r.members) or 1 for r in recipes],
        "kernel": [r.kernel for r in recipes],
        "order": [r.order if isinstance(r.order, str) else "custom" for r in recipes],
        "n_components": [r.n_components for r in recipes],
        "rule": [_rule_name(r.rule) for r in recipes],
        "blend": [np.nan if r.rule == "spline" else r.rule for r in recipes],
        "smoothing": [r.smoothing or np.nan for r in recipes],
        "log_loss": ledger.means(ledger.losses)[1:],
        "error": ledger.means(ledger.reported)[1:],
        "cost": ledger.costs[1:] - ledger.costs[1:].min(),
    }
    return {name: np.asarray(values) for name, values in columns.items()}
