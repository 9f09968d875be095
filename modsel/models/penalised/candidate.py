"""Penalised regressions: at one penalty, as a whole path of them, and tuned by cross-validation within their rows."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.penalties.paths import Paths
from modsel.errors import FitError, ModselError
from modsel.formula.design import Design
from modsel.formula.syntax import Term
from modsel.models.base import Candidate, Engines, Fitted
from modsel.models.families.classes import Multinomial
from modsel.models.families.single import SingleFamily
from modsel.models.findings import Detail, Evidence
from modsel.models.joint.solved import MOST_COEFFICIENTS as MOST_UNPENALISED
from modsel.models.likelihood import OfFamily
from modsel.models.penalised.engine import PathEngine, engines
from modsel.models.penalised.evidence import evidence_of
from modsel.models.penalised.fitted import FittedPenalised, Path, coefficients
from modsel.models.penalised.folds import chunks_of_folds, solved_together
from modsel.models.penalised.inputs import Inputs, Problems
from modsel.models.penalised.tuning import INNER_FOLDS, tuned
from modsel.models.smooth.candidate import without_effects
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE, Criteria

MOST_COEFFICIENTS = 20_000  # columns × classes


def method_name(l1_ratio: float) -> str:
    if l1_ratio == 1:
        return "lasso"
    return f"elastic net ({l1_ratio:g})" if l1_ratio else "ridge"


@dataclass(frozen=True, eq=False)
class Penalised(OfFamily):
    """One step of a path. All of a path's steps are solved together."""

    l1_ratio: float
    penalties: tuple[float, ...] | None  # falling; None for glmnet's grid on the rows
    step: int = 0

    shrinks = True
    problems_in_a_fit: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        family = self.setting.family
        is_plain = isinstance(family, SingleFamily) and not family.extra_names and family.is_concave
        if not (isinstance(family, Multinomial) or (is_plain and not family.must_keep_sign)):
            raise ModselError(
                f"A penalty cannot be put on the {family} family. Use gaussian, binomial, poisson or multinomial; "
                "quasipoisson or quasibinomial; or gamma with the log link."
            )

    @property
    def engines(self) -> Engines:
        return engines

    @property
    def penalty(self) -> float:
        return np.nan if self.penalties is None else self.penalties[self.step]

    @property
    def key(self) -> Hashable:
        """The same for the steps of one path."""
        return self.setting.formula, self.setting.family, self.l1_ratio, self.penalties, self.problems_in_a_fit

    def check(self, sample: Sample) -> None:
        super().check(sample)
        design = Design.of(self.setting.formula, sample)
        if not sum(design.widths):
            raise ModselError("It has no columns to penalise. Give it some terms, or write the formula alone.")
        if (count := design.width * int(np.prod(self.shape))) > MOST_COEFFICIENTS:
            raise ModselError(
                f"It has {count:,} coefficients, and the limit under a penalty is {MOST_COEFFICIENTS:,}. Use fewer "
                "terms, levels or classes."
            )

    @property
    def _grid(self) -> np.ndarray | None:
        return None if self.penalties is None else np.array(self.penalties)

    def solve(self, inputs: Inputs, problems: Problems) -> Paths:
        return inputs.solve(problems, self.l1_ratio, self._grid)[1]

    def path(self, sample: Sample, detail: Detail = Detail.INFERENCE) -> Path:
        def solved() -> Path:
            return solved_together(self, Inputs.of(self.setting, sample), np.ones((1, len(sample)), bool), [detail])[0]

        return sample.memos.get((self.key, Detail.INFERENCE)) or sample.memo((self.key, detail), solved)

    def evidence(self, inputs: Inputs, path: Path, eta: np.ndarray) -> Evidence:
        return evidence_of(inputs, path, self.step, eta)

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        path = self.path(sample, detail)
        fit = FittedPenalised.of(self.setting, path, self.step)
        if detail < Detail.INFERENCE:
            return fit
        inputs = Inputs.of(self.setting, sample)
        evidence = evidence_of(inputs, path, self.step, inputs.rows.eta(path.coefficients[[self.step]])[0])
        return replace(fit, known_coefficients=coefficients(self.setting, path, self.step, sample), evidence=evidence)

    def terms(self, sample: Sample) -> list[Term]:
        path, terms = self.path(sample), self.setting.formula.terms
        owners = np.arange(len(terms)).repeat(path.design.widths)
        return [terms[number] for number in np.unique(owners[path.coefficients[self.step, :, 1:].any(axis=0)])]

    @property
    def manner(self) -> str:
        return f"{super().manner}, {method_name(self.l1_ratio)} {self._at}"

    @property
    def _at(self) -> str:
        return f"at a penalty of {self.penalty:.4g}"

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), "the scales of penalised columns"]

    # What criteria share comes from the model without the penalty, whose misfit would pass for noise.

    def most_parameters(self, sample: Sample) -> int:
        return without_effects(self.setting).most_parameters(sample)

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        return without_effects(self.setting).design_effect(sample) if self._is_narrow(sample) else None

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        return without_effects(self.setting).overdispersion(sample) if self._is_narrow(sample) else None

    def _is_narrow(self, sample: Sample) -> bool:
        return self.most_parameters(sample) < min(sample.n, MOST_UNPENALISED)

    def method_of_fitting(self) -> list[str]:
        return ["Penalties were defined as in glmnet, on standardised columns and with the intercept free."]


