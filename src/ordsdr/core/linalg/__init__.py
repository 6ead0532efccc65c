"""Eigenproblems, subspaces and smooth minimisation."""
