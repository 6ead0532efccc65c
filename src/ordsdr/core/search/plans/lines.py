"""The candidates of ridge regression and shrunk LDA."""

from itertools import product

from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.plans.plan import Plan


def ridges(plan: Plan) -> list[Candidate]:
    """List every penalty under every screen."""
    space, is_classes = plan.space, plan.response.is_classes
    screens = plan.screens(plan.by_mean, plan.most)
    penalties = constants.RIDGE_PENALTIES[:: 1 + is_classes]
    if plan.is_faint:
        penalties = tuple(own for own in penalties if own > 0.3)
    elif plan.lists_genes and is_classes:
        penalties = constants.LIST_PENALTIES
    elif not space.screens and (space.max_features or not is_classes):
        screens += plan.screens("joint", min(plan.most, constants.MOST_INDEX_COLUMNS))
    return [
        Candidate(
            "ridge",
            "normal" if is_classes else "line",
            screen,
            plan.n_lines(screen),
            penalty,
            kernel="sir" if is_classes else "none",
            shrinkage=penalty / (1 + penalty),
        )
        for screen, penalty in product(dict.fromkeys(screens), penalties)
        if min(plan.n, plan.width(screen)) <= constants.MOST_RIDGE_SIDE
    ]


def is_cheap(plan: Plan, ridge: Candidate) -> bool:
    """Say whether the cross-product of the candidate's columns takes little work."""
    width = plan.width(ridge.screen)
    return plan.n * width * min(plan.n, width) <= constants.CHEAP_RIDGE
