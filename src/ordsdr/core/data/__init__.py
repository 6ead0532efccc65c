"""Checked rows, the response and its slices."""
