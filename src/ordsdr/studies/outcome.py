"""What reproducing one study takes, and its results beside the published ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ordsdr.core.data.arrays import FloatArray
from ordsdr.studies.contest import PAPER_ORDERS
from ordsdr.studies.runner import CELL, Replicate, run_replicates
from ordsdr.studies.tables import read_table

Figures: TypeAlias = Mapping[tuple[str, str, int, str], tuple[float, float, str]]
"""The published value, tolerance and caveat for a method, order, d and measure."""

_PUBLISHED_REPLICATES = 1000


def published() -> pd.DataFrame:
    """Return the published median of every simulation and cross-validation cell.

    The figures summarise the replicates that Boonstra, Kim and Young saved with their code.

    Returns
    -------
    DataFrame
        ``study``, ``n``, ``method``, ``order``, ``d`` and ``median``, with ``q25`` and ``q75``
        for the ordering paper and ``sd`` for the companion paper. A ``caveat`` says why a figure
        is not one to match.

    Examples
    --------
    >>> from ordsdr.studies import published
    >>> published().query("study == 'Q1' and n == 250 and method == 'none'")["median"].item()
    0.0082
    """
    return pd.concat([read_table("ordering"), read_table("companion")], ignore_index=True)


def summarize(scores: pd.DataFrame) -> pd.DataFrame:
    """Reduce the replicates of each cell to their count and quartiles.

    Parameters
    ----------
    scores : DataFrame
        From :func:`simulate` or :func:`cross_validate`, or several of those joined.

    Returns
    -------
    DataFrame
        ``study``, ``n``, ``method``, ``order``, ``d``, ``replicates``, ``q25``, ``median``
        and ``q75``.

    Examples
    --------
    >>> from ordsdr.studies import simulate, summarize
    >>> summarize(simulate("D1", sizes=[500], replicates=3)).shape
    (8, 9)
    """
    cells = scores.groupby(list(scores.columns.drop(["replicate", "score"])), sort=False)["score"]
    quartiles = {"q25": cells.quantile(0.25), "median": cells.median(), "q75": cells.quantile(0.75)}
    return pd.DataFrame({"replicates": cells.size(), **quartiles}).reset_index()


def beside_published(scores: pd.DataFrame) -> pd.DataFrame:
    """Summarise results, and say which cells agree with the published ones.

    A median agrees with the ordering paper within 0.005 plus half the published interquartile
    range, and with the companion paper within ``5 sd sqrt(1 / replicates + 1 / 1000)``.

    Parameters
    ----------
    scores : DataFrame
        From :func:`simulate` or :func:`cross_validate`, with the paper's names for the methods.
        The paper's order may be named ``"welch"`` or ``"criterion"``.

    Returns
    -------
    DataFrame
        That of :func:`summarize`, with ``published``, ``tolerance``, ``verdict`` and ``caveat``.
        The verdict is ``"agree"`` or ``"differ"``, and empty where there is no figure to match.

    Examples
    --------
    >>> from ordsdr.studies import beside_published, simulate
    >>> table = beside_published(simulate("L2", sizes=[250], replicates=5))
    >>> table.query("method == 'none'")[["published", "verdict"]].values.tolist()
    [[0.0949, 'agree']]
    """
    theirs = published().rename(columns={"median": "published"})
    theirs["tolerance"] = 0.005 + (theirs.pop("q75") - theirs.pop("q25")) / 2
    by_name = theirs.replace({"order": PAPER_ORDERS})  # the paper's criterion is order="welch"
    theirs = pd.concat([theirs, by_name]).drop_duplicates(CELL)
    table = summarize(scores).merge(theirs, how="left", on=CELL)
    noise = 5 * table.pop("sd") * np.sqrt(1 / table["replicates"] + 1 / _PUBLISHED_REPLICATES)
    table["tolerance"] = table["tolerance"].fillna(noise)
    return _judged(table)


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    """Add the verdict to a table with ``median``, ``published``, ``tolerance`` and ``caveat``."""
    caveat = table["caveat"].fillna("")
    close = (table["median"] - table["published"]).abs() <= table["tolerance"] + 1e-12
    verdict = np.where(close, "agree", "differ")
    verdict[table["tolerance"].isna() | (caveat != "")] = ""
    return table.drop(columns="caveat").assign(verdict=verdict, caveat=caveat)


def beside_figures(scores: pd.DataFrame, figures: Figures) -> pd.DataFrame:
    """Summarise the scores of an application, and judge those that ``figures`` lists."""
    table = summarize(scores)
    keys = zip(table["method"], table["order"], table["d"], table["measure"], strict=True)
    rows = [figures.get(key, (np.nan, np.nan, "")) for key in keys]
    return _judged(table.join(pd.DataFrame(rows, columns=["published", "tolerance", "caveat"])))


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
    def of(
        cls, model: BaseEstimator, d: int, train: tuple[Any, Any], test: tuple[Any, Any]
    ) -> "SplitScores":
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
