"""``ordsdr demo``: two directions of the handwritten digits, and what the order of others costs."""

import pandas as pd
from sklearn.datasets import load_digits

from ordsdr.cli.messages import spell
from ordsdr.cli.terminal import print_table, say
from ordsdr.estimators.tuned.sdr import SDR
from ordsdr.evaluation.assessment import Assessment
from ordsdr.evaluation.comparison import compare
from ordsdr.registry import estimator_class

_REPORT = "ordsdr-demo.html"
_METHODS = {"PCA": "pca", "SAVE": "save", "SIR-II": "sir2", "SSDR": "ssdr", "DR": "dr"}
_ORDERS = {"eigenvalue": "largest eigenvalue", "auto": "best separation"}


def run() -> None:
    """Print the default fit's conclusion beside the named methods, and write its report."""
    X, digit = load_digits(return_X_y=True, as_frame=True)
    y = digit.mod(2).map({0: "even", 1: "odd"}).rename("parity")
    say(f"Is a handwritten digit odd or even? {len(X):,} images of {X.shape[1]} pixels.")
    say()

    assessment = Assessment(SDR(n_components=2).fit(X, y), X, y)
    for line in (assessment.conclusion.headline, *map(spell, assessment.conclusion.messages)):
        say(line)
    say()

    say("Held-out error of other methods, keeping the two directions of:")
    print_table(_errors_by_order(X, y), ".1%")
    say()

    say("Try your own table: ordsdr fit FILE --target COLUMN --report report.html")
    try:
        from ordsdr.plot.report import write_page
    except ModuleNotFoundError as error:  # names the packages of the extra ``plot``
        say(str(error))
        return
    write_page(assessment, _REPORT, source="scikit-learn's handwritten digits")
    say(f"The pictures are in the report that was just written: {_REPORT}")


def _errors_by_order(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Cross-validate two directions of each named method, with a column for each order."""
    models = {name: estimator_class(method)(2) for name, method in _METHODS.items()}
    results = compare(models, X, y, orders=list(_ORDERS)).table
    errors = results.pivot(index="method", columns="order", values="error")
    return errors.loc[list(models), list(_ORDERS)].rename(columns=_ORDERS).reset_index()
