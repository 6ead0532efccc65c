"""Time each step from a messy file to a report, and at ten times the rows and the columns.

Usage: python run.py bench sweep
"""

import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, seconds, show

from ordsdr import DR, SIR, Preparer, compare, load, save
from ordsdr.cli import main
from ordsdr.errors import held_warnings
from ordsdr.plot import write_report

SHAPES = (3000, 20), (30_000, 20), (3000, 200)


def as_times(values):
    moments = pd.Timestamp("2020") + pd.to_timedelta((5e5 * values).round(), "min")
    return moments.strftime("%d/%m/%Y %H:%M")


KINDS = [
    lambda values: values.round(4),
    lambda values: np.exp(values).round(2),
    lambda values: np.where(values < 1.3, values.round(3), np.nan),
    lambda values: np.where(values > -1, (values + 1.5).round(4).astype(str), "<LOD"),
    lambda values: np.array(["red", "green", "blue"])[np.digitize(values, [-1, 0.5])],
    lambda values: np.char.add("town ", np.ceil(8 * np.abs(values)).astype(int).astype(str)),
    lambda values: np.exp(values / 2).astype(int),
    lambda values: values > 1,
    lambda values: values,
    as_times,
]


def messy_table(n, p):
    """Return columns of every kind in turn, three classes, and censored times."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(p, n))
    X = pd.DataFrame({f"x{j}": KINDS[j % len(KINDS)](own) for j, own in enumerate(values)})
    risk = values[0] + values[1] ** 2 / 2 + rng.normal(size=n) / 2
    times = np.rec.fromarrays([rng.random(n) < 0.6, rng.exponential(np.exp(-risk))])
    return X, np.array(["low", "middle", "high"])[np.digitize(risk, [0, 1])], times


def command(*arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        main(list(map(str, arguments)), standalone_mode=False)


def jobs(X, y, times, folder):
    """Name the jobs, of which later ones use what earlier ones have fitted or written."""
    table, model, page, scores = (folder / name for name in ("x.csv", "m.npz", "r.html", "s.csv"))
    X.assign(y=y).to_csv(table, index=False)
    preparer, dr = Preparer(), DR(2)
    Z = preparer.fit_transform(X)
    return {
        "pandas.read_csv": lambda: pd.read_csv(table),
        "Preparer.fit": lambda: preparer.fit(X),
        "Preparer.transform, one row": lambda: preparer.transform(X[:1]),
        "DR(2).fit": lambda: dr.fit(Z, y),
        "save and load": lambda: (save(dr, model), load(model)),
        "compare SIR and DR": lambda: compare([SIR(), DR()], Z, y),
        "report, classes": lambda: write_report(dr, Z, y, page),
        "report, censored times": lambda: write_report(SIR(1).fit(Z, times), Z, times, page),
        "ordsdr fit -m sir": lambda: command(
            "fit", table, "--target=y", "-msir", "--save", folder / "sir.npz"
        ),
        "ordsdr transform": lambda: command("transform", folder / "sir.npz", table, "-o", scores),
    }


if __name__ == "__main__":
    describe_machine()
    rows = {}
    with held_warnings(), tempfile.TemporaryDirectory() as folder:
        for n, p in SHAPES:
            for name, job in jobs(*messy_table(n, p), Path(folder)).items():
                rows.setdefault(name, {"job": name})[f"{n} x {p}"] = seconds(job)
    show("Seconds, imports aside", list(rows.values()))
