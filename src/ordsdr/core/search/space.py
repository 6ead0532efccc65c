"""What the user fixes in a search, and what is left open."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.ordering.orders import Order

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
