import numpy as np
import pandas as pd
import pytest

from ordsdr import SDR, Preparer, SDRRegressor, load, save

pytestmark = pytest.mark.filterwarnings("ignore::ordsdr.errors.GrossCellWarning")


def by_hand(equation, table):
    """Score the rows as a spreadsheet would: look up or interpolate, and add."""
    scores = np.zeros((len(table), equation["direction"].max()))
    for (direction, column), lines in equation.groupby(["direction", "column"]):
        cells, listed = table[column], lines.dropna(subset="value")
        if isinstance(listed["value"].iloc[0], str):
            known = dict(zip(listed["value"], listed["points"], strict=True))
            points = np.array([known.get(cell, known.get("(other)")) for cell in cells], float)
        else:
            x, knots = cells, listed["value"].infer_objects()
            if cells.dtype.kind == "M":
                x, knots = ((own - pd.Timestamp(0)) / pd.Timedelta("1D") for own in (x, knots))
            assert knots.is_monotonic_increasing
            points = np.interp(x, knots, listed["points"])
        points[cells.isna()] = lines["points"].iloc[-1]
        scores[:, direction - 1] += points
    return scores


def sales(n=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.normal(100, 20, n),
            "income": rng.lognormal(10, 1, n),
            "age": rng.uniform(0, 80, n),
            "town": rng.choice(["Ash", "Elm", "Oak", "Yew"], n, p=[0.4, 0.3, 0.296, 0.004]),
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n), "D"),
        }
    )
    y = X["size"] / 20 + np.log(X["income"]) + np.sin(X["age"] / 10) + (X["town"] == "Oak")
    y += (X["sold"].dt.weekday > 4) + rng.normal(0, 0.2, n)
    X.loc[0, "size"] = 1e5
    return X.mask(rng.random(X.shape) < 0.04), y


@pytest.mark.parametrize(
    ("splines", "prepare"),
    [
        (False, Preparer(outliers="keep")),
        (False, Preparer(skew="normal", outliers="clip")),
        (True, Preparer(outliers="clip")),
        (True, Preparer(skew="normal", outliers="clip")),
    ],
)
def test_the_points_add_up_to_the_scores(splines, prepare, tmp_path):
    X, y = sales()
    model = SDR(2, splines=splines, prepare=prepare, time=None).fit(X, y)
    assert (model.prepare_.preparation_.ramps is not None) == splines
    save(model, tmp_path / "model.npz")
    turns = (X["sold"] - pd.Timestamp(0)) / pd.Timedelta("1D") / 365.2425
    sheet = X.assign(
        **{
            "sold (weekday)": X["sold"].dt.day_name(),
            "sold (year sine)": np.sin(2 * np.pi * turns),
            "sold (year cosine)": np.cos(2 * np.pi * turns),
        }
    )

    equation = load(tmp_path / "model.npz").equation()

    np.testing.assert_allclose(by_hand(equation, sheet), model.transform(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize("prepare", ["auto", None])
def test_a_straight_end_runs_on_with_the_slope_of_its_last_segment(prepare):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"dose": rng.integers(0, 12, 300), "weight": rng.normal(size=300)})
    y = np.sqrt(X["dose"]) + X["weight"] + rng.normal(0, 0.1, 300)
    model = SDRRegressor(1, prepare=prepare, splines=prepare is not None).fit(X, y)
    lines = model.equation().query("column == 'dose'").dropna(subset="value")

    for end, inner in (lines.iloc[0], lines.iloc[1]), (lines.iloc[-1], lines.iloc[-2]):
        step = end["value"] - inner["value"]
        scores = model.transform(X[:2].assign(dose=end["value"] + step * np.arange(2), weight=0))
        assert end["beyond"] == "straight"
        assert np.diff(scores[:, 0]) == pytest.approx(end["points"] - inner["points"], abs=1e-8)


def test_counts_are_listed_as_the_logs_that_the_note_gives():
    rng = np.random.default_rng(2)
    y = rng.integers(2, size=80)
    rates = rng.lognormal(3, 1, 40) * (1 + np.outer(y, np.arange(40) < 5))
    X = pd.DataFrame(rng.poisson(rates * rng.uniform(1, 3, (80, 1)))).add_prefix("gene")
    model = SDR(1, prepare=Preparer(counts="log")).fit(X, y)

    equation = model.equation()

    size = float(equation["note"][0].split()[2])
    logs = np.log1p(size * X.div(X.sum(axis="columns"), axis="index"))
    np.testing.assert_allclose(by_hand(equation, logs), model.transform(X), rtol=0, atol=1e-8)


def test_with_covariates_the_values_are_the_adjusted_ones():
    X, y = sales(200)
    model = SDR(1, adjust=["town"], splines=False).fit(X := X[["age", "town"]], y)
    names = model.prepare_.get_feature_names_out()

    equation = model.equation()

    adjusted = pd.DataFrame(model.prepare_.transform(X), columns=names)
    assert equation["note"].str.contains("adjusting").all()
    np.testing.assert_allclose(by_hand(equation, adjusted), model.transform(X), rtol=0, atol=1e-8)
