"""The numerical pipeline: typed functions and frozen records on NumPy and SciPy."""
