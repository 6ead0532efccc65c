"""Folds, held-out losses and the choice among candidates."""
