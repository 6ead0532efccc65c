"""What a user can rely on for any table, on every route, tried on generated messy tables."""

import io
import json
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

from ordsdr import SDR, SIR, Preparer, SDRClassifier, SDRRegressor, load, save
from ordsdr.cli import main
from ordsdr.errors import ReadingWarning, held_warnings
from ordsdr.preparation import groups_of

pytestmark = pytest.mark.filterwarnings("ignore::ordsdr.errors.GrossCellWarning")

SEEDS = range(3)
DATE_FORMS = ["%d/%m/%Y", "%d-%b-%y", "%B %d, %Y", "%Y-%m-%d", "%d.%m.%Y"]
PEOPLE = ["patient_id", "subject#", "Donor", "ParticipantID", "contact"]
ODD_NAMES = ["Reynolds number", "copy_number", "^a.*$", "=1+1", "donor_age", "größe (cm)"]


@dataclass
class Messy:
    """A table as it would be typed, and the plain values behind it."""

    cells: pd.DataFrame
    truth: pd.DataFrame
    y: pd.Series
    people: str
    measured: str


def messy_table(seed, n=180):
    """Six visits a person, with units, codes, dates, times, words for gaps, skew and odd names."""
    rng = np.random.default_rng(seed)
    person, people = rng.permutation(n) // 6, PEOPLE[seed % len(PEOPLE)]
    measured = ODD_NAMES[seed % len(ODD_NAMES)]
    truth = pd.DataFrame(
        {
            measured: rng.permutation(10 * n)[:n] + 100.0,
            "mass": rng.normal(70, 9, n).round(1),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(3, 1, n).round(2)),
            "seen": pd.Timestamp("1990") + pd.to_timedelta(rng.integers(9000, size=n), "D"),
            "start": rng.integers(24 * 60, size=n) / (24 * 60),
        }
    )
    minutes = (truth["start"] * 24 * 60).round().astype(int)
    cells = truth.assign(
        mass=truth["mass"].map("{} kg".format),
        income=truth["income"].map(str).replace("nan", "refused"),
        seen=truth["seen"].dt.strftime(DATE_FORMS[seed % len(DATE_FORMS)]),
        start=[f"{k // 60:02}:{k % 60:02}" for k in minutes],
        zip=rng.choice(["02139", "10001", "94107"], n),
        children=rng.choice(["0", "1", "2", "3+"], n),
        site=rng.choice(np.array(["north", "south, far", None]), n, p=[0.5, 0.4, 0.1]),
        address=[f"{k} Elm Street, flat {k % 7}" for k in person],
        remark=np.r_[8_675_309.25, np.full(n - 1, np.nan)],
    )
    emails = [f"resident{k}@example.org" for k in person]
    cells[people] = emails if people == "contact" else 770_001 + 13 * person
    signal = truth[measured] / (3 * n) + truth["mass"] / 9 + (cells["zip"] == "02139")
    y = (signal + rng.normal(0, 0.3, n)).round(4).rename("y")
    return Messy(cells[rng.permutation(cells.columns)], truth, y, people, measured)


