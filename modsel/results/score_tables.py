"""Metrics with their intervals, as an Evaluation and an Assessment both show them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from modsel.notes import Note
from modsel.report.table import Column, Table
from modsel.results.view import View, picked
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import Metric
from modsel.scoring.scores import Scores

_HEADERS = {
    "low": "95% low",
    "high": "95% high",
    "raw": "uncalibrated",
    "gain_low": "gain 95% low",
    "gain_high": "gain 95% high",
}


def score_table(
    metrics: Iterable[Metric], scores: Scores, raw: Scores | None, from_training: Mapping[str, float]
) -> pd.DataFrame:
    metrics = list(metrics)
    scores.by_repeat(*metrics)
    rows = [(scores.mean(metric)[0], *scores.interval(metric, from_training.get(metric.name, 0))) for metric in metrics]
    table = pd.DataFrame(
        rows, pd.Index([metric.name for metric in metrics], name="metric"), ["estimate", "low", "high"]
    )
    if raw is not None:  # decisions are made once, on calibrated probabilities
        table["raw"] = [np.nan if metric.decides else raw.mean(metric)[0] for metric in metrics]
    return table


def empty_score_notes(
    metrics: Iterable[Metric], table: pd.DataFrame, y: np.ndarray, forecast: Forecast, subject: str = "The model"
) -> list[Note]:
    notes, titles = [], defaultdict(list)
    for metric in metrics:
        if objection := metric.objection(y):
            notes.append(Note(objection))
        elif (metric.needs_distribution or metric.undefined) and np.isnan(table.loc[metric.name, "estimate"]):
            titles[metric.why_unscored(forecast.distribution(0))].append(metric.title)
    return notes + [Note(f"{subject} has no {' or '.join(own)}, since it {why}") for why, own in titles.items()]


def shown(table: pd.DataFrame, metrics: Mapping[str, Metric], view: View, **headers: str) -> Table:
    cells = [
        Column((_HEADERS | headers).get(name, name), table[name].tolist(), each=True)
        for name in picked(view.only_names(), list(table))
    ]
    return Table("metric", [view.labels.get(name, metrics[name].title) for name in table.index], cells)
