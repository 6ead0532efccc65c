"""Published constants and summary figures. Each file names its source in its first lines."""

from importlib.resources import files

import pandas as pd


def read_table(name: str) -> pd.DataFrame:
    """Read one of the CSV files that sit beside this module."""
    with (files(__name__) / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, comment="#")
