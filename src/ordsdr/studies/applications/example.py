"""The three-dimensional example, in which the last principal component is the best."""

from collections.abc import Iterator

import numpy as np

from ordsdr.studies.catalogue import DESIGNS
from ordsdr.studies.comparison import beside_figures
from ordsdr.studies.methods import paper_methods
from ordsdr.studies.outcome import Outcome, Replication, SplitScores
from ordsdr.studies.runner import Row
from ordsdr.studies.scoring import NormalRule

_ROWS = 1000
# The paper's one draw, for each component in eigenvalue order.
_PUBLISHED = {
    "eigenvalue": (3.23, 2.06, 1.01),
    "T": (0.003, 1.36, 4.97),
    "error": (0.504, 0.256, 0.0045),
}
_FEWEST_TO_JUDGE = 10


def example(run: Replication) -> Outcome:
    """Measure each component on its own; ``d`` is its place in eigenvalue order.

    The paper reports a single draw, which agrees if it lies within 3 standard deviations of ours.
    """
    scores = run.measure("example", _measures)
    sds = scores.groupby(["d", "measure"])["score"].std()
    caveat = "" if run.replicates >= _FEWEST_TO_JUDGE else "too few replicates to judge one draw"
    figures = {
        ("PCA", "eigenvalue", d, measure): (value, 3 * sds[d, measure], caveat)
        for measure, values in _PUBLISHED.items()
        for d, value in enumerate(values, 1)
    }
    view, _ = _draw(np.random.default_rng(run.random_state))
    return Outcome(beside_figures(scores, figures), scores, {"eigenvalue": view})


def _draw(rng: np.random.Generator) -> tuple[SplitScores, dict[str, np.ndarray]]:
    train, test = (DESIGNS["example"].sample(_ROWS, rng) for _ in range(2))
    model = paper_methods("PCA")["PCA"].fit(*train)
    by_t = model.reorder("t")
    measures = {"eigenvalue": model.eigenvalues_, "T": by_t.scores_[by_t.eigen_rank_.argsort()]}
    return SplitScores.of(model, 3, train, test), measures


def _measures(rng: np.random.Generator) -> Iterator[Row]:
    view, measures = _draw(rng)
    for j in range(3):
        rule = NormalRule(view.train[:, [j]], view.y_train, "lda")
        own = {measure: values[j] for measure, values in measures.items()}
        own["error"] = rule.errors(view.test[:, [j]], view.y_test, [1])[0]
        for measure, value in own.items():
            yield _ROWS, "PCA", "eigenvalue", j + 1, measure, value
