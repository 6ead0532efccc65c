"""A table's columns to numbers, for the library and the command alike.

``read_columns`` learns the schema, which says what each column is. ``learn_columns`` learns from
all the rows whatever needs no response, and ``learn_effects`` learns the rest inside each fold.
``Preparer`` is the transformer on top.
"""

from ordsdr.preparation.learning import learn_columns, learn_effects, learn_preparation
from ordsdr.preparation.options import Options, groups_of
from ordsdr.preparation.preparer import Preparer
from ordsdr.preparation.record import Preparation
from ordsdr.preparation.schema import Columns, Schema, read_columns

__all__ = [
    "Columns",
    "Options",
    "Preparation",
    "Preparer",
    "Schema",
    "groups_of",
    "learn_columns",
    "learn_effects",
    "learn_preparation",
    "read_columns",
]
