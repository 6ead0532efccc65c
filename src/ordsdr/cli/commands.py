"""Each command's options and help. Importing this loads nothing heavy."""

from pathlib import Path
from typing import Any

import click

from ordsdr.cli import options as shared
from ordsdr.registry import METHODS, PEERS, USUAL_METHODS


@click.command(short_help="Show a fit to a sample data set.")
def demo() -> None:
    """Tell odd from even handwritten digits by two directions, and write ordsdr-demo.html."""
    from ordsdr.cli.jobs.demo import run

    run()


@click.command(short_help="Find and rank the directions that keep a target.")
@shared.role_options
@click.option(
    "--method",
    "-m",
    type=click.Choice(list(METHODS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(METHODS)}.  [default: auto]",
)
@click.option(
    "--order",
    type=click.Choice(shared.ORDERS, case_sensitive=False),
    metavar="NAME",
    help=f"What ranks the directions: {', '.join(shared.ORDERS)}.  [default: auto]",
)
@shared.components_option(
    "Directions to keep; auto chooses on held-out rows.  [default: auto; all for a named method]"
)
@shared.tuning_options
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    help="Any other parameter of the method, such as variant=paper.",
)
@click.option("--tests", is_flag=True, help="Test how many directions and which columns matter.")
@shared.seed_option
@shared.json_option
@click.option("--save", type=shared.FILE, help="Save the model for transform and predict.")
@click.option(
    "--allow-rows", is_flag=True, help="Save a model even if it would give training rows back."
)
@click.option(
    "--scores", type=shared.OUTPUT, help="Write the rows' scores (.csv, .parquet, .xlsx)."
)
@click.option("--loadings", type=shared.OUTPUT, help="Write the columns' weights, likewise.")
@click.option(
    "--equation", type=shared.OUTPUT, help="Write the directions as a scorecard, likewise."
)
@click.option("--report", type=shared.FILE, help="Write an HTML report with plots.")
@click.option("--figures", type=click.Path(file_okay=False), help="Save the report's figures here.")
@click.option(
    "--figure-format",
    type=click.Choice(["svg", "pdf", "png"]),
    default="svg",
    help="[default: svg]",
)
@shared.reading_options
def fit(**options: Any) -> None:
    """Find the directions in FILE that best keep a target, and rank them.

    FILE is CSV in any dialect, Parquet, a workbook, a file of Stata, SPSS, SAS or Weka, or an
    expression matrix (GEO, GCT, 10x, h5ad); - is standard input. Text, dates and gaps may stay.

    \b
    ordsdr fit plants.xlsx --target species
    ordsdr fit genes.csv --labels samples.csv --target tumour --report report.html
    """
    from ordsdr.cli.jobs.fit import FitJob, run

    run(shared.record(FitJob, options))


@click.command()
@shared.applying_options
def transform(**options: Any) -> None:
    """Score the rows of FILE along a saved MODEL's directions.

    Columns are matched by name. Every row of FILE gives one row of output. FILE may be - for
    standard input.

    \b
    ordsdr fit train.csv --target diagnosis --components 2 --save model.npz
    ordsdr transform model.npz new.csv --output scores.xlsx
    """
    from ordsdr.cli.jobs.apply import ApplyJob, run

    run(shared.record(ApplyJob, options), predict=False)


@click.command()
@shared.applying_options
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="The share of targets that lower and upper are to hold.  [default: 0.9]",
)
def predict(**options: Any) -> None:
    """Predict the target for the rows of FILE with a saved MODEL.

    The model comes from fit with no --method, or with classifier, regressor or survival. Columns
    are matched by name, and every row of FILE gives one row of output. FILE may be - for standard
    input. A number gets an interval, and outside marks the rows that are unlike the training rows.
    If FILE has the target, the figures on it are printed beside those claimed at the fit.

    \b
    ordsdr fit train.csv --target diagnosis --save model.npz
    ordsdr predict model.npz new.csv
    """
    from ordsdr.cli.jobs.apply import ApplyJob, run

    run(shared.record(ApplyJob, options), predict=True)


@click.command(short_help="Cross-validate methods and orders.")
@shared.role_options
@shared.several_option(
    ["--method", "-m", "methods"], [*METHODS, *PEERS], default_text=",".join(USUAL_METHODS)
)
@shared.several_option(["--order", "orders"], shared.ORDERS, default_text="auto,eigenvalue")
@shared.components_option("Directions to keep.  [default: auto, the best number for each]")
@shared.tuning_options
@click.option(
    "--rule",
    type=click.Choice(["auto", "lda", "qda"]),
    default="auto",
    help="What classifies the scores.",
)
@click.option("--folds", type=click.IntRange(2), default=5, metavar="N", help="[default: 5]")
@click.option(
    "--repeats", type=click.IntRange(1), default=1, metavar="N", help="Shuffles of the folds."
)
@click.option("--scoring", metavar="NAME", help="What ranks the table, such as auc or log_loss.")
@shared.json_option
@click.option("--output", "-o", type=shared.OUTPUT, help="Also write the table to a file.")
@click.option("--predictions", type=shared.OUTPUT, help="Write the held-out predictions.")
@shared.reading_options
def compare(**options: Any) -> None:
    """Cross-validate methods and orders on FILE, beside using all columns and none.

    \b
    ordsdr compare plants.xlsx --target species
    ordsdr compare trial.csv --target dose --method sir,dr,mave --groups patient
    """
    from ordsdr.cli.jobs.compare import CompareJob, run

    run(shared.record(CompareJob, options))


@click.command()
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
def reproduce(**options: Any) -> None:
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
    from ordsdr.cli.jobs.reproduce import run

    run(**options)


COMMANDS = [demo, fit, transform, predict, compare, reproduce]
