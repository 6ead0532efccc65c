"""Try the candidates in stages, each of which builds on the best so far."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordsdr.core.search import constants
from ordsdr.core.search.choice import Choice, choose
from ordsdr.core.search.families import curves, moments
from ordsdr.core.search.families.ridge import is_cheap, ridges
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import Plan, SearchSpace
from ordsdr.core.search.trials import Entry, Trials


def search(trials: Trials, space: SearchSpace, progress: Callable[[float], None]) -> Choice:
    """Try the candidates of the search space, and choose.

    Where a few extreme values hold most of y's variance, they would decide between directions by
    luck. The directions are then chosen with y's tails drawn in, and only their rule with y itself.
    """
    tamed = None if space.averages else trials.response.with_tails_drawn_in()
    judges = trials if tamed is None else trials.of(tamed)
    k = _best_preparation(judges, space)
    progress(0.3)
    plan = _plan(judges, k, space)
    _try_the_rest(judges, k, plan, progress)
    first = choose(judges, k, plan)
    if tamed is None:
        return first
    kept = replace(first.entries[int(first.weights.argmax())].candidate, penalty=0.0, shrinkage=0.0)
    rules = [own.candidate for own in first.entries]
    trials.run(k, [own for own in rules if replace(own, penalty=0.0, shrinkage=0.0) == kept])
    return choose(trials, k, plan)


def _plan(trials: Trials, preparation: int, space: SearchSpace) -> Plan:
    return Plan(space, trials.folds(preparation)[0].training, trials.response)


def _best_preparation(trials: Trials, space: SearchSpace) -> int:
    """Compare the preparations by ridge, and the two best of them by a cheap curve too."""
    for k in range(1 if space.names_a_method else len(trials.preparations.names)):
        plan = _plan(trials, k, space)
        found = ridges(plan)
        trials.run(k, [own for own in found if is_cheap(plan, own)] or found)
    # There are no entries if ridge has no room for the columns that the user fixed.
    kept = list(dict.fromkeys(entry.preparation for entry in trials.ranked()))[:2] or [0]
    # An average can bend each column itself. A few directions need the scale that suits curves.
    if len(kept) > 1 and not space.averages and plan.room == plan.p:
        trials.forget_rows(but=kept)
        for k in kept:
            trials.run(k, curves.scouts(_plan(trials, k, space)))
        kept = [trials.ranked()[0].preparation]
    trials.forget_rows(but=kept[:1])
    return kept[0]


def _try_the_rest(trials: Trials, k: int, plan: Plan, progress: Callable[[float], None]) -> None:
    """Try the moment methods on ridge's best screen, then curves, then lighter penalties."""
    trials.run(k, moments.methods(plan, _best_screen(trials, k, plan)))
    progress(0.5)
    best = trials.ranked(k)[0].candidate
    trials.run(k, moments.variations(plan, best) + curves.curves(plan, best))
    progress(0.9)
    while trials.run(k, curves.sequels([entry.candidate for entry in trials.ranked(k)])):
        pass


def _best_screen(trials: Trials, k: int, plan: Plan) -> Screen:
    """Try ridge on the costly screens too, unless more columns already hurt; return the best."""

    def ridge_entries() -> list[Entry]:
        return [own for own in trials.ranked(k) if own.candidate.method == "ridge"]

    if not (tried := ridge_entries()):
        return Screen()
    widest = max(tried, key=lambda own: plan.width(own.candidate.screen))
    if np.ptp(trials.table([tried[0], widest]).costs[1:]) < constants.WIDENING:
        trials.run(k, ridges(plan))
    return ridge_entries()[0].candidate.screen
