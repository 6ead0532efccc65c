"""Read the papers' data sets from a folder that the user has filled."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordsdr.core.data.arrays import FloatArray

Folder: TypeAlias = str | PathLike[str]
Table: TypeAlias = tuple[FloatArray, NDArray[Any]]

# Rows and predictors of each prepared file.
_SHAPES = {
    "golub_train": (38, 7129),
    "golub_test": (34, 7129),
    "boston": (506, 13),
    "breast_cancer": (683, 9),
    "divorce": (170, 54),
    "crx": (653, 15),
    "yeast": (1479, 8),
    "glioma": (839, 23),
    "penguins": (344, 7),
}
_HELP = "The page 'Published results' of the documentation says how to obtain and prepare it."


def _find(folder: Folder, name: str) -> Path:
    """Return the path of a data set's file, plain or gzipped."""
    for suffix in (".csv", ".csv.gz"):
        if (path := Path(folder, name + suffix)).is_file():
            return path
    raise FileNotFoundError(f"There is no {name}.csv or {name}.csv.gz in {folder}. {_HELP}")


def load(folder: Folder, name: str) -> Table:
    """Return the predictors and the response, which is the last column, as the papers use them."""
    path = _find(folder, name)
    table = pd.read_csv(path)
    rows, predictors = _SHAPES[name]
    if table.shape != (rows, predictors + 1):
        raise ValueError(
            f"{path} has {len(table):,} rows and {table.shape[1]:,} columns, but the published "
            f"study has {rows:,} and {predictors + 1:,}. {_HELP}"
        )
    if name == "penguins":
        table = _coded_penguins(table)
    X = table.iloc[:, :-1]
    if len(text := X.select_dtypes(exclude="number").columns):
        raise ValueError(f"Column {text[0]!r} of {path} is not numeric. {_HELP}")
    if len(gaps := table.columns[table.isna().any()]):
        raise ValueError(f"Column {gaps[0]!r} of {path} has missing values. {_HELP}")
    return X.to_numpy(np.float64), table.iloc[:, -1].to_numpy()


def _coded_penguins(table: pd.DataFrame) -> pd.DataFrame:
    """Number the text columns. Two species live on one island each, so the island gets noise."""
    if not {"island", "sex", "year"} <= set(table.columns):
        raise ValueError(f"The penguins need the columns island, sex and year. {_HELP}")
    table = table.drop(columns="year").dropna()
    island, sex = (pd.factorize(table[name], sort=True)[0] + 1.0 for name in ("island", "sex"))
    return table.assign(island=np.random.default_rng(0).normal(island, 1e-5), sex=sex)
