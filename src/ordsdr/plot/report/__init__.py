"""The HTML page about a fit, and its figures."""
