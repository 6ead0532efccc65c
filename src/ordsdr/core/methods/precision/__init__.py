"""Estimates of one slice's inverse covariance, for SSDR (Boonstra, Kim and Young, 2025)."""
