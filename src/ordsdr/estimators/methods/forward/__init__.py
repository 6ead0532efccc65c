"""Forward regression: how the response varies with the columns."""
