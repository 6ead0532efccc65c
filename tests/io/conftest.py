import numpy as np
import polars as pl
import pytest

from ordsdr.io.datasets.dataset import load
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.datasets.training import Source, open_training
from ordsdr.io.tables.table import ReadOptions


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


@pytest.fixture
def read(tmp_path):
    """Load a path, or text or bytes that are first saved, with any roles and reading options."""

    def read(content, target="kind", labels=None, **settings):
        if isinstance(content, str | bytes):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        options = {k: settings.pop(k) for k in list(settings) if hasattr(ReadOptions, k)}
        roles = Roles((target,), **settings)
        with open_training(Source(content, roles, ReadOptions(**options), labels)) as plan:
            return load(plan)

    return read


@pytest.fixture
def assert_is_plants(plants):
    def check(data, copies=1):
        sites = [plants["site"] == site for site in ("North", "South", "Zürich")]
        expected = np.column_stack([*sites, plants["height", "mass", "tiny"].to_numpy()])
        np.testing.assert_array_equal(data.rows.X, np.tile(expected, (copies, 1)))
        assert data.rows.y.tolist() == plants["kind"].to_list() * copies

    return check
