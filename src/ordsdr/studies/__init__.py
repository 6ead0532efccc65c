"""The designs and data protocols of both papers, population theory, and a runner for any method."""

from ordsdr.studies.catalogue import DESIGNS
from ordsdr.studies.designs import ClassDesign, RegressionDesign
from ordsdr.studies.population import Population, bayes_error, central_subspace, delta, psi

__all__ = [
    "DESIGNS",
    "ClassDesign",
    "Population",
    "RegressionDesign",
    "bayes_error",
    "central_subspace",
    "delta",
    "psi",
]
