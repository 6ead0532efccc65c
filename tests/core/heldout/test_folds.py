"""Folds depend on the rows' content alone, and are even."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ordsdr.core.data.sample import Sample
from ordsdr.core.heldout.folds import Time, make_folds, thin


def classes(X, y, weights=None):
    return Sample(X, y, np.arange(y.max() + 1), weights, "none" if weights is None else "counts")


def fold_of_each_row(folds):
    places = np.full(len(folds.rows), -1)
    for fold, (_, held_out) in enumerate(folds.splits):
        places[folds.rows[held_out]] = fold
    return places


def test_row_order_units_and_class_names_do_not_move_a_row(rng):
    X, y = rng.normal(size=(103, 4)), rng.integers(3, size=103)
    order = rng.permutation(103)
    plain = fold_of_each_row(make_folds(classes(X, y)))
    changed = fold_of_each_row(make_folds(classes(X[order] * [1e-6, 1, 5, 1e6] + 3, 2 - y[order])))
    assert_array_equal(changed, plain[order])


def test_every_class_is_spread_evenly(rng):
    y = np.repeat([0, 1, 2], [61, 7, 33])
    folds = make_folds(classes(rng.normal(size=(101, 3)), y))
    counts = np.array([np.bincount(folds.sample.y[rows]) for _, rows in folds.splits])
    assert np.ptp(counts, axis=0).max() == 1


def test_copies_of_a_row_are_held_out_together_and_count_once(rng):
    X, y = rng.normal(size=(40, 3)), np.arange(40) % 2
    folds = make_folds(classes(np.tile(X, (6, 1)), np.tile(y, 6)))

    assert_array_equal(folds.weights, np.full(40, 6))
    assert_allclose(folds.effective_size_ratio, 1 / 6)


def test_equal_rows_of_a_table_of_levels_are_separate_observations(rng):
    cells, counts = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([40, 10, 15, 35])
    X, y = cells[:, :1], cells[:, 1].astype(int)
    counted = make_folds(classes(X, y, 1.0 * counts))
    rows = rng.permutation(np.repeat(np.arange(4), counts))
    repeated = make_folds(classes(X[rows], y[rows]))

    assert (counted.effective_size_ratio, len(counted.rows)) == (1, 100)
    assert_array_equal(counted.rows, rows[repeated.rows])
    # Folds that each held a fifth of every cell would confirm any chance pattern in the table.
    assert len({tuple(np.bincount(counted.rows[held])) for _, held in counted.splits}) > 1


def test_columns_that_restate_each_other_do_not_make_equal_rows_copies(rng):
    town = rng.integers(100, size=2000)
    folds = make_folds(classes(rng.normal(size=(100, 6))[town], rng.integers(2, size=2000)))
    assert len(folds.rows) == 2000


@pytest.mark.parametrize("grouped", [False, True])
def test_a_series_is_held_out_after_its_training_rows_in_any_order(rng, grouped):
    X, y, days = rng.normal(size=(600, 2)), rng.normal(size=600), 1.0 * rng.integers(60, size=600)
    groups, order = rng.integers(30, size=600) if grouped else np.arange(600), rng.permutation(600)
    folds, shuffled = (
        make_folds(
            Sample(X[own], y[own]), 5, groups[own] if grouped else None, time=Time("day", days[own])
        )
        for own in (np.arange(600), order)
    )
    assert len(folds.splits) == 5
    for (train, held_out), (_, other) in zip(folds.splits, shuffled.splits, strict=True):
        assert folds.times[train].max() < folds.times[held_out].min()
        assert not set(groups[folds.rows[train]]) & set(groups[folds.rows[held_out]])
        assert_array_equal(folds.rows[held_out], order[shuffled.rows[other]])


def test_groups_stay_whole(rng):
    groups = rng.integers(12, size=200)
    folds = make_folds(Sample(rng.normal(size=(200, 2)), rng.normal(size=200)), groups=groups)

    assert len(folds.splits) == 5
    for train, held_out in folds.splits:
        assert not set(groups[folds.rows[train]]) & set(groups[folds.rows[held_out]])


@pytest.mark.parametrize("binary", [False, True])
def test_the_order_of_the_columns_does_not_move_a_row(binary, rng):
    X, y = rng.normal(size=(62, 60)), rng.integers(2, size=62)
    X = 1.0 * (X > 0.5) if binary else X
    plain, shuffled = make_folds(classes(X, y)), make_folds(classes(rng.permutation(X, axis=1), y))
    assert_array_equal(plain.rows, shuffled.rows)


def test_thinning_spares_rare_classes_and_keeps_the_totals(rng):
    strata = rng.permutation(np.repeat([0, 1], [10_000, 20]))
    kept, factors = thin(strata, 500)

    assert_array_equal(np.bincount(strata[kept]), [500, 20])
    assert_allclose(np.bincount(strata[kept], factors), [10_000, 20])


@pytest.mark.parametrize("grouped", [False, True])
def test_repeats_deal_anew_and_every_row_is_traced_to_its_copy(rng, grouped):
    rows = rng.integers(40, size=100)
    X, y = rng.normal(size=(40, 3))[rows], rows % 2
    folds = make_folds(Sample(X, y, np.arange(2)), 4, rows // 3 if grouped else None, repeats=2)
    assert np.array_equal(folds.sample.X[folds.source], X)
    held_out = [tuple(rows) for _, rows in folds.splits]
    assert len(set(held_out)) == 8
    assert (np.bincount(np.concatenate(held_out)) == 2).all()


def test_more_classes_than_the_limit_do_not_raise_the_number_of_scored_rows(rng):
    y = np.arange(3000) % 300
    folds = make_folds(classes(rng.normal(size=(3000, 2)), y))
    rows, weights = folds.scored(folds.sample.y, 200)
    assert sum(map(len, rows)) == 200
    assert np.concatenate(weights).sum() == pytest.approx(200, rel=0.1)
