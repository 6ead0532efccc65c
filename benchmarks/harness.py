"""Side-by-side timing, peak memory and a record of the machine."""

import os
import platform
import time
import tracemalloc
from importlib.metadata import version

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_info


def describe_machine():
    """Print the versions, and the BLAS kernel that NumPy runs."""
    np.ones((2, 2)) @ np.ones((2, 2))
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    kernels = {
        f"{pool['internal_api']} {pool.get('architecture', '')}, {pool['num_threads']} threads"
        for pool in pools
    }
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn"))
    print(f"{platform.machine()}, {os.cpu_count()} cores; {'; '.join(kernels)}; {libraries}")
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, so the kernel may not be the best for this processor.")


def seconds(call, budget=1.0):
    """Return the best time of as many calls as fit in ``budget`` seconds, and of at least one."""
    time.sleep(0.15)  # lets the BLAS threads of the last contestant stop spinning
    best, deadline = np.inf, time.perf_counter() + budget
    while (start := time.perf_counter()) < deadline or best == np.inf:
        call()
        best = min(best, time.perf_counter() - start)
    return best


def floor_time(X):
    """Time the one product that every moment method needs."""
    return seconds(lambda: X.T @ X if X.shape[0] > X.shape[1] else X @ X.T)


def peak_bytes(call):
    """Return the most memory that Python and NumPy held during a call, beyond what they had."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show(title, rows):
    """Print a list of dictionaries as a table."""
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format, na_rep="")
    print(f"\n{title}\n{table}", flush=True)


def make_data(n, p, classes=None, seed=0):
    """Return correlated columns off the origin, and a continuous response or equal classes."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = X[:, 0] + 0.5 * X[:, 1] ** 2 + 0.5 * rng.standard_normal(n)
    X += 3 + 0.5 * rng.standard_normal((n, 1))
    return X, y if classes is None else y.argsort().argsort() * classes // n


def make_counts(n, p, each, classes):
    """Return sparse counts with ``each`` entries a row, at rates that differ between classes."""
    rng, width = np.random.default_rng(0), p // each
    y = rng.integers(classes, size=n)
    columns = (rng.integers(width, size=(n, each)) + width * np.arange(each)).ravel()
    rates = rng.lognormal(0, 0.3, (classes, p))[y.repeat(each), columns]
    layout = columns.astype(np.int32), np.arange(n + 1, dtype=np.int32) * each
    return sparse.csr_array((1.0 + rng.poisson(rates), *layout), (n, p)), y
