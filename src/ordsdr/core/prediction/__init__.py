"""Predictors that tune themselves: the search, its rules and the fitted records."""
