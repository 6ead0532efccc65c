"""Streams, sparse data, Dask, files and the command.

Usage: python run.py bench scale [SECTION ...]. The file section writes 5 GB to a temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import describe_machine, floor_time, make_counts, make_data, peak_bytes, seconds, show

from ordsdr import DR, SIR, OrderedPCA, subspace_distance

ORDSDR = [sys.executable, "-m", "ordsdr"]


def run(command):
    """Return the wall time of a command, and the most resident memory seen in it."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - start, peak


def streams():
    X, y = make_data(100_000, 50)

    def stream(chunks):
        model = DR()
        for _ in range(chunks):
            model.partial_fit(X, y)
        return model.components_

    rows = [
        {
            "rows": 100_000 * chunks,
            "seconds": seconds(partial(stream, chunks)),
            "peak MB": peak_bytes(partial(stream, chunks)) / 1e6,
        }
        for chunks in (10, 100)
    ]
    show("DR in chunks of 100,000 x 50, continuous response", rows)


def sparse_counts():
    X, y = make_counts(100_000, 20_000, 400, 5)
    rows = []
    for Method in (SIR, OrderedPCA, DR):
        start = time.perf_counter()
        peak = peak_bytes(partial(Method(4).fit, X, y))
        rows.append(
            {"method": Method.__name__, "seconds": time.perf_counter() - start, "GB": peak / 1e9}
        )
    show("Sparse 100,000 x 20,000 at 2% density (16 GB if dense), 5 classes", rows)


def cluster():
    import dask.array as da
    from dask.distributed import Client, LocalCluster, wait

    X, y = make_data(1_000_000, 50)
    dense = DR(2).fit(X, y)
    options = {"host": "127.0.0.1", "processes": True, "dashboard_address": None}
    with LocalCluster(threads_per_worker=1, **options) as workers, Client(workers) as client:
        parts = client.scatter(np.split(X, 10))
        lazy = da.concatenate([da.from_delayed(part, (100_000, 50), float) for part in parts])
        lazy, response = client.persist([lazy, da.from_array(y, 100_000)])
        wait([lazy, response])
        model = DR(2).fit(lazy, response)
        row = {
            "Dask / array": seconds(partial(DR(2).fit, lazy, response), 2)
            / seconds(partial(DR(2).fit, X, y)),
            "distance": subspace_distance(model.components_, dense.components_),
        }
    show("DR on 1,000,000 x 50 held by a local cluster", [row])


def write_table(path, parts, n, p):
    frames = []
    for seed in range(parts):
        X, y = make_data(n, p, seed=seed)
        frames.append(pl.DataFrame(X).with_columns(target=y))
    table = pl.concat(frames)
    if path.suffix == ".csv":
        table.write_csv(path, float_precision=5)
    else:
        table.write_parquet(path)
    return parts * floor_time(X)


def files():
    rows = []
    cases = [("csv", 1, 500, 20), ("csv", 1, 100, 20_000), ("csv", 1, 500_000, 50)]
    for suffix, parts, n, p in [*cases, ("parquet", 1, 500_000, 50), ("parquet", 13, 500_000, 100)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"table.{suffix}"
            floor = write_table(path, parts, n, p)
            script = f"import polars; polars.read_{suffix}({str(path)!r})"
            reading = min(run([sys.executable, "-c", script])[0] for _ in range(2))
            fit, peak = min(run([*ORDSDR, "fit", path, "--target", "target"]) for _ in range(2))
            rows.append(
                {
                    "file": f"{parts * n} x {p} {suffix}",
                    "GB": path.stat().st_size / 1e9,
                    "seconds": fit,
                    "over reading + floor": fit / (reading + floor),
                    "peak GB": peak / 1e9,
                }
            )
    show("ordsdr fit, against a process that only reads the file with Polars", rows)


def start_up():
    def best(*command):
        return seconds(partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True), 3)

    ratio = best(*ORDSDR, "--help") / best(sys.executable, "-c", "import sklearn")
    show("Start-up", [{"ordsdr --help / import sklearn": ratio}])


SECTIONS = {f.__name__: f for f in (streams, sparse_counts, cluster, files, start_up)}

if __name__ == "__main__":
    describe_machine()
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
