"""Measure how often ``compare`` says that noise beats chance, and its figures on that noise.

python benchmarks/comparison.py [REPLICATES]
"""

import sys

import numpy as np
from harness import show

from ordsdr import DR, SAVE, SIR, compare


def cases(rng):
    """Yield a name, a model, and data in which y is unrelated to X."""
    yield "wide, 40 x 300", DR(), rng.normal(size=(40, 300)), np.arange(40) % 2
    yield "rare class, lognormal", DR(2), rng.lognormal(size=(300, 8)), np.arange(300) % 10 == 0
    yield "three classes, 60 x 5", SAVE(), rng.normal(size=(60, 5)), np.arange(60) % 3
    yield "skewed numbers", SIR(2), rng.lognormal(size=(60, 6)), rng.lognormal(size=60)
    times = np.rec.fromarrays([rng.random(80) < 0.5, rng.exponential(size=80)])
    yield "censored, 80 x 200", SIR(1), rng.normal(size=(80, 200)), times


def main(replicates):
    rng, found = np.random.default_rng(0), {}
    for _ in range(replicates):
        for name, model, X, y in cases(rng):
            result = compare({"own": model}, X, y, orders="auto")
            table = result.table.set_index("method")
            claims = table.loc[["own", "all columns"], "beats_chance"]
            figures = table.loc[["own", "no columns"], result.metric]
            found.setdefault((name, result.metric), []).append([*claims, *figures])
    columns = ["false signal", "with all columns", "mean figure", "chance"]
    rows = [
        {"case": name, "metric": metric, **dict(zip(columns, np.mean(draws, axis=0), strict=True))}
        for (name, metric), draws in found.items()
    ]
    show(f"Noise, {replicates} draws", rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
