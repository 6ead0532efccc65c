"""Build an estimator from a command's options."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import click

from ordsdr.io.datasets.plan import Plan
from ordsdr.registry import estimator_class

OPTIONS = {
    "n_components": "--components",
    "n_slices": "--slices",
    "order": "--order",
    "response": "--response",
    "shrinkage": "--shrinkage",
    "standardize": "--standardize",
}
PARTIAL = {"sir": "partial-sir", "save": "partial-save"}


def make_model(
    method: str,
    parameters: Mapping[str, Any],
    seed: int,
    settings: Iterable[str] = (),
    strict: bool = True,
) -> Any:
    """Build a method's estimator from the options that were given, and any ``NAME=VALUE``.

    An option that the method does not have is refused, or with ``strict=False`` ignored.
    """
    if parameters.get("by"):
        method = PARTIAL.get(method, method)
        if method not in PARTIAL.values():
            raise click.UsageError(f"--by works with --method sir or save, not {method}.")
    elif method in PARTIAL.values():
        raise click.UsageError(f"{method} needs --by COLUMN, the groups to leave unreduced.")
    model = estimator_class(method)()
    known = model.get_params()
    given = {name: value for name, value in parameters.items() if value not in (None, ())}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or name not in known:
            raise click.UsageError(
                f"--set takes NAME=VALUE, and the names for {method} are {', '.join(known)}."
            )
        given[name] = _literal(value)
    for name in given.keys() - known.keys():
        if given.pop(name) != "auto" and strict:
            raise click.UsageError(f"{OPTIONS[name]} does not apply to the method {method}.")
    return model.set_params(**({"random_state": seed} if "random_state" in known else {}) | given)


def for_columns(model: Any, plan: Plan) -> Any:
    """Point a partial method at the encoded columns that ``--by`` became."""
    kept = [
        name for column in plan.predictors if column.name in plan.by for name in column.features
    ]
    return model.set_params(by=kept) if kept else model


def _literal(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
