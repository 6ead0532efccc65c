from matplotlib.figure import Figure

from ordsdr import SIR
from ordsdr.plot import DimensionDisplay


def test_each_curve_is_lowest_at_its_choice(rng):
    X = rng.normal(size=(400, 6))
    y = X[:, 0] + 0.5 * rng.normal(size=400)

    display = DimensionDisplay.from_estimator(SIR().fit(X, y), X, y, ax=Figure().subplots())

    assert list(display.lines_) == ["bic", "ladle", "augmentation"]
    for line in display.lines_.values():
        assert line.get_xdata()[line.get_ydata().argmin()] == 1
        assert line.get_label().endswith(": 1")
