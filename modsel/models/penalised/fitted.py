"""A path of penalties fitted to some rows, and any one of its steps as a Fitted.

Under least squares, the error variance is s^2 = RSS / (n - k), and a prediction's own error adds s^2 k / (n - k).
Their sum is generalised cross-validation's estimate, which allows for the shrinkage's bias as well.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.penalties.losses import chances
from modsel.algebra.penalties.paths import Paths
from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.distributions.transformed import smearing
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.identity import Identities
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, Procedure, Setting, written_parameters
from modsel.models.families.classes import absent_classes
from modsel.models.families.single import single
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Coefficients, Confidence, Detail, Evidence, roles_in
from modsel.models.penalised.inputs import Inputs
from modsel.models.regression.fitted import ratio_of, scale_of
from modsel.models.regression.line import LinearPredictor
from modsel.models.regression.scatter import Scatter, means, predicted, written_mean
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


def distribution(setting: Setting, eta: np.ndarray, scatter: Scatter, precisions: Any, of_mean: Any) -> Distribution:
    """`eta` is shaped (classes, rows)."""
    if setting.family.kind.has_classes:
        return Classes(chances(eta).T)
    return predicted(setting, eta[0], scatter, precisions, of_mean)


@dataclass(frozen=True, eq=False)
class Path:
    """Arrays have the steps on their first axis."""

    design: Design
    shifts: np.ndarray
    penalties: np.ndarray
    coefficients: np.ndarray  # (steps, classes, columns): of a constant, and the design's columns less their shifts
    converged: np.ndarray
    freedom: np.ndarray
    are_least: np.ndarray
    scatter: Scatter  # by step
    of_mean: np.ndarray
    problems: Sequence[Note]

    @classmethod
    def of(cls, inputs: Inputs, paths: Paths, number: int, rows: np.ndarray, detail: Detail) -> Path:
        """One of the `paths`, which was fitted to those `rows`."""
        steps, setting = np.isfinite(paths.penalties[number]), inputs.setting
        coefficients, freedom = paths.coefficients[number, steps], paths.freedom[number, steps]
        present = np.unique(inputs.rows.y[rows]).astype(int).tolist() if inputs.rows.classes > 1 else None
        return cls(
            inputs.member.design,
            inputs.shifts,
            paths.penalties[number, steps],
            coefficients,
            paths.converged[number, steps],
            freedom,
            paths.are_least[number, steps],
            *_scatter(inputs, coefficients, freedom, rows, detail),
            [] if present is None else absent_classes(setting.response.classes or (), present),
        )

    def problems_at(self, step: int) -> list[Note]:
        return [*self.problems, *([] if self.converged[step] else [Note("did not converge")])]

    def etas(self, steps: Any, sample: Sample) -> np.ndarray:
        """Shaped (steps, classes, rows)."""
        matrix, own = self.design.matrix(sample), self.coefficients[steps]
        eta = own[..., :1] + own[..., 1:] @ (matrix.stacked(len(sample)) - self.shifts[1:]).T
        return eta if matrix.offset is None else eta + matrix.offset

    def line(self, step: int, number: int) -> LinearPredictor:
        """Of one class."""
        own = self.coefficients[step, number]
        kept = np.flatnonzero(own[1:]) + 1
        places = kept if self.design.formula.intercept else kept - 1
        return LinearPredictor(self.design, places, self.shifts[kept], own[kept], own[0])


def _scatter(
    inputs: Inputs, coefficients: np.ndarray, freedom: np.ndarray, rows: np.ndarray, detail: Detail
) -> tuple[Scatter, np.ndarray]:
    family, transform, steps = inputs.setting.family, inputs.setting.response.transform, len(coefficients)
    needs_dispersion = detail > Detail.MEANS and family.has_dispersion
    scatter = Scatter(dispersion=1.0 if detail > Detail.MEANS else None)
    if transform is None and not needs_dispersion:
        return scatter, np.zeros(steps)
    sample, y = inputs.sample.take(rows), inputs.rows.y[rows]
    weights, deviances, moments = inputs.setting.response.weights(sample), np.zeros(steps), []
    weights = np.ones(len(rows)) if weights is None else weights
    for some in chunks(steps, len(rows), BATCH):
        eta = inputs.rows.eta(coefficients[some], rows)[:, 0]
        deviances[some] = single(family).deviance(y, eta, ()) @ weights
        moments.append(np.array([] if transform is None else smearing(transform, y - eta, sample.copies)))
    scatter = replace(scatter, moments=list(np.hstack(moments)))
    if not needs_dispersion:
        return scatter, np.zeros(steps)
    if not family.is_least_squares:
        dispersion = single(family).dispersion(deviances, sample.n, weights.sum())
        return replace(scatter, dispersion=dispersion), np.zeros(steps)
    left = np.where(freedom < sample.n, sample.n - freedom, np.nan)
    return replace(scatter, dispersion=deviances / left, freedom=left), freedom / left * sample.n / weights.sum()


@dataclass(frozen=True, eq=False)
class FittedPenalised(Fitted):
    setting: Setting
    lines: Sequence[LinearPredictor]  # by class
    scatter: Scatter
    of_mean: float
    penalty: float
    problems: Sequence[Note] = ()
    known_coefficients: Coefficients | None = None
    evidence: Evidence = Evidence()
    chosen: tuple[str, Procedure] | None = None

    kind = "penalised"

    @classmethod
    def of(cls, setting: Setting, path: Path, step: int) -> FittedPenalised:
        lines = [path.line(step, number) for number in range(path.coefficients.shape[1])]
        scatter = path.scatter.by_cell(np.array(step))
        return cls(setting, lines, scatter, path.of_mean[step], path.penalties[step], path.problems_at(step))

    @property
    def designs(self) -> list[Design]:
        return [self.lines[0].design]

    @property
    def is_positive(self) -> bool:
        return self.setting.family.is_positive

    def means(self, sample: Sample) -> np.ndarray:
        if self.setting.family.kind.has_classes:
            return self.predict(sample).mean
        return means(self.setting, self.lines[0].eta(sample), self.scatter)

    def predict(self, sample: Sample) -> Distribution:
        setting, eta = self.setting, np.array([line.eta(sample) for line in self.lines])
        precisions = (
            None if self.scatter.dispersion is None else precisions_of(setting.response, setting.family.kind, sample)
        )
        return distribution(setting, eta, self.scatter, precisions, self.of_mean)

    def parameters(self) -> dict[str, float]:
        family = self.setting.family
        own = single(family).parameters(self.scatter.dispersion, ()) if family.has_dispersion else {}
        return {"penalty": self.penalty, **own}

    def coefficients(self) -> Coefficients:
        assert self.known_coefficients is not None
        return self.known_coefficients

    def confidence(self, sample: Sample) -> Confidence:
        raise ModselError(
            "A penalty biases the means, so they have no confidence interval. Use interval='prediction', or take a "
            "regression without one."
        )

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        etas = [f"{prefix}eta"]
        if self.setting.family.kind.has_classes:
            classes = self.setting.response.classes or ()
            etas = [f"{prefix}eta[{label}]" for label in classes]
            total = " + ".join(f"exp({eta})" for eta in etas)
            yield from (f"{name}[{label}] = exp({eta}) / ({total})" for label, eta in zip(classes, etas, strict=True))
        else:
            yield from written_mean(self.setting, name, prefix, self.scatter, notation)
        for line, eta in zip(self.lines, etas, strict=True):
            yield from line.equation(eta, prefix, notation)
        yield from written_parameters(self, prefix, notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        return self.setting.state(saver) | {
            "penalty": self.penalty,
            "lines": [line.state(saver) for line in self.lines],
            "scatter": self.scatter.state(),
            "unscaled_variance_of_mean": self.of_mean,
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedPenalised:
        lines = [LinearPredictor.restored(line, loader) for line in state["lines"]]
        setting, scatter = Setting.restored(state, loader, lines[0].design.formula), Scatter.restored(state["scatter"])
        return cls(setting, lines, scatter, state["unscaled_variance_of_mean"].number(), state["penalty"].number())


def coefficients(setting: Setting, path: Path, step: int, sample: Sample) -> Coefficients:
    """On the columns' own scale. The intercepts of classes sum to zero, as in glmnet."""
    values, design, known = path.coefficients[step].copy(), path.design, Identities.of(sample)
    values[:, 0] -= values @ path.shifts
    parts, identities, codings = known.parts(design), known.of_columns(design), known.codings(design)
    if not design.formula.intercept:
        values = values[:, 1:]
    scale, groups = scale_of(setting), []
    roles = roles_in(design, ratio_of(setting))
    if setting.family.kind.has_classes:
        present = np.unique(setting.response.y(sample)).astype(int)
        labels, values = [(setting.response.classes or ())[number] for number in present], values[present]
        if design.formula.intercept:
            values[:, :1] -= values[:, :1].mean()
        groups, scale = np.arange(len(labels)).repeat(len(parts)).tolist(), "the log scale of every class"
        parts = [(f"{label}: {first}", *rest) for label in labels for first, *rest in parts]
        identities = [(label, key) for label in labels for key in identities]
        roles = [role for label in labels for role in roles_in(design, "", prefix=f"{label}: ")]  # none is a reference
    unknown = np.full(values.size, np.nan)
    return Coefficients(parts, values.ravel(), unknown, np.inf, scale, identities, codings, groups, roles=roles)
