"""``ordsdr predict``."""

from typing import Any

import click

from ordsdr.cli._options import applying_options


@click.command("predict")
@applying_options
def command(**options: Any) -> None:
    """Predict the target for the rows of FILE with a saved MODEL.

    The model comes from --method classifier or --method regressor. Columns are matched by name,
    and every row of FILE gives one row of output. FILE may be - for standard input.

    \b
    ordsdr fit train.csv --target diagnosis --method classifier --save model.npz
    ordsdr predict model.npz new.csv
    """
    from ordsdr.cli._applying import apply_saved, predictions

    apply_saved(predictions, options)
