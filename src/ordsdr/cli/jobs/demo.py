"""``ordsdr demo``: the ranking of a sample data set's directions, and what it gains."""

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline

from ordsdr.cli.results import print_fit
from ordsdr.cli.terminal import print_table, say
from ordsdr.evaluation.comparison import compare
from ordsdr.preparation import Preparer
from ordsdr.registry import USUAL_METHODS, estimator_class


def run() -> None:
    """Print one fit, then the held-out error of several methods in both orders."""
    X, y = load_wine(return_X_y=True, as_frame=True)
    say("The wine data from scikit-learn: which of three cultivars made each wine?")
    say()
    print_fit(
        make_pipeline(Preparer(), estimator_class("save")(2)).fit(X, y), "cultivar", len(X), most=6
    )

    models = {name: estimator_class(name)(2) for name in USUAL_METHODS}
    results = compare(models, X, y, orders=["auto", "eigenvalue"]).table
    errors = {(row.method, row.order): f"{row.error:.1%}" for row in results.itertuples()}
    baselines = {row.method: f"{row.error:.1%}" for row in results.itertuples()}
    say()
    say("Held-out error with two directions (five-fold cross-validation):")
    say()
    rows = [
        (name, errors[name, "eigenvalue"], errors[name, "auto"])
        for name in models
        if name != "auto"
    ]
    print_table(pd.DataFrame(rows, columns=["method", "largest eigenvalue", "best score"]))
    say()
    say(f"With all columns: {baselines['all columns']}. With none: {baselines['no columns']}.")
    say(f"With SDR, the default, which needs no choice of method: {baselines['auto']}.")
    say("Try it on your own table: ordsdr fit FILE --target COLUMN")
