"""What any model of classes predicts, if its training rows are all of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.formula.design import Design
from modsel.models.base import Fitted, Procedure, Setting
from modsel.models.families.classes import absent_classes
from modsel.notes import Note
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class Unanimous(Fitted):
    chances: np.ndarray
    problems: Sequence[Note] = field()
    chosen: tuple[str, Procedure] | None = None

    @classmethod
    def of(cls, setting: Setting, sample: Sample) -> Unanimous | None:
        classes, y = setting.response.classes or (), setting.response.y(sample)
        if not setting.family.kind.has_classes or np.ptp(y):
            return None
        return cls(np.eye(len(classes))[int(y[0])], absent_classes(classes, [int(y[0])]))

    @property
    def designs(self) -> list[Design]:
        return []

    def predict(self, sample: Sample) -> Distribution:
        return Classes(np.tile(self.chances, (len(sample), 1)))
