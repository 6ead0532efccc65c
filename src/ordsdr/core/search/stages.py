"""Try the candidates in stages, each of which builds on the best so far."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.choice import Choice, choose
from ordsdr.core.search.families.baseline import WithBaseline, split_off
from ordsdr.core.search.families.index import Index
from ordsdr.core.search.families.likelihood import Likelihood
from ordsdr.core.search.families.metric import Metric
from ordsdr.core.search.families.moments import Moments
from ordsdr.core.search.families.network import Neural
from ordsdr.core.search.families.process import Process
from ordsdr.core.search.families.ridge import Ridge
from ordsdr.core.search.families.separate import Separate
from ordsdr.core.search.families.thresholds import Thresholds
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan, SearchSpace
from ordsdr.core.search.trials import Entry, Trials

FAMILIES: tuple[type[Candidate], ...] = (
    Likelihood,
    Moments,
    Metric,
    Thresholds,
    Process,
    Index,
    Neural,
    Separate,
)
"""Those that follow ridge, in the order in which they are tried."""


def search(trials: Trials, space: SearchSpace, progress: Callable[[float], None]) -> Choice:
    """Try the candidates of the search space, and choose.

    Where a few extreme values hold most of y's variance, they would decide between directions by
    luck. The directions are then chosen with y's tails drawn in, and only their rule with y itself.
    """
    if space.baseline:
        return _search_beside_baseline(trials, space)
    tamed = None if space.averages else trials.response.with_tails_drawn_in()
    judges = trials if tamed is None else trials.of(tamed)
    k = _best_preparation(judges, space)
    progress(0.3)
    plan = _plan(judges, k, space)
    _try_the_rest(judges, k, plan, progress)
    first = choose(judges, k, plan)
    if tamed is None:
        return first
    kept = _without_rule(first.entries[int(first.weights.argmax())].candidate)
    trials.run(k, [own.candidate for own in first.entries if _without_rule(own.candidate) == kept])
    return choose(trials, k, plan)


def _search_beside_baseline(trials: Trials, space: SearchSpace) -> Choice:
    """Try the baseline alone and with each line of the other columns, under every preparation."""
    plans = []
    for k in range(len(trials.preparations.names)):
        training = trials.folds(k)[0].training
        rest = split_off(training, space.baseline).rest
        plans.append(Plan(space, rest or training, trials.response))
        found = WithBaseline.proposals(plans[k], plans[k].screen(None))
        trials.run(k, found if rest else found[:1])
        trials.forget_rows(but=[best := trials.ranked()[0].preparation])
    return choose(trials, best, plans[best])


def _without_rule(own: Candidate) -> tuple[object, ...]:
    return own.kind, own.screen, own.n_components


def _scouts(plan: Plan) -> list[Candidate]:
    """List the cheapest curves, by which two preparations can be compared."""
    found: list[Candidate] = []
    for screen in plan.curve_screen:
        width = plan.width(screen)
        if plan.response.is_classes and (plan.asked or 2) <= constants.INDEX_DIMENSIONS[0]:
            found += [
                Neural(screen, min(plan.asked or 2, width), "network", stage, True)
                for stage in range(2)
            ]
        else:
            found.append(Metric(screen, min(plan.asked or width, width), "process"))
    return found


def _plan(trials: Trials, preparation: int, space: SearchSpace) -> Plan:
    return Plan(space, trials.folds(preparation)[0].training, trials.response)


def _best_preparation(trials: Trials, space: SearchSpace) -> int:
    """Compare the preparations by ridge, and the two best of them by a cheap curve too."""
    for k in range(1 if space.names_a_method else len(trials.preparations.names)):
        plan = _plan(trials, k, space)
        found = Ridge.proposals(plan, Screen())
        trials.run(k, [own for own in found if plan.is_cheap(own.screen)] or found)
    # There are no entries if ridge has no room for the columns that the user fixed.
    kept = list(dict.fromkeys(entry.preparation for entry in trials.ranked()))[:2] or [0]
    # An average can bend each column itself. A few directions need the scale that suits curves.
    if len(kept) > 1 and not space.averages and plan.room == plan.p:
        trials.forget_rows(but=kept)
        for k in kept:
            trials.run(k, _scouts(_plan(trials, k, space)))
        kept = [trials.ranked()[0].preparation]
    trials.forget_rows(but=kept[:1])
    return kept[0]


def _try_the_rest(trials: Trials, k: int, plan: Plan, progress: Callable[[float], None]) -> None:
    """Try lines and moment methods, then curves, then their sequels and other dimensions."""

    def offered(screen: Screen, *methods: str) -> list[Candidate]:
        families = [own for own in FAMILIES if own.method in methods]
        found = [own for family in families for own in family.proposals(plan, screen)]
        return [own for own in found if own.is_allowed(plan)]

    screen = _best_screen(trials, k, plan)
    if trials.run(k, offered(screen, "ridge", "moments")):
        screen = trials.ranked(k)[0].candidate.screen  # which shows whether spreads matter
    if isinstance(best := trials.ranked(k)[0].candidate, Moments):
        trials.run(k, best.variations(plan))
    progress(0.5)
    curves = offered(screen, "metric", "columns", "index")
    trials.run(k, [own for own in curves if plan.comes_first(own.n_components, own.screen)])
    progress(0.8)
    leader = min(trials.ranked(k), key=lambda own: own.loss).candidate
    if Neural in FAMILIES and (plan.goes_deep or leader.splines or leader.method == "metric"):
        trials.run(k, Neural.deeper(plan))
    while trials.run(k, _sequels(trials, k)) or trials.run(k, _resized(trials, k, curves)):
        pass


def _sequels(trials: Trials, k: int) -> list[Candidate]:
    """List the next stage of each fit that would take the lead if it gained twice as much again."""
    entries = [own for own in trials.entries if own.preparation == k]
    costs = trials.costs(entries).round(3)
    lineages: dict[Candidate, list[int]] = defaultdict(list)
    for place, own in enumerate(entries):
        lineages[own.candidate.lineage].append(place)
    return [
        sequel
        for before, last in (own[-2:] for own in lineages.values() if len(own) > 1)
        if costs[last] - 2 * (costs[before] - costs[last]) < costs.min()
        and (sequel := entries[last].candidate.sequel())
    ]


def _resized(trials: Trials, k: int, curves: list[Candidate]) -> list[Candidate]:
    """List the curves with up to twice the directions of the best straight fit, or a line's own."""
    leader = min(trials.ranked(k), key=lambda own: own.candidate.splines).candidate
    most = leader.n_components * (1 if leader.method == "ridge" else 2)
    return [own for own in curves if own.n_components <= most]


def _best_screen(trials: Trials, k: int, plan: Plan) -> Screen:
    """Try ridge on the costly screens too, unless more columns already hurt; return the best."""

    def ridge_entries() -> list[Entry]:
        return [own for own in trials.ranked(k) if own.candidate.method == "ridge"]

    if not (tried := ridge_entries()):
        return Screen()
    widest = max(tried, key=lambda own: plan.width(own.candidate.screen))
    if np.ptp(trials.costs([tried[0], widest])) < constants.WIDENING:
        trials.run(k, Ridge.proposals(plan, Screen()))
    return ridge_entries()[0].candidate.screen
