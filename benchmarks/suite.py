"""The tuned fits on real tables, against the best of their peers in hindsight.

Usage: python run.py bench suite [SECTION ...] [--no-peers] [--without FAMILY]. The tables and the
peers' losses are read from ../shared. Those peers are run only to time them.
Everything runs on one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import describe_machine, show
from scipy.stats import spearmanr
from sklearn import ensemble, linear_model, svm
from sklearn.base import clone
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from ordsdr import SDR, SIR, Preparer, SDRClassifier, SDRRegressor
from ordsdr.core.search import stages

SHARED = Path(__file__).resolve().parents[2] / "shared"


def folds(count, classes):
    return (StratifiedKFold if classes else KFold)(count, shuffle=True, random_state=0)


def peers(classes):
    """The four predictors that the reference losses come from."""
    grid = {"C": [0.3, 3, 30]}
    if classes:
        linear = linear_model.LogisticRegressionCV(Cs=5, cv=3, max_iter=1000)
        radial = GridSearchCV(svm.SVC(), grid, cv=3)
        trees = [ensemble.RandomForestClassifier(), ensemble.HistGradientBoostingClassifier()]
    else:
        linear = linear_model.RidgeCV(np.logspace(-3, 3, 13))
        search = GridSearchCV(svm.SVR(), grid, cv=3)
        radial = TransformedTargetRegressor(search, transformer=StandardScaler())
        trees = [ensemble.RandomForestRegressor(), ensemble.HistGradientBoostingRegressor()]
    return [make_pipeline(StandardScaler(), model) for model in (linear, radial)] + trees


def time_nca(X, y, classes):
    slices = y if classes else np.searchsorted(np.quantile(y, [0.2, 0.4, 0.6, 0.8]), y)
    make_pipeline(StandardScaler(), NeighborhoodComponentsAnalysis(2, max_iter=25)).fit(X, slices)


def time_predictors(X, y, classes):
    for model in peers(classes):
        model.fit(X, y)


def from_two_directions(X, y, classes):
    model = SDR(2, response="categorical" if classes else "continuous").fit(X, y)
    trees = ensemble.ExtraTreesClassifier if classes else ensemble.ExtraTreesRegressor
    rule = trees(50, min_samples_leaf=3, max_features=None, random_state=0)
    return lambda new: rule.fit(model.transform(X), y).predict(model.transform(new))


def from_predictor(X, y, classes):
    return (SDRClassifier if classes else SDRRegressor)().fit(X, y).predict


def run_suite(title, fit, peer, is_two):
    """Every third table is set aside, though the networks' settings have seen those of classes."""
    known = pd.read_csv(SHARED / "reference" / "suite_baselines.csv")
    best = known[known["model"].str.startswith("two") == is_two].groupby("dataset")["loss"].min()
    rows = []
    for k, path in enumerate(sorted(SHARED.glob("data/suite/*.csv.gz"))):
        name, table = path.name.removesuffix(".csv.gz"), pd.read_csv(path)
        y, classes = table.pop("target").to_numpy(), name.startswith("classes")
        X, predicted, seconds = table.to_numpy(float), y * (1 if classes else 1.0), np.zeros(2)
        for train, test in folds(4, classes).split(X, y):
            start = time.process_time()
            predict = fit(X[train], y[train], classes)
            middle = time.process_time()
            peer(X[train], y[train], classes)
            seconds += middle - start, time.process_time() - middle
            predicted[test] = predict(X[test])
        loss = np.mean(predicted != y) if classes else np.mean((predicted - y) ** 2) / y.var()
        rows.append(
            {"table": name, "set aside": k % 3 == 2, "best peer": best[name], "ours": loss}
            | {"ratio": (loss + 0.01) / (best[name] + 0.01), "s": seconds[0], "peer s": seconds[1]}
        )
    show(title, rows)
    table = pd.DataFrame(rows)
    for kind, own in table.groupby(table["table"].str[:7]):
        logs = np.log(own["ratio"])
        tuned, aside = np.exp(logs.groupby(own["set aside"]).mean())
        print(
            f"{kind}: {np.exp(logs.mean()):.3f} (used in design {tuned:.3f}, set aside {aside:.3f})"
        )
    ours, theirs = table[["s", "peer s"]].sum()
    print(f"CPU seconds: {ours:.0f}, against the peers' {theirs:.0f}")


