"""``ordsdr transform``."""

from typing import Any

import click

from ordsdr.cli._options import applying_options


@click.command("transform")
@applying_options
def command(**options: Any) -> None:
    """Score the rows of FILE along a saved MODEL's directions.

    Columns are matched by name. Every row of FILE gives one row of output, which is empty where
    a value is missing. FILE may be - for standard input.

    \b
    ordsdr fit train.csv --target diagnosis --components 2 --save model.npz
    ordsdr transform model.npz new.csv --output scores.xlsx
    """
    from ordsdr.cli._applying import apply_saved, scores

    apply_saved(scores, options)
