"""Tests and intervals as methods of a fitted estimator."""
