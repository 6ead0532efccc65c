"""How a method describes itself to the pipeline, the estimators and inference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from ordsdr.core.linalg.eigen import Spectrum

Family: TypeAlias = Literal[
    "sir",
    "save",
    "sir2",
    "dr",
    "ire",
    "phd",
    "phd-response",
    "sir-unpooled",
    "save-unpooled",
    "ridge",
    "lasso",
]


@dataclass(frozen=True)
class Method:
    """A way to find directions.

    Attributes
    ----------
    solve : callable
        From a :class:`ShrunkMoments` to a :class:`Spectrum` in its working coordinates.
    standardize : bool
        Whether to scale the columns: by their standard deviation, or when shrinking by that
        within slices. Methods that do not depend on units leave it on.
    inverts : {"nothing", "total", "slices"}
        Which covariances the method inverts; ``shrinkage="auto"`` keeps those sound.
    sees : {"variance", "within", "means", "spreads"}
        The most that the directions depend on: the total covariance, that within slices, the
        slice means as well, or the slice covariances too.
    family : str or None
        The theory that its tests follow. A method with none is tested by refitting it.
    nested : bool
        Whether the leading directions of one fit serve every smaller dimension. If not, the
        solver also takes the two arguments of :meth:`at`.
    chooses_by : {"normal rules", "local fits", "bic"}
        What chooses the dimension: normal rules or local linear fits on held-out rows, or the
        BIC table among the solver's extras.
    """

    solve: Callable[..., Spectrum]
    standardize: bool = True
    inverts: Literal["nothing", "total", "slices"] = "total"
    sees: Literal["variance", "within", "means", "spreads"] = "spreads"
    family: Family | None = None
    nested: bool = True
    chooses_by: Literal["normal rules", "local fits", "bic"] = "normal rules"

    def at(self, dimension: int | None, rough: bool = False) -> "Method":
        """Return the method that finds a subspace of at most this dimension.

        None leaves the dimension to BIC. A ``rough`` fit is enough to compare dimensions.
        """
        if self.nested:
            return self
        return replace(self, solve=partial(self.solve, dimension=dimension, rough=rough))
