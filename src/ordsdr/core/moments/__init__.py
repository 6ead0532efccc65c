"""The one pass over the rows, and the mergeable moments that it leaves."""
