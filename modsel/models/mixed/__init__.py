"""Regressions with random effects."""
