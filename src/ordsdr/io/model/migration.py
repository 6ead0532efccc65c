"""Bring the header of an older model file up to the present format, one step at a time.

A step edits the header in place, before any object is built from it. Arrays, tuples and mappings
are there as they were saved, and each record is a :class:`Stored`. Steps run in the order in
which they stand here. They spell out what the old format held, and call no fitting code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.methods.kernel_sir import KernelMap, KernelScores
from ordsdr.core.rules.spline import Spline
from ordsdr.core.search.tuning import Tuned

VERSION = 3
FIRST_WITH_DIGEST = 2

Header: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Header], None]

_STEPS: dict[int, list[Step]] = {version: [] for version in range(1, VERSION)}


@dataclass
class Stored:
    """A record as a file holds it: its name in ``RECORDS``, and its fields by their stored keys."""

    name: str
    fields: dict[str, Any]


def migrate(header: Header) -> None:
    """Run every step from the header's own format onwards."""
    for version in range(header["version"], VERSION):
        for step in _STEPS[version]:
            step(header)


def _from_format(version: int) -> Callable[[Step], None]:
    """Make a function one of the steps that lead from ``version`` to the next."""
    return _STEPS[version].append


def _records(value: Any, name: str) -> Iterator[Stored]:
    """Yield the records of one name anywhere in ``value``, inner ones first, to be edited."""
    parts = value.fields if isinstance(value, Stored) else value
    if isinstance(parts, dict | list | tuple):
        for part in list(parts.values() if isinstance(parts, dict) else parts):
            yield from _records(part, name)
    if isinstance(value, Stored) and value.name == name:
        yield value


def _stored(name: str, /, **fields: Any) -> Stored:
    return Stored(name, fields)


def _ensemble_of(rule: Stored, n_scores: int, offset: FloatArray) -> Stored:
    """Return the ensemble that gives ``offset + rule(scores)``."""
    term = _stored("term", inputs=np.eye(n_scores), rule=rule, weight=1.0)
    ones = np.ones(len(offset))
    return _stored("ensemble", terms=(term,), offset=offset, scale=ones, least=-np.inf * ones)


class KernelMapOfRows(KernelMap):
    """A map whose landmarks are training rows, as they were in format 1."""


class SplineOfRows(Spline):
    """A spline whose centres may be training rows' scores, as they were in format 1."""


def holds_rows(result: object) -> bool:
    """Say whether a fit came from a file that stored training rows or their scores."""
    if isinstance(result, Tuned):
        return any(isinstance(term.rule, SplineOfRows) for term in result.rule.terms)
    return isinstance(result, KernelScores) and isinstance(result.map, KernelMapOfRows)


@_from_format(1)
def _move_lifts_to_the_offset(header: Header) -> None:
    """Format 1 added ``lifts`` to a normal rule's log-likelihoods, once for each score."""
    for tuned in _records(header, "tuned"):
        if (rule := tuned.fields["rule"]).name == "gaussian_rule":
            n_scores, lifts = rule.fields["means"].shape[1], rule.fields.pop("lifts")
            normal = Stored("normal_rule", rule.fields)
            tuned.fields["rule"] = _ensemble_of(normal, n_scores, lifts * n_scores)


@_from_format(1)
def _prepare_as_the_command_did(header: Header) -> None:
    """Format 1 had no preparation: the command gave each level an indicator before the fit.

    A gap or a new level, which had no result, gets the training mean.
    """
    header["preparation"] = None
    if (encoding := header["encoding"]) is None:
        return
    holders = ("tuned", "reduction", "kernel_map")
    mean = next(own for name in holders for own in _records(header, name)).fields["mean"]
    columns = [{"name": c, "levels": []} if isinstance(c, str) else c for c in encoding["columns"]]
    widths = np.array([len(column["levels"]) for column in columns])
    starts = np.cumsum(np.r_[0, widths.clip(1)])
    codings = []
    for j in np.flatnonzero(widths).tolist():
        levels, shares = np.array(columns[j]["levels"], object), mean[starts[j] : starts[j + 1]]
        table = np.vstack([np.eye(len(shares)), shares, shares])
        coding = {"source": j, "levels": levels, "table": table, "suffixes": "=" + levels}
        codings.append(Stored("level_coding", coding))
        columns[j].update(kind="category", levels=[])  # its levels had no declared order
    names = np.array([column["name"] for column in columns], dtype=object)
    kinds = np.where(widths, 1, 0)  # levels, or numbers
    fill = mean[starts[:-1][widths == 0]]
    kept, far = np.arange(len(fill)), np.full(len(fill), np.inf)
    preparation = _stored(
        "preparation",
        layout=_stored(
            "layout", names=names, kinds=kinds, is_identifier=kinds < 0, is_sparse=False
        ),
        options=_stored(
            "options", skew="keep", counts=None, adjust=None, keep=None, weighting="relative"
        ),
        limits=_stored("limits", lower=-far, upper=far, low=fill, high=fill, fill=fill, floor=fill),
        kept=kept,
        filled=kept[:0],
        marked=kept[:0],
        codings=tuple(codings),
        log_counts=None,
        normal_scores=None,
        adjustment=None,
    )
    pipeline = {"steps": ["preparer", "model"], "preparation": preparation, "output": "pandas"}
    header["command_pipeline"] = pipeline


