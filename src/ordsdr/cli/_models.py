"""Between a command's options and an estimator's parameters, in both directions."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

import ordsdr
from ordsdr.io.plan import Plan
from ordsdr.registry import estimator_class

_OPTIONS = {
    "n_components": "--components",
    "n_slices": "--slices",
    "order": "--order",
    "response": "--response",
    "shrinkage": "--shrinkage",
    "standardize": "--standardize",
    "sample_weight": "--weights",
    "groups": "--groups",
}
_PARTIAL = {"sir": "PartialSIR", "save": "PartialSAVE"}
_PARAMETER = re.compile(rf"\b({'|'.join(_OPTIONS)})=(?:'(\w+)'|\"(\w+)\"|(None|[\d.]*\d))")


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
    if parameters.get("by") and method not in _PARTIAL:
        raise click.UsageError(f"--by works with --method sir or save, not {method}.")
    model = (
        getattr(ordsdr, _PARTIAL[method])() if parameters.get("by") else estimator_class(method)()
    )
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
            raise click.UsageError(f"{_OPTIONS[name]} does not apply to the method {method}.")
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


def _reworded(message: object) -> str:
    def option(match: re.Match[str]) -> str:
        value = match[2] or match[3] or match[4]
        return f"no {_OPTIONS[match[1]]}" if value == "None" else f"{_OPTIONS[match[1]]} {value}"

    text = _PARAMETER.sub(option, str(message))
    return re.sub(r"(?<=[Uu]se )SDR(\w+)", lambda match: f"--method {match[1].lower()}", text)


@contextmanager
def in_option_words() -> Iterator[None]:
    """Make an estimator's errors and warnings say ``--components 3`` for ``n_components=3``."""
    show = warnings.showwarning

    def show_reworded(message: Warning | str, *where: Any) -> None:
        show(_reworded(message), *where)

    with warnings.catch_warnings():
        warnings.showwarning = show_reworded  # type: ignore[assignment]
        try:
            yield
        except ValueError as error:
            raise ValueError(_reworded(error)) from error
