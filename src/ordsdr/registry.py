"""The name of each estimator at the command line. Importing this loads nothing heavy."""

import ordsdr

# CustomReduction and Reordered take a Python object, which the command cannot give.
REDUCTIONS = {
    "cume": "CUME",
    "dr": "DR",
    "fused-sir": "FusedSIR",
    "ire": "IRE",
    "kernel-sir": "KernelSIR",
    "lad": "LAD",
    "lasso-sir": "LassoSIR",
    "mave": "MAVE",
    "opg": "OPG",
    "pca": "OrderedPCA",
    "pfc": "PFC",
    "phd": "PHD",
    "partial-save": "PartialSAVE",
    "partial-sir": "PartialSIR",
    "principal-svm": "PrincipalSVM",
    "save": "SAVE",
    "sir": "SIR",
    "sir2": "SIR2",
    "ssdr": "SSDR",
}
PREDICTORS = {
    "auto": "SDR",
    "classifier": "SDRClassifier",
    "regressor": "SDRRegressor",
    "survival": "SDRSurvival",
}
METHODS = REDUCTIONS | PREDICTORS
PEERS = ("pls", "linear", "boosting")
USUAL_METHODS = ("auto", "sir", "save", "sir2", "dr", "ssdr", "pca")


def estimator_class(method: str) -> type:
    """Return the class that a key of ``METHODS`` stands for."""
    return getattr(ordsdr, METHODS[method])
