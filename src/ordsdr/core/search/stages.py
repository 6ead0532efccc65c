"""Try the candidates in stages, each of which builds on the best so far."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordsdr.core.search.choosing import Choice, choose
from ordsdr.core.search.plan import Plan
from ordsdr.core.search.screening import Screen
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.trials import Trials


def search(trials: Trials, space: SearchSpace, progress: Callable[[float], None]) -> Choice:
    """Try the candidates of the search space, and choose.

    Where a few extreme values hold most of y's variance, they would decide between directions by
    luck. The directions are then chosen with y's tails drawn in, and only their rule with y itself.
    """
    tamed = None if space.averages else trials.response.with_tails_drawn_in()
    if tamed is None:
        return choose(trials, space, _try_all(trials, space, progress))
    others = trials.of(tamed)
    first = choose(others, space, _try_all(others, space, progress))
    chosen = first.members[0][0]
    kept = replace(chosen.candidate, penalty=0.0, shrinkage=0.0)
    rules = [
        own.candidate
        for own in first.entries
        if own.preparation == chosen.preparation
        and replace(own.candidate, penalty=0.0, shrinkage=0.0) == kept
    ]
    trials.run(chosen.preparation, rules)
    plan = Plan(space, trials.folds(chosen.preparation)[0].training, trials.response)
    return replace(choose(trials, space, {chosen.preparation: plan}), trust=first.trust)


def _try_all(
    trials: Trials, space: SearchSpace, progress: Callable[[float], None]
) -> dict[int, Plan]:
    """Try ridge under every preparation and all else under the best; return the plans of those."""
    plans: dict[int, Plan] = {}
    leaders: dict[int, Screen] = {}
    for k in range(1 if space.names_a_method else len(trials.preparations.names)):
        plans[k] = Plan(space, trials.folds(k)[0].training, trials.response)
        trials.run(k, plans[k].linear())
    costs = trials.table(trials.entries).costs[1:]
    for place in np.argsort(costs.round(3), kind="stable").tolist():
        leaders.setdefault(
            trials.entries[place].preparation, trials.entries[place].candidate.screen
        )
    leaders = leaders or {0: Screen()}  # ridge has no room for the columns that the user fixed
    # An average can bend each column itself. A few directions need the scale that suits curves.
    kept = list(leaders)[: 1 if space.averages or plans[0].room < plans[0].p else 2]
    trials.forget_rows(but=kept)
    for done, k in enumerate(kept):
        progress((0.3 + done) / len(kept))
        trials.run(k, plans[k].moments(leaders[k]))
        own = [entry for entry in trials.entries if entry.preparation == k]
        best = own[int(trials.table(own).costs[1:].round(3).argmin())]
        trials.run(k, plans[k].variations(best.candidate) + plans[k].curves())
    return {k: plans[k] for k in kept}