def two(timed):
    title = "SDR(2) against PLS, LDA and NCA (goals: 0.87 and 0.85, in half of NCA's time)"
    run_suite(title, from_two_directions, time_nca if timed else lambda *_: None, True)


def predictors(timed):
    title = "Predictors against four peers (goals: 0.96 and 0.76)"
    run_suite(title, from_predictor, time_predictors if timed else lambda *_: None, False)


def first_direction(model, X, y, classes):
    """Return the held-out AUC or rank correlation of the first score, averaged over the folds."""
    found = []
    for train, test in folds(5, classes).split(X, y):
        scores = clone(model).fit(X.iloc[train], y[train]).transform(X)[:, 0]
        scores *= np.sign(spearmanr(scores[train], y[train])[0])
        held_out = y[test], scores[test]
        found.append(roc_auc_score(*held_out) if classes else spearmanr(*held_out)[0])
    return np.mean(found)


def tables(_):
    """Raw frames with text, gaps, skew and rare classes."""
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    rows = []
    for path in sorted(SHARED.glob("data/tables/*.csv.gz")):
        X = pd.read_csv(path)
        y = X.pop(X.columns[-1]).to_numpy()
        if classes := len(set(y)) == 2:
            y = np.unique(y, return_inverse=True)[1]
        row = {"table": path.name.removesuffix(".csv.gz")}
        for name, model in (("SDR", SDR()), ("SIR", make_pipeline(Preparer(), SIR(1)))):
            row[f"first of {name}"] = first_direction(model, X, y, classes)
        linear, _, _, boosting = peers(classes)
        if classes:
            linear.set_params(
                logisticregressioncv__scoring="neg_log_loss", logisticregressioncv__Cs=10
            )
        models = [make_pipeline(encode, linear), make_pipeline(encode, boosting)]
        options = {"cv": folds(5, classes), "method": "predict_proba" if classes else "predict"}
        ours = SDRClassifier() if classes else SDRRegressor()
        found = [cross_val_predict(model, X, y, **options) for model in (ours, *models)]
        losses = [log_loss(y, own) if classes else np.mean((own - y) ** 2) for own in found]
        row["loss ratio"] = losses[0] / min(losses[1:])
        if classes:
            chances = found[0][:, 1]
            row["events, in standard errors"] = (chances - y).sum() / np.sqrt(
                chances @ (1 - chances)
            )
        rows.append(row)
    show("Raw tables (goals: within 0.01 of SIR, a mean ratio of 1.02, and 2 errors)", rows)
    print(f"Mean loss ratio: {np.mean([row['loss ratio'] for row in rows]):.3f}")


def spectra(_):
    """Near-infrared spectra, beside PLS with its number of components chosen in five folds."""
    pls = GridSearchCV(
        PLSRegression(),
        {"n_components": range(1, 16)},
        scoring="neg_mean_squared_error",
        cv=folds(5, False),
    )
    rows = []
    for path in sorted(SHARED.glob("data/spectra/*.csv.gz")):
        table = pd.read_csv(path).drop(columns="Firmness", errors="ignore").to_numpy()
        X, y, row = table[:, 1:], table[:, 0], {"table": path.name.removesuffix(".csv.gz")}
        for name, model in {"ours": SDRRegressor(), "PLS": pls}.items():
            row[name] = (
                np.mean((cross_val_predict(model, X, y, cv=folds(4, False)) - y) ** 2) / y.var()
            )
        rows.append(row)
    show("1 - R2 on spectra (goal: no more than PLS)", rows)


def main(description, *functions):
    """Run the sections that the command line names, or all of them."""
    sections = {section.__name__: section for section in functions}
    families = {family.__name__: family for family in stages.FAMILIES}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--no-peers", action="store_true", help="do not time the peers")
    parser.add_argument("--without", choices=families, help="leave a family of candidates out")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    stages.FAMILIES = tuple(own for name, own in families.items() if name != arguments.without)
    describe_machine()
    warnings.simplefilter("ignore")  # the peers' warnings, and those that name gross cells
    with threadpool_limits(1):
        for section in arguments.sections or sections:
            sections[section](not arguments.no_peers)


if __name__ == "__main__":
    main(__doc__, two, predictors, tables, spectra)
