from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference values that sits beside the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the data and reference values in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def leukaemia(shared):
    """Training X and y, then test X and y, of Golub et al. (1999)."""
    parts = []
    for name in ("train", "test"):
        table = pd.read_csv(shared / "data" / f"golub_{name}.csv.gz")
        parts += [table.drop(columns="target").to_numpy(float), table["target"].to_numpy(str)]
    return parts
