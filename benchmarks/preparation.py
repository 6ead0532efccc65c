"""Time Preparer beside scikit-learn, and measure that it leaks nothing and removes batches."""

import numpy as np
import pandas as pd
import polars as pl
from harness import describe_machine, seconds, show
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ordsdr import SIR, Preparer
from ordsdr.errors import held_warnings


def mixed_frame(n, rng, numeric=40, levels=(2, 3, 4, 5, 5, 6, 8, 10, 12, 20)):
    """Return normal and lognormal columns, half of them with 5% gaps, and columns of text."""
    columns = {}
    for j in range(numeric):
        values = rng.lognormal(size=n) if j % 4 == 0 else rng.normal(size=n)
        values[rng.random(n) < 0.05 * (j % 8 < 4)] = np.nan
        columns[f"x{j}"] = values
    for j, count in enumerate(levels):
        columns[f"text{j}"] = pd.Series([f"level {k}" for k in range(count)]).array.take(
            rng.integers(count, size=n)
        )
    return pd.DataFrame(columns)


def column_transformer(frame, strategy):
    """Return scikit-learn's way to fill and mark gaps and to encode text."""
    numeric = frame.select_dtypes("number").columns
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", min_frequency=5, sparse_output=False
    )
    return ColumnTransformer(
        [
            ("numbers", SimpleImputer(strategy=strategy, add_indicator=True), numeric),
            ("text", encoder, frame.columns.difference(numeric)),
        ]
    )


def speed(rng):
    """Time fit_transform on a tall mixed frame, and on a wide one with gaps."""
    wide = rng.lognormal(size=(100, 50_000))
    wide[rng.random(wide.shape) < 0.05] = np.nan
    tables = {
        "1,000,000 x 50, mixed": mixed_frame(1_000_000, rng),
        "100 x 50,000, 5% gaps": pd.DataFrame(wide).add_prefix("gene"),
    }
    rows = []
    for name, frame in tables.items():
        peer, polars = column_transformer(frame, "mean"), pl.from_pandas(frame)
        ours = seconds(lambda frame=frame: Preparer().fit_transform(frame))
        theirs = seconds(lambda frame=frame, peer=peer: peer.fit_transform(frame))
        rows.append(
            {
                "table": name,
                "Preparer (s)": ours,
                "from Polars (s)": seconds(lambda frame=polars: Preparer().fit_transform(frame)),
                "ColumnTransformer (s)": theirs,
                "times as fast": theirs / ours,
            }
        )
    show("fit_transform", rows)


def leakage(rng, draws=100):
    """Score labels that have nothing to do with the table, by five folds."""
    scores, model = [], make_pipeline(Preparer(skew="normal"), SIR(1), LinearDiscriminantAnalysis())
    for _ in range(draws):
        frame, y = mixed_frame(600, rng, 8, (3, 80, 600)), rng.permutation(600) % 2
        scores.append(cross_val_score(model, frame, y, scoring="roc_auc").mean())
    row = {"held-out AUC": np.mean(scores), "standard error": np.std(scores) / np.sqrt(draws)}
    show("Shuffled labels, with gaps and columns of up to 600 levels", [row])


def false_alarms(rng, shape=(400, 2000)):
    """Count the honest columns in which some cell is taken for gross."""
    tables = {
        "normal": rng.normal(size=shape),
        "2% ones": rng.random(shape) < 0.02,
        "90% zeros, else lognormal": rng.lognormal(size=shape) * (rng.random(shape) < 0.1),
        "lognormal": rng.lognormal(size=shape),
        "lognormal, sigma 2": rng.lognormal(0, 2, shape),
        "Cauchy": rng.standard_cauchy(shape),
    }
    found = {name: Preparer().fit(X).gross_cells_["column"].nunique() for name, X in tables.items()}
    rows = [{"columns": name, "%": 100 * count / shape[1]} for name, count in found.items()]
    show("Honest columns of 400 rows with a cell taken for gross", rows)


if __name__ == "__main__":
    describe_machine()
    with held_warnings():
        for study in (speed, false_alarms, leakage):
            study(np.random.default_rng(0))
