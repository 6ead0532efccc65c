import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ordsdr import DR, SAVE, SIR2, load
from ordsdr.io.datasets.dataset import batches
from ordsdr.registry import METHODS, PREDICTORS

NUMBERS = ["x1", "x2", "x3", "x4"]
DOSE = "trial.csv --target dose --columns x1:x4 -m dr"


def test_json_holds_what_the_estimator_finds(trial, fit_json):
    result, model = fit_json(DOSE), DR().fit(trial[NUMBERS], trial["dose"])
    assert (result["n_rows"], result["features"]) == (240, NUMBERS)
    for name in ("scores", "eigenvalues", "components"):
        np.testing.assert_allclose(result[name], getattr(model, f"{name}_"), rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (
            "--method save --order f --components 2 --slices 3 --shrinkage 0.2",
            SAVE(2, order="f", n_slices=3, shrinkage=0.2),
        ),
        (
            "--method sir2 --set variant=paper --standardize",
            SIR2(variant="paper", standardize=True),
        ),
    ],
)
def test_options_reach_the_estimator(options, model, trial, fit_json):
    expected = model.fit(trial[NUMBERS], trial["dose"]).components_
    np.testing.assert_allclose(fit_json(f"{DOSE} {options}")["components"], expected, rtol=1e-9)


