"""A tuned fit in words: what it found, how well that predicts, and what the search chose."""

from typing import Any

import numpy as np
import pandas as pd

from ordsdr.core.search.tuned import Tuned
from ordsdr.estimators.base.summary import summarise
from ordsdr.estimators.inference.arguments import column_names
from ordsdr.wording import counted

# The columns of cv_results_ that measure a candidate; the others describe it.
_MEASURES = ("log_loss", "error", "mse", "r2", "cost", "weight")
_NAMED_COLUMNS = 5
_METHODS = {
    "ridge": "a penalised linear fit",
    "moments": "a moment method",
    "index": "a moment method, refined against the loss",
    "metric": "a smooth fit in a learned metric",
    "columns": "a smooth fit of the columns",
}


def chosen_settings(tuned: Tuned) -> dict[str, Any]:
    """Return the settings of the candidate with the most weight, and how many are averaged."""
    row = {name: column[tuned.chosen].item() for name, column in tuned.results.items()}
    row["n_components"] = len(tuned.components)
    if "weight" in row:
        row["averaged"] = int(np.count_nonzero(tuned.results["weight"]))
    return {k: v for k, v in row.items() if k not in _MEASURES and not pd.isna(v)}


def held_out_r2(loss: Any, chance_loss: float) -> Any:
    """Return the share of the squared error of chance that is saved."""
    return 1 - loss / chance_loss if chance_loss else 0 * loss


def summary_of(model: Any) -> pd.DataFrame:
    """Tabulate the directions, over a few lines of conclusion."""
    tuned, chosen = model._fitted(), model.best_params_
    order = getattr(model, "order", "auto")
    if isinstance(order, list | tuple):
        order = chosen.get("order", "auto")
    lines = {"preparation": chosen.get("preparation", "none"), "method": _method(tuned, chosen)}
    lines |= {"dimension": len(tuned.components), **_held_out(tuned)}
    if tuned.response == "times":
        lines["response"] = "censored times"
    elif tuned.response == "several":
        lines["response"] = "several, each on the scale of its standard deviation"
    lines["signal"] = "yes" if tuned.has_signal else "none found on held-out rows"
    if tuned.importances is not None and tuned.importances.any():
        lines["signal mainly in"] = _leading(column_names(model), tuned.importances)
    table = summarise(tuned.ranking, len(tuned.components), order, **lines)
    table["rank"] = np.arange(1, len(table) + 1)
    return table


def _method(tuned: Tuned, chosen: dict[str, Any]) -> str:
    if chosen.get("averaged", 1) > 1:
        used = pd.DataFrame(tuned.results).query("weight > 0")
        are_lines = ((used["method"] == "ridge") | (used["rule"] == "logistic")).all()
        return f"an average of {len(used)} {'penalised linear fits' if are_lines else 'predictors'}"
    method = chosen.get("method", "moments")
    words = _METHODS[method]
    if method == "moments" and "kernel" in chosen:
        words += f" ({chosen['kernel']})"
    elif chosen.get("rule") == "logistic":
        words = "logistic regression"
    if chosen.get("screened_by", "none") != "none":
        words += f", on {counted(chosen['screening'], 'screened column')}"
    return words


def _held_out(tuned: Tuned) -> dict[str, str]:
    if tuned.response == "times":
        return {"held-out concordance": f"{1 - tuned.loss:.3g}"}
    if tuned.calibration is None:
        return {"held-out R2": f"{held_out_r2(tuned.loss, tuned.chance_loss):.3g}"}
    lines = {"held-out error": f"{tuned.loss:.3g} (against {tuned.chance_loss:.3g} by chance)"}
    if tuned.has_signal and np.isfinite(tuned.auc):
        lines["held-out AUC"] = f"{tuned.auc:.3g}"
    return lines


def _leading(names: Any, importances: Any) -> str:
    """Name the columns that matter most, down to a tenth of the first one's importance."""
    top = np.argsort(-importances, kind="stable")[:_NAMED_COLUMNS]
    top = top[importances[top] >= 0.1 * importances.max()]
    return ", ".join(f"{names[j]} ({importances[j]:.0%})" for j in top)
