"""Time every method, and the peers' methods at scale.

python benchmarks/methods.py                  # every part
python benchmarks/methods.py every phd lasso scaling accuracy
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, make_data, peak_bytes, seconds, show
from sklearn.linear_model import LassoCV
from statsmodels.regression.dimred import PrincipalHessianDirections

import ordsdr
from ordsdr.registry import REDUCTIONS

LEUKAEMIA = Path(__file__).resolve().parents[2] / "shared" / "data" / "golub_train.csv.gz"
LINKS = {
    "x1 + x2": (lambda a, b, e: a + b + 0.5 * e, [[1, 1]]),
    "(x1 + x2)^2": (lambda a, b, e: (a + b) ** 2 + 0.5 * e, [[1, 1]]),
    "ratio": (lambda a, b, e: a / (0.5 + (b + 1.5) ** 2) + 0.2 * e, np.eye(2)),
    "x1 x2": (lambda a, b, e: a * b + 0.2 * e, np.eye(2)),
    "exp(x1) e": (lambda a, b, e: np.exp(a) * e, [[1, 0]]),
}


def planted(link, n, p, seed=0):
    """Return correlated normal columns, a response, and the directions that it depends on."""
    rng, lags = np.random.default_rng(seed), np.abs(np.arange(p) - np.arange(p)[:, None])
    X = rng.normal(size=(n, p)) @ np.linalg.cholesky(0.5**lags).T
    response, truth = LINKS[link]
    return X, response(X[:, 0], X[:, 1], rng.normal(size=n)), np.pad(truth, ((0, 0), (0, p - 2)))


def every():
    shapes = [(500, 20), (20_000, 20), (100, 2000)]
    data = {f"{n:,} x {p:,}": planted("ratio", n, p)[:2] for n, p in shapes}
    rows = []
    for name in REDUCTIONS.values():
        fit = getattr(ordsdr, name)(2).fit
        times = {shape: 1e3 * seconds(partial(fit, *xy), 0.2) for shape, xy in data.items()}
        rows.append({"method": name, **times})
    show("Milliseconds to fit two directions", rows)


def phd():
    X, y = make_data(1_000_000, 50)
    rows = []
    for residuals in (True, False):
        ours = seconds(partial(ordsdr.PHD(residuals=residuals).fit, X, y))
        theirs = seconds(lambda r=residuals: PrincipalHessianDirections(y, X).fit(resid=r))
        rows.append(
            {"residuals": residuals, "PHD": ours, "statsmodels": theirs, "ratio": theirs / ours}
        )
    show("Seconds for pHd at 1,000,000 x 50", rows)


def lasso():
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 500))
        model = ordsdr.LassoSIR(1).fit(X, X[:, :5].sum(axis=1) + 0.5 * rng.normal(size=200))
        heaviest = np.argsort(-np.abs(model.components_[0]))[:5]
        found.append(
            {"true among the five heaviest": np.sum(heaviest < 5), "used": model.support_.sum()}
        )
    show("LassoSIR's columns at 200 x 500, five of them true", found)
    if not LEUKAEMIA.exists():
        print(f"Leukaemia is skipped: {LEUKAEMIA} is missing.")
        return
    table = pd.read_csv(LEUKAEMIA)
    y = pd.factorize(table.pop("target"))[0]
    X = table.to_numpy(float)
    ours = seconds(partial(ordsdr.LassoSIR().fit, X, y))
    rows = []
    for name, columns in ("raw", X), ("standardised", (X - X.mean(axis=0)) / X.std(axis=0)):
        theirs = seconds(partial(LassoCV().fit, columns, y))
        rows.append(
            {"LassoCV on": name, "LassoSIR": ours, "LassoCV": theirs, "share": ours / theirs}
        )
    show("Seconds for leukaemia, tuning included", rows)


def scaling():
    rows = []
    for model in [ordsdr.OPG(2), ordsdr.MAVE(2), ordsdr.OPG(), ordsdr.MAVE(), ordsdr.KernelSIR()]:
        row = {"method": repr(model)}
        for n in (12_500, 25_000, 50_000):
            fit = partial(model.fit, *planted("ratio", n, 20)[:2])
            row[f"seconds at {n:,}"] = seconds(fit, 0.1)
        rows.append({**row, "peak MB at 50,000": peak_bytes(fit) / 1e6})
    show("Local and kernel methods with 20 columns", rows)


def accuracy():
    draws = {link: [planted(link, 1000, 6, seed) for seed in range(20)] for link in LINKS}
    rows = []
    for name in REDUCTIONS.values():
        Method, row = getattr(ordsdr, name), {"method": name}
        if not hasattr(Method, "components_") or name.startswith("Partial"):
            continue
        for link, own in draws.items():
            fits = [(Method(len(truth)).fit(X, y).components_, truth) for X, y, truth in own]
            row[link] = np.median([ordsdr.subspace_distance(*pair) for pair in fits]).round(2)
        rows.append(row)
    show("Median distance from the planted subspace in 20 draws of 1,000 x 6", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (every, phd, lasso, scaling, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
    warnings.simplefilter("ignore")  # some methods are run on links that they cannot see
    describe_machine()
    for name in parser.parse_args().parts or parts:
        parts[name]()
