"""The plots. Each draws on the axes it is given, or on a new figure, and returns the axes."""

from modsel.report.plots.candidates import choices, complexity, criteria, differences, importance, path, repeats, terms
from modsel.report.plots.estimates import effects, intervals
from modsel.report.plots.layout import folds
from modsel.report.plots.predictions import confusion, decision, forecasts, reliability, residuals, roc, uniformity

__all__ = [
    "choices",
    "complexity",
    "confusion",
    "criteria",
    "decision",
    "differences",
    "effects",
    "folds",
    "forecasts",
    "importance",
    "intervals",
    "path",
    "reliability",
    "repeats",
    "residuals",
    "roc",
    "terms",
    "uniformity",
]
