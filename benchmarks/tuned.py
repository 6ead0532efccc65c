"""The default fit: how well it fills the cores, and what it and its features cost.

These are sections of speed.py.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import floor_time, make_counts, make_data, seconds, show
from scale import ORDSDR, run, write_table
from sklearn.ensemble import HistGradientBoostingRegressor
from sweep import messy_table

from ordsdr import SDR, SDRClassifier, SDRRegressor, tl
from ordsdr.errors import held_warnings


def timed(call):
    """Return the seconds of one call, and the number of cores that it kept busy."""
    wall, busy = time.perf_counter(), time.process_time()
    call()
    wall, busy = time.perf_counter() - wall, time.process_time() - busy
    return wall, busy / wall


def tuned_wide():
    """Run this first, as it times the first fit of a process."""
    X, y = make_data(400, 40_000, 2)
    floor, rows = floor_time(X), []
    for model, response in [(SDR(), y), (SDRClassifier(), y), (SDRRegressor(), X[:, 0] + y)]:
        wall, cores = timed(partial(model.fit, X, response))
        rows.append({"model": type(model).__name__, "floors": wall / floor, "cores busy": cores})
    show("Tuned fits at 400 x 40,000", rows)


def tuned_tall():
    rows = []
    for n, p in [(300, 10), (1000, 15), (3000, 20), (10_000, 30), (100_000, 50)]:
        for classes in (None, 3):
            X, y = make_data(n, p, classes)
            wall, cores = timed(partial(SDR().fit, X, y))
            boosting = seconds(partial(HistGradientBoostingRegressor().fit, X, y), 0.3)
            figures = {"seconds": wall, "cores busy": cores, "boosting fits": wall / boosting}
            rows.append({"shape": f"{n} x {p}", "classes": classes, **figures})
    show("SDR(), beside a default HistGradientBoostingRegressor", rows)


def command():
    with tempfile.TemporaryDirectory() as folder:
        path, rows = Path(folder) / "table.csv", []
        fit = [*ORDSDR, "fit", path, "--target", "target"]
        for n in (1000, 30_000):
            X, y, _ = messy_table(n, 20)
            X.assign(target=y).to_csv(path, index=False)
            plain, report = run(fit)[0], run([*fit, "--report", Path(folder) / f"{n}.html"])[0]
            rows.append({"rows": n, "seconds": plain, "with --report, times": report / plain})
        show("ordsdr fit on 20 messy columns", rows)
        write_table(path, 1, 500_000, 50)
        runs = {name: run([*fit, "--method", name]) for name in ("auto", "dr")}
        rows = [{"method": k, "seconds": s, "peak GB": peak / 1e9} for k, (s, peak) in runs.items()]
        show("ordsdr fit on a 200 MB CSV", rows)


def features():
    rows = []
    for n in (2000, 20_000):
        X = messy_table(n, 10)[0]
        y = X["x0"] + np.log1p(X["x1"]) + np.random.default_rng(1).normal(size=n)
        plain = SDR(time=None, splines=False)
        fit, model = timed(partial(plain.fit, X, y))[0], SDR(time=None, splines=True)
        fits = {"splines": model, "time": SDR(time="x9", splines=False)}
        fits["baseline"] = SDR(time=None, splines=False, baseline=["x1", "x4"])
        row = {"rows": n} | {k: timed(partial(own.fit, X, y))[0] / fit for k, own in fits.items()}
        predict = seconds(partial(model.predict, X), 0.2)
        for name in ("predict_interval", "novelty"):
            row[name] = seconds(partial(getattr(model, name), X), 0.2) / predict
        rows.append(row | {"equation": seconds(model.equation, 0.2) / predict})
    show("Options over a fit without them, and methods over one predict", rows)


def transfer():
    from anndata import AnnData

    rows = []
    for n in (2000, 20_000):
        X, y = make_counts(2 * n, 2000, 100, 8)
        reference = AnnData(X[:n], obs=pd.DataFrame({"kind": y[:n].astype(str)}).rename(str))
        with held_warnings():
            fit = timed(partial(SDRClassifier().fit, X[:n], y[:n]))[0]
            both = timed(partial(tl.transfer, AnnData(X[n:]), reference, "kind"))[0]
        rows.append({"cells": n, "seconds": both, "over one fit": both / fit})
    show("tl.transfer on 2,000 genes", rows)


TUNED = tuned_wide, tuned_tall, command, features, transfer
