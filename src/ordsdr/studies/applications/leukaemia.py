"""Golub's leukaemia data: 38 training rows, 34 test rows and 7,129 genes."""

from collections.abc import Iterator

import numpy as np

from ordsdr.errors import held_warnings
from ordsdr.studies.comparison import Figures, beside_figures
from ordsdr.studies.datasets import Table
from ordsdr.studies.methods import paper_methods
from ordsdr.studies.outcome import Outcome, Replication, SplitScores
from ordsdr.studies.runner import Row
from ordsdr.studies.scoring import NormalRule

# Half of the last printed digit.
_ROUNDING = 5e-5
_PUBLISHED: Figures = {
    ("SIR-II", "eigenvalue", 1, "LDA error"): (0.4118, _ROUNDING, ""),
    ("SIR-II", "eigenvalue", 1, "QDA error"): (0.4118, np.nan, "published for one of 7,092 ties"),
    ("SIR-II", "criterion", 1, "LDA error"): (0.1765, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "QDA error"): (0.1471, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "eigenvalue"): (1e-4, _ROUNDING, ""),
    ("SIR-II", "criterion", 1, "T"): (5.41, np.nan, "published with a ridge on all genes"),
}


def leukaemia(_: Replication, train: Table, test: Table) -> Outcome:
    """Fit the paper's SIR-II once, in the row space of the standardised genes."""
    with held_warnings():  # the paper does not shrink, so the fit is judged on the test rows
        paper = paper_methods("SIR-II")["SIR-II"].set_params(standardize=True).fit(*train)
    models = {"eigenvalue": paper, "criterion": paper.reorder("t")}
    views = {order: SplitScores.of(model, 2, train, test) for order, model in models.items()}
    fit, held = (paper.labels_.searchsorted(y) for _, y in (train, test))

    def measures(_: np.random.Generator) -> Iterator[Row]:
        by_t = models["criterion"]
        for order, view in views.items():
            cell, first = (len(fit), "SIR-II", order, 1), by_t.eigen_rank_ == view.eigen_rank[0]
            for rule in ("lda", "qda"):
                error = NormalRule(view.train, fit, rule).errors(view.test, held, [1])[0]
                yield *cell, f"{rule.upper()} error", error
            yield *cell, "eigenvalue", by_t.eigenvalues_[first].item()
            yield *cell, "T", by_t.scores_[first].item()

    scores = Replication(1, 0, 1).measure("leukaemia", measures)
    return Outcome(beside_figures(scores, _PUBLISHED), scores, views)
