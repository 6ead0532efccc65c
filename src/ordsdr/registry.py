"""The name of each estimator at the command line. Importing this loads nothing heavy."""

import ordsdr

REDUCTIONS = {
    "dr": "DR",
    "sir": "SIR",
    "save": "SAVE",
    "sir2": "SIR2",
    "ssdr": "SSDR",
    "pca": "OrderedPCA",
    "partial-sir": "PartialSIR",
    "partial-save": "PartialSAVE",
    "phd": "PHD",
    "cume": "CUME",
    "fused-sir": "FusedSIR",
    "pfc": "PFC",
    "lasso-sir": "LassoSIR",
    "ire": "IRE",
    "lad": "LAD",
    "opg": "OPG",
    "mave": "MAVE",
    "kernel-sir": "KernelSIR",
    "principal-svm": "PrincipalSVM",
}
PREDICTORS = {"classifier": "SDRClassifier", "regressor": "SDRRegressor"}
METHODS = REDUCTIONS | PREDICTORS


def estimator_class(method: str) -> type:
    """Return the class that a key of ``METHODS`` stands for."""
    return getattr(ordsdr, METHODS[method])
