"""The name of each estimator at the command line. Importing this loads nothing heavy."""

import ast
import re
from importlib.resources import files

import ordsdr

# These take a Python object, which the command cannot give.
_PYTHON_ONLY = ("CustomReduction", "Reordered")


def _named_methods() -> list[str]:
    """List the classes that ``__init__.pyi`` takes from ``estimators/methods``."""
    imports = ast.parse((files(ordsdr) / "__init__.pyi").read_text(encoding="utf-8")).body
    names = [
        line.names[0].name
        for line in imports
        if isinstance(line, ast.ImportFrom) and str(line.module).startswith("estimators.methods")
    ]
    return [name for name in names if name[0].isupper() and name not in _PYTHON_ONLY]


def _option(name: str) -> str:
    """Spell ``LassoSIR`` as ``lasso-sir``; all are ordered, so ``OrderedPCA`` is ``pca``."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "-", name.removeprefix("Ordered")).lower()


REDUCTIONS = {_option(name): name for name in sorted(_named_methods())}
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
