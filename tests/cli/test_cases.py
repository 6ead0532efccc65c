"""The small awkward files of ../shared/cases, each of which stands for a kind of fault."""

import io
import json
import shlex

import pandas as pd
import pytest


@pytest.fixture
def fit(ordsdr, shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")
    return lambda line: ordsdr("fit", *shlex.split(line))


# The options, some of the prepared columns, and words of a note.
READINGS = [
    ("sentinel.csv -t co", ["sensor"], "add --missing -200"),
    ("sentinel.csv -t co --missing -200", ["sensor (missing)"], "Left out 19 rows"),
    ("labelled_missing.sav -t y", ["income", "income (missing)"], "a gap for 'Missing'"),
    ("time_status.csv -t time", ["status"], "--event status"),
    ("clock_time.csv -t load", ["start", "start (day sine)"], "times of day"),
    ("date_time_first.csv -t y", ["seen", "seen (year sine)"], "Read as dates"),
    ("date_spanish.csv -t y", ["seen", "seen (year sine)"], "Read as dates"),
    ("numbers_as_text.sav -t y", ["temp", "temp (missing)"], "Gaps filled"),
    ("nominal_unlabelled.sav -t y", ["region=N", "region=6"], "Encoded by level"),
    ("top_coded.csv -t approved", ["children=0", "children=3+"], "such as '3+'"),
    ("zip_plus4.csv -t y", ["zip_code=98033"], "such as '98033-6314'"),
    ("spaced_level.arff -t y", ["cause=External Causes"], "Encoded by level"),
    ("spectra.csv --labels spectra_y.csv -t glucose", [], "by position"),
    ("survey_two_headers.csv -t Gender", [], ""),
    ("featurecounts.txt --labels samples.tsv -t group", [], "they are not samples"),
    ("lineage.tsv --labels lineage_samples.tsv -t group", [], "Matched 200 samples"),
    ("shallow_library.tsv --labels samples.tsv -t group", ["G0"], "Counts turned to logs"),
]


@pytest.mark.parametrize(("line", "features", "words"), READINGS)
def test_the_columns_are_read_as_they_are_meant(line, features, words, fit):
    result = fit(f"{line} -m sir --json")
    assert set(features) <= set(json.loads(result.stdout)["features"])
    assert words in result.stderr
    assert ("Gaps filled" in result.stderr) == any("missing" in name for name in features)


def test_measurements_are_not_normalised_as_counts(fit):
    loadings = pd.read_csv(io.StringIO(fit("sizes.csv -t kind --set cv=2 --loadings -").stdout))
    assert loadings.set_index("source").loc["length", "high_in"] == "large"


@pytest.mark.parametrize(
    "line", ["subject_hash.csv -t score", "htseq.tsv --labels samples.tsv -t group"]
)
def test_neither_a_subject_nor_a_tally_is_signal(line, fit):
    result = json.loads(fit(f"{line} --json").stdout)
    assert not result["has_signal"]
    assert not {"subject#", "__no_feature"}.intersection(result["sources"])


def test_dates_with_a_time_zone_take_one_note(fit):
    assert fit("date_edt.csv -t y -m sir").stderr == "Note: Read as dates: 'seen'.\n"


@pytest.mark.parametrize(
    ("line", "response"),
    [
        ("rating_spellings.csv -t stars", "continuous"),
        ("survey_response_row.csv -t 'Do you eat steak?'", "2 classes"),
        ("status_prefixed.csv -t OS_MONTHS --event OS_STATUS", "censored"),
    ],
)
def test_the_target_is_read_as_it_is_meant(line, response, fit):
    assert response in fit(f"{line} -m sir").stdout
