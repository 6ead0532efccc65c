"""Supervised dimension reduction that ranks directions by what they say about the response.

The public names are listed in ``__init__.pyi`` and imported on first use, so that the command
starts without loading scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.3.0"
