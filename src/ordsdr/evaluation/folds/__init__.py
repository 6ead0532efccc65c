"""Split the rows, and refit a model without each fold."""
