"""A comparison's full table."""

from typing import Any

import numpy as np
import pandas as pd

from modsel.scoring.criteria import lowest
from modsel.selection import remarks
from modsel.selection.standings import ROUNDING, Standings


def full_table(standings: Standings, shares: np.ndarray) -> pd.DataFrame:
    target, order, k = standings.contest.target, standings.order, standings.k
    if standings.contest.is_quasi:  # QAIC counts the overdispersion
        k = k + np.array([one.stated_k is None for one in standings.candidates])
    columns: dict[str, Any] = {
        "k": k.astype(int) if (k == k.round()).all() and np.isfinite(k).all() else k,
        "loglik": standings.loglik,
    }
    columns |= {name: standings.in_sample(name) for name in standings.criterion_names}
    columns |= {f"delta_{name}": standings.deltas(name) for name in standings.criterion_names}
    columns["weight"] = standings.akaike.by_row
    if standings.searches:
        columns["cumulative_weight"], columns["in_95_set"], _ = standings.akaike.cumulative()
    if target.kind.is_continuous:
        columns |= {name: standings.in_sample(name) for name in ("r2", "adj_r2")}
    for name in dict.fromkeys(name for evidence in standings.evidence for name in evidence.further):
        columns[name] = np.array([evidence.further.get(name, np.nan) for evidence in standings.evidence])
    columns |= {f"train_{name}": scores for name, scores in standings.training_scores.items()}
    if target.kind.is_continuous:
        columns["loo_mse"] = standings.in_sample("loo_mse")
    if standings.cv is not None:
        columns |= {f"cv_{name}": standings.scores.mean(metric) for name, metric in target.metrics.items()}
        columns |= _differences(standings)
    columns["share"] = shares
    columns["note"] = np.array([remarks.phrases(standings, number) for number in range(len(order))], object)
    index = pd.Index([standings.names[number] for number in order], name="model")
    return pd.DataFrame({name: values[order] for name, values in columns.items()}, index)


def _differences(standings: Standings) -> dict[str, np.ndarray]:
    order, metric = standings.order, standings.contest.metric
    losses = metric.sign * standings.scores.by_repeat(metric)[0][order]
    means = losses.mean(axis=1)
    diffs, repeats = losses - losses[0], losses.shape[1]
    columns = {"diff": diffs.mean(axis=1), "diff_se": standings.spread(order[0]).diff_se[order]}
    # Where a criterion ranks, the set is still for the best by the metric.
    leader = order[np.argmax(means <= lowest(means) + ROUNDING * abs(lowest(means)))]
    columns["tied"] = standings.spread(leader).tied[order] & np.isfinite(means)
    for name, values in (("partition_sd", losses), ("diff_sd", diffs)):
        columns[name] = values.std(axis=1, ddof=1) if repeats > 1 else np.full(len(order), np.nan)
    least = np.fmin.reduce(np.where(np.isfinite(means)[:, None], losses, np.nan), axis=0)
    winning = (losses <= least + ROUNDING * np.abs(least)) & np.isfinite(means)[:, None]
    columns["wins"] = np.bincount(winning.argmax(axis=0)[winning.any(axis=0)], minlength=len(order))
    return {name: values[np.argsort(order)] for name, values in columns.items()}
