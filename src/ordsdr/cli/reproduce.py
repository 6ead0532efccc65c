"""``ordsdr reproduce``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import pandas as pd

    from ordsdr.studies.outcome import Outcome

_SHOWN = ["n", "method", "order", "d", "measure", "ours", "published", "verdict", "caveat"]


@click.command("reproduce")
@click.argument("studies", nargs=-1, metavar="[STUDY]...")
@click.option(
    "--replicates",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="Draws, repeats or resamples. The papers use 1000.  [default: 100; 200 for boston]",
)
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False),
    help="The folder of data files, for the real-data studies.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reproduction",
    show_default=True,
    help="The folder for results.csv and the figures.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, metavar="N")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Workers.  [default: every core]")
def command(
    studies: tuple[str, ...],
    replicates: int | None,
    data: str | None,
    out: Path,
    seed: int,
    jobs: int | None,
) -> None:
    """Rerun the published studies, and compare with their results.

    With no STUDY, runs the simulations of both papers; with --data, the real-data studies too.

    \b
    Studies, by group:
      ordering     example Q1 Q2 Q3 L1 L2 L3 S1 S2 D1 D2 D3
      companion    config1 config2 config3 config4
      real         leukaemia boston glioma breast_cancer divorce crx yeast
                   ssdr_breast_cancer ssdr_divorce ssdr_penguins
      simulations  ordering and companion
      all          every study
    """
    import pandas as pd

    from ordsdr.cli._terminal import say
    from ordsdr.io.atomic import atomic_write, check_outputs
    from ordsdr.studies.reproduction import expand, load_tables, reproduce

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


def _print_study(name: str, table: "pd.DataFrame") -> None:
    """Print the cells that have a published figure, or all of a study that is not just medians."""
    from ordsdr.cli._terminal import print_table, say

    if table["measure"].nunique() == 1:
        table = table[table["published"].notna()]
    shown = table.rename(columns={"median": "ours"})[_SHOWN]
    say(f"{name}, median of {table['replicates'].max():,}: {_tally(table)}")
    say()
    print_table(shown.loc[:, (shown.notna() & (shown != "")).any()], ".4f")
    say()


def _tally(table: "pd.DataFrame") -> str:
    agree, differ = (int((table["verdict"] == word).sum()) for word in ("agree", "differ"))
    if agree + differ == 0:
        return "no published figures to compare with"
    return f"{agree:,} of {agree + differ:,} agree with the published figures"


def _save_figures(outcomes: "dict[str, Outcome]", out: Path) -> list[str]:
    from ordsdr.cli._terminal import note
    from ordsdr.io.atomic import atomic_write

    try:
        from ordsdr.plot.studies import study_figures
    except ModuleNotFoundError as missing:
        note([f"No figures were drawn. {missing}"])
        return []
    names = []
    for name, figure in study_figures(outcomes):
        names.append(f"{name}.png")
        with atomic_write(out / names[-1]) as file:
            figure.savefig(file, format="png", dpi=110)
    return names
