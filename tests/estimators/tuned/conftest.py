import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def messy():
    """Draw a frame with a column of each awkward kind, and a number that two of them decide."""

    def draw(n=160, seed=0):
        rng = np.random.default_rng(seed)
        grades = ["low", "mid", "high"]
        frame = pd.DataFrame(
            {
                "patient_id": rng.permutation(n) + 1000,
                "dose": rng.normal(size=n),
                "mass": rng.lognormal(size=n),
                "site": rng.choice(["north", "south", "east"], n),
                "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
                "town": [f"town {k}" for k in rng.integers(80, size=n)],
                "grade": pd.Categorical(rng.choice(grades, n), grades, ordered=True),
            }
        )
        y = frame["dose"] + 1.5 * (frame["site"] == "north") + 0.3 * rng.normal(size=n)
        frame.loc[::11, "mass"] = np.nan
        return frame, y.to_numpy()

    return draw


@pytest.fixture(scope="session")
def response_for():
    """Turn numbers into the response that a kind of tuned fit takes."""

    def convert(Model, y):
        if Model.__name__ == "SDRSurvival":
            return np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(-y)], names="event,time")
        return np.where(y > 0.3, "ill", "well") if Model.__name__ == "SDRClassifier" else y

    return convert
