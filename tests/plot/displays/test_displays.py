import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline

from ordsdr import DR, SAVE, SIR, SIR2, SDRClassifier, score_directions
from ordsdr.plot import (
    DimensionCurveDisplay,
    LoadingsDisplay,
    OrderingDisplay,
    RankingDisplay,
    ScoresDisplay,
)
from ordsdr.plot.style import series_style
from ordsdr.preparation import Preparer

WINE = load_wine(return_X_y=True)


def points(ax):
    return np.vstack([dots.get_offsets() for dots in ax.collections])


def same_rows(a, b):
    assert_allclose(np.sort(a, axis=0), np.sort(b, axis=0), atol=1e-12)


def test_a_missing_extra_gets_a_one_line_remedy():
    code = "import sys; sys.modules['matplotlib'] = None; import ordsdr.plot"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].endswith("pip install matplotlib jinja2")


@pytest.mark.parametrize("order", ["f", "eigenvalue"])
def test_the_ranking_shows_f_against_the_eigenvalue(order):
    model = SAVE(2, order=order).fit(*WINE)
    f = score_directions(*WINE, model.directions_, "f")
    assert_allclose(points(RankingDisplay.from_estimator(model).ax_), np.c_[model.eigenvalues_, f])


def test_an_infinite_score_is_drawn_above_the_rest(rng):
    y = np.arange(60) % 2
    model = SAVE(1).fit(np.c_[y, rng.normal(size=(60, 2))], y)
    *rest, infinite = RankingDisplay.from_estimator(model).ax_.collections
    assert infinite.get_offsets()[0, 1] > max(dots.get_offsets()[:, 1].max() for dots in rest)


def test_each_panel_shows_its_own_order():
    left, right = OrderingDisplay.from_estimator(SIR2(1).fit(*WINE), *WINE).axes_
    same_rows(points(left), SIR2(2, order="eigenvalue").fit_transform(*WINE))
    same_rows(points(right), SIR2(2).fit_transform(*WINE))
    assert right.get_xlabel() == "Direction 1 (eigenvalue rank 13)"


def test_the_smoother_follows_the_true_curve(rng):
    x = rng.uniform(-2, 2, 3000)
    line = ScoresDisplay(x, x**2 + 0.3 * rng.normal(size=3000)).plot().ax_.lines[0]
    assert np.nanmax(np.abs(line.get_ydata() - line.get_xdata() ** 2)) < 0.15


def test_many_rows_and_classes_stay_readable(rng):
    y = np.r_[rng.integers(25, size=200_000), 25, 25]
    scores = rng.normal(size=(len(y), 2)) + rng.normal(size=(26, 2))[y]
    display = ScoresDisplay(scores, np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[y]).plot()
    display.figure_.canvas.draw()

    assert len(points(display.ax_)) < 3100
    assert sorted(text.get_text() for text in display.ax_.texts)[-2:] == ["Y", "Z"]
    boxes = [text.get_window_extent() for text in display.ax_.texts if text.get_text()]
    assert not any(box.overlaps(display.ax_.bbox) for box in boxes)  # so they hide no point
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert len({tuple(series_style(k).values()) for k in range(26)}) == 26


def test_wide_training_rows_are_drawn_out_of_fold_and_new_rows_as_they_are(rng):
    X, y = rng.normal(size=(80, 500)), np.arange(80) % 2
    model = DR(2).fit(X[:60], y[:60])

    def f(**options):
        scores = ScoresDisplay.from_estimator(model, X[:60], y[:60], **options)
        return score_directions(scores.scores, scores.y, [[1, 0]])[0]

    assert f(held_out=False) > 5
    assert f() < 0.15
    same_rows(ScoresDisplay.from_estimator(model, X[60:], y[60:]).scores, model.transform(X[60:]))


def test_loadings_do_not_depend_on_units_and_show_the_heaviest(rng):
    X = rng.normal(size=(2000, 30))
    y = 2 * X[:, 7] - X[:, 3]
    ax = LoadingsDisplay.from_estimator(SIR(1).fit(X * 10.0 ** (np.arange(30) % 9), y)).ax_
    assert [label.get_text() for label in ax.get_yticklabels()[:2]] == ["x7", "x3"]
    assert_allclose([bar.get_width() for bar in ax.patches[:2]], [2 / 5**0.5, -(0.2**0.5)], 0.03)
    assert len(ax.patches) == 12


def test_the_curve_shows_the_comparison():
    display = DimensionCurveDisplay.from_estimator(SIR2(), *WINE)
    auto, eigenvalue, _, chance = (line.get_ydata() for line in display.ax_.lines)
    assert_allclose(np.r_[auto, eigenvalue], display.comparison.by_dimension["error"])
    assert chance[0] == pytest.approx(1 - 71 / 178)


