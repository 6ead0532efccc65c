"""Sphinx settings: python run.py docs"""

import ordsdr

project = "ordsdr"
release = ordsdr.__version__
copyright = "The ordsdr developers"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme = "pydata_sphinx_theme"
html_title = f"ordsdr {release}"
html_show_sourcelink = False
