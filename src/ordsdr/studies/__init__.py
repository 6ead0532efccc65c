"""The designs and data protocols of both papers, population theory, and a runner for any method."""

from ordsdr.studies.contest import paper_methods
from ordsdr.studies.designs import DESIGNS, ClassDesign, RegressionDesign
from ordsdr.studies.outcome import Outcome, beside_published, published, summarize
from ordsdr.studies.population import Population, bayes_error, central_subspace, delta, psi
from ordsdr.studies.reproduction import STUDIES, reproduce
from ordsdr.studies.runner import cross_validate, simulate

__all__ = [
    "DESIGNS",
    "STUDIES",
    "ClassDesign",
    "Outcome",
    "Population",
    "RegressionDesign",
    "bayes_error",
    "beside_published",
    "central_subspace",
    "cross_validate",
    "delta",
    "paper_methods",
    "psi",
    "published",
    "reproduce",
    "simulate",
    "summarize",
]
