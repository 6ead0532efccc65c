"""How messages name cells and columns."""

from typing import Any

import numpy as np

_LONGEST = 60


def cell(row: Any, column: str) -> str:
    """Name a cell by its row's label and its column."""
    row = row.item() if isinstance(row, np.generic) else row
    return f"row {row!r}, column {listed([column])}"


def listed(names: Any, most: int = 5) -> str:
    """Quote the first few names, and count the rest."""
    quoted = (repr(n if len(n) <= _LONGEST else f"{n[:_LONGEST]}...") for n in names[:most])
    return ", ".join(quoted) + (f" and {len(names) - most:,} more" if len(names) > most else "")