# A model of format 1 could be saved again in format 2, with the gaps that the next three fill.


@_from_format(2)
def _mark_what_holds_rows(header: Header) -> None:
    """Format 1 took a kernel's landmarks, and the centres of a lone spline, from the rows."""
    for kernel_map in _records(header, "kernel_map"):
        if kernel_map.fields.pop("holds_rows", True):
            kernel_map.name = "kernel_map_of_rows"
    for tuned in _records(header, "tuned"):
        if (rule := tuned.fields["rule"]).name == "spline":
            n_centres, n_scores = rule.fields["basis"].fields["centres"].shape
            rule.name = "spline_of_rows" if n_centres else "spline"
            offset = np.zeros(len(rule.fields["intercept"]))
            tuned.fields["rule"] = _ensemble_of(rule, n_scores, offset)


@_from_format(2)
def _name_the_response(header: Header) -> None:
    """Format 1 fitted classes or one number, and measured no importances."""
    for tuned in _records(header, "tuned"):
        if tuned.fields.get("response") is None:
            tuned.fields["response"] = "classes" if tuned.fields["calibration"] else "numbers"
            tuned.fields["importances"] = np.full(header["n_features"], np.nan)


@_from_format(2)
def _complete_the_candidates(header: Header) -> None:
    """Format 1 prepared nothing and used one candidate. Its regressor screened by spread."""
    for tuned in _records(header, "tuned"):
        results = tuned.fields["results"]
        if "weight" not in results:
            widths = results["screening"]
            results["preparation"] = np.full(len(widths), "none")
            results["weight"] = 1.0 * (np.arange(len(widths)) == tuned.fields["chosen"])
            results.setdefault("method", np.full(len(widths), "moments"))
            is_screened = widths < widths.max()
            results.setdefault("screened_by", np.where(is_screened, "spread", "none"))


@_from_format(2)
def _keep_one_schema(header: Header) -> None:
    """Format 2 had a kind for day-first dates, and left a file's units with the command."""
    encoding = header["encoding"] or {}
    columns = encoding.pop("columns", ())
    units = {own["name"]: own["unit"] for own in columns if isinstance(own, dict) and own["unit"]}
    if encoding:
        notation: Header = {"decimal": None, "missing": [], "encoding": None, "is_turned": False}
        encoding.setdefault("notation", notation)
    for preparation in _records(header, "preparation"):
        layout = preparation.fields.pop("layout").fields
        names, kinds = layout["names"], layout["kinds"]
        named = enumerate(() if names is None else names)
        spellings = {j: _stored("spelling", unit=units[name]) for j, name in named if name in units}
        for coding in _records(preparation, "date_coding"):
            j, year = coding.fields["source"], 1970 + int(coding.fields["middle"] // 365.25)
            spellings[j] = _stored("spelling", day_first=bool(kinds[j] == 3), middle_year=year)
        roles = layout.pop("is_identifier").astype(np.int8)
        layout.update(kinds=np.minimum(kinds, 2), roles=roles, spellings=spellings)
        preparation.fields["schema"] = Stored("schema", layout)


@_from_format(2)
def _swap_no_value(header: Header) -> None:
    """Format 2 replaced gross cells. They now keep their values, but for a negative count."""
    for preparation in _records(header, "preparation"):
        limits, counts = preparation.fields["limits"].fields, preparation.fields["log_counts"]
        del limits["low"], limits["high"]
        far = np.full(len(limits["fill"]), np.inf)
        limits.update(least=-far, most=far)
        if counts:
            limits["least"][counts.fields["columns"]] = limits["lower"][counts.fields["columns"]]
        preparation.fields["options"].fields["outliers"] = "keep"


@_from_format(2)
def _gather_the_figures(header: Header) -> None:
    """Format 2 kept losses: the error rate, the squared error, or 1 less the concordance."""
    for tuned in _records(header, "tuned"):
        old, kind = tuned.fields, tuned.fields["response"]
        losses = np.array([old.pop(key, np.nan) for key in ("loss", "linear_loss", "chance_loss")])
        table = {"r2": 1 - losses / losses[2] if losses[2] else 0 * losses, "rmse": np.sqrt(losses)}
        areas = np.array([old.pop("auc", np.nan), old.pop("linear_auc", np.nan), 0.5])
        if kind == "classes":
            table = {"error": losses, "auc": areas} if np.isfinite(areas[0]) else {"error": losses}
        elif kind == "times":
            table = {"concordance": 1 - losses}
        elif kind == "several":
            del table["rmse"]
        own, linear, chance = ({name: float(table[name][k]) for name in table} for k in range(3))
        old["figures"] = _stored(
            "figures",
            metric=next(iter(table)),
            values=own,
            std_errors={},
            chance=chance,
            has_signal=old.pop("has_signal"),
            rivals={"linear": _stored("rival", values=linear)} if np.isfinite(losses[1]) else {},
        )
