"""Regressions in a family with several linear predictors."""
