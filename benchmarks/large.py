"""The tuned fits on twelve raw tables of 10,000 to 255,000 rows, against gradient boosting.

Usage: python run.py bench large [SECTION ...] [--without FAMILY]. The tables, and the losses and
times of CatBoost, LightGBM and a linear model, are read from ../shared. It runs on one thread.
"""

import time

import numpy as np
import pandas as pd
from harness import show
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from suite import SHARED, main

from ordsdr import SDR, SDRClassifier, SDRRegressor

PEERS = ("linear", "lightgbm", "catboost")


def relative_loss(model, X, y, y_train, classes):
    """Return the log-loss or squared error, over that of the training shares or mean."""
    if not classes:
        return np.mean((model.predict(X) - y) ** 2) / np.mean((y_train.mean() - y) ** 2)
    chance = -np.log(y.map(y_train.value_counts(normalize=True))).mean()
    return log_loss(y, model.predict_proba(X), labels=model.classes_) / chance


def run_tables(title, make):
    """Every third table played no part in the design of the networks."""
    known = pd.read_csv(SHARED / "reference" / "large_baselines.csv")
    best = known[known["model"].isin(PEERS)].groupby("table")["loss"].min()
    rows = []
    for k, path in enumerate(sorted(SHARED.glob("data/large/*.csv.gz"))):
        name, X = path.name.removesuffix(".csv.gz"), pd.read_csv(path)
        y, classes = X.pop("target"), name.startswith("classes")
        X, new, y, truth = train_test_split(X, y, random_state=0, stratify=y if classes else None)
        start = time.process_time()
        model = make(classes).fit(X, y)
        seconds, loss = time.process_time() - start, relative_loss(model, new, truth, y, classes)
        rows.append(
            {"table": name, "set aside": k % 3 == 2, "best peer": best[name], "ours": loss}
            | {"ratio": (loss + 0.01) / (best[name] + 0.01), "s": seconds}
            | {"share kept": max(1 - loss, 0) / (1 - best[name]), "d": model.n_components_}
        )
    show(title, rows)
    table = pd.DataFrame(rows)
    aside = table["set aside"]
    for label, own in {"all": table, "in design": table[~aside], "set aside": table[aside]}.items():
        ratio = np.exp(np.log(own["ratio"]).mean())
        print(f"{label}: ratio {ratio:.3f}, share kept {own['share kept'].mean():.3f}")
    theirs = known.loc[known["model"] == "catboost", "cpu_seconds"].sum()
    print(f"CPU seconds: {table['s'].sum():.0f}; CatBoost took {theirs:.0f} on another machine")


def reduction(n_components):
    return lambda classes: SDR(n_components, response="categorical" if classes else "continuous")


def predictors(_):
    title = "Predictors (goal: a ratio of 1.00, in a quarter of CatBoost's time)"
    run_tables(title, lambda classes: SDRClassifier() if classes else SDRRegressor())


def two(_):
    run_tables("SDR(2) (goal: a ratio of 1.08)", reduction(2))


def auto(_):
    run_tables("SDR() (goal: a share of 0.95)", reduction("auto"))


if __name__ == "__main__":
    main(__doc__, predictors, two, auto)
