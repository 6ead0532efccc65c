import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ordsdr.cli import main


@pytest.fixture
def ordsdr(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0, input=None):
        result = CliRunner().invoke(main, [*line.split(), *more], input, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


@pytest.fixture
def fit_json(ordsdr):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return lambda line, **settings: json.loads(
        ordsdr(f"fit {line} --json", **settings).stdout, parse_constant=refuse
    )


@pytest.fixture
def trial(tmp_path):
    """A table, also saved as trial.csv, in which x1 and x2 decide a class and a dose."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame(rng.normal(size=(240, 4)), columns=["x1", "x2", "x3", "x4"])
    table.insert(0, "name", [f"S{index:03}" for index in range(240)])
    table["site"] = rng.choice(["east", "west"], 240)
    table["dose"] = table["x1"] + table["x2"] ** 2 + 0.1 * rng.normal(size=240)
    table["outcome"] = np.where(table["x1"] + 0.2 * rng.normal(size=240) > 0, "ill", "well")
    table.to_csv(tmp_path / "trial.csv", index=False)
    return table


@pytest.fixture
def genes(tmp_path):
    """Wide data in genes.csv, a gene a row, with each sample's tissue and batch in samples.csv."""
    names = [f"S{index}" for index in range(24)]
    samples = pd.DataFrame({"tissue": list("abc") * 8, "batch": list("uv") * 12}, names)
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(150, 24)), columns=names)
    table = table.add_prefix("G", axis="index")
    table.iloc[:10, ::3] += 2
    table.to_csv(tmp_path / "genes.csv")
    samples.iloc[::-1].to_csv(tmp_path / "samples.csv", index_label="sample")
    return table
