"""The candidates that follow from a search space, for data of a given shape."""

from dataclasses import replace
from itertools import product
from typing import Literal

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.rules.gaussian import dimension_grid
from ordsdr.core.search import constants
from ordsdr.core.search.candidate import Candidate
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Criterion, Screen
from ordsdr.core.search.space import SearchSpace
from ordsdr.core.search.training import Training


class Plan:
    """The candidates of a search space, for training rows like these.

    Attributes
    ----------
    n, p, n_columns : int
        The rows, the columns that vary, and all the columns.
    asked : int or None
        The dimension, if the user fixed one.
    most, room : int
        The columns that any candidate may use, and that a curved one has rows enough for.
    lists_genes : bool
        Whether a short list is wanted from more columns than rows, which only lines can judge.
    """

    def __init__(self, space: SearchSpace, training: Training, response: Response) -> None:
        self.space, self.response = space, response
        self.n, self.p = len(training.X), len(training.varying)
        self.n_columns = len(training.sd)
        self.asked = space.n_components if isinstance(space.n_components, int) else None
        self.most = min(
            self.p, space.max_features if isinstance(space.max_features, int) else self.p
        )
        self.is_wide = self.p > self.n
        self.room = min(
            max(self.n // 3, 2) if self.is_wide else self.p, constants.MOST_CURVED_COLUMNS
        )
        self.lists_genes = self.is_wide and bool(space.max_features) and not space.names_a_method
        self.by_mean: Criterion = "moderated" if self.lists_genes else "mean"
        # A censored time says so little that, with few rows, anything but a heavily shrunk line
        # wins only by luck.
        self.is_faint = self.response.is_censored and not rows_are_plentiful(self.n, self.p)
        self.is_curved = (
            self.response.n_outputs <= constants.MOST_CURVED_CLASSES and not self.is_faint
        )

    def width(self, screen: Screen) -> int:
        """Return the number of columns that pass a screen."""
        return min(screen.count or self.p, self.p)

    def _screen(self, count: int | None, by: Criterion = "mean") -> Screen:
        count = min(max(count or self.p, self.asked or 1), self.most)
        if count < self.p:
            return Screen(count, by)
        # All the rows may vary in more columns than this fold does, and so give more lines.
        lines = min(self.response.n_outputs - self.response.is_classes, self.n_columns)
        too_many = self.asked and self.p <= self.asked < lines
        limit = self.asked if too_many else self.space.max_features
        return Screen(limit if isinstance(limit, int) else None)

    def _screens(self, by: Criterion, most: int) -> list[Screen]:
        """List screens of up to ``most`` columns; a tall table's short list has any length."""
        counts = [most, *(count for count in constants.SCREEN_COUNTS if count < 0.8 * most)]
        if self.space.max_features and not self.is_wide:
            counts += range(1, min(most, 10))
        return list(dict.fromkeys(self._screen(own, by) for own in self.space.screens or counts))

    def _dimensions(self, screen: Screen, grid: list[int], largest: int) -> list[int]:
        """Return the search's own dimensions up to ``largest``, unless the user has fixed one."""
        largest = min(largest, self.width(screen), self.n - 1)
        if self.space.n_components == "auto":
            return [d for d in grid if d <= largest]
        return [min(self.asked or largest, largest)]

    def linear(self) -> list[Candidate]:
        """List ridge regression or shrunk LDA under every screen."""
        space, is_classes = self.space, self.response.is_classes
        screens = self._screens(self.by_mean, self.most)
        penalties = constants.RIDGE_PENALTIES[:: 1 + is_classes]
        if self.is_faint:
            penalties = tuple(own for own in penalties if own > 0.3)
        elif self.lists_genes and is_classes:
            penalties = constants.LIST_PENALTIES
        elif not space.screens and (space.max_features or not is_classes):
            screens += self._screens("joint", min(self.most, constants.MOST_INDEX_COLUMNS))
        size = self.response.n_outputs - is_classes
        return [
            Candidate(
                "ridge",
                "normal" if is_classes else "line",
                screen,
                min(size, self.width(screen)),
                penalty,
                kernel="sir" if is_classes else "none",
                shrinkage=penalty / (1 + penalty),
            )
            for screen, penalty in product(dict.fromkeys(screens), penalties)
            if min(self.n, self.width(screen)) <= constants.MOST_RIDGE_SIDE
        ]

    def is_allowed(self, own: Candidate) -> bool:
        """Say whether a candidate may be chosen; the others only guide the search."""
        space = self.space
        if own.method == "ridge" and space.names_a_method:
            is_lda = 0.0 in (space.rules or [0.0]) and "sir" in (space.kernels or ["sir"])
            return (
                is_lda and not (space.shrinkages or space.orders) and space.n_components == "auto"
            )
        return own.n_components <= (self.asked or own.n_components)

    def _curved_screens(self) -> list[Screen]:
        """List the screens with room for curves: the widest first, then a few narrow ones."""
        if self.space.screens:
            return self._screens("mean", self.most)
        screens = [self._screen(self.room)]
        if not rows_are_plentiful(self.n / 2, self.p):
            counts = [count for count in constants.SPREAD_COUNTS if 3 * count <= self.p]
            screens += [self._screen(count, "spread") for count in counts]
        return list(dict.fromkeys(screens))

    def moments(self, best: Screen) -> list[Candidate]:
        """List the moment methods with normal rules, also on the ``best`` screen of ridge."""
        space, found = self.space, []
        if not self.response.is_classes:
            return self._fewer_than_responses(best) + self._sir_on_all_columns()
        if self.lists_genes:  # ridge serves, unless fewer directions than LDA's are wanted
            screens = [] if space.averages else self._screens(self.by_mean, min(self.most, self.n))
            bases = [
                Candidate("moments", "normal", own, 0, kernel="sir", shrinkage=0.5)
                for own in screens
            ]
            return [own for base in bases for own in self._with_rules(base) if own.is_linear]
        widest, *narrow = self._curved_screens()
        shrinkages = space.shrinkages or constants.SHRINKAGES[: 3 if self.is_curved else 2]
        pairs = list(product([widest, *narrow] if space.screens else [widest], shrinkages))
        pairs += product([best, *narrow], space.shrinkages or constants.SHRINKAGES[1:2])
        for (screen, shrinkage), order in product(
            dict.fromkeys(pairs), space.orders or ["eigenvalue"]
        ):
            sees_spreads = self.is_curved and self.width(screen) <= constants.MOST_CURVED_COLUMNS
            for kernel in space.kernels or ["sir+sir2" if sees_spreads else "sir"]:
                base = Candidate(
                    "moments", "normal", screen, 0, kernel=kernel, shrinkage=shrinkage, order=order
                )
                found += self._with_rules(base)
        return found + self._sir_on_all_columns()

    def variations(self, best: Candidate) -> list[Candidate]:
        """List DR on the screen of the ``best`` candidate so far, if that is a quadratic rule."""
        if not best.blend or self.space.kernels:
            return []
        settings = product(
            self.space.shrinkages or constants.SHRINKAGES, self.space.orders or ["auto"]
        )
        bases = [
            replace(best, kernel="dr", shrinkage=a, order=order, blend=0.0) for a, order in settings
        ]
        return [own for base in bases for own in self._with_rules(base) if own.blend]

    def _with_rules(self, base: Candidate) -> list[Candidate]:
        """Give a moment method each rule, in each dimension."""
        H = self.response.n_slices
        largest = H - 1 if base.kernel == "sir" else self.p
        sizes = self._dimensions(
            base.screen, dimension_grid(min(largest, self.width(base.screen)), H), largest
        )
        base = replace(base, start=max(sizes))
        return [
            replace(base, n_components=d, rule=rule, penalty=1.0)
            if isinstance(rule, str)
            else replace(base, n_components=d, blend=rule)
            for rule, d in product(self.space.rules or constants.BLENDS, sizes)
        ]

    def _fewer_than_responses(self, screen: Screen) -> list[Candidate]:
        """List SIR with a linear rule, for several responses that may share their directions."""
        largest = min(self.response.n_outputs, self.response.n_slices) - 1
        sizes = self._dimensions(screen, list(range(1, 9)), largest) if largest else []
        base = Candidate("moments", "line", screen, 0, 1.0, kernel="sir", shrinkage=0.15)
        return [replace(base, n_components=d, start=largest) for d in sizes]

    def _sir_on_all_columns(self) -> list[Candidate]:
        """Stand in for ridge where rows and columns are both too many for it."""
        if min(self.n, self.most) <= constants.MOST_RIDGE_SIDE or self.space.names_a_method:
            return []
        size = self.response.n_outputs - self.response.is_classes
        rule: Literal["normal", "line"] = "normal" if self.response.is_classes else "line"
        size, shrinkage = min(size, self.asked or size), self.most / (self.most + self.n)
        screen = self._screen(None)
        return [
            Candidate(
                "moments", rule, screen, size, 1.0, kernel="sir", shrinkage=shrinkage, start=size
            )
        ]

    def curves(self) -> list[Candidate]:
        """List the candidates beyond ridge and the moment methods, if the choices leave room."""
        if self.space.names_a_method or self.lists_genes or not self.is_curved:
            return []
        if self.width(self._curved_screens()[0]) > self.room:
            return []
        return [
            own for own in self._metric() + self._columns() + self._index() if self.is_allowed(own)
        ]

    def _metric(self) -> list[Candidate]:
        """List smooth rules of the learned metric, or of its leading axes."""
        space, screen = self.space, self._curved_screens()[0]
        width, is_classes = self.width(screen), self.response.is_classes
        if space.averages:
            sizes = [width]
        elif is_classes and self.asked in (1, 2):  # the network does better, and sooner
            sizes = []
        else:
            grid = [d for d in dimension_grid(width, 0) if d in (2, 4, width) or d > 7]
            sizes = self._dimensions(screen, grid, width)
        found = [Candidate("metric", "spline", screen, d) for d in sizes]
        if is_classes and space.n_components == "auto" and width > 4 and not space.screens:
            # A winding boundary in two columns is lost among idle ones, but a screen finds them.
            found.append(Candidate("metric", "spline", self._screen(2), min(2, self.most)))
        if space.max_features and not space.screens:
            for short in self._screens("slope", min(self.most, constants.MOST_INDEX_COLUMNS)):
                size = min(self.width(short), self.asked or self.p)
                found.append(Candidate("metric", "spline", short, size))
        return found

    def _columns(self) -> list[Candidate]:
        """List the rules that take the columns as they are."""
        screen, found, penalties = self._curved_screens()[0], [], constants.LOGISTIC_PENALTIES
        width = self.width(screen)
        if self.response.is_classes:
            size = min(width, self.response.n_outputs - 1)
            found += [Candidate("columns", "logistic", screen, size, own) for own in penalties]
        if self.space.averages:
            found += [Candidate("columns", "additive", screen, width, own) for own in penalties]
        if self.space.averages and not self.response.is_classes:
            found.append(Candidate("columns", "spline", screen, width))
        return found

    def _index(self) -> list[Candidate]:
        """List refined directions in each small dimension."""
        found, grid = [], list(constants.INDEX_DIMENSIONS)
        largest = min(grid[0] + 2, max(self.n // 10, self.asked or 2))
        for screen in self._curved_screens()[:2]:
            sizes, width = self._dimensions(screen, grid, largest), self.width(screen)
            if not self.response.is_classes:
                start = min(max(sizes) + 2 * bool(self.asked), width, grid[0] + 2)
                pairs = product(sizes, constants.SMOOTHINGS)
                found += [Candidate("index", "spline", screen, d, a, start=start) for d, a in pairs]
                continue
            if self.space.averages:
                sizes = [min(d, width) for d in constants.NETWORK_DIMENSIONS]
            # A plane is easily missed, so it is sought from both the moments and the metric.
            starts = [(d, 0) for d in sizes if self.asked or (d == 2 and not self.space.averages)]
            starts += [(d, width) for d in sizes if not self.asked]
            found += [
                Candidate("index", "network", screen, d, penalty, start=start)
                for d, start in starts
                for penalty in constants.NETWORK_PENALTIES[: 3 + (d > grid[0])]
            ]
            if self.space.averages:
                break
        return found
