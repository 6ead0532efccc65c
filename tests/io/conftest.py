import numpy as np
import polars as pl
import pytest


@pytest.fixture
def plants():
    """Sixty rows with a name, a text column, three numbers and a class."""
    rng = np.random.default_rng(1)
    return pl.DataFrame(
        {
            "plant": [f"P{index:03}" for index in range(60)],
            "site": ["Zürich", "North", "South"] * 20,
            "height": rng.normal(30, 5, 60).round(2),
            "mass": rng.normal(3000, 500, 60).round(1),
            "tiny": rng.normal(0, 1e-12, 60),
            "kind": ["fern", "moss"] * 30,
        }
    )
