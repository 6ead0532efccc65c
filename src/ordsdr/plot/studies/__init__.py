"""The figures of the reproduced studies: the counterparts of the paper's six, and a few more."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from ordsdr.plot.studies.rows import boston_figure, example_figure, leukaemia_figure
from ordsdr.plot.studies.scores import box_figure, curve_figure, glioma_figure
from ordsdr.studies.outcome import Outcome

_OWN = {
    "example": example_figure,
    "leukaemia": leukaemia_figure,
    "boston": boston_figure,
    "glioma": glioma_figure,
}
_BOXES = {
    "q_studies": ("Q1", "Q2", "Q3"),
    "l_studies": ("L1", "L2", "L3"),
    "s_studies": ("S1", "S2"),
    "d_studies": ("D1", "D2", "D3"),
}
_CURVES = {
    "companion": ("config1", "config2", "config3", "config4"),
    "cross_validation": ("breast_cancer", "divorce", "crx", "yeast"),
    "companion_data": ("ssdr_breast_cancer", "ssdr_divorce", "ssdr_penguins"),
}


def study_figures(outcomes: Mapping[str, Outcome]) -> Iterator[tuple[str, Figure]]:
    """Draw every figure that the given studies take part in.

    Parameters
    ----------
    outcomes : dict
        Results of :func:`ordsdr.studies.reproduce`, by the name of the study.

    Yields
    ------
    name : str
        Fit for a file.
    figure : matplotlib.figure.Figure
        Not known to pyplot; use its ``savefig``.

    Examples
    --------
    >>> from ordsdr.plot import study_figures
    >>> from ordsdr.studies import reproduce
    >>> list(dict(study_figures({"D1": reproduce("D1", replicates=2)})))
    ['d_studies']
    """
    for study, draw in _OWN.items():
        if study in outcomes:
            yield study, draw(outcomes[study])
    for name, studies in _BOXES.items():
        if present := [outcomes[study] for study in studies if study in outcomes]:
            yield name, box_figure(present)
    for name, studies in _CURVES.items():
        if tables := [outcomes[study].table for study in studies if study in outcomes]:
            yield name, curve_figure(pd.concat(tables), by="n" if name == "companion" else "order")
