import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ordsdr
from ordsdr import DR, PHD, SAVE, SIR, SIR2, PartialSIR
from ordsdr.core import parallel
from ordsdr.inference.resampling import statistics


@pytest.mark.parametrize(
    ("name", "dimension"),
    [("DR", 2), ("SSDR", 2), ("PHD", 1), ("CUME", 1), ("FusedSIR", 1), ("PFC", 1), ("IRE", 1)],
)
def test_the_classical_test_finds_what_each_kernel_can_see(name, dimension, curved):
    X, y = curved
    if name == "PFC":  # its powers of y are led astray by the spread of the second column
        y = X[:, 0] + np.sin(np.arange(400))
    model = getattr(ordsdr, name)(1).fit(X, y)

    kind = "general" if name in ("PHD", "IRE") else "permutation"
    table = model.dimension_tests(X, y, kind=kind, n_permutations=39, max_dim=2)

    assert table.columns.tolist() == ["null_dim", "statistic", "df", "p_value"]
    assert (table["p_value"] <= 0.05).tolist() == [k < dimension for k in range(3)]


@pytest.mark.parametrize("Method", [SIR, SAVE, SIR2, DR])
def test_stacked_permutations_equal_refits_from_scratch(Method, curved, monkeypatch):
    monkeypatch.setattr(statistics, "_NUMBERS_A_BATCH", 1)  # so that both routes draw alike
    model, options = Method().fit(*curved), {"kind": "permutation", "n_permutations": 29}
    stacked = model.dimension_tests(*curved, **options)
    monkeypatch.setattr(statistics, "_STACKED", ())

    assert_frame_equal(stacked, model.dimension_tests(*curved, **options))
    assert stacked["p_value"][0] == 1 / 30 < stacked["p_value"].max()


@pytest.mark.parametrize("Method", [SIR, PHD])
def test_permutation_and_theory_share_a_statistic_and_nearly_a_p_value(Method, curved):
    model = Method().fit(*curved)
    theory = model.dimension_tests(*curved, kind="normal", max_dim=2)
    permuted = model.dimension_tests(*curved, kind="permutation", max_dim=2, n_permutations=199)

    assert_allclose(permuted["statistic"], theory["statistic"])
    assert_allclose(permuted["p_value"], theory["p_value"], atol=0.15)


def test_permutations_stop_once_the_answer_is_clear(rng):
    X = rng.normal(size=(200, 3))
    y, tests = np.arange(200) % 2, {}
    X -= np.array([X[y == h].mean(axis=0) for h in (0, 1)])[y]
    for name, gap in {"none": 0.1, "near": 0.4, "strong": 2}.items():
        shifted = X + gap * np.outer(y, [1, 0, 0])
        table = SIR().fit(shifted, y).dimension_tests(shifted, y, kind="permutation")
        tests[name] = table.attrs["test"].split()[0]

    assert tests == {"none": "99", "near": "999", "strong": "99"}


def test_the_number_of_workers_does_not_matter(curved, monkeypatch):
    monkeypatch.setitem(parallel._WORTH_SHARING, "threads", 0.0)
    model = DR().fit(*curved)

    assert_frame_equal(
        *(model.dimension_tests(*curved, kind="permutation", n_jobs=n) for n in (1, 3)),
        rtol=0,
        atol=0,
    )


@pytest.mark.parametrize(
    ("Method", "kind"),
    [(SIR, "general"), (SAVE, "general"), (PHD, "general"), (DR, "permutation"), (DR, "robust")],
)
def test_counts_equal_repeated_rows(Method, kind, curved, rng):
    (X, y), counts = curved, rng.integers(0, 3, size=400)
    repeated = X.repeat(counts, axis=0), y.repeat(counts)
    options = {"kind": kind, "n_permutations": 19}

    assert_frame_equal(
        Method(weighting="counts").fit(X, y, counts).dimension_tests(X, y, counts, **options),
        Method().fit(*repeated).dimension_tests(*repeated, **options),
    )


@pytest.mark.parametrize("Method", [SIR, SAVE])
def test_units_offsets_and_redundant_columns_change_nothing(Method, curved):
    X, y = curved
    awkward = np.column_stack([X * [1e-8, 1, 1e8, 1, 1] + [0, 1e6, 0, 0, 0], X[:, 3], np.ones(400)])

    assert_frame_equal(
        Method().fit(awkward, y).dimension_tests(awkward, y, kind="general"),
        Method().fit(X, y).dimension_tests(X, y, kind="general"),
    )


def test_testing_goes_on_until_a_null_stands(rng):
    y = np.arange(1400) % 14
    X = rng.normal(size=(1400, 16)) + 2 * np.eye(14, 16)[y] * (y < 11)[:, None]

    assert (
        SIR().fit(X, y).dimension_tests(X, y, kind="general").attrs["dimension at level 5%"] == "11"
    )


@pytest.mark.parametrize("kind", ["robust", "permutation"])
def test_groups_keep_dependent_rows_from_passing_as_evidence(kind, patients):
    X, y, groups = patients
    model = SIR().fit(X, y)

    assert model.dimension_tests(X, y, kind=kind)["p_value"][0] <= 0.01
    assert model.dimension_tests(X, y, groups=groups, kind=kind)["p_value"][0] > 0.1


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("kind", ["robust", "permutation"])
def test_a_partial_method_is_tested_within_its_groups(kind, pooled, rng):
    side = np.arange(400) % 2 * 2 - 1
    X = np.column_stack([rng.normal(size=(400, 4)), side])
    y = X[:, 0] * side + 5 * side + 0.3 * rng.normal(size=400)
    X[:, 2] += 5 * side
    model = PartialSIR(by=4, pooled=pooled).fit(X, y)

    table = model.dimension_tests(X, y, kind=kind, n_permutations=39, max_dim=1)

    assert (table["p_value"] <= 0.05).tolist() == [True, False]


@pytest.mark.parametrize("Method", [SIR, SAVE])
def test_true_nulls_are_rejected_about_one_time_in_twenty(Method, rng):
    p_values = []
    for _ in range(120):
        X = rng.normal(size=(300, 4))
        y = X[:, 0] + 0.5 * rng.normal(size=300)
        model, options = Method(n_slices=4).fit(X, y), {"max_dim": 1, "n_permutations": 19}
        tables = [
            model.dimension_tests(X, y, kind=k, **options) for k in ("general", "permutation")
        ]
        tables.append(model.coordinate_tests(X, y, columns=3, kind="general"))
        p_values.append([table["p_value"].iloc[-1] for table in tables])

    rates = np.mean(np.less_equal(p_values, 0.05), axis=0)
    assert ((rates > 0) & (rates < 0.12)).all()
    assert_allclose(np.mean(p_values, axis=0), 0.5, atol=0.1)
