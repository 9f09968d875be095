"""What all candidates share that maximise their family's likelihood."""

from dataclasses import dataclass

from modsel.errors import ModselError
from modsel.models.base import Candidate
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class OfFamily(Candidate):
    has_likelihood = takes_weights = takes_transforms = True

    def __post_init__(self) -> None:
        family, response = self.setting.family, self.setting.response
        if response.transform is not None and not family.is_least_squares:
            raise ModselError(
                f"A model of {response.factor.label} as {family} cannot be brought to the column's own scale. "
                "Model the column itself with a link, or use least squares."
            )

    @property
    def manner(self) -> str:
        """How it is fitted, for its description."""
        return self.setting.family.in_full

    def description(self, name: str) -> str:
        return f"{self.setting.formula} ({self.manner}{'' if '~' in name else f', named {name}'})"

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), *self.setting.family.learned]
