"""Build a model from a command's options: a tuned fit, or a named method behind a Preparer."""

import json
from dataclasses import dataclass
from typing import Any

import click
from sklearn.pipeline import Pipeline, make_pipeline

from ordsdr.cli.messages import note, spell
from ordsdr.errors import Setting
from ordsdr.io.datasets.dataset import Dataset
from ordsdr.io.datasets.plan import Roles
from ordsdr.preparation import Preparer, read_columns
from ordsdr.registry import estimator_class

PARTIAL = {"sir": "partial-sir", "save": "partial-save"}
# The parameters of the Preparer that --set reaches.
_PREPARING = ("skew", "counts")


@dataclass(frozen=True)
class Tuning:
    """The options that set an estimator's parameters; None leaves its default."""

    n_components: Any
    n_slices: int | str | None
    shrinkage: float | str | None
    standardize: bool | None
    order: str | None = None
    max_features: int | str | None = None
    seed: int = 0
    settings: tuple[str, ...] = ()

    def parameters(self) -> dict[str, Any]:
        """Give the parameters that have an option of their own and were set."""
        names = ("n_components", "n_slices", "shrinkage", "standardize", "order", "max_features")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def default_method(tuning: Tuning, roles: Roles) -> str:
    """Give ``auto``, or with a note the method that an option calls for."""
    given = [name for name, value in tuning.parameters().items() if value != "auto"]
    given += [setting.partition("=")[0] for setting in tuning.settings] + ["by"] * bool(roles.by)

    def lacks(method: str) -> list[str]:
        known = {*estimator_class(method)().get_params(), *_PREPARING}
        return [name for name in given if name not in known]

    if not (foreign := lacks("auto")):
        return "auto"
    # Where none takes them all, the default's refusal lists what it does take.
    method = "sir" if roles.by else next((m for m in ("dr", "classifier") if not lacks(m)), "auto")
    if method != "auto":
        note(
            f"Using --method {method}, since {spell(Setting(foreign[-1]))} does not apply to auto."
        )
    return method


def make_model(method: str, tuning: Tuning, roles: Roles, strict: bool = True) -> Pipeline:
    """Build a method's two steps; an option that it lacks is refused only if ``strict``."""
    if roles.by:
        method = PARTIAL.get(method, method)
        if method not in PARTIAL.values():
            raise click.UsageError(f"--by works with --method sir or save, not {method}.")
    elif method in PARTIAL.values():
        raise click.UsageError(f"{method} needs --by COLUMN, the groups to leave unreduced.")
    model = make_pipeline(Preparer(), estimator_class(method)())
    known, given = [*model[-1].get_params(), *_PREPARING], tuning.parameters()
    for name, value in given.items():
        if strict and name not in known and (value != "auto" or name == "max_features"):
            raise click.UsageError(f"{spell(Setting(name))} does not apply to the method {method}.")
    given |= {"response": roles.response, "weighting": roles.weighting, "random_state": tuning.seed}
    for name, equals, text in (setting.partition("=") for setting in tuning.settings):
        if not equals or name not in known:
            raise click.UsageError(
                f"--set takes NAME=VALUE, and the names for {method} are {', '.join(known)}."
            )
        given[name] = _literal(text)
    for step in model:
        step.set_params(**{name: given[name] for name in given.keys() & step.get_params()})
    return model


def preparer_for(data: Dataset) -> Preparer:
    """Make the preparer that the options ask for; it keeps an identifier that --columns names."""
    roles, keep = data.plan.roles, []
    if roles.columns:
        keep = data.X.columns[read_columns(data.X).layout.is_identifier].tolist()
    return Preparer(adjust=[*roles.adjust] or None, keep=keep or None, weighting=roles.weighting)


def for_columns(model: Pipeline, data: Dataset) -> Any:
    """Tell a model which of the table's columns the options named, and return the one to fit."""
    preparer, estimator, given = model[0], model[-1], preparer_for(data)
    if "prepare" in estimator.get_params():  # A tuned fit chooses one unless it is given.
        is_given = given.keep or (preparer.skew, preparer.counts) != (given.skew, given.counts)
        prepare = preparer.set_params(keep=given.keep) if is_given else "auto"
        return estimator.set_params(prepare=prepare, adjust=given.adjust)
    preparer.set_params(adjust=given.adjust, keep=given.keep, weighting=given.weighting)
    if by := data.plan.roles.by:
        preparer.set_output(transform="pandas")
        estimator.set_params(by=list(by))
    return model


def _literal(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
