"""``ordsdr compare``."""

from typing import Any

import click

from ordsdr.cli import _options as shared
from ordsdr.registry import METHODS

_USUAL = ("sir", "save", "sir2", "dr", "ssdr", "pca")


@click.command("compare")
@shared.role_options
@click.option(
    "--method",
    "-m",
    "methods",
    type=shared.Several(list(METHODS)),
    multiple=True,
    help=f"Any of {', '.join(METHODS)}, or all.  [default: {','.join(_USUAL)}]",
)
@click.option(
    "--order",
    "orders",
    type=shared.Several(shared.ORDERS),
    multiple=True,
    help=f"Any of {', '.join(shared.ORDERS)}, or all.  [default: auto,eigenvalue]",
)
@click.option(
    "--components",
    "-d",
    "n_components",
    type=shared.AutoOr(click.IntRange(1), "N"),
    help="Directions to keep.  [default: auto, the best number for each]",
)
@shared.tuning_options
@click.option(
    "--rule",
    type=click.Choice(["auto", "lda", "qda"]),
    default="auto",
    help="What classifies the scores.",
)
@click.option("--folds", type=click.IntRange(2), default=5, metavar="N", help="[default: 5]")
@shared.json_option
@click.option("--output", "-o", type=shared.OUTPUT, help="Also write the table to a file.")
@shared.reading_options
def command(**options: Any) -> None:
    """Cross-validate methods and orders on FILE, beside using all columns and none.

    \b
    ordsdr compare plants.xlsx --target species
    ordsdr compare trial.csv --target dose --method sir,dr,mave --groups patient
    """
    from ordsdr.cli._compare_job import run

    methods, orders = (sum(options.pop(name), ()) for name in ("methods", "orders"))
    run(
        methods or (_USUAL[:2] if options["by"] else _USUAL),
        list(dict.fromkeys(orders)) or None,
        options,
    )
