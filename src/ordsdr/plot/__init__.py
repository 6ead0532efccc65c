"""Figures in scikit-learn's Display style, and the HTML report. They need the extra ``plot``.

The public names are listed in ``__init__.pyi`` and imported on first use.
"""

from importlib.util import find_spec

import lazy_loader

if not (find_spec("matplotlib") and find_spec("jinja2")):
    raise ModuleNotFoundError("Plots and reports need two packages: pip install matplotlib jinja2")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
