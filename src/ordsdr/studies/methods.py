"""The methods of the two papers, set up as their authors' code runs them."""

from typing import Any

from ordsdr.estimators.methods.inverse.classical import DR, SAVE, SIR2
from ordsdr.estimators.methods.pca import OrderedPCA
from ordsdr.estimators.methods.quadratic.ssdr import SSDR
from ordsdr.studies.contest import Contest, Methods, Orders

PAPER_ORDERS = {"eigenvalue": "eigenvalue", "criterion": "welch"}
"""The paper defines T and F with a pooled variance; its code computes Welch's forms."""

# MRY's form, penalty and gamma in the companion paper; classes are in order of first appearance.
_MRY: dict[str, tuple[str, list[float], Any]] = {
    "config1": ("simple", [1.45, 0.5], 1.0),
    "config2": ("qda", [0.1, 0.06, 0.39], 1.0),
    "config3": ("simple", [0.03, 0.03, 0.13], 1.0),
    "config4": ("qda", [1, 0.01], 1.4),
    "ssdr_breast_cancer": ("qda_standardized", [3.5, 0.15], [2.28, 4.9]),
    "ssdr_divorce": ("qda", [1.5, 1.5], [0.55, 3.04]),
    "ssdr_penguins": ("qda_standardized", [0.4, 0.01, 0.008], 1.0),
}
_CLASSICAL: dict[str, Any] = {"shrinkage": 0, "order": "eigenvalue"}


def paper_methods(*names: str) -> dict[str, Any]:
    """Return the ordering paper's methods, unscaled and unshrunk, by its names for them.

    Parameters
    ----------
    *names : {"PCA", "SAVE", "SIR-II", "DR", "SSDR"}
        By default those of its simulations, which are all but DR.

    Returns
    -------
    dict
        New estimators, in eigenvalue order.

    Examples
    --------
    >>> from ordsdr.studies import paper_methods
    >>> list(paper_methods())
    ['PCA', 'SAVE', 'SIR-II', 'SSDR']
    """
    methods = {
        "PCA": OrderedPCA(covariance="within", **_CLASSICAL),
        "SAVE": SAVE(**_CLASSICAL),
        "SIR-II": SIR2(variant="paper", **_CLASSICAL),
        "DR": DR(**_CLASSICAL),
        "SSDR": _paper_ssdr(),
    }
    if unknown := set(names) - set(methods):
        raise ValueError(f"The paper has no method {min(unknown)!r}. Use {list(methods)}.")
    return {name: methods[name] for name in names or ("PCA", "SAVE", "SIR-II", "SSDR")}


def contest_for(
    study: str, methods: Methods | None, orders: Orders | None, usual: Methods
) -> Contest:
    """Fill in the methods and orders that the papers use, where none are given."""
    if methods is not None:
        return Contest(methods, orders)
    if study in _MRY:
        # Haff's estimator does not exist at the smallest size.
        return Contest(_companion_methods(study), orders, lenient=True)
    return Contest(usual, PAPER_ORDERS if orders is None else orders)


def _companion_methods(study: str) -> dict[str, Any]:
    """Return SSDR with each precision estimator that the companion paper compares."""
    form, penalty, gamma = _MRY[study]
    methods = {name: _paper_ssdr(precision=name) for name in ("sample", "haff", "wang", "bodnar")}
    mry = _paper_ssdr(precision="mry", penalty=penalty, penalty_form=form, gamma=gamma)
    return methods | {"mry": mry}


def _paper_ssdr(**precision: Any) -> SSDR:
    return SSDR(variant="paper", standardize=False, **_CLASSICAL, **precision)
