"""Build an estimator from a command's options."""

import json
from dataclasses import dataclass
from typing import Any

import click

from ordsdr.cli.messages import spell
from ordsdr.errors import Setting
from ordsdr.io.datasets.plan import Plan, Roles
from ordsdr.registry import estimator_class

PARTIAL = {"sir": "partial-sir", "save": "partial-save"}


@dataclass(frozen=True)
class Tuning:
    """The options that set an estimator's parameters; None leaves its default."""

    n_components: int | str | None
    n_slices: int | str | None
    shrinkage: float | str | None
    standardize: bool | None
    order: str | None = None
    seed: int = 0
    settings: tuple[str, ...] = ()

    def parameters(self) -> dict[str, Any]:
        """Give the parameters that have an option of their own and were set."""
        names = ("n_components", "n_slices", "shrinkage", "standardize", "order")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def make_model(method: str, tuning: Tuning, roles: Roles, strict: bool = True) -> Any:
    """Build a method's estimator; an option that it lacks is refused only if ``strict``."""
    if roles.by:
        method = PARTIAL.get(method, method)
        if method not in PARTIAL.values():
            raise click.UsageError(f"--by works with --method sir or save, not {method}.")
    elif method in PARTIAL.values():
        raise click.UsageError(f"{method} needs --by COLUMN, the groups to leave unreduced.")
    model = estimator_class(method)()
    known, given = model.get_params(), tuning.parameters()
    for name, value in given.items():
        if strict and name not in known and value != "auto":
            raise click.UsageError(f"{spell(Setting(name))} does not apply to the method {method}.")
    given |= {"response": roles.response, "random_state": tuning.seed}
    for name, equals, text in (setting.partition("=") for setting in tuning.settings):
        if not equals or name not in known:
            raise click.UsageError(
                f"--set takes NAME=VALUE, and the names for {method} are {', '.join(known)}."
            )
        given[name] = _literal(text)
    return model.set_params(**{name: given[name] for name in given.keys() & known.keys()})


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
