"""``ordsdr reproduce``: rerun the published studies, and write their tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ordsdr.cli.messages import note
from ordsdr.cli.terminal import print_table, say
from ordsdr.io.atomic import atomic_write, check_outputs
from ordsdr.studies.outcome import Outcome
from ordsdr.studies.reproduction import expand, load_tables, reproduce

_SHOWN = ["n", "method", "order", "d", "measure", "ours", "published", "verdict", "caveat"]


def run(
    studies: Sequence[str],
    replicates: int | None,
    data: str | None,
    out: Path,
    seed: int,
    jobs: int | None,
) -> None:
    """Run each study in turn, printing how it compares with the published figures."""
    names = expand(studies or ["simulations" if data is None else "all"])
    for name in names:  # a missing file should not come to light after minutes of work
        load_tables(name, data)
    out.mkdir(parents=True, exist_ok=True)
    results = out / "results.csv"
    check_outputs([results], [])

    outcomes = {}
    for name in names:
        outcomes[name] = outcome = reproduce(
            name, data=data, replicates=replicates, random_state=seed, n_jobs=jobs or -1
        )
        table = pd.concat([done.table for done in outcomes.values()])
        with atomic_write(results) as file:  # an interrupted run keeps the finished studies
            table.to_csv(file, index=False, float_format="%.6g")
        _print_study(name, outcome.table)

    say(f"In all: {_tally(table)}.")
    figures = _save_figures(outcomes, out)
    say(f"Wrote {', '.join([results.name, *figures])} in {out}.")


def _print_study(name: str, table: pd.DataFrame) -> None:
    """Print the cells that have a published figure, or all of a study that is not just medians."""
    if table["measure"].nunique() == 1:
        table = table[table["published"].notna()]
    shown = table.rename(columns={"median": "ours"})[_SHOWN]
    say(f"{name}, median of {table['replicates'].max():,}: {_tally(table)}")
    say()
    print_table(shown.loc[:, (shown.notna() & (shown != "")).any()], ".4f")
    say()


def _tally(table: pd.DataFrame) -> str:
    agree, differ = (int((table["verdict"] == word).sum()) for word in ("agree", "differ"))
    if agree + differ == 0:
        return "no published figures to compare with"
    return f"{agree:,} of {agree + differ:,} agree with the published figures"


def _save_figures(outcomes: dict[str, Outcome], out: Path) -> list[str]:
    try:
        from ordsdr.plot.studies import study_figures
    except ModuleNotFoundError as missing:
        note(f"No figures were drawn. {missing}")
        return []
    names = []
    for name, figure in study_figures(outcomes):
        names.append(f"{name}.png")
        with atomic_write(out / names[-1]) as file:
            figure.savefig(file, format="png", dpi=110)
    return names
