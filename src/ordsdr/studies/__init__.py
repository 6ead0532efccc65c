"""The designs and data protocols of both papers, population theory, and a runner for any method."""

from ordsdr.studies.catalogue import DESIGNS
from ordsdr.studies.comparison import beside_published, published, summarize
from ordsdr.studies.cross_validation import cross_validate
from ordsdr.studies.designs import ClassDesign, RegressionDesign
from ordsdr.studies.methods import paper_methods
from ordsdr.studies.outcome import Outcome
from ordsdr.studies.population import Population, bayes_error, central_subspace, delta, psi
from ordsdr.studies.reproduction import STUDIES, reproduce
from ordsdr.studies.simulation import simulate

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