def test_dollar_signs_and_underscores_stay_text(rng):
    names = [r"$\broken{$", "_hidden", "$5 to $9"]
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=names)
    y = np.repeat(names, 30)
    model = DR(2).fit(X, y)
    scores = ScoresDisplay.from_estimator(model, X, y)
    others = [
        ScoresDisplay.from_estimator(model, X, y, directions=1),
        ScoresDisplay(X, X[names[0]]).plot(),
        LoadingsDisplay.from_estimator(model),
    ]
    for display in [scores, *others]:
        display.figure_.canvas.draw()  # a formula like the first name would raise
    shown = [text.get_text().replace(r"\$", "$") for text in scores.ax_.get_legend().get_texts()]
    assert shown == sorted(names)


def test_what_cannot_be_drawn_is_refused_with_a_way_out():
    with pytest.raises(ValueError, match="Direction 3 was asked for, but there are 2"):
        ScoresDisplay.from_estimator(SIR().fit(*WINE), *WINE, directions=(1, 3))
    with pytest.raises(ValueError, match="there are 2 directions"):
        LoadingsDisplay.from_estimator(SIR().fit(*WINE), direction=3)
    with pytest.raises(ValueError, match="Use ScoresDisplay"):
        OrderingDisplay.from_estimator(SDRClassifier(), *WINE)


def test_the_smoother_stops_at_a_gap(rng):
    x = np.r_[rng.normal(size=200), rng.normal(20, 0.3, 20)]
    grid, curve = ScoresDisplay(x, np.sin(x)).plot().ax_.lines[0].get_data()
    assert np.isnan(curve[(grid > 5) & (grid < 17)]).all()
    assert np.isfinite(curve[np.abs(grid) < 1]).all()


def test_an_ellipse_holds_95_percent_of_a_normal_class(rng):
    scores, y = rng.normal(size=(4000, 2)) @ [[2, 1], [0, 0.5]] + 5, np.arange(4000) % 2
    ring = ScoresDisplay(scores, y).plot(ellipses=True).ax_.lines[0].get_path()
    assert ring.contains_points(scores[y == 0]).mean() == pytest.approx(0.95, abs=0.015)


def test_marks_part_each_class_and_an_ordered_response_keeps_its_order(rng):
    scores, batch = rng.normal(size=(40, 2)), np.repeat(["one", "two"], 20)
    y = pd.Series(pd.Categorical.from_codes(np.arange(40) % 2, ["mild", "grave"], ordered=True))
    ax = ScoresDisplay(scores, y).plot(marks=batch).ax_
    assert [text.get_text() for text in ax.get_legend().texts] == ["mild", "grave", "one", "two"]
    same_rows(np.vstack([dots.get_offsets() for dots in ax.collections[1::2]]), scores[20:])


def test_a_class_that_is_a_bare_numeral_is_called_a_class_in_a_legend(rng):
    X = rng.normal(size=(100, 1))
    y = 1 * (X[:, 0] > 0)
    ax = LoadingsDisplay.from_estimator(SIR().fit(X, y), X, y).ax_
    assert [text.get_text() for text in ax.get_legend().texts] == ["high in class 1"]


def test_loadings_show_a_factor_once_and_the_class_in_which_a_column_is_high(rng):
    X = pd.DataFrame({"site": rng.choice([*"abcd"], 400), "gene": rng.normal(size=400)})
    y = np.where(X["gene"] + (X["site"] == "b") + rng.normal(size=400) > 0, "tumour", "normal")
    ax = LoadingsDisplay.from_estimator(make_pipeline(Preparer(), SIR()).fit(X, y), X, y).ax_
    assert [label.get_text() for label in ax.get_yticklabels()] == ["gene", "site"]
    assert [text.get_text() for text in ax.get_legend().texts] == [
        "high in tumour",
        "several levels",
    ]
    assert sum(bar.get_width() ** 2 for bar in ax.patches) == pytest.approx(1)


def test_ordered_classes_run_from_dark_to_light(rng):
    y = pd.Series(pd.Categorical.from_codes(np.arange(50) % 5, [*"edcba"], ordered=True))
    ax = ScoresDisplay(rng.normal(size=(50, 2)), y).plot(directions=1).ax_
    lightness = [dots.get_facecolor()[0, :3] @ [0.2, 0.7, 0.1] for dots in ax.collections[:5]]
    assert (np.diff(lightness) > 0).all()


@pytest.mark.parametrize(
    ("name", "step", "is_smooth", "is_spectrum"),
    [("nm_{}", 2, False, True), ("wl{}", 1, True, True), ("gene{}", 1, False, False)],
)
def test_wavelengths_get_a_line_and_numbered_columns_bars(rng, name, step, is_smooth, is_spectrum):
    X, numbers = rng.normal(size=(200, 30)), 900 + step * np.arange(30)
    X = pd.DataFrame(X + 9 * is_smooth * X[:, :1], columns=[name.format(k) for k in numbers])
    y = X.iloc[:, 20] - X.iloc[:, 5]
    display = LoadingsDisplay.from_estimator(SIR(1).fit(X, y), X, y)
    assert len(display.ax_.patches) == (0 if is_spectrum else 12)
    if is_spectrum:
        assert_allclose(display.ax_.lines[0].get_data(), [numbers, display.loadings[0]])
