"""Regressions with smooths and without random effects: generalised additive models."""
