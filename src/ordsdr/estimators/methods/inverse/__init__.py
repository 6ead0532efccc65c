"""Inverse regression: how the columns vary from slice to slice."""
