"""The plain model that predicts held-out rows from any method's scores."""
