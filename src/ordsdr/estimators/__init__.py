"""scikit-learn estimators: they validate, call the core and store the result."""
