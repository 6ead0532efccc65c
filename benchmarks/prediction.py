"""SDRClassifier, SDRRegressor and n_components="auto", all with their default settings.

Usage: python run.py bench prediction [SECTION ...] [--replicates N]. The sections ``real`` and
``speed`` read the data sets and scikit-learn's scores from ../shared.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, make_data, seconds, show
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ordsdr import DR, SAVE, SDRClassifier, SDRRegressor, subspace_distance
from ordsdr.studies import DESIGNS, published

SHARED = Path(__file__).resolve().parents[2] / "shared"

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


def read(name):
    stems = ["golub_train", "golub_test"] if name == "golub" else [name]
    table = pd.concat(
        pd.read_csv(next(SHARED.glob(f"data/{stem}.csv*"))) for stem in stems
    ).dropna()
    y = table.pop("target").to_numpy()
    return pd.get_dummies(table).to_numpy(float), y


def folds(count, categorical):
    return (StratifiedKFold if categorical else KFold)(count, shuffle=True, random_state=0)


def loss(model, X, y):
    """Return the error rate or 1 - R², averaged over five folds."""
    splits = folds(5, is_classifier(model)).split(X, y)
    return np.mean([1 - model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits])


def show_ratios(title, rows):
    table = pd.DataFrame(rows)
    table["ratio"] = (table["ours"] + 0.01) / (table["baseline"] + 0.01)
    show(title, table.to_dict("records"))
    for task, ratios in table.groupby("task")["ratio"]:
        print(f"Loss ratio, {task}: {np.exp(np.log(ratios).mean()):.3f}")


def baseline_scores():
    table = pd.read_csv(SHARED / "reference" / "sklearn_baselines.csv")
    table["loss"] = table["score"].where(table["task"] == "classification", 1 - table["score"])
    return table.groupby(["task", "dataset"])["loss"].min()


def real(_):
    """Losses on the sets that the search was developed on, against each one's best baseline."""
    rows = []
    for (task, name), best in baseline_scores().items():
        ours = loss(SDRClassifier() if task == "classification" else SDRRegressor(), *read(name))
        rows.append({"data": name, "task": task, "baseline": best, "ours": ours})
    show_ratios("Five-fold loss (goals: a ratio of 0.87 for classes, 0.8 for regression)", rows)


def logistic():
    strengths = [0.01, 0.1, 1, 10, 100]
    model = LogisticRegressionCV(Cs=strengths, cv=folds(3, True), max_iter=1000, scoring="accuracy")
    return make_pipeline(StandardScaler(), model)


def baselines(categorical, p):
    last = LinearDiscriminantAnalysis() if categorical else LinearRegression()
    search = {"cv": folds(3, categorical)}
    search["scoring"] = "accuracy" if categorical else "neg_mean_squared_error"
    grid = {"pca__n_components": [d for d in (1, 2, 5, 10, 20) if d <= p]}
    models = [last, GridSearchCV(make_pipeline(PCA(svd_solver="full"), last), grid, **search)]
    if categorical:
        shrunk = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        models += [shrunk, QuadraticDiscriminantAnalysis(reg_param=0.1), logistic()[-1]]
    else:
        pls = GridSearchCV(PLSRegression(), {"n_components": range(1, min(p, 15) + 1)}, **search)
        models += [RidgeCV(np.logspace(-6, 4, 21)), pls]
    return [make_pipeline(StandardScaler(), model) for model in models]


def unseen(_):
    """The same comparison on sets that played no part in the design of the search."""
    from statsmodels.datasets import anes96, fair, modechoice, star98

    def columns(module, target, *dropped):
        table = module.load_pandas().data.drop(columns=list(dropped))
        return table.drop(columns=target).to_numpy(float), table[target].to_numpy()

    sets = {
        ("classification", name): getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("iris", "wine", "digits", "breast_cancer")
    }
    X, affairs = columns(fair, "affairs")
    sets["classification", "fair"] = X, affairs > 0
    sets["classification", "anes96"] = columns(anes96, "vote")
    sets["classification", "modechoice"] = columns(modechoice, "choice", "individual")
    sets["regression", "diabetes"] = datasets.load_diabetes(return_X_y=True)
    schools = star98.load_pandas()
    passed = schools.endog["NABOVE"] / schools.endog.sum(axis=1)
    sets["regression", "star98"] = schools.exog.to_numpy(), passed.to_numpy()
    for k, noise in ((1, 1.0), (2, 125.0), (3, 0.1)):
        make = getattr(datasets, f"make_friedman{k}")
        sets["regression", f"friedman{k}"] = make(500, noise=noise, random_state=0)
    rows = []
    for (task, name), (X, y) in sets.items():
        categorical = task == "classification"
        best = min(loss(model, X, y) for model in baselines(categorical, X.shape[1]))
        ours = loss(SDRClassifier() if categorical else SDRRegressor(), X, y)
        rows.append({"data": name, "task": task, "baseline": best, "ours": ours})
    show_ratios("Five-fold loss on other sets", rows)


def dimension(replicates):
    """How often DR(n_components="auto") finds a planted dimension; 0 is its report of no signal."""
    rows, rng = [], np.random.default_rng(0)
    for name, (d, link) in SIGNALS.items():
        found = []
        for _ in range(4 * replicates):
            X = rng.normal(size=(1000, 10))
            model = DR("auto").fit(X, link(X.T, rng.normal(size=1000)))
            found.append(0 if "no signal" in repr(model.summary()) else model.n_components_)
        rows.append({"signal": name, "d": d, "found": found.count(d) / len(found)})
    show("Share of draws with the right dimension, 1,000 x 10 (goal: 0.9)", rows)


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
    """Fitting time over five folds beside LogisticRegressionCV, and at a million rows."""
    rows = []
    for name in baseline_scores()["classification"].index:
        (X, y), row = read(name), {"data": name}
        for label, model in (("ours", SDRClassifier()), ("logistic", logistic())):
            time.sleep(0.15)
            start = time.perf_counter()
            for train, _ in folds(5, True).split(X, y):
                model.fit(X[train], y[train])
            row[label] = time.perf_counter() - start
        rows.append(row)
    totals = pd.DataFrame(rows)[["ours", "logistic"]].sum()
    show("Seconds for five fits", [*rows, {"data": "all", **totals}])
    print(f"Ratio: {totals['ours'] / totals['logistic']:.2f} (goal: 1)")

    rows = []
    for count in (2, 5):
        X, y = make_data(1_000_000, 50, classes=count)
        ours, save = (seconds(lambda m=m, X=X, y=y: m.fit(X, y)) for m in (SDRClassifier(), SAVE()))
        rows.append({"classes": count, "ours": ours, "SAVE": save, "ratio": ours / save})
    show("Seconds at 1,000,000 x 50 (goal: a ratio of 20)", rows)


if __name__ == "__main__":
    sections = {
        f.__name__: f for f in (classes, directions, real, unseen, dimension, shuffled, speed)
    }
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
