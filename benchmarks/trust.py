"""Prediction intervals and novelty on real tables.

Usage: python run.py bench trust [intervals] [honest] [shifted] [cost] [--folds N]. The tables are
read from ../shared. Each is split in four, and the first N parts are held out in turn.
"""

import argparse
import time
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, make_counts, make_data, show
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, train_test_split
from threadpoolctl import threadpool_limits

from ordsdr import SDR, SDRRegressor, ShiftWarning

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LEVEL = 0.9


def read(path):
    table = pd.read_csv(DATA / path)
    if "spectra" in str(path):
        return table.iloc[:, 1:].drop(columns="Firmness", errors="ignore"), table.iloc[:, 0]
    return table.iloc[:, :-1], table.iloc[:, -1]


def splits(X, y, count):
    for train, test in islice(KFold(4, shuffle=True, random_state=0).split(X), count):
        yield X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]


def conformalised_boosting(X, y, new):
    """Romano, Patterson and Candès (2019), with a quarter of the rows to calibrate on."""
    X, spare, y, truth = train_test_split(X, y, random_state=0)
    ends = [
        HistGradientBoostingRegressor(loss="quantile", quantile=q, random_state=0).fit(X, y)
        for q in ((1 - LEVEL) / 2, (1 + LEVEL) / 2)
    ]
    misses = np.maximum(ends[0].predict(spare) - truth, truth - ends[1].predict(spare))
    margin = np.quantile(misses, min(LEVEL * (1 + 1 / len(misses)), 1), method="higher")
    return np.column_stack([ends[0].predict(new) - margin, ends[1].predict(new) + margin])


def interval_score(ends, y):
    """Gneiting and Raftery (2007): the width, and a price for each miss."""
    misses = (ends[:, 0] - y).clip(0) + (y - ends[:, 1]).clip(0)
    return np.mean(ends[:, 1] - ends[:, 0] + 2 / (1 - LEVEL) * misses)


def intervals(count):
    rows = []
    for path in sorted(DATA.glob("suite/numbers_*")):
        parts = []
        for X, y, new, truth in splits(*read(path), count):
            model, peer = SDRRegressor().fit(X, y), conformalised_boosting(X, y, new)
            parts.append(np.c_[truth, model.predict(new), model.predict_interval(new), peer])
        y, predicted, *ends = np.vstack(parts).T
        is_covered = (ends[0] <= y) & (y <= ends[1])
        thirds = np.array_split(is_covered[predicted.argsort()], 3)
        ours, theirs = (interval_score(np.column_stack(own), y) for own in (ends[:2], ends[2:]))
        rows.append(
            {
                "table": path.name[8:-7],
                "covered": is_covered.mean(),
                "worst third": min(map(np.mean, thirds)),
                "score over boosting's": ours / theirs,
            }
        )
    mean = pd.DataFrame(rows).set_index("table").mean()
    show("90% intervals", [*rows, {"table": "mean", **mean}])


def judged(model, X):
    """Return the share of rows that are outside, and whether predicting them warns."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ShiftWarning)
        model.predict(X)
    return model.novelty(X)["outside"].mean(), len(caught) > 0


def honest(count):
    rows, wide = [], ["alon.csv", "khan.csv.gz", "gasoline.csv", "counts/twins.csv.gz"]
    found = [path for own in ("suite", "tables", "spectra") for path in (DATA / own).iterdir()]
    for path in [*sorted(found), *(DATA / own for own in wide)]:
        parts = list(splits(*read(path), count))
        model = SDRRegressor() if path.name.startswith("numbers") else SDR()
        shares, warned = zip(*(judged(model.fit(X, y), new) for X, y, new, _ in parts), strict=True)
        name, n_rows = path.name.split(".")[0], len(parts[0][0])
        rows.append(
            {"table": name, "rows": n_rows, "outside": np.mean(shares), "warned": any(warned)}
        )
    show("Honest new rows", rows)


def second_instrument(X):
    """Move the wavelengths by one channel, and add 2% of gain and a slight offset."""
    moved = X.shift(1, axis="columns").bfill(axis="columns")
    return 1.02 * moved + 0.01 * X.to_numpy().std()


def other_material(X):
    """Give the spectra of peaches, or of plums, at the same number of wavelengths."""
    other = read("spectra/plums.csv.gz" if "wl1" in X else "spectra/peach.csv.gz")[0].to_numpy()
    places = np.linspace(0, other.shape[1] - 1, X.shape[1]).astype(int)
    return pd.DataFrame(other[:, places], columns=X.columns)


def as_fraction(column):
    return lambda X: X.assign(**{column: X[column] / 100})


def renamed(column):
    return lambda X: X.assign(**{column: "level " + X[column]})


def in_logs(X):
    return X.apply(lambda own: np.log2(own.clip(0) + 1) if own.dtype.kind in "if" else own)


SPECTRAL = {"second instrument": second_instrument, "other material": other_material}
SHIFTS = {
    "spectra/wheat.csv.gz": SPECTRAL,
    "spectra/peach.csv.gz": SPECTRAL,
    "spectra/plums.csv.gz": SPECTRAL,
    "gasoline.csv": SPECTRAL,
    "tables/hmda.csv.gz": {"unemp / 100": as_fraction("unemp"), "phist renamed": renamed("phist")},
    "tables/loanapp.csv.gz": {"obrat / 100": as_fraction("obrat")},
    "tables/college.csv.gz": {
        "Top10perc / 100": as_fraction("Top10perc"),
        "Grad.Rate / 100": as_fraction("Grad.Rate"),
    },
    "tables/ais.csv.gz": {"pcBfat / 100": as_fraction("pcBfat"), "sport renamed": renamed("sport")},
    "tables/nmes1988.csv.gz": {"health renamed": renamed("health")},
    "alon.csv": {"in logs": in_logs},
    "singh.csv.gz": {"in logs": in_logs},
    "counts/twins.csv.gz": {"in logs": in_logs},
}


def shifted(count):
    rows = []
    for path, shifts in SHIFTS.items():
        fits = [(SDR().fit(X, y), new) for X, y, new, _ in splits(*read(path), count)]
        for name, shift in shifts.items():
            share, warned = np.mean([judged(model, shift(new)) for model, new in fits], axis=0)
            rows.append({"table": path, "shift": name, "outside": share, "warned": warned})
    show("Shifted rows", rows)


def cost(_):
    def cpu(call, X):
        times = []
        for _ in range(5):
            start = time.process_time()
            call(X)
            times.append(time.process_time() - start)
        return 1000 * min(times)

    X, y = make_data(200_000, 20)
    tables = {
        "200,000 x 20": (X, y),
        "200,000 x 20, linear": (X, X[:, 0] + np.random.default_rng(1).normal(size=len(X))),
        "sparse, 3,000 x 10,000": make_counts(3000, 10_000, 500, 3),
        **{path: read(path) for path in ("tables/hmda.csv.gz", "large/numbers_diamonds.csv.gz")},
        **{path: read(path) for path in ("spectra/wheat.csv.gz", "singh.csv.gz")},
    }
    rows = []
    for name, (X, y) in tables.items():
        model = SDR().fit(X[:3000], y[:3000])
        rows.append(
            {"table": name, "predict": cpu(model.predict, X), "novelty": cpu(model.novelty, X)}
        )
    show("CPU milliseconds", rows)


if __name__ == "__main__":
    sections = {own.__name__: own for own in (intervals, honest, shifted, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--folds", type=int, default=4, choices=range(1, 5))
    arguments = parser.parse_args()
    describe_machine()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for section in arguments.sections:
            sections[section](arguments.folds)
