"""``ordsdr fit``."""

from typing import Any

import click

from ordsdr.cli import _options as shared
from ordsdr.registry import METHODS

_FILE = click.Path(dir_okay=False)


@click.command("fit")
@shared.role_options
@click.option(
    "--method",
    "-m",
    type=click.Choice(list(METHODS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(METHODS)}.  [default: dr; sir with --by]",
)
@click.option(
    "--order",
    type=click.Choice(shared.ORDERS, case_sensitive=False),
    metavar="NAME",
    help=f"What ranks the directions: {', '.join(shared.ORDERS)}.  [default: auto]",
)
@shared.components_option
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
@click.option("--save", type=_FILE, help="Save the model for transform and predict.")
@click.option(
    "--scores", type=shared.OUTPUT, help="Write the rows' scores (.csv, .parquet, .xlsx)."
)
@click.option("--loadings", type=shared.OUTPUT, help="Write the columns' weights, likewise.")
@click.option("--report", type=_FILE, help="Write an HTML report with plots.")
@shared.reading_options
def command(**options: Any) -> None:
    """Find the directions in FILE that best keep a target, and rank them.

    FILE is CSV in any dialect (also compressed), Parquet or a workbook, or - for standard input.

    \b
    ordsdr fit plants.xlsx --target species
    ordsdr fit genes.csv --labels samples.csv --target tumour --report report.html
    """
    from ordsdr.cli._fit_job import run

    run(options | {"method": options["method"] or ("sir" if options["by"] else "dr")})
