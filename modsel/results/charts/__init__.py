"""Which plots a result has, and the numbers that each is drawn from."""

from modsel.results.charts.held_out import of_forecasts, of_groups, of_predictions, of_residuals
from modsel.results.charts.kinds import Charts, draw
from modsel.results.charts.model import of_fit
from modsel.results.charts.table import of_choices, of_folds, of_standings, of_terms

__all__ = [
    "Charts",
    "draw",
    "of_choices",
    "of_fit",
    "of_folds",
    "of_forecasts",
    "of_groups",
    "of_predictions",
    "of_residuals",
    "of_standings",
    "of_terms",
]
