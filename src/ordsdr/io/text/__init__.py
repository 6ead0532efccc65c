"""From a file's bytes to clean cells, and where its data start and end."""
