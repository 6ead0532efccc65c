"""The tuned fits on few runs of smooth simulators, against scikit-learn's Gaussian process.

Usage: python run.py bench simulators [SECTION ...] [--without FAMILY]. The first six functions are
in Surjanovic and Bingham's library of test functions; Friedman's has two idle inputs added.
"""

import numpy as np
import pandas as pd
from harness import show
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suite import main

from ordsdr import SDR, SDRRegressor


def wing(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loads = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loads + area * paint


def piston(mass, area, volume, spring, pressure, ambient, filling):
    force = pressure * area + 19.62 * mass - spring * volume / area
    energy = pressure * volume * ambient / filling
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / swept**2))


def circuit(b1, b2, feedback, c1, c2, gain):
    base, load = 12 * b2 / (b1 + b2), gain * (c2 + 9)
    return ((base + 0.74) * load + feedback * (11.35 + 0.74 * load / c1)) / (load + feedback)


def ishigami(a, b, c):
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def borehole(radius, reach, upper, head, lower, foot, length, conductivity):
    log = np.log(reach / radius)
    drag = 1 + 2 * length * upper / (log * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (head - foot) / (log * drag)


def arm(*inputs):
    angles, lengths = 2 * np.pi * np.cumsum(inputs[:4], axis=0), np.array(inputs[4:])
    return np.abs((lengths * np.exp(1j * angles)).sum(axis=0))


def friedman(a, b, c, d, e, *_):
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


RANGES = {
    wing: (
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
    piston: ([30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]),
    circuit: ([50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    ishigami: ([-np.pi] * 3, [np.pi] * 3),
    borehole: (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045],
    ),
    arm: ([0] * 8, [1] * 8),
    friedman: ([0] * 7, [1] * 7),
}
USUAL = (wing, piston, circuit, ishigami)


def design(function, n, seed):
    low, high = RANGES[function]
    X = qmc.scale(qmc.LatinHypercube(len(low), rng=seed).random(n), low, high)
    return X, function(*X.T)


def peer(p):
    curve = kernels.ConstantKernel() * kernels.Matern(np.ones(p), (1e-2, 1e4), nu=2.5)
    process = GaussianProcessRegressor(
        curve + kernels.WhiteKernel(0.01, (1e-10, 10)), normalize_y=True
    )
    return make_pipeline(StandardScaler(), process)


def errors(_):
    """Three Latin hypercubes of each size, and 2,000 uniform runs to test on."""
    rows = []
    for function, (low, high) in RANGES.items():
        new = np.random.default_rng(0).uniform(low, high, (2000, len(low)))
        truth = function(*new.T)
        for n, seed in np.ndindex(2, 3):
            X, y = design(function, (60, 150)[n], seed)
            row = {"usual": function in USUAL, "simulator": function.__name__, "runs": len(y)}
            for name, model in {"ours": SDRRegressor(), "peer": peer(len(low))}.items():
                row[name] = (
                    np.sqrt(np.mean((model.fit(X, y).predict(new) - truth) ** 2)) / truth.std()
                )
            rows.append(row | {"ratio": (row["ours"] + 0.001) / (row["peer"] + 0.001)})
    logs = np.log(pd.DataFrame(rows).set_index(["usual", "simulator", "runs"]))
    means = np.exp(logs.groupby(["simulator", "runs"], sort=False).mean())
    show("RMSE over the standard deviation (goal: a ratio of 0.9)", means.reset_index())
    others, usual = np.exp(logs["ratio"].groupby("usual").mean())
    print(f"The usual four: {usual:.2f}; the others: {others:.2f}")


def signal(_):
    """Ten designs of 50 runs."""
    rows = []
    for function in RANGES:
        designs = [design(function, 50, seed) for seed in range(10)]
        ours, regressor = (
            np.array([model.fit(X, y).has_signal_ for X, y in designs])
            for model in (SDR(), SDRRegressor())
        )
        row = {"simulator": function.__name__, "SDR": ours.sum(), "SDRRegressor": regressor.sum()}
        rows.append(row | {"missed by SDR alone": (regressor & ~ours).sum()})
    show("Designs in which a signal is found (goal: none missed)", rows)


if __name__ == "__main__":
    main(__doc__, errors, signal)
