"""Set results beside the published ones."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from ordsdr.studies.methods import PAPER_ORDERS
from ordsdr.studies.runner import CELL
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
