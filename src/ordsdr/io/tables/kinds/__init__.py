"""Tables over a typed frame, a matrix, or other tables."""
