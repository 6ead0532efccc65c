"""Criteria, and the ranked directions that they give."""
