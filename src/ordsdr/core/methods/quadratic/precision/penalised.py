"""The MRY estimator of one slice, and the choice of its penalty on held-out rows."""

import numpy as np

from ordsdr.core.data.arrays import FloatArray
from ordsdr.core.data.sample import Sample
from ordsdr.core.methods.quadratic.precision.mry import GAP_A_FEATURE, MOST_ROUNDS, solve_mry
from ordsdr.core.methods.quadratic.precision.scatter import Scatter
from ordsdr.core.selection.folds import make_folds
from ordsdr.errors import FitWarning, Setting, warn

FORMS = ("simple", "qda", "qda_standardized")

_FEWEST_ROWS = 4
# Held-out losses of neighbouring penalties differ by far more than this gap a feature.
_ROUGH_GAP = 1e-4


def mry(scatter: Scatter, penalty: float, form: str = "simple", gamma: float = 1.0) -> FloatArray:
    """Solve for the precision matrix, and warn if the solver runs out of rounds."""
    solution = solve_mry(scatter.covariance, penalty, _mean_in(form, scatter), gamma)
    if solution.gap > GAP_A_FEATURE * scatter.n_features:
        gap = f"a duality gap of {solution.gap:.2g} after {MOST_ROUNDS:,} rounds"
        remedy = ("Use ", Setting("standardize", True), ", or a larger penalty.")
        warn(FitWarning(f"The MRY precision of {scatter.name} has {gap}. ", *remedy))
    return solution.precision


def mry_penalty(scatter: Scatter, form: str = "simple", gamma: float = 1.0) -> float:
    """Return the penalty under which held-out rows are most likely.

    The search halves or doubles a first guess for as long as the loss falls.
    """
    if scatter.is_point:
        return scatter.unit / gamma**2
    residuals, weights = scatter.rows("precision='mry' without a penalty")
    variances = scatter.covariance.diagonal()
    typical = np.median(variances[variances > 1e-12 * variances.max()])
    guess = float(0.25 * typical * np.sqrt(np.log(len(variances) + 1) / scatter.count) / gamma**2)
    if len(np.unique(residuals, axis=0)) < _FEWEST_ROWS:
        return 4 * guess

    folds = make_folds(Sample(residuals, np.zeros(len(weights)), None, weights))
    X, w, mean = folds.sample.X, folds.weights, _mean_in(form, scatter)
    pairs = []
    for train, held_out in folds.splits:
        centred = X - np.average(X[train], axis=0, weights=w[train])
        fit, test = ((centred[rows].T * w[rows]) @ centred[rows] for rows in (train, held_out))
        pairs.append((scatter.shrunk(fit / w[train].sum()), test, w[held_out].sum()))

    def loss(penalty: float) -> float:
        total = 0.0
        for covariance, test, size in pairs:
            precision = solve_mry(covariance, penalty, mean, gamma, _ROUGH_GAP).precision
            total += np.vdot(test, precision) - size * np.linalg.slogdet(precision).logabsdet
        return total / scatter.count

    best, least = guess, loss(guess)
    for factor in (2.0, 0.5):
        for _ in range(10):
            if (tried := loss(best * factor)) > least - 2 * _ROUGH_GAP * len(variances):
                break
            best, least = best * factor, tried
        if best != guess:
            break
    return best


def _mean_in(form: str, scatter: Scatter) -> FloatArray | None:
    """Return the vector that the penalty's form puts beside the identity."""
    if form == "simple":
        return None
    if form == "qda":
        return scatter.mean
    gaps = scatter.mean - scatter.mean.mean()
    return gaps / gaps.std(ddof=1) if gaps.any() else gaps
