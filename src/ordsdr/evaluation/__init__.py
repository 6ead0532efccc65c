"""Judge estimators on held-out rows."""