def test_counts_equal_repeated_rows_and_weights_have_no_scale(trial, fit_json, rng):
    trial["w"] = rng.integers(0, 4, 240)
    trial.to_csv("weighted.csv", index=False)
    trial.loc[trial.index.repeat(trial["w"])].to_csv("trial.csv", index=False)
    weighted = fit_json("weighted.csv --target dose --columns x1:x4 --counts w -m dr")
    np.testing.assert_allclose(weighted["components"], fit_json(DOSE)["components"], rtol=1e-8)
    trial.assign(scaled=7.3 * trial["w"]).to_csv("trial.csv", index=False)
    one, other = (fit_json(f"{DOSE} --weights {name}")["scores"] for name in ("w", "scaled"))
    np.testing.assert_allclose(one, other, rtol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_saves_a_model_that_scores_the_raw_frame_in_python(method, trial, ordsdr):
    target = "dose" if method in ("regressor", "phd") else "outcome"
    target = {"survival": "wait --event seen"}.get(method, target)
    trial.assign(wait=np.exp(trial["x1"]), seen=trial["x2"] < 1).to_csv("trial.csv", index=False)
    method += " --by site" * method.startswith("partial")
    method += " --set cv=2" * (method in PREDICTORS)
    ordsdr(f"fit trial.csv -t {target} --columns x1:site -m {method} --save m")
    ordsdr("transform m trial.csv -o scores.csv")
    np.testing.assert_allclose(pl.read_csv("scores.csv")[:, 1:], load("m").transform(trial))


def test_the_text_names_the_column_that_matters_and_notes_go_to_standard_error(trial, ordsdr):
    result = ordsdr("fit trial.csv --target OUTCOME --drop dose --method sir")
    assert result.stdout.splitlines()[-1].split()[5:7] == ["x1", "(+1.00),"]
    assert "2 classes" in result.stdout
    assert "Encoded by level: 'site'" in result.stderr
    assert "Note" not in result.stdout


def test_an_infinite_score_is_still_valid_json(ordsdr, fit_json):
    result = fit_json("- -t y -m sir", input="a,b,y\n" + "0,1,u\n0,2,u\n1,1,v\n1,2,v\n" * 9)
    assert result["scores"] == [sys.float_info.max]


def test_markup_and_control_characters_stay_inert(trial, ordsdr):
    names = {"x1": "[bold]a[/]\x1b]0;title\x07", "x2": "=$b$ <i>"}
    trial.rename(columns=names).to_csv("trial.csv", index=False)
    result = ordsdr("fit trial.csv -t dose --drop outcome -m dr --loadings out.csv")
    assert "[bold]a[/]" in result.stdout
    assert "=$b$ <i>" in result.stdout
    assert not {"\x1b", "\x07"} & set(result.output)
    assert pl.read_csv("out.csv")["column"][1] == "'=$b$ <i>"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("target", ["dose", "outcome", "count", "code"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_fit_in_batches_equals_the_fit_in_memory(
    gaps, target, suffix, trial, fit_json, rng, monkeypatch
):
    trial = trial.assign(count=(40 * trial["dose"]).round(), code=trial["dose"].round().clip(0, 2))
    trial = trial.assign(w=rng.uniform(0.5, 2, 240)).sort_values(target)
    if gaps:
        trial.loc[trial.index[200:230], "x3"] = np.nan
        trial.loc[trial.index[5], target] = np.nan
    trial.to_csv("t.csv", index=False)
    pl.read_csv("t.csv").write_parquet("t.parquet")
    line = f"t.{suffix} -t {target} --columns x1:site --weights w -m dr"

    whole = fit_json(line)
    monkeypatch.delattr("ordsdr.cli.fitting.load")
    batched = fit_json(f"{line} --batch-rows 37")

    np.testing.assert_allclose(batched["components"], whole["components"], rtol=1e-7, atol=1e-9)
    for name in ("n_rows", "features", "notes", "choices"):
        assert batched[name] == whole[name]


@pytest.mark.parametrize(("last", "passes"), [(0.0, 1), (np.nan, 2), (9999.0, 2)])
def test_clean_numbers_are_read_once_and_a_late_odd_cell_is_still_prepared(
    last, passes, trial, fit_json, monkeypatch
):
    trial.loc[239, "x2"] = last
    trial.to_csv("t.csv", index=False)
    line, reads = "t.csv -t outcome --columns x1:x4 -m dr", []
    whole = fit_json(line)
    monkeypatch.setattr("ordsdr.cli.fitting.batches", lambda *a: reads.append(a) or batches(*a))
    batched = fit_json(f"{line} --batch-rows 37")
    assert len(reads) == passes
    np.testing.assert_allclose(batched["components"], whole["components"], atol=1e-9)


def test_loadings_give_the_scores(trial, ordsdr):
    ordsdr(f"fit {DOSE} -d 2 --loadings loadings.xlsx --scores scores.parquet")
    loadings = pd.read_excel("loadings.xlsx", index_col="column", engine="openpyxl")[
        ["direction_1", "direction_2"]
    ]
    scores = pl.read_parquet("scores.parquet")
    assert scores["name"].to_list() == trial["name"].tolist()
    centred = trial[NUMBERS] - trial[NUMBERS].mean()
    np.testing.assert_allclose(scores[:, -2:], centred @ loadings, atol=1e-12)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("absent.csv -t dose", 2, "does not exist"),
        ("trial.csv -t dos", 1, "Did you mean 'dose'?"),
        ("trial.csv -t ill", 1, "a value in the column 'outcome'"),
        ("trial.csv -t well", 1, "a value in the column 'outcome'"),
        ("trial.csv -t ILL", 1, "has no column 'ILL'"),
        ("trial.csv -t name", 1, "different text in nearly every row"),
        ("trial.csv -t outcome -m sir -d 2", 1, "Set --components 1"),
        ("trial.csv -t outcome --response continuous", 1, "Leave out --response continuous"),
        (f"{DOSE} --weights site", 1, "Give --weights a column of numbers"),
        (f"{DOSE} --weights x1 --counts x2", 1, "not both"),
        (f"{DOSE} --event site", 1, "row 2, column 'site'"),
        (f"{DOSE} --groups dose", 1, "second role"),
        (f"{DOSE} -m partial-sir", 2, "needs --by"),
        (f"{DOSE} -m classifier", 1, "Use --method regressor"),
        ("trial.csv -t outcome -m regressor", 1, "Use --method classifier"),
        ("trial.csv -t x1 -t x2 -m phd", 1, "--method sir"),
        (f"{DOSE} --report report.pdf", 2, "End its name in .html"),
        (f"{DOSE} --weights x1", 1, "a weight must be 0 or more"),
        (f"{DOSE} --shrinkage 2", 2, "--shrinkage"),
        (f"{DOSE} --set colour=red", 2, "NAME=VALUE"),
        (f"{DOSE} -m regressor --slices 4", 2, "--slices does not apply"),
        (f"{DOSE} --scores trial.csv", 1, "also an input"),
        (f"{DOSE} --scores out.pdf", 1, "which format"),
        (f"{DOSE} --save absent/model", 1, "does not exist"),
        (f"{DOSE} --json --scores -", 2, "standard output"),
    ],
)
def test_bad_input_gives_a_message_and_no_result(line, status, message, trial, ordsdr):
    result = ordsdr(f"fit {line}", status=status)
    assert message in result.stderr
    assert not result.stdout


def test_a_table_too_large_for_memory_is_refused_before_it_is_read(trial, ordsdr, monkeypatch):
    monkeypatch.setattr("ordsdr.core.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 1}))
    assert "in batches" in ordsdr(f"fit {DOSE} -d auto", status=1).stderr


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from ordsdr.cli import main\n"
        "for line in ['--help'], ['fit', '--help']: main(line, standalone_mode=False)\n"
        "sys.exit(', '.join({'numpy', 'pandas', 'polars', 'sklearn'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_kept_column_reveals_a_direction_whose_sign_it_flips(trial, fit_json):
    trial["dose"] = np.where(trial["site"] == "east", trial["x3"], -trial["x3"])
    trial.to_csv("trial.csv", index=False)
    result = fit_json(f"{DOSE} -m sir --by site -d 1")
    weights = dict(zip(result["features"], np.abs(result["components"][0]), strict=True))
    assert weights.pop("x3") > 5 * max(weights.values())
    assert weights["site"] == 0


@pytest.mark.parametrize("method", ["", "-m partial-sir"])
def test_by_needs_no_method_and_takes_either_name(method, trial, fit_json):
    expected = fit_json(f"{DOSE} -m sir --by site")["components"]
    assert fit_json(f"{DOSE.removesuffix('-m dr')} {method} --by site")["components"] == expected


def test_a_classifier_takes_a_measurement_as_classes_only_when_told_to(trial, ordsdr):
    trial.assign(count=(40 * trial["dose"]).round(), half=(trial["x1"] > 0) / 2).to_csv("t.csv")
    line = "fit t.csv --columns x1:x4 -m classifier"
    assert "holds a measurement" in ordsdr(f"{line} -t count", status=1).stderr
    assert "2 classes" in ordsdr(f"{line} -t half --response categorical").stdout


def test_slices_that_have_no_effect_are_pointed_out_with_a_remedy_that_works(trial, ordsdr):
    trial.assign(dose=trial["dose"].round().clip(0, 4)).to_csv("trial.csv")
    assert "Add --response continuous" in ordsdr(f"fit {DOSE} --slices 2").stderr
    result = ordsdr(f"fit {DOSE} --slices 2 --response continuous")
    assert "2 slices" in result.stdout
    assert "no effect" not in result.stderr


def test_a_saved_model_of_wide_data_does_not_span_the_training_rows(genes, ordsdr, fit_json):
    line = "genes.csv --labels samples.csv -t tissue -m dr"
    whole, saved = fit_json(line), fit_json(f"{line} --save model")
    assert (whole["n_components"], saved["n_components"]) == (23, 2)
    np.testing.assert_allclose(saved["components"], whole["components"][:2], atol=1e-9)
    with np.load("model") as arrays:
        held = sum(arrays[name].size for name in arrays if arrays[name].dtype.kind == "f")
    assert held < genes.size / 2
    assert fit_json(f"{line} --save model -d 12")["n_components"] == 12
    assert "--allow-rows" in ordsdr(f"fit {line} --save model -d 13", status=1).stderr
    assert fit_json(f"{line} --save model --allow-rows")["n_components"] == 23


def test_a_fit_to_wide_data_says_how_to_judge_it(genes, trial, ordsdr):
    assert "ordsdr compare" in ordsdr("fit genes.csv --labels samples.csv -t tissue -m dr").stderr
    assert "ordsdr compare" not in ordsdr(f"fit {DOSE}").stderr


def test_tests_that_cannot_run_name_options_and_no_python(genes, fit_json):
    tests = fit_json("genes.csv --labels samples.csv -t tissue -m sir --tests")["tests"]
    assert "Use the tests of dimension" in tests["dimension_estimates"]["note"]
    assert "--method lasso-sir" in tests["coordinate_tests"]["note"]
    assert not any("_" in test["note"] for test in tests.values() if test["table"] is None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--labels samples.csv -t tissue --groups bach", "Did you mean 'batch'?"),
        ("-t G1", "--transpose if the samples are in columns"),
        ("-t G149", "--transpose if the samples are in columns"),
    ],
)
def test_a_slip_with_genes_in_rows_gets_the_right_hint(options, message, genes, ordsdr):
    assert message in ordsdr(f"fit genes.csv {options}", status=1).stderr


def test_several_targets_are_fitted_together(trial, fit_json):
    result = fit_json("trial.csv -t x1 -t dose --columns x2:x4 -m dr")
    expected = DR().fit(trial[NUMBERS[1:]], trial[["x1", "dose"]]).components_
    np.testing.assert_allclose(result["components"], expected, rtol=1e-9)


def test_tests_find_the_column_that_matters_and_take_a_text_column_as_one(trial, fit_json):
    tests = fit_json("trial.csv -t outcome --drop dose -m sir --tests")["tests"]
    columns = pd.DataFrame(tests["coordinate_tests"]["table"])
    assert columns.iloc[0, 0] == "x1"
    assert columns["p_value"][0] < 1e-6
    assert set(columns.iloc[:, 0]) == {*NUMBERS, "site"}


def test_a_report_has_the_notes_and_brings_a_conclusion_and_figures(trial, ordsdr, tmp_path):
    outputs = "--report report.html --figures out --figure-format pdf"
    result = ordsdr(f"fit trial.csv -t outcome --drop dose -m sir {outputs}")
    assert "&#39;name&#39;" in (page := (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert page.count("Encoded by level") == 1
    assert result.stdout.splitlines()[2].startswith("1 direction predicts outcome")
    assert {path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()} == {b"%PDF"}


@pytest.mark.parametrize(
    ("name", "values", "is_predictor"),
    [
        ("no", np.arange(240) + 101, False),
        ("year", np.arange(240) + 1780, True),
        ("patient_id", np.arange(240) // 4, False),
        ("id", np.arange(240) * 77 % 241, False),
        ("patient", np.arange(240) % 2, True),
        ("lipid", np.arange(240) // 4, True),
    ],
)
def test_numbers_that_only_identify_are_no_predictor(name, values, is_predictor, trial, fit_json):
    trial.assign(name=values).rename(columns={"name": name}).to_csv("trial.csv", index=False)
    assert (name in fit_json("trial.csv -t dose -m sir")["features"]) == is_predictor
    assert name in fit_json(f"trial.csv -t dose --columns {name},x1 -m sir")["features"]


@pytest.mark.parametrize("renamed", [24, 5])
def test_sample_names_that_r_has_respelled_still_find_their_labels(renamed, genes, fit_json):
    line = "genes.csv --labels samples.csv -t tissue -m dr -d 1"
    expected, names = fit_json(line)["components"], genes.columns[:renamed]
    samples = pd.read_csv("samples.csv", index_col=0)
    samples.rename(index={name: f"{name}-01A" for name in names}).to_csv("samples.csv")
    genes.rename(columns={name: f"{name}.01A" for name in names}).to_csv("genes.csv")
    assert fit_json(line)["components"] == expected


def test_a_class_of_one_row_is_pointed_out(trial, ordsdr):
    assert "typing errors" not in ordsdr("fit trial.csv -t outcome -m sir").stderr
    trial.loc[7, "outcome"] = "wlel"
    trial.to_csv("trial.csv", index=False)
    assert "typing errors: 'wlel'" in ordsdr("fit trial.csv -t outcome -m sir").stderr