@pytest.fixture
def ordsdr(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result

    return run


def written(result):
    return pd.read_csv(io.StringIO(result.stdout))


def prepared(X, **options):
    return Preparer(**options).set_output(transform="pandas").fit_transform(X)


def write(table, suffix):
    if suffix == "xlsx":
        table.to_excel(f"t.{suffix}", index=False, engine="xlsxwriter")
    else:
        getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    return f"t.{suffix}"


# 1. One table, one model


@pytest.mark.parametrize(("seed", "suffix"), list(enumerate(["csv", "parquet", "xlsx"] * 2))[:5])
def test_a_file_and_its_frames_give_the_same_columns_and_directions(seed, suffix, ordsdr):
    table = messy_table(seed)
    table.cells.columns = [name.replace("=", "") for name in table.cells]  # Excel's formulas
    model = make_pipeline(Preparer(), SIR(1)).fit(table.cells, table.y)
    path = write(table.cells.assign(y=table.y), suffix)
    for batches in ("", "--batch-rows 7"):
        result = json.loads(ordsdr(f"fit {path} -t y -m sir -d 1 --json {batches}").stdout)
        assert result["features"] == model[0].get_feature_names_out().tolist()
        assert_allclose(result["components"], model[1].components_, rtol=1e-6)
    in_polars = pl.DataFrame(table.cells.to_dict("list"))
    assert_array_equal(Preparer().fit_transform(in_polars), model[0].transform(table.cells))


def test_the_tuned_fit_is_the_same_in_python_at_the_command_and_from_a_file(ordsdr):
    table = messy_table(0)
    model = SDR(cv=2).fit(table.cells, table.y)
    ordsdr(f"fit {write(table.cells.assign(y=table.y), 'csv')} -t y --set cv=2 --save model")
    expected = model.predict(table.cells)
    assert_allclose(written(ordsdr("predict model t.csv"))["prediction"], expected, atol=1e-8)
    assert_allclose(load("model").predict(table.cells), expected, atol=1e-8)


@pytest.mark.parametrize("people", PEOPLE)
def test_every_route_finds_the_same_people(people, ordsdr):
    table = messy_table(PEOPLE.index(people))
    codes = groups_of(table.cells)
    assert_array_equal(pd.factorize(codes)[0], pd.factorize(table.cells[people])[0])
    path = write(table.cells.assign(y=table.y), "csv")
    assert f"same '{people}' are held out" in ordsdr(f"fit {path} -t y -m sir").stderr


def test_noise_for_each_patient_is_no_signal_in_python(rng):
    patient = np.arange(120) // 6
    X = pd.DataFrame(rng.normal(size=(20, 3))[patient] + rng.normal(0, 0.01, (120, 3)))
    y = rng.normal(size=20)[patient] + rng.normal(0, 0.05, 120)
    assert not SDRRegressor().fit(X.assign(patient_id=patient), y).has_signal_


def test_arrays_and_sparse_matrices_of_counts_are_prepared_as_their_frame(rng):
    counts = rng.poisson(rng.lognormal(0, 2, 50) * rng.gamma(4, size=(80, 50)))
    expected = prepared(pd.DataFrame(counts).add_prefix("gene"))
    assert_allclose(Preparer().fit_transform(counts), expected)
    assert_allclose(Preparer().fit_transform(sparse.csr_array(counts)).toarray(), expected)


def test_batches_do_not_let_a_row_see_its_own_response(ordsdr, rng):
    town, effects = rng.integers(250, size=4000), rng.normal(0, 0.5, 250)
    table = pd.DataFrame({"town": [f"t{k}" for k in town], "x": rng.normal(size=4000)})
    table["y"] = effects[town] + rng.normal(size=4000)
    table[:2000].to_csv("t.csv", index=False)
    scores = []
    for batches in ("", "--batch-rows 500"):
        ordsdr(f"fit t.csv -t y --set cv=2 --save model {batches}")
        scores.append(load("model").score(table[2000:], table["y"][2000:]))
    assert scores[1] > scores[0] - 0.02 > 0.05


# 2. Decided once


@pytest.mark.parametrize("seed", range(5))
def test_text_is_read_as_the_values_that_it_spells_also_one_row_at_a_time(seed):
    table = messy_table(seed)
    preparer = Preparer().set_output(transform="pandas").fit(table.cells)
    days = (table.truth["seen"] - pd.Timestamp("1970")).dt.days
    expected = table.truth.assign(seen=days).fillna(table.truth["income"].mean())
    assert_allclose(preparer.transform(table.cells)[expected.columns], expected)
    alone = pd.concat(preparer.transform(table.cells[k : k + 1]) for k in range(12))
    assert_allclose(alone[expected.columns], expected[:12])


def test_another_unit_or_order_of_dates_is_an_error_and_not_a_new_guess():
    cells = messy_table(0).cells
    preparer = Preparer().fit(cells)
    with pytest.raises(ValueError, match="'150 lb' is not a number in 'kg'"):
        preparer.transform(cells.assign(mass="150 lb"))
    with pytest.raises(ValueError, match="'03/25/2001' is not a date with the day first"):
        preparer.transform(cells.assign(seen="03/25/2001"))


def test_after_typed_dates_text_is_read_in_one_order_or_refused():
    X = pd.DataFrame({"seen": pd.date_range("2020-01-01", periods=90)})
    text, preparer = X.apply(lambda days: days.dt.strftime("%d/%m/%Y")), Preparer().fit(X)
    assert_array_equal(preparer.transform(text), preparer.transform(X))
    with pytest.raises(ValueError, match=r"'02/01/2020' may have the day or the month first"):
        preparer.transform(text[:5])
    assert_array_equal(
        Preparer(day_first=True).fit(X).transform(text[:5]), preparer.transform(X[:5])
    )


def test_an_ambiguous_order_is_named_with_the_option_that_settles_it(ordsdr):
    months = pd.date_range("2018-01-01", periods=48, freq="MS")
    X = pd.DataFrame({"month": months.strftime("%d/%m/%Y"), "x": np.sqrt(range(48))})
    with pytest.warns(ReadingWarning, match=r"with the day first.*day_first=False"):
        assert_array_equal(np.diff(prepared(X)["month"])[:2], [31, 28])
    X.assign(y=np.sin(range(48))).to_csv("t.csv", index=False)
    assert "--month-first reads" in ordsdr("fit t.csv -t y -m sir").stderr
    assert "settles" not in ordsdr("fit t.csv -t y -m sir --month-first --save model").stderr
    assert_array_equal(np.diff(load("model")[0].transform(X)[:3, 0]), [1, 1])


def test_a_stand_in_date_keeps_its_century_and_is_named():
    X = pd.DataFrame({"seen": ["0001-01-01", *pd.date_range("2020", periods=99).astype(str)]})
    with pytest.warns(ReadingWarning, match="0001-01-01 in row 0"):
        assert prepared(X)["seen"][0] == -719_162


def test_a_code_that_is_labelled_missing_stays_a_gap_in_a_file_without_labels(ordsdr, rng):
    table = pd.DataFrame(
        {"income": np.r_[[999.0] * 9, rng.normal(50, 9, 51)], "y": np.sqrt(range(60))}
    )
    pyreadstat.write_sav(table, "t", variable_value_labels={"income": {999: "Refused"}})
    ordsdr("fit t -t y -m sir --save model")
    assert_allclose(load("model")[0].transform(table[:1]), [[table["income"][9:].mean(), 1]])


def test_nobody_is_born_in_the_future():
    born = pd.date_range("1931-03-05", "2004-01-01", periods=60).normalize()
    days = prepared(pd.DataFrame({"born": born.strftime("%d-%b-%y")}))["born"]
    assert_array_equal(days, (born - pd.Timestamp("1970")).days)


# 3. A row stands alone


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rows_result_is_the_same_in_any_company_and_order(seed, ordsdr):
    table, new = messy_table(seed), messy_table(seed, 60).cells
    new.loc[3, ["site", "zip"]], new.loc[59] = ["Average", "00000"], None
    ordsdr(f"fit {write(table.cells.assign(y=table.y), 'csv')} -t y -m dr -d 2 --save model")
    expected = load("model").transform(new)
    for rows in (np.arange(60), np.r_[59, 8, 3]):
        new.iloc[rows].to_csv("new.csv", index=False)
        scores = written(ordsdr("transform model new.csv --batch-rows 9"))
        assert_allclose(scores.iloc[:, -2:], expected[rows], atol=1e-9)


@pytest.mark.parametrize("writer", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_an_unlabelled_code_changes_only_its_own_row(writer, ordsdr, rng):
    table = pd.DataFrame({"region": rng.integers(1, 4, 90), "mood": rng.integers(1, 6, 90)})
    table["y"] = 3.0 * (table["region"] == 2) + table["mood"] + rng.normal(size=90)
    labels = {"region": {1: "north", 2: "south", 3: "west"}, "mood": {1: "low", 5: "high"}}
    new = table[table["mood"].isin([1, 5])].drop(columns="y")
    writer(table, "t", variable_value_labels=labels)
    writer(pd.concat([new, new[:1].assign(region=9)]), "new", variable_value_labels=labels)
    result = json.loads(ordsdr("fit t -t y -m sir -d 1 --save model --json").stdout)
    assert result["features"] == ["region=north", "region=south", "region=west", "mood"]
    expected = written(ordsdr("transform model t"))["direction_1"][new.index]
    assert_allclose(written(ordsdr("transform model new"))["direction_1"][:-1], expected)
    assert_allclose(load("model").transform(new)[:, 0], expected)  # bare codes, from Python


# 4. No value is swapped for another


@pytest.mark.parametrize("options", [{}, {"skew": "normal"}, {"outliers": "clip"}])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_value_further_out_is_never_prepared_as_less_extreme(seed, options):
    X = messy_table(seed).truth.drop(columns="seen")
    X.iloc[seed, seed] = 1e6
    steps = np.r_[-np.logspace(9, -2, 60), np.logspace(-2, 9, 60)]
    far = pd.DataFrame(X.median().to_numpy() + steps[:, None], columns=X.columns)
    Z = Preparer(**options).set_output(transform="pandas").fit(X).transform(far)
    assert (Z.diff()[1:] >= 0).all(axis=None)
    assert not Z.filter(like="missing").any(axis=None)
    if not options:
        assert_array_equal(Z[X.columns], far)


def test_a_trend_runs_on_and_an_extreme_marker_stays_extreme(rng):
    day = pd.DataFrame({"day": np.arange(200)})
    trend = SDR(cv=2).fit(day, 0.1 * day["day"] + rng.normal(0, 0.5, 200))
    assert_allclose(trend.predict(pd.DataFrame({"day": [500, 1100]})), [50, 110], rtol=0.05)
    marker = rng.normal(100, 10, (300, 1))
    model = SDRClassifier(cv=2).fit(marker, marker[:, 0] + rng.normal(0, 5, 300) > 105)
    assert model.predict_proba([[300], [450], [1e5]])[:, 1].min() > 0.95


# 5. Nothing useful is lost on a guess


@pytest.mark.parametrize("seed", range(6))
def test_each_column_is_used_or_named_in_a_warning(seed):
    table = messy_table(seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        preparer = Preparer().fit(table.cells)
    unused = set(table.cells) - set(table.cells.columns[preparer.sources_])
    assert unused == {table.people, "address", "remark"}
    said = " ".join(str(own.message) for own in caught)
    assert all(f"'{name}'" in said for name in [*unused, "refused", "3+"])


def test_clusters_in_order_of_size_are_classes(rng):
    y = np.repeat(np.arange(10), [90, 70, 50, 40, 30, 20, 12, 9, 6, 4])
    assert len(SIR().fit(rng.normal(size=(len(y), 3)), y).labels_) == 10
    named = pd.Series(np.repeat(np.arange(7), [150, 80, 30, 12, 5, 2, 1]), name="leiden")
    assert len(SIR().fit(rng.normal(size=(280, 3)), named).labels_) == 7


def test_levels_of_five_rows_have_the_same_fate_in_the_folds_and_in_the_final_fit(rng):
    level, effects = np.arange(200) // 5, rng.normal(size=40)
    X = pd.DataFrame({"kind": [f"k{k}" for k in level], "x": rng.normal(size=200)})
    y, later = effects[level] + rng.normal(0, 0.3, (2, 200))
    model = SDR().fit(X, y)
    assert model.cv_r2_ == pytest.approx(model.score(X, later), abs=0.1)


# 6. Notes are true


@pytest.mark.parametrize("seed", SEEDS)
def test_each_note_names_the_columns_that_it_is_true_of(seed):
    table = messy_table(seed)
    table.cells.loc[5, table.measured] = 1e9
    notes = (note.split(": ", 1) for note in Preparer().fit(table.cells).notes_)
    named = {step: set(re.findall("'(.*?)'", names)) for step, names in notes}
    assert named == {
        "Read as numbers with a unit": {"mass"},
        "Encoded by level": {"zip", "children", "site"},
        "Read as dates": {"seen"},
        "Read as times of day": {"start"},
        "Gaps filled with the column's mean": {"income"},
        "Gaps also marked in a column of their own": {"income"},
        "Left out as identifiers": {table.people},
        "Left out, as too few rows share a value, or nearly all do": {"address"},
        "Left out, as empty or nearly so": {"remark"},
    }


def test_concentrations_are_not_counts_and_the_leukaemia_table_is_left_as_it_is(leukaemia, rng):
    for X in (rng.lognormal(rng.normal(3, 2, 60), 1, (100, 60)), leukaemia[0]):
        preparer = Preparer()
        assert preparer.fit_transform(X) is X
        assert preparer.notes_ == []


# 7. A model file names nobody


def stored(path):
    with np.load(path) as file:
        arrays = [file[name] for name in file if name != "header"]
        text = file["header"].item().decode() + " ".join(map(str, arrays))
    return text, np.concatenate([own.ravel() for own in arrays if own.dtype.kind in "fiu"])


@pytest.mark.parametrize("seed", [0, 4])
def test_a_file_holds_nothing_of_one_person_or_of_an_unused_column(seed, ordsdr):
    table = messy_table(seed, 420)
    save(make_pipeline(Preparer(), SIR(1)).fit(table.cells, table.y), "named")
    ordsdr(f"fit {write(table.cells.assign(y=table.y), 'csv')} -t y --set cv=2 --save tuned")
    tuned = load("tuned")
    uses_site = "site" in tuned.feature_names_in_[tuned.get_support()]
    for (text, numbers), is_used in (stored("named"), True), (stored("tuned"), uses_site):
        assert ("south, far" in text) == is_used
        assert not re.search("example.org|Elm Street|8675309", text)
        assert not ((numbers > 770_000) & (numbers < 771_000) | (numbers == 8_675_309.25)).any()


def test_people_that_were_kept_are_saved_only_on_request(tmp_path):
    table = messy_table(4)
    with held_warnings():
        model = make_pipeline(Preparer(keep="contact"), SIR(1)).fit(table.cells, table.y)
    with pytest.raises(ValueError, match="names the people in 'contact'"):
        save(model, tmp_path / "model")
    save(model, tmp_path / "model", allow_rows=True)
    assert "example.org" in stored(tmp_path / "model")[0]
