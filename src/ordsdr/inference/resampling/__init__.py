"""Permutations and the bootstrap."""
