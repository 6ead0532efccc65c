"""One way to classify, and the ways that the user leaves open."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from ordsdr.core.coordinates.shrunk import ShrunkMoments, Solver
from ordsdr.core.linalg.eigen import Spectrum, decompose
from ordsdr.core.methods.inverse.kernels import dr_kernel, save_kernel, sir2_kernel
from ordsdr.core.methods.inverse.solvers import solve_kernel, solve_sir
from ordsdr.core.ordering.orders import Order
from ordsdr.core.search.screening import Screen

Rule: TypeAlias = float | Literal["spline"]
"""A blend from 0 (LDA) to 1 (QDA), or LDA on spline features of the scores."""


Member: TypeAlias = tuple[Screen, float, float]
"""A screen, a shrinkage and the weight of their LDA in an average."""


def solve_means_then_spreads(problem: ShrunkMoments, most_means: int | None = None) -> Spectrum:
    """Take SIR's directions, then SIR-II's among those uncorrelated with them."""
    means = solve_sir(problem).head(most_means or len(problem.slicing))
    taken = means.vectors @ problem.moments.total @ problem.whitener.T
    inside = taken.T @ taken
    outside = np.eye(len(inside)) - inside
    rest = decompose(outside @ sir2_kernel(problem.whitened) @ outside - inside, unit=1.0)
    rest = rest.head(len(inside) - len(taken)).mapped(problem.whitener)
    tied = [means.tied, np.zeros(int(len(means.values) * len(rest.values) > 0), bool), rest.tied]
    return Spectrum(
        np.r_[means.values, rest.values],
        np.vstack([means.vectors, rest.vectors]),
        np.concatenate([part for part in tied if part is not None]),
    )


KERNELS: dict[str, Solver] = {
    "sir": solve_sir,
    "sir+sir2": solve_means_then_spreads,
    "dr": partial(solve_kernel, dr_kernel),
    "save": partial(solve_kernel, save_kernel),
    "sir2": partial(solve_kernel, sir2_kernel),
}


@dataclass(frozen=True)
class Recipe:
    """Everything that turns training rows into a classifier.

    With ``members``, it is LDA under a weighted sum of their inverse covariances; ``screen`` is
    then the widest of theirs and ``shrinkage`` their average.
    """

    screen: Screen
    shrinkage: float
    kernel: str
    order: Order
    n_components: int = 0
    rule: Rule = 0.0
    smoothing: float = 0.0
    members: tuple[Member, ...] = ()

    @property
    def handicap(self) -> float:
        """The held-out log-loss, in nats, that the recipe must save to pay for its complexity."""
        screened = 0.0 if self.screen.count is None else 2.0 if self.screen.by == "mean" else 3.0
        unusual = (self.kernel not in ("sir", "sir+sir2")) + (self.order != "eigenvalue")
        # A spline's smoothing already limits what further dimensions can add.
        base, price = (1.5, 0.3) if self.rule == "spline" else (float(self.rule > 0), 0.7)
        return screened + 0.25 * unusual + base + price * math.log(min(self.n_components, 20))


@dataclass(frozen=True)
class Menu:
    """The user's choices; None leaves one to the search.

    ``n_components`` is a number, ``"auto"``, or None for every direction.
    """

    screens: tuple[Screen, ...] | None = None
    shrinkages: tuple[float, ...] | None = None
    kernels: tuple[str, ...] | None = None
    orders: tuple[Order, ...] | None = None
    rules: tuple[Rule, ...] | None = None
    n_components: int | Literal["auto"] | None = "auto"
