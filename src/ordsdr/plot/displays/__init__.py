"""One figure each, in scikit-learn's Display style."""
