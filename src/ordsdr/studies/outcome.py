"""What reproducing one study takes, and what it gives."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray
from ordsdr.studies.runner import CELL, Replicate, run_replicates


@dataclass(frozen=True)
class Replication:
    """How often to repeat a study, from which seed, and on how many workers."""

    replicates: int
    random_state: int | None
    n_jobs: int | None

    def measure(self, study: str, replicate: Replicate) -> pd.DataFrame:
        """Tabulate replicates whose rows name a measure before each score."""
        cell = [*CELL, "measure"]
        return run_replicates(
            study, replicate, self.replicates, self.random_state, self.n_jobs, cell
        )


@dataclass(frozen=True)
class SplitScores:
    """Training and test rows along a fit's leading directions.

    Attributes
    ----------
    train, test : ndarray of shape (rows, directions)
        The scores.
    y_train, y_test : ndarray of shape (rows,)
        The response.
    eigen_rank : ndarray of shape (directions,)
        Each direction's place in eigenvalue order.
    """

    train: FloatArray
    y_train: NDArray[Any]
    test: FloatArray
    y_test: NDArray[Any]
    eigen_rank: NDArray[Any]

    @classmethod
    def of(cls, model: Any, d: int, train: tuple[Any, Any], test: tuple[Any, Any]) -> "SplitScores":
        """Project two pairs of X and y on the first ``d`` directions of a fitted model."""
        fit, held = (model.transform(X)[:, :d] for X, _ in (train, test))
        return cls(fit, train[1], held, test[1], model.eigen_rank_[:d])


@dataclass(frozen=True)
class Outcome:
    """One reproduced study.

    Attributes
    ----------
    table : DataFrame
        As from :func:`beside_published`, and ``measure`` says what each cell measures.
    scores : DataFrame
        Every replicate.
    views : dict of SplitScores
        By order, for the studies whose figure shows the rows themselves.

    Examples
    --------
    >>> from ordsdr.studies import reproduce
    >>> outcome = reproduce("D1", replicates=2)
    >>> len(outcome.table), len(outcome.scores)
    (24, 48)
    """

    table: pd.DataFrame
    scores: pd.DataFrame
    views: dict[str, SplitScores] = field(default_factory=dict)
