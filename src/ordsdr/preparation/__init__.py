"""A table's columns to numbers, for the library and the command alike.

``read_columns`` types a table once. ``learn_preparation`` then learns from any of its rows, quickly
and in silence, so that it can run in every fold. ``Preparer`` is the transformer on top.
"""

from ordsdr.preparation.learning import learn_preparation
from ordsdr.preparation.preparer import Preparer
from ordsdr.preparation.reading.columns import Columns
from ordsdr.preparation.reading.tables import read_columns
from ordsdr.preparation.record import Options, Preparation, candidate_options

__all__ = [
    "Columns",
    "Options",
    "Preparation",
    "Preparer",
    "candidate_options",
    "learn_preparation",
    "read_columns",
]
