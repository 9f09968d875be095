"""A regression in a joint family. Its plain fit is the specification of its engine."""

from dataclasses import dataclass

import numpy as np

from modsel.errors import ModselError
from modsel.models.base import Engines, Fitted
from modsel.models.findings import Detail
from modsel.models.joint import solved
from modsel.models.joint.engine import engines
from modsel.models.joint.errors import design_effect
from modsel.models.joint.fitted import FittedJoint
from modsel.models.likelihood import OfFamily
from modsel.models.unanimous import Unanimous
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class JointRegression(OfFamily):
    @property
    def engines(self) -> Engines:
        return engines

    def check(self, sample: Sample) -> None:
        super().check(sample)
        solved.check_parts(self.setting, sample)

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        return Unanimous.of(self.setting, sample) or FittedJoint.of(solved.Joint(self.setting, sample), detail)

    def most_parameters(self, sample: Sample) -> int:
        return solved.most_parameters(self.setting, sample)

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        try:
            joint = solved.Joint(self.setting, sample)
        except ModselError:
            return None
        loglik = joint.evidence().loglik
        return (loglik, design_effect(joint)) if np.isfinite(loglik) and joint.k <= len(sample) / 2 else None
