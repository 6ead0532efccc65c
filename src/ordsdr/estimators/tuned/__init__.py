"""The tuned fits, which choose their own settings on held-out rows."""
