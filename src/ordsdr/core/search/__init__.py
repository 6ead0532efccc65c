"""The search behind the tuned fits."""
