"""A fitted joint regression: what is left of a solution once its rows are gone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.formula.design import Design
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.response import Response
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, Procedure, written_parameters
from modsel.models.families.catalogue import family_state, restored_family
from modsel.models.families.joint import JointFamily
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Coefficients, Confidence, Detail, Evidence
from modsel.models.joint import errors, lines
from modsel.models.joint.solved import Joint
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.fitted import units_of
from modsel.models.regression.line import Aliases, require_determined
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Inference:
    coefficients: Coefficients | None  # a saved file holds only those of the whole choice
    parameters: dict[str, float]
    covariance: Covariance  # of the point
    aliases: Sequence[Aliases | None]
    is_separated: bool

    @classmethod
    def of(cls, joint: Joint, point: np.ndarray, limits: lines.Limits, covariance: Covariance) -> Inference:
        found = lines.coefficients(joint, point, covariance), lines.parameters(joint, point, limits)
        return cls(*found, covariance, lines.aliases_of(joint), limits.separate)

    def require_determined(self, sample: Sample) -> None:
        for aliases in self.aliases:
            require_determined(aliases, sample)

    def state(self, saver: Saver) -> dict[str, Any]:
        return {
            "parameters": list(self.parameters.items()),
            "covariance": self.covariance.state(),
            "aliases": [own.state(saver) for own in self.aliases if own is not None] or None,
            "is_separated": self.is_separated,
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader, size: int) -> Inference:
        parameters, covariance = state["parameters"].named_numbers(), Covariance.restored(state["covariance"], size)
        aliases = [Aliases.restored(own, loader) for own in state["aliases"]]
        return cls(None, parameters, covariance, aliases, state["is_separated"].flag())


@dataclass(frozen=True, eq=False)
class FittedJoint(Fitted):
    response: Response
    family: JointFamily
    lines: lines.Lines
    problems: Sequence[Note] = ()
    inference: Inference | None = None
    evidence: Evidence = Evidence()
    chosen: tuple[str, Procedure] | None = None

    kind = "joint"

    @classmethod
    def of(cls, joint: Joint, detail: Detail) -> FittedJoint:
        own = lines.Lines.of(joint, joint.point, joint.limits)
        fit = cls(joint.setting.response, joint.family, own, joint.problems())
        if detail < Detail.INFERENCE:
            return fit
        covariance = errors.covariance(joint, units_of(joint.setting, joint.sample))
        return replace(
            fit, inference=Inference.of(joint, joint.point, joint.limits, covariance), evidence=joint.evidence()
        )

    @property
    def designs(self) -> list[Design]:
        return self.lines.designs

    @property
    def is_positive(self) -> bool:
        return self.family.is_positive

    def _mean_at(self, etas: list[np.ndarray]) -> np.ndarray:
        return self.family.expected(etas[0], etas[1:])

    def means(self, sample: Sample) -> np.ndarray:
        return self._mean_at(self.lines.etas(sample))

    def predict(self, sample: Sample) -> Distribution:
        eta, *extras = self.lines.etas(sample)
        return self.family.at(eta, precisions_of(self.response, self.family.kind, sample), extras)

    def parameters(self) -> dict[str, float]:
        assert self.inference is not None
        return self.inference.parameters

    def coefficients(self) -> Coefficients:
        assert self.inference is not None and self.inference.coefficients is not None
        return self.inference.coefficients

    def confidence(self, sample: Sample) -> Confidence:
        assert self.inference is not None
        self.inference.require_determined(sample)
        etas, xs, covariance = self.lines.etas(sample), self.lines.xs(sample), self.inference.covariance
        by_entry = errors.slopes_of_mean(self.family, self._mean_at, etas).transpose(2, 0, 1)
        variances = np.column_stack([covariance.variances(errors.gradients_of_mean(xs, own)) for own in by_entry])
        return errors.confidence(
            self.family, self._mean_at(etas), variances, covariance.freedom, self.inference.is_separated
        )

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        yield from self.lines.equation(self.family, name, prefix, notation)
        yield from written_parameters(self, prefix, notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        assert self.inference is not None
        own = {"family": family_state(self.family, saver), "parts": self.lines.state(saver)}
        return own | self.inference.state(saver)

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedJoint:
        family, own = restored_family(state["family"], loader), lines.Lines.restored(state["parts"], loader)
        assert isinstance(family, JointFamily)
        return cls(loader.response, family, own, (), Inference.restored(state, loader, own.size))
