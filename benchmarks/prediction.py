"""The tuned fits and n_components="auto" on simulated data, all with their default settings.

Usage: python run.py bench prediction [SECTION ...] [--replicates N]. Real tables are in ``suite``.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from harness import describe_machine, seconds, show
from scipy.stats import multivariate_normal
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ordsdr import DR, SDR, SDRClassifier, SDRRegressor, subspace_distance
from ordsdr.errors import NoSignalWarning, held_warnings
from ordsdr.studies import DESIGNS, published

SIGNALS = {
    "linear": (1, lambda x, e: x[0] + x[1] + 0.5 * e),
    "linear, two": (2, lambda x, e: x[0] / (0.5 + (x[1] + 1.5) ** 2) + 0.5 * e),
    "symmetric": (1, lambda x, e: x[0] ** 2 + 0.5 * e),
    "symmetric, two": (2, lambda x, e: x[0] * x[1] + 0.5 * e),
    "mixed": (1, lambda x, e: x[0] + x[0] ** 2 + 0.5 * e),
    "mixed, two": (2, lambda x, e: x[0] + x[1] ** 2 + 0.5 * e),
    "linear, weak": (1, lambda x, e: 0.4 * x[0] + e),
    "none": (0, lambda x, e: e),
}


def best_published():
    return published().groupby(["study", "n"])["median"].min()


def bayes_error(design, rng):
    """Average the Bayes rule's chance of being wrong over many rows."""
    X, _ = design.sample(100_000, rng)
    pairs = zip(design.population.means, design.population.covariances, strict=True)
    densities = np.array([multivariate_normal(*pair).logpdf(X) for pair in pairs])
    return 1 - np.mean(1 / np.exp(densities - densities.max(axis=0)).sum(axis=0))


def classes(replicates):
    """Median test errors on the paper's classes, against half the best published excess."""
    rows, best = [], best_published()
    for name in ("Q1", "Q2", "Q3", "L1", "L2", "L3", "S1", "S2"):
        design, rng = DESIGNS[name], np.random.default_rng(0)
        bayes = bayes_error(design, rng)
        for n in design.sizes:
            models = (SDRClassifier().fit(*design.sample(n, rng)) for _ in range(replicates))
            error = np.median([1 - model.score(*design.sample(5000, rng)) for model in models])
            slack = 0.01 if n == 51 and name in ("L1", "S2") else 0.005
            goal = (bayes + best[name, n]) / 2 + slack
            scores = {"bayes": bayes, "published": best[name, n], "ours": error, "goal": goal}
            rows.append({"study": name, "n": n, **scores, "met": error <= goal})
    show("Median test error", rows)


def directions(replicates):
    """Median subspace distances with the true dimension."""
    rows, best = [], best_published()
    for name, goal in (("D1", 0.5), ("D2", 0.5), ("D3", 0.6)):
        design, rng = DESIGNS[name], np.random.default_rng(0)
        truth = design.directions
        for n in design.sizes:
            fits = (SDRRegressor(len(truth)).fit(*design.sample(n, rng)) for _ in range(replicates))
            ours = np.median([subspace_distance(fit.components_, truth) for fit in fits])
            ratio = ours / best[name, n]
            scores = {"published": best[name, n], "ours": ours, "ratio": ratio, "goal": goal}
            rows.append({"study": name, "n": n, **scores, "met": ratio <= goal})
    show("Median subspace distance", rows)


def dimension(replicates):
    """How often a planted dimension is found; 0 is a report of no signal."""
    rows, rng = [], np.random.default_rng(0)
    idle = {"normal": lambda X: X, "lognormal": np.exp, "rare 0/1": lambda X: X > 2.05}
    cases = [(DR("auto"), "normal"), *((SDR(), kind) for kind in idle)]
    for name, (d, link) in SIGNALS.items():
        row = {"signal": name, "d": d}
        for model, kind in cases:
            found = []
            for _ in range(replicates):
                X = rng.normal(size=(1000, 10))
                X[:, 2:] = idle[kind](X[:, 2:])
                with held_warnings() as given:
                    model.fit(X, link(X.T, rng.normal(size=1000)))
                is_noise = any(isinstance(warning, NoSignalWarning) for warning in given)
                found.append(0 if is_noise else model.n_components_)
            row[f"{type(model).__name__}, {kind}"] = found.count(d) / len(found)
        rows.append(row)
    show("Share of draws with the right dimension, by idle columns; 1,000 x 10 (goal: 0.9)", rows)


def shuffled(replicates):
    """What the classifier reports and predicts when the labels carry nothing."""
    rows, rng = [], np.random.default_rng(0)
    for p, counts in ((2000, [50, 50]), (7000, [47, 25]), (2000, [23, 20, 12, 8])):
        y, draws = np.repeat(np.arange(len(counts)), counts), []
        for _ in range(replicates):
            common = rng.normal(size=(2, len(y), 5)) @ rng.normal(size=(5, p))
            X, new = rng.normal(size=(2, len(y), p)) + 0.3 * common
            model = SDRClassifier().fit(X, rng.permutation(y))
            draws.append(
                {
                    "lowest candidate": model.cv_results_["error"].min(),
                    "cv_error_": model.cv_error_,
                    "has_signal_": model.has_signal_,
                    "gap from priors": np.abs(model.predict_proba(new) - model.priors_).mean(),
                }
            )
        shape = {"shape": f"{len(y)} x {p}", "chance": 1 - max(counts) / len(y)}
        rows.append(shape | pd.DataFrame(draws).mean().to_dict())
    show("Shuffled labels: means over the draws", rows)


def speed(_):
    """Seconds on tall data beside gradient boosting, and on wide data beside one ``X @ X.T``."""
    rows, rng = [], np.random.default_rng(0)
    for n in (10_000, 100_000, 1_000_000):
        X = rng.normal(size=(n + 20_000, 50))
        y = X[:, 0] + X[:, 1] ** 2 + np.sin(2 * X[:, 2]) * X[:, 3] + 0.5 * rng.normal(size=len(X))
        for response, models in (
            (y, [SDR(), SDRRegressor(), HistGradientBoostingRegressor()]),
            (y > 1, [SDR(), SDRClassifier(), HistGradientBoostingClassifier()]),
        ):
            for model in models:
                start = time.perf_counter()
                model.fit(X[:n], response[:n])
                row = {"rows": n, "model": type(model).__name__, "s": time.perf_counter() - start}
                rows.append(row | {"R2 or accuracy": model.score(X[n:], response[n:])})
    show("50 columns (goal: no slower than boosting at a million rows)", rows)

    y = np.arange(500) % 3
    X = rng.normal(size=(500, 50_000)) + 0.5 * np.outer(y, np.arange(50_000) < 30)
    floor = seconds(lambda: X @ X.T)
    fits = {type(m).__name__: seconds(lambda m=m: m.fit(X, y)) for m in (SDRClassifier(), SDR())}
    show("500 x 50,000, in floors (goal: 10)", [{k: s / floor for k, s in fits.items()}])


if __name__ == "__main__":
    sections = {f.__name__: f for f in (classes, directions, dimension, shuffled, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--replicates", type=int, default=25)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    describe_machine()
    warnings.simplefilter("ignore")  # the baselines' warnings, and the one for no signal
    for section in arguments.sections or sections:
        sections[section](arguments.replicates)
