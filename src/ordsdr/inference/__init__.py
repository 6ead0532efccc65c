"""How many directions, which columns, how certain. It is handed functions that refit."""
