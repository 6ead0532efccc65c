"""Time the table reader beside pandas, and a fit to a Parquet file larger than its memory.

python benchmarks/reading.py                 # both parts; needs 6 GB of temporary disk
python benchmarks/reading.py csv
python benchmarks/reading.py parquet --gigabytes 1
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil

from ordsdr.cli import main as ordsdr
from ordsdr.io.datasets.dataset import load
from ordsdr.io.datasets.files import Source, open_training
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.table import ReadOptions

BLOCK_ROWS, COLUMNS = 250_000, 100


def best_times(*jobs, repeats):
    """Run the jobs in turn, and give each one's shortest time."""
    times = np.empty((repeats, len(jobs)))
    for repeat, index in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[index]()
        times[repeat, index] = time.perf_counter() - start
    return times.min(axis=0)


def read(path):
    with open_training(Source(path, Roles(("y",)), ReadOptions())) as plan:
        return load(plan)


def time_csv(folder, rng):
    print(f"pandas {pd.__version__}, Polars {pl.__version__}, {pl.thread_pool_size()} threads")
    for n, p in (1_000_000, 50), (100, 50_000):
        path = folder / "table.csv"
        table = pl.DataFrame(rng.normal(size=(n, p - 1)).round(5))
        table.with_columns(y=pl.Series(rng.choice(["case", "control"], n))).write_csv(path)
        del table
        ours, theirs = best_times(
            lambda path=path: read(path), lambda path=path: pd.read_csv(path), repeats=3
        )
        print(f"{n:,} x {p:,} CSV: {ours:.2f} s, pandas {theirs:.2f} s, ratio {ours / theirs:.2f}")
        path.unlink()


def whole_command(arguments):
    """Run the command in a new process; give its time and the most memory it was seen to hold."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "ordsdr", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.NoSuchProcess:
            break
        time.sleep(0.01)
    if process.wait():
        raise SystemExit("The fit failed.")
    return time.perf_counter() - start, peak


def time_parquet(folder, rng, gigabytes):
    X = rng.normal(size=(BLOCK_ROWS, COLUMNS))
    block = pl.DataFrame(X).with_columns(y=X[:, 0] + X[:, 1] ** 2 + rng.normal(size=len(X)))
    copies, path = max(1, round(gigabytes * 5.2)), folder / "table.parquet"
    pl.concat([block.lazy()] * copies).sink_parquet(path)
    arguments = ["fit", str(path), "--target", "y"]

    def fit():
        with redirect_stdout(io.StringIO()):
            ordsdr(arguments, standalone_mode=False)

    def only_read():
        for _ in pl.scan_parquet(path).collect_batches():
            pass

    def floor():
        for _ in range(copies):
            X.T @ X

    ours, reading, product = best_times(fit, only_read, floor, repeats=2)
    whole, peak = whole_command(arguments)
    print(
        f"{path.stat().st_size / 1e9:.1f} GB Parquet, {copies * BLOCK_ROWS:,} x {COLUMNS}: "
        f"fit {ours:.1f} s, reading {reading:.1f} s, X.T @ X {product:.1f} s, "
        f"ratio {ours / (reading + product):.2f}\n"
        f"as a new process, imports included: {whole:.1f} s, peak memory {peak / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", nargs="?", choices=["csv", "parquet"])
    parser.add_argument("--gigabytes", type=float, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if given.part != "parquet":
            time_csv(Path(name), np.random.default_rng(0))
        if given.part != "csv":
            time_parquet(Path(name), np.random.default_rng(0), given.gigabytes)
