"""What the user fixes in a search, and the screens and dimensions that the data leave room for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ordsdr.core.coordinates.shrinkage import rows_are_plentiful
from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.orders import Order
from ordsdr.core.search import constants
from ordsdr.core.search.response import Response
from ordsdr.core.search.screening import Criterion, Screen
from ordsdr.core.search.training import Training

Count: TypeAlias = int | Literal["auto"] | None
ClassRule: TypeAlias = float | Literal["logistic", "spline"]


@dataclass(frozen=True)
class SearchSpace:
    """The user's choices.

    Attributes
    ----------
    n_components : int, "auto" or None
        None is every direction.
    max_features : int, "auto" or None
        None is no limit.
    splines : bool or "auto"
        Whether each column enters the directions through a curve of its own.
    baseline : tuple of int
        The user's columns that are in every model.
    predicts : bool
        Whether prediction comes before a small dimension, so that candidates may be averaged.
    order : str or callable
        How the final directions are ranked.
    priors : ndarray or None
        The classes' shares where the model will be used.
    screens, shrinkages, kernels, orders, rules : tuple or None
        The values to choose among; None leaves them to the search. A number among the rules blends
        LDA with QDA.
    """

    n_components: Count = "auto"
    max_features: Count = None
    splines: bool | Literal["auto"] = "auto"
    baseline: tuple[int, ...] = ()
    predicts: bool = True
    order: Order = "auto"
    priors: FloatArray | None = None
    screens: tuple[int | None, ...] | None = None
    shrinkages: tuple[float, ...] | None = None
    kernels: tuple[str, ...] | None = None
    orders: tuple[Order, ...] | None = None
    rules: tuple[ClassRule, ...] | None = None

    @property
    def names_a_method(self) -> bool:
        """Whether the choices are those of a moment method, which rules the other sources out."""
        return bool(self.shrinkages or self.kernels or self.orders or self.rules)

    @property
    def averages(self) -> bool:
        """Whether several candidates may be averaged."""
        return self.predicts and not self.names_a_method and not isinstance(self.n_components, int)


class Plan:
    """The bounds of a search space, for training rows like these.

    Attributes
    ----------
    n, p, n_columns : int
        The rows, the columns that vary, and all the columns.
    asked : int or None
        The dimension, if the user fixed one.
    most, room : int
        The columns that any candidate may use, and that a curved one has rows enough for.
    lists_genes : bool
        Whether a short list is wanted from more columns than rows; only lines are then reliable.
    has_few_events : bool
        Whether censored times are so few that anything but a heavily shrunk line wins only by luck.
    is_large, may_bend : bool
        Whether there are rows enough for a network of two layers to stand alone, and columns that
        may be bent.
    goes_deep : bool
        Whether that network is tried even if a few straight directions lead. It is skipped only if
        the fewest directions are wanted, and the cheaper candidates have seen all the rows.
    takes_columns : bool
        Whether a curved rule may have the columns themselves as its directions.
    curve_screen : list of Screen
        The widest screen for curves; empty if the user's choices or the data leave no room for any.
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
        self.has_few_events = response.survival is not None and not rows_are_plentiful(
            self.n, self.p
        )
        self.is_curved = (
            self.response.n_outputs <= constants.MOST_CURVED_CLASSES and not self.has_few_events
        )
        self.is_large = self.n > constants.LARGE_ROWS and not self.is_wide
        self.goes_deep = bool(space.predicts or self.asked or self.n > constants.CURVE_ROWS)
        self.takes_columns = space.averages or (
            self.n <= constants.FEW_ROWS and not response.is_classes
        )
        widest = self.curved_screens()[0]
        has_room = self.is_curved and self.width(widest) <= self.room
        self.curve_screen = (
            [widest] if has_room and not (space.names_a_method or self.lists_genes) else []
        )
        may_bend = (
            space.splines
            and not self.is_wide
            and self.n_columns <= 4 * constants.MOST_CURVED_COLUMNS
        )
        self.may_bend = bool(may_bend and self.curve_screen and len(training.ramps.sources))

    def width(self, screen: Screen) -> int:
        """Return the number of columns that pass a screen."""
        return self.p if screen.count is None else min(screen.count, self.p)

    def screen(self, count: int | None, by: Criterion = "mean") -> Screen:
        """Return the screen nearest to ``count`` columns that the user's choices allow."""
        count = min(max(count or self.p, self.asked or 1), self.most)
        if count < self.p:
            return Screen(count, by)
        limit = self.space.max_features  # all the rows may vary in more columns than this fold does
        return Screen(limit if isinstance(limit, int) else None)

    def screens(self, by: Criterion, most: int) -> list[Screen]:
        """List screens of up to ``most`` columns; a tall table's short list has any length."""
        counts = [most, *(count for count in constants.SCREEN_COUNTS if count < 0.8 * most)]
        if self.space.max_features and not self.is_wide:
            counts += range(1, min(most, 10))
        return list(dict.fromkeys(self.screen(own, by) for own in self.space.screens or counts))

    def curved_screens(self) -> list[Screen]:
        """List the screens with room for curves: the widest first, then a few narrow ones."""
        if self.space.screens:
            return self.screens("mean", self.most)
        screens = [self.screen(self.room)]
        if not rows_are_plentiful(self.n / 2, self.p):
            counts = [count for count in constants.SPREAD_COUNTS if 3 * count <= self.p]
            screens += [self.screen(count, "spread") for count in counts]
        return list(dict.fromkeys(screens))

    def n_lines(self, screen: Screen) -> int:
        """Return the most directions that a linear rule can have on any rows."""
        outputs = self.response.n_outputs - self.response.is_classes
        return min(outputs, screen.count or self.n_columns)

    def dimensions(self, screen: Screen, grid: Sequence[int], largest: int) -> list[int]:
        """Return those of the grid up to ``largest``, unless the user has fixed the dimension."""
        largest = min(largest, self.width(screen), self.n - 1)
        if self.space.n_components == "auto":
            return [d for d in grid if d <= largest]
        return [min(self.asked or largest, largest)]

    def index_dimensions(self, screen: Screen) -> list[int]:
        """Return the dimensions of directions that are refined against the loss."""
        most = min(constants.INDEX_DIMENSIONS[0] + 2, max(self.n // 10, self.asked or 2))
        return self.dimensions(screen, constants.INDEX_DIMENSIONS, most)

    def comes_first(self, n_components: int, screen: Screen) -> bool:
        """Say whether a curve is tried at once; one of a middling dimension waits for a reason."""
        is_searched = self.space.n_components == "auto" and not self.space.averages
        return not (is_searched and 2 < n_components < self.width(screen))

    def is_cheap(self, screen: Screen) -> bool:
        """Say whether the cross-product of a screen's columns takes little work."""
        return (
            self.n * self.width(screen) * min(self.n, self.width(screen)) <= constants.CHEAP_RIDGE
        )
