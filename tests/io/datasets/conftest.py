import numpy as np
import pytest

from ordsdr.io.datasets.dataset import load
from ordsdr.io.datasets.files import Source, open_training
from ordsdr.io.datasets.plan import Roles
from ordsdr.io.table import ReadOptions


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
        assert data.X.iloc[:, -4].tolist() == plants["site"].to_list() * copies
        numbers = np.tile(plants["height", "mass", "tiny"].to_numpy(), (copies, 1))
        np.testing.assert_array_equal(data.X.iloc[:, -3:], numbers)
        assert data.y.tolist() == plants["kind"].to_list() * copies

    return check
