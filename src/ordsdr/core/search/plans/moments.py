"""The candidates whose directions are those of a moment method."""

from dataclasses import replace
from itertools import product
from typing import Literal

from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.plans.plan import Plan
from ordsdr.core.search.screening import Screen


def methods(plan: Plan, best: Screen) -> list[Candidate]:
    """List the moment methods with their rules, also on the ``best`` screen of ridge."""
    space, found = plan.space, []
    if not plan.response.is_classes:
        return _fewer_than_responses(plan, best) + _sir_on_all_columns(plan)
    if plan.lists_genes:  # ridge serves, unless fewer directions than LDA's are wanted
        screens = [] if space.averages else plan.screens(plan.by_mean, min(plan.most, plan.n))
        bases = [
            Candidate("moments", "normal", own, 0, kernel="sir", shrinkage=0.5) for own in screens
        ]
        return [own for base in bases for own in _with_rules(plan, base) if own.is_linear]
    widest, *narrow = plan.curved_screens()
    shrinkages = space.shrinkages or constants.SHRINKAGES[: 3 if plan.is_curved else 2]
    pairs = list(product([widest, *narrow] if space.screens else [widest], shrinkages))
    # Where spreads cannot be seen the method is SIR, which an average already has from ridge.
    if _sees_spreads(plan, best) or not space.averages:
        narrow.insert(0, best)
    pairs += product(narrow, space.shrinkages or constants.SHRINKAGES[1:2])
    for (screen, shrinkage), order in product(dict.fromkeys(pairs), space.orders or ["eigenvalue"]):
        for kernel in space.kernels or ["sir+sir2" if _sees_spreads(plan, screen) else "sir"]:
            base = Candidate(
                "moments", "normal", screen, 0, kernel=kernel, shrinkage=shrinkage, order=order
            )
            found += _with_rules(plan, base)
    return found + _sir_on_all_columns(plan)


def variations(plan: Plan, best: Candidate) -> list[Candidate]:
    """List DR on the screen of the ``best`` candidate so far, if that is a quadratic rule."""
    space = plan.space
    if not best.blend or space.kernels:
        return []
    settings = product(space.shrinkages or constants.SHRINKAGES, space.orders or ["auto"])
    bases = [replace(best, kernel="dr", shrinkage=a, order=own, blend=0.0) for a, own in settings]
    return [own for base in bases for own in _with_rules(plan, base) if own.blend]


def _sees_spreads(plan: Plan, screen: Screen) -> bool:
    return plan.is_curved and plan.width(screen) <= constants.MOST_CURVED_COLUMNS


def _with_rules(plan: Plan, base: Candidate) -> list[Candidate]:
    """Give a moment method each rule, in each dimension."""
    H = plan.response.n_slices
    largest = H - 1 if base.kernel == "sir" else plan.p
    grid = dimension_grid(min(largest, plan.width(base.screen)), H)
    sizes = plan.dimensions(base.screen, grid, largest)
    base = replace(base, start=max(sizes))
    return [
        replace(base, n_components=d, rule=rule, penalty=1.0)
        if isinstance(rule, str)
        else replace(base, n_components=d, blend=rule)
        for rule, d in product(plan.space.rules or constants.BLENDS, sizes)
        # LDA has no use for the differences in spread that follow those in mean.
        if rule or d < H or d == sizes[0] or base.kernel != "sir+sir2"
    ]


def _fewer_than_responses(plan: Plan, screen: Screen) -> list[Candidate]:
    """List SIR with a linear rule, for several responses that may share their directions."""
    largest = min(plan.response.n_outputs, plan.response.n_slices) - 1
    sizes = plan.dimensions(screen, range(1, 9), largest) if largest else []
    base = Candidate("moments", "line", screen, 0, 1.0, kernel="sir", shrinkage=0.15)
    return [replace(base, n_components=d, start=largest) for d in sizes]


def _sir_on_all_columns(plan: Plan) -> list[Candidate]:
    """Stand in for ridge where rows and columns are both too many for it."""
    if min(plan.n, plan.most) <= constants.MOST_RIDGE_SIDE or plan.space.names_a_method:
        return []
    rule: Literal["normal", "line"] = "normal" if plan.response.is_classes else "line"
    screen, shrinkage = plan.screen(None), plan.most / (plan.most + plan.n)
    size = min(plan.n_lines(screen), plan.asked or plan.p)
    return [
        Candidate("moments", rule, screen, size, 1.0, kernel="sir", shrinkage=shrinkage, start=size)
    ]
