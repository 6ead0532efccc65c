"""Fit and transform in memory, beside the peers and the floor of one matrix product.

Usage: python run.py bench speed [SECTION ...]
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import describe_machine, floor_time, make_data, peak_bytes, seconds, show
from shapes import SHAPES
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from statsmodels.regression import dimred
from tuned import TUNED

from ordsdr import DR, SAVE, SIR, SIR2, SSDR, OrderedPCA

METHODS = [SIR, OrderedPCA, SAVE, SIR2, DR, SSDR]


def fit_time(Method, X, y, budget=1.0):
    return seconds(lambda: Method().fit(X, y), budget)


def lda_time(X, y):
    solvers = ["eigen", "lsqr"] + ["svd"] * (X.size <= 2e6)  # svd is slower still on large data
    fits = [partial(LinearDiscriminantAnalysis(solver=solver).fit, X, y) for solver in solvers]
    return min(seconds(fit, 0.5) for fit in fits)


def r_time(X, y, method, n_slices):
    """Time R's dr on the same numbers, or return NaN where it is not installed."""
    if not shutil.which("Rscript"):
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, X].T.tofile(Path(folder) / "data")
        script = (
            f"library(dr); d <- matrix(readBin('data', 'double', {X.size + len(y)}), {len(y)});"
            f"cat(system.time(dr(d[, 1] ~ d[, -1], method='{method}', nslices={n_slices}))[[3]])"
        )
        run = subprocess.run(["Rscript", "-e", script], cwd=folder, capture_output=True, text=True)
    return float(run.stdout) if run.returncode == 0 else np.nan


def statsmodels():
    rows = []
    for n, p in [(100_000, 20), (300_000, 60), (1_000_000, 100), (100_000, 500)]:
        X, y = make_data(n, p)
        for Method, theirs, H in [
            (SIR, lambda X, y, size: dimred.SIR(y, X).fit(slice_n=size), 10),
            (SAVE, lambda X, y, size: dimred.SAVE(y, X, slice_n=size).fit(slice_n=size), 5),
        ]:
            ours = fit_time(Method, X, y)
            r = r_time(X, y, Method.__name__.lower(), H) if X.size <= 2e6 else np.nan
            rows.append(
                {
                    "shape": f"{n} x {p}",
                    "method": Method.__name__,
                    "seconds": ours,
                    "statsmodels / ours": seconds(partial(theirs, X, y, n // H)) / ours,
                    "R dr / ours": r / ours,
                }
            )
    show("Continuous response, the same number of slices", rows)


def scikit_learn():
    rows = []
    shapes = [(600, 15, 3), (500, 20, 5), (100_000, 20, 2), (200_000, 50, 100), (300_000, 130, 10)]
    for n, p, classes in [*shapes, (100_000, 500, 3), (100_000, 2000, 3)]:
        X, y = make_data(n, p, classes)
        ours = fit_time(SIR, X, y)
        pca = seconds(partial(PCA(svd_solver="covariance_eigh").fit, X))
        rows.append(
            {
                "shape": f"{n} x {p}",
                "classes": classes,
                "SIR seconds": ours,
                "LDA / SIR": lda_time(X, y) / ours,
                "PCA / OrderedPCA": pca / fit_time(OrderedPCA, X, y),
            }
        )
    show("Classes, against scikit-learn's fastest solvers", rows)


def floors():
    rows = []
    tall = [(1_000_000, 100, None), (1_000_000, 100, 100), (100_000, 500, None), (100_000, 500, 2)]
    for n, p, classes in [*tall, (38, 7129, 2)]:
        X, y = make_data(n, p, classes)
        floor = floor_time(X)
        ratios = {Method.__name__: fit_time(Method, X, y) / floor for Method in METHODS}
        rows.append({"shape": f"{n} x {p}", "classes": classes, "floor s": floor, **ratios})
    show("Fit time over one X.T @ X (X @ X.T when wide)", rows)


def small():
    rows = []
    X, y = make_data(500, 20, 2)
    for name, data, peer in [
        ("500 x 20 / LDA", (X, y), lda_time(X, y)),
        (
            "38 x 7129 / thin SVD",
            wide := make_data(38, 7129, 2),
            seconds(partial(np.linalg.svd, wide[0], full_matrices=False)),
        ),
    ]:
        ratios = {Method.__name__: fit_time(Method, *data, 0.3) / peer for Method in METHODS}
        rows.append({"case": name, **ratios})
    show("Small fits over a peer's time", rows)


def interfaces():
    rows = []
    for n, p in [(1_000_000, 100), (100_000, 500), (500, 50_000)]:
        X, y = make_data(n, p)
        names, floor = [f"x{j}" for j in range(p)], floor_time(X)
        forms = {
            "float64 C": np.asarray,
            "float64 F": np.asfortranarray,
            "float32 C": partial(np.asarray, dtype=np.float32),
            "float32 F": partial(np.asfortranarray, dtype=np.float32),
            "pandas": partial(pd.DataFrame, columns=names),
            "Polars": partial(pl.DataFrame, schema=names, orient="row"),
        }
        for name, form in forms.items():
            stored = form(X)
            model = SIR(2).fit(stored, y)
            fit = fit_time(SIR, stored, y, 0.7)
            rows.append(
                {
                    "shape": f"{n} x {p}",
                    "stored as": name,
                    "SIR / floor": fit / floor,
                    "transform / floor": seconds(partial(model.transform, stored), 0.3) / floor,
                    "reorder % of fit": 100 * seconds(partial(model.reorder, "welch"), 0.05) / fit,
                    "extra memory % of X": 100
                    * peak_bytes(partial(SIR().fit, stored, y))
                    / X.nbytes,
                }
            )
    show("Ways to store X", rows)


def growth():
    X, y = make_data(2_000_000, 50)
    rows = [
        {
            "method": Method.__name__,
            "ratio": fit_time(Method, X, y) / fit_time(Method, X[:200_000], y[:200_000]),
        }
        for Method in (SIR, DR)
    ]
    show("Time for 2,000,000 x 50 over that for a tenth of the rows", rows)


USUAL = statsmodels, scikit_learn, floors, small, interfaces, growth
SECTIONS = {section.__name__: section for section in (*TUNED, *USUAL, *SHAPES)}

if __name__ == "__main__":
    describe_machine()
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