@dataclass(frozen=True, eq=False)
class WholePath(Penalised):
    """It gives way to its steps, once the rows are known."""

    has_steps = True

    @property
    def _at(self) -> str:
        return "along a path of penalties"

    def check_criterion(self, by: str) -> None:
        if by not in CRITERIA:
            raise ModselError(
                f"A path of penalties cannot be ranked by {by!r}. Use 'aicc', 'bic', or a metric with cv=."
            )

    def steps(
        self, sample: Sample, membership: Membership | None = None, detail: Detail = Detail.MEANS
    ) -> dict[str, Candidate]:
        """The first folds are solved along with all rows, which costs little more than either alone."""
        inputs, training = Inputs.of(self.setting, sample), np.ones((1, len(sample)), bool)
        if membership is not None:
            training = np.vstack([training, *map(membership.training, chunks_of_folds(self, inputs, membership)[:1])])
        path, *folds = solved_together(self, inputs, training, [Detail.INFERENCE, *[detail] * (len(training) - 1)])
        penalties = tuple(path.penalties.tolist())
        steps: list[Penalised] = [
            Penalised(self.setting, self.l1_ratio, penalties, step) for step in range(len(penalties))
        ]
        sample.memos |= {
            (steps[0].key, Detail.INFERENCE): path,
            (steps[0].key, membership, detail): dict(enumerate(folds)),
        }
        digits = next(n for n in range(3, 18) if len({f"{one:.{n}g}" for one in penalties}) == len(penalties))
        return {f"{method_name(self.l1_ratio)}, penalty {one.penalty:.{digits}g}": one for one in steps}

    def best_step(self, sample: Sample, by: str, criteria: Criteria) -> Candidate:
        steps = list(self.steps(sample).values())
        engine = PathEngine(dict(enumerate(steps)), sample)
        found = [engine.evidence(member) for member in range(len(steps))]
        losses = criteria(by, np.array([one.loglik for one in found]), np.array([one.k for one in found]))
        if np.isnan(losses).all():
            raise FitError(
                f"No penalty has a finite {IN_SAMPLE[by]}, as when columns are as many as rows. Tune it with cv=."
            )
        return steps[int(np.nanargmin(losses))]


@dataclass(frozen=True, eq=False)
class Tuned(Penalised):
    """Its path has only the step that was best in folds of its own rows."""

    has_likelihood, chooses, problems_in_a_fit = False, True, INNER_FOLDS + 1

    @property
    def _at(self) -> str:
        return "with its penalty tuned"

    def solve(self, inputs: Inputs, problems: Problems) -> Paths:
        return tuned(inputs, problems, self.l1_ratio, self._grid)

    def evidence(self, inputs: Inputs, path: Path, eta: np.ndarray) -> Evidence:
        """The likelihood of a winner says nothing of the search that found it."""
        own = super().evidence(inputs, path, eta)
        note = Note(f"tuned again in each fold; on all rows, the penalty is {path.penalties[0]:.3g}")
        problems = [note, *path.problems_at(0), *(one for one in own.problems if one.topic == "overdispersion")]
        if path.are_least[0]:
            problems.insert(1, Note("that is the least that was tried", "give smaller ones as penalties="))
        return Evidence(own.k, problems=problems, further=own.further)

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), "the penalty"]

    def method_of_fitting(self) -> list[str]:
        how = f"A tuned penalty had the least deviance on up to {INNER_FOLDS} inner folds of the rows being fitted."
        return [*super().method_of_fitting(), how]
