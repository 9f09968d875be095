"""The simulated populations of the coverage study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal, special

# Each has mean 0 and variance 1.
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "t3": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
    "t5": lambda rng, size: rng.standard_t(5, size) / np.sqrt(5 / 3),
    "laplace": lambda rng, size: rng.laplace(size=size) / np.sqrt(2),
    "gamma": lambda rng, size: (rng.gamma(3, size=size) - 3) / np.sqrt(3),
    "exponential": lambda rng, size: rng.exponential(size=size) - 1,
    "lognormal": lambda rng, size: (rng.lognormal(size=size) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
}


@dataclass(frozen=True)
class Population:
    """A linear, logistic or Poisson model of y on x1, x2, ..., with one slope for each."""

    n: int
    slopes: tuple[float, ...]
    predictors: str = "normal"
    errors: str = "normal"
    curve: float = 0.0  # the size of a term in sin(2 x1)
    spread: float = 0.0  # how fast the error's SD grows with |x2|
    weights: str | None = None  # "precision"; "sampling", of a sample that favours large errors; or "frequency"
    group_size: int = 1
    shared: float = 0.5  # the share of the variance of predictors and errors that is common to a group
    slopes_vary: float = 0.0  # the SD, between groups, of the last slope
    items: int = 1  # levels that cut across the groups, each with its own intercept and last slope
    autocorrelation: float = 0.0
    periods: int | None = None  # rows share so many times, and not one each
    drift: float = 0.0  # the SD, between periods, of the intercept and the last slope
    persistence: float = 0.0  # the autocorrelation of that drift
    log_odds: float | None = None  # the intercept of a binary response
    trials: int = 1
    counts: bool = False

    def draw(self, rng):
        row = np.arange(self.n)
        group, time = row // self.group_size, row * (self.periods or self.n) // self.n
        x = self._columns(rng, self.predictors, len(self.slopes), group)
        x = x.round().clip(-1, 1) if self.weights == "frequency" else x
        error = self._columns(rng, self.errors, 1, group)[:, 0]
        weight = rng.lognormal(size=self.n) if self.weights == "precision" else np.ones(self.n)
        linear = x @ np.array(self.slopes) + self.curve * np.sin(2 * x[:, 0])
        if self.slopes_vary:
            linear += self.slopes_vary * rng.normal(size=group[-1] + 1)[group] * x[:, -1]
        if self.items > 1:
            level, slope = rng.normal(0, 0.5, (self.items, 2))[row % self.items].T
            linear += level + slope * x[:, -1]
        if self.drift:
            level, slope = self.drift * _autoregression(rng.normal(size=(self.periods, 2)), self.persistence)[time].T
            linear += level + slope * x[:, -1]
        if self.counts:
            y = rng.poisson(np.exp(1 + linear))
        elif self.log_odds is None:
            y = linear + error * (1 + self.spread * (np.abs(x[:, 1]) - 0.8)) / np.sqrt(weight)
        else:
            y = rng.binomial(self.trials, special.expit(self.log_odds + linear))
        columns = {f"x{j + 1}": column for j, column in enumerate(x.T)}
        if self.weights == "frequency":
            return pd.DataFrame({"y": y, **columns}).value_counts().rename("weight").reset_index()
        design = {"weight": weight, "group": group, "item": row % self.items, "time": time, "misses": self.trials - y}
        design |= {"east": group % 6 + row % self.group_size / self.group_size, "north": group // 6}
        frame = pd.DataFrame({"y": y, "skewed": np.exp(1.5 * x[:, 0]), **columns, **design})
        if self.weights == "sampling":
            chance = np.where(y > np.quantile(y, 0.75) if self.log_odds is None else y == 1, 1, 0.2)
            frame = frame.assign(weight=1 / chance)[rng.random(self.n) < chance]
        return frame

    def _columns(self, rng, shape, count, group):
        values = SHAPES[shape](rng, (self.n, count))
        if self.group_size > 1:
            common = rng.normal(size=(group[-1] + 1, count))[group]
            values = np.sqrt(1 - self.shared) * values + np.sqrt(self.shared) * common
        return _autoregression(values, self.autocorrelation)


def _autoregression(shocks, rho):
    """With the variance of the shocks."""
    if not rho:
        return shocks
    shocks[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], shocks, axis=0)
