"""Search the recipes for classes in stages, each of which starts from the best so far.

1. LDA under every screen and shrinkage.
2. The average of the good LDAs, where rows are scarce.
3. Rules from LDA to QDA in every nested dimension, on the best screen and on the widest.
4. DR's kernel and other orders, where differences in spread matter.
5. Splines of the scores, for classes that are far from normal.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.orders import Order
from ordsdr.core.rules.calibration import Verdict
from ordsdr.core.rules.gaussian import GaussianRule, among_all_classes, dimension_grid
from ordsdr.core.search.averaging import Lines
from ordsdr.core.search.learner import learners
from ordsdr.core.search.recipe import Menu, Recipe
from ordsdr.core.search.screening import Screen, screen_grid
from ordsdr.core.selection.folds import Folds, scoring_limit
from ordsdr.core.selection.holdout import set_trials
from ordsdr.core.selection.losses import CVLosses

_SHRINKAGES = (0.99, 0.75, 0.4, 0.15, 0.03, 0.001)
_SPREAD_COUNTS = (10, 3)
# A recipe this many nats behind the leader is still worth varying.
_NEAR = 5.0
# Within this many nats, and one standard error, any recipe of half the dimension is preferred.
_TIE = 3.0
_BLENDS = (0.0, 0.6, 1.0)
_N_CENTRES, _SPLINE_ROWS = 125, 4000
_SMOOTHINGS = (1.0, 0.1, 0.01)
_ORDERS: tuple[Order, ...] = ("eigenvalue", "auto", "bayes_error")
# Class covariances are searched on screens where they hold at most this many numbers in all.
_QUADRATIC_NUMBERS, _QUADRATIC_COLUMNS = 2**21, 256
# The average of the good LDAs is entered this many nats ahead of the best one: its own score has
# none of the luck by which that one, and the rules built on it, came first.
_AVERAGE_BONUS = 2.0
# The nats that luck may give the best recipe over the priors.
_LUCK = 4.0


class ClassSearch:
    """The state of the search. In the ledger, None stands for predicting the priors."""

    def __init__(self, folds: Folds, menu: Menu, priors: FloatArray | None) -> None:
        self.menu, self.n_rows = menu, len(folds.sample.y)
        self.trials, self.judge = set_trials(folds, folds.sample.y, priors)
        self.whole, self.learners = learners(folds, self.trials)
        self.held_out = [folds.sample.X[trial.held_out] for trial in self.trials]
        self.n_classes = len(self.judge.priors)
        self.n_columns = int(np.count_nonzero(self.whole.columns.eigenvalues))
        self.ledger: CVLosses[Recipe | None] = CVLosses(self.judge.weights)
        guesses = self.judge.labels != np.argmax(self.judge.priors)
        self.ledger.add([None], self.judge.chance_losses[None], guesses[None], [-_LUCK])
        self.blends = [rule for rule in menu.rules or _BLENDS if rule != "spline"]
        self._done: set[object] = set()
        # Held-out log-likelihoods: of the leader's batch, and by place of those that came close.
        self._close: dict[int, NDArray[np.float32]] = {}
        self._leading: dict[Recipe, NDArray[np.float32]] = {}

    def run(self) -> tuple[Recipe, NDArray[np.float32]]:
        """Return the chosen recipe and its held-out log-likelihoods, of shape (classes, rows)."""
        menu = self.menu
        least = menu.n_components if isinstance(menu.n_components, int) else 1
        screens = menu.screens or [
            screen for screen in screen_grid(self.n_columns) if (screen.count or least) >= least
        ]
        lines = self._try_linear(screens, menu.shrinkages or _SHRINKAGES)
        linear = lines.best
        if self._offers_lda():
            if linear.n_components > 1 or menu.n_components != "auto":
                self._try_gaussian(linear, [0.0])
            if not rows_are_plentiful(self.n_rows, self.n_columns):
                self._try_average(lines)

        roomy = list(menu.screens or self._roomy_screens(screens, linear.screen))
        starts = [
            Recipe(roomy[0], linear.shrinkage, kernel, order)
            for kernel, order in product(menu.kernels or ("sir+sir2",), menu.orders or _ORDERS[:1])
        ]
        for start in starts if self.blends else ():
            self._try_quadratic(start, roomy, least)
        self._vary_kernel_and_order()
        if "spline" in (menu.rules or ("spline",)):
            self._try_splines(starts[0], roomy[-1], screens)
        return self._choose()

    @property
    def trust(self) -> float:
        """The chance that the best recipe beat the priors by more than luck.

        Its gain is read as log-odds, less an allowance for the many columns a screen picks from.
        """
        recipes, costs = self.ledger.candidates, self.ledger.costs
        screened = np.array([bool(recipe and recipe.screen.count) for recipe in recipes])
        gains = costs[0] - costs - screened * 0.75 * np.log(self.n_columns)
        return float(expit(gains[self._single].max()))

    @property
    def _single(self) -> NDArray[np.bool_]:
        """Mark the recipes that are not averages, unless there are no others."""
        single = np.array([bool(r and not r.members) for r in self.ledger.candidates])
        return single if single.any() else np.arange(len(single)) > 0

    def _offers_lda(self) -> bool:
        menu = self.menu
        return 0.0 in self.blends and "sir" in (menu.kernels or ("sir",)) and menu.orders is None

    def _roomy_screens(self, screens: Sequence[Screen], best: Screen) -> list[Screen]:
        """List the widest screen with room for class covariances, and LDA's own if it has."""
        room = min(_QUADRATIC_COLUMNS, np.sqrt(_QUADRATIC_NUMBERS / self.n_classes))
        room = min(room, min(len(trial.train) for trial in self.trials) - 1)
        fitting = [s for s in screens if (s.count or self.n_columns) <= room] or screens[-1:]
        return [fitting[0], best] if best in fitting[1:] else [fitting[0]]

    def _best(self) -> Recipe | None:
        """Return the best recipe to build on."""
        among = self._single
        return self.ledger.candidates[self.ledger.leader(among)] if among.any() else None

    def _least_cost(self, where: Callable[[Recipe], bool]) -> float:
        pairs = zip(self.ledger.candidates, self.ledger.costs, strict=True)
        return min((cost for recipe, cost in pairs if recipe and where(recipe)), default=np.inf)

    def _is_hopeless(self, recipe: Recipe) -> bool:
        """Say whether the leader is so near perfect that ``recipe`` could not pay its handicap."""
        excess = self.ledger.costs[1:].min(initial=np.inf) - self.judge.least_loss
        return recipe.handicap > 0.75 * excess

    def _joined(self, parts: Iterable[FloatArray]) -> NDArray[np.float32]:
        """Lay the trials' log-likelihoods end to end."""
        pairs = zip(parts, self.trials, strict=True)
        return np.concatenate(
            [among_all_classes(a, t.present, self.n_classes) for a, t in pairs], 2
        )

    def _record(
        self, recipes: list[Recipe], log_likelihoods: NDArray[np.float32], cost: float | None = None
    ) -> Verdict:
        """Enter recipes in the ledger; with ``cost``, shift them so that the last costs that."""
        verdict = self.judge(log_likelihoods)
        handicaps = np.array([recipe.handicap for recipe in recipes])
        if cost is not None:
            handicaps += cost - verdict.losses[-1] @ self.judge.weights - handicaps[-1]
        first = len(self.ledger.costs)
        self.ledger.add([*recipes], verdict.losses, verdict.wrong, handicaps)
        costs = self.ledger.costs
        if 1 + np.argmin(costs[1:]) >= first:
            self._leading = dict(zip(recipes, log_likelihoods, strict=True))
        for k in np.flatnonzero(costs[first:] <= costs[1:].min() + _TIE):
            self._close[first + int(k)] = log_likelihoods[k].copy()
        return verdict

    def _dimensions(self, available: int, wanted: list[int]) -> list[int]:
        """Return the search's own dimensions, unless the user has fixed one."""
        asked = self.menu.n_components
        if asked == "auto":
            return wanted
        return [asked or available] if (asked or 0) <= available else []

    def _try_linear(self, screens: Sequence[Screen], shrinkages: tuple[float, ...]) -> Lines:
        """Score every LDA; they guide the later stages even where the user rules them out."""
        most = self.n_classes - 1
        recipes = [
            Recipe(screen, a, "sir", "eigenvalue", min(most, screen.count or self.n_columns))
            for screen, a in product(screens, shrinkages)
        ]
        log_likelihoods = self._joined(
            np.vstack([learner.linear(screen, shrinkages, X) for screen in screens])
            for learner, X in zip(self.learners, self.held_out, strict=True)
        )
        if self._offers_lda() and self.menu.n_components == "auto":
            verdict = self._record(recipes, log_likelihoods)
        else:
            verdict = self.judge(log_likelihoods)
        return Lines.of(recipes, log_likelihoods, verdict.losses, self.judge.weights)

    def _try_average(self, lines: Lines) -> None:
        """Score the average of the good LDAs; each fold's weights come from the other folds."""
        start = lines.average()
        if len(start.members) > 1:
            ends = np.cumsum([0, *map(len, self.held_out)])
            own = [lines.average(without=slice(*rows)) for rows in pairwise(ends)]
            self._try_gaussian(start, [0.0], each=own, cost=lines.costs().min() - _AVERAGE_BONUS)

    def _try_quadratic(self, start: Recipe, screens: list[Screen], least: int) -> None:
        """Try the blends at several shrinkages and screens, going on where it pays."""
        menu = self.menu

        def cost(screen: Screen, shrinkage: float) -> float:
            recipe = replace(start, screen=screen, shrinkage=shrinkage)
            if not self._is_hopeless(replace(recipe, n_components=1, rule=max(self.blends))):
                self._try_gaussian(recipe, self.blends)
            return self._least_cost(
                lambda r: r.rule != 0 and (r.screen, r.shrinkage) == (screen, shrinkage)
            )

        for screen, shrinkage in product(screens, menu.shrinkages or (start.shrinkage,)):
            cost(screen, shrinkage)
        if not menu.shrinkages and cost(screens[0], 0.15) < cost(screens[0], 0.75):
            cost(screens[0], 0.001)
        # With many rows a column, the kernels see differences in spread without a screen.
        unscreened = menu.screens or rows_are_plentiful(self.n_rows / 2, self.n_columns)
        for count in () if unscreened else _SPREAD_COUNTS:
            if least <= count <= self.n_columns / 3:
                own = [cost(Screen(count, "spread"), a) for a in menu.shrinkages or (0.15,)]
                if min(own) > self.ledger.costs[1:].min(initial=np.inf) + _NEAR:
                    break

    def _try_gaussian(
        self,
        start: Recipe,
        blends: list[float],
        most: int | None = None,
        each: list[Recipe] | None = None,
        cost: float | None = None,
    ) -> None:
        """Score each blend in every nested dimension, from one factorisation a blend and fold."""
        if isinstance(self.menu.n_components, int):
            most = self.menu.n_components
        each = each or [start] * len(self.learners)
        views = [learner.view(own, most) for learner, own in zip(self.learners, each, strict=True)]
        places = b"".join(view.places.tobytes() for view in views)
        key = start.screen, start.shrinkage, start.kernel, start.members, places
        available = max(len(view.directions) for view in views)
        sizes = self._dimensions(available, dimension_grid(available, self.n_classes))
        if key in self._done or not sizes:
            return
        self._done.add(key)
        parts = []
        for view, X in zip(views, self.held_out, strict=True):
            moments, scores = view.moments.dense() if any(blends) else view.moments, view.scores(X)
            rules = [GaussianRule.of(moments, blend, view.lifts) for blend in blends]
            parts.append(np.vstack([rule.nested(scores, sizes) for rule in rules]))
        recipes = [replace(start, rule=b, n_components=d) for b, d in product(blends, sizes)]
        self._record(recipes, self._joined(parts), cost)

    def _vary_kernel_and_order(self) -> None:
        """Look for fewer or better directions, unless the leader uses the class means alone."""
        best = self._best()
        if best is None or best not in self._leading:  # an average leads
            return
        if best.rule == 0 and best.n_components < self.n_classes:
            return
        if best.n_components == 1 and self.menu.n_components == "auto":
            return
        assert best.rule != "spline"
        most = None if self.menu.n_components is None else min(best.n_components, 12)
        if not self.menu.kernels:
            other = replace(best, kernel="dr", order=best.order if self.menu.orders else "auto")
            self._try_gaussian(other, [best.rule], most)
            costs = self.ledger.costs
            near = self._least_cost(lambda recipe: recipe.kernel == "dr") < costs[1:].min() + _NEAR
            if near and not self.menu.shrinkages:
                place = _SHRINKAGES.index(best.shrinkage)
                for shrinkage in _SHRINKAGES[max(place - 1, 0) : place + 2]:
                    self._try_gaussian(replace(other, shrinkage=shrinkage), [best.rule], most)
        leader = self._best() or best
        for order in () if self.menu.orders else _ORDERS:
            self._try_gaussian(replace(leader, order=order), [best.rule], most)

    def _try_splines(self, start: Recipe, screened: Screen, narrower: Sequence[Screen]) -> None:
        """Try all directions in two metrics and the best normal rule's few; then try for fewer."""
        normal = self._best()
        for screen, shrinkage in ((start.screen, 0.99), (screened, 0.15)):
            for own in self.menu.shrinkages or (shrinkage,):
                self._try_spline(replace(start, screen=screen, shrinkage=own), None)
        # Along a single score on which LDA does best, a spline has nothing to bend.
        curved = normal is not None and (normal.rule != 0 or normal.n_components > 1)
        if normal and curved and (normal.screen.count or self.n_columns) <= _QUADRATIC_COLUMNS:
            self._try_spline(normal, normal.n_components)
        for screen in narrower:
            if not (best := self._best()) or best.rule != "spline" or best not in self._leading:
                return
            if screen.count and screen.count < (best.screen.count or self.n_columns):
                self._try_spline(replace(best, screen=screen), None)
                if self._best() == best:
                    break
        while (best := self._best()) and best.rule == "spline" and best.n_components > 1:
            if not self._try_spline(best, best.n_components // 2):
                break

    def _try_spline(self, start: Recipe, size: int | None) -> bool:
        """Score the spline on ``size`` directions; say whether it is new."""
        asked = self.menu.n_components
        width = size or start.screen.count or self.n_columns
        if self._is_hopeless(replace(start, rule="spline", n_components=width)):
            return False
        views = [each.view(start, size if asked == "auto" else asked) for each in self.learners]
        available = max(len(view.directions) for view in views)
        start = replace(start, rule="spline", n_components=available, smoothing=0.0)
        if start in self._done or not self._dimensions(available, [available]):
            return False
        self._done.add(start)
        parts, n_centres = [], spline_centres(available)
        n_rows = min(scoring_limit(self.n_rows), _SPLINE_ROWS)
        for learner, view, X in zip(self.learners, views, self.held_out, strict=True):
            spline = learner.spline(view, _SMOOTHINGS, n_rows, n_centres)
            parts.append(spline(view.scores(X)).T.reshape(len(_SMOOTHINGS), -1, len(X)))
        self._record(
            [replace(start, smoothing=value) for value in _SMOOTHINGS], self._joined(parts)
        )
        return True

    def _choose(self) -> tuple[Recipe, NDArray[np.float32]]:
        """Take the smallest dimension that does about as well as the leader."""
        ledger = self.ledger
        if not self._leading:
            raise ValueError(
                f"n_components={self.menu.n_components}, but the kernel and the {self.n_columns} "
                "varying columns (or those kept by screening) give fewer directions than that. "
                "Use n_components='auto'."
            )
        sizes = np.array([recipe.n_components if recipe else 0 for recipe in ledger.candidates])
        place = ledger.smallest(sizes, np.array([r in self._leading for r in ledger.candidates]))
        chosen, leader = ledger.candidates[place], ledger.leader(sizes > 0)
        assert chosen is not None
        margins = np.minimum(ledger.gap_errors(leader), _TIE)
        tied = (ledger.costs - ledger.costs[leader] <= margins) & (sizes > 0)
        tied &= 2 * sizes <= chosen.n_components
        if chosen.members or not tied.any():
            return chosen, self._leading[chosen]
        place = ledger.leader(tied & (sizes == sizes[tied].min()))
        return ledger.candidates[place] or chosen, self._close[place]


def spline_centres(n_components: int) -> int:
    """Return how many centres the search gives a spline of that many scores."""
    return min(_N_CENTRES, 20 * n_components)
