"""The named methods."""
