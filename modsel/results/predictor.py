"""A chosen model with what it needs to read new frames: while its training rows are at hand, and once they are not."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.folds.base import dependence_of
from modsel.folds.given import Validation
from modsel.formula.classes import with_new_classes
from modsel.models.findings import Coefficients, Detail
from modsel.models.significance import Test, term_tests
from modsel.models.work import working
from modsel.notes import Note
from modsel.results import phrases
from modsel.results.outline import Outline
from modsel.results.typical import Typical
from modsel.sample.rows import Sample
from modsel.selection.call import Call
from modsel.selection.choice import Choice, FittedChoice, KnownFits
from modsel.selection.contest import Target


@dataclass(frozen=True, eq=False)
class Provenance:
    """What is remembered of the training rows."""

    template: Sample  # none of them, but each needed column's type and levels
    count: int
    rows: str  # as a phrase
    digest: bytes  # of their responses
    errors: Sequence[str]  # how standard errors were found, unless they are the model's own
    decisions: Sequence[Note]
    dropped: Sequence[Note]


def digest_of(y: np.ndarray) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(y, np.float64).data).digest()[:4]  # too short to give them away


def optimism(why: str, who: str = "model") -> Note:
    return Note(f"{why}, so the {who}'s scores are optimistic")


class Predictor(ABC):
    target: Target
    outline: Outline
    provenance: Provenance
    typical: Mapping[str, Typical]  # by the columns of its predictors

    @abstractmethod
    def fitted(self, detail: Detail) -> FittedChoice: ...

    @abstractmethod
    def library_model(self) -> Any: ...

    def coefficients(self) -> Coefficients:
        return self.fitted(Detail.INFERENCE).model.coefficients()

    def finite_coefficients(self) -> Coefficients:
        """One that runs off without end has an error that grows faster still, and would pass for no effect."""
        found = self.coefficients()
        if not any(one.topic == "separation" for one in self.fitted(Detail.INFERENCE).problems):
            return found
        is_endless = ~(found.values**2 > 1e-4 * found.variances) & ~np.isnan(found.variances)
        return replace(found, variances=np.where(is_endless, np.nan, found.variances))

    def term_tests(self) -> dict[str, Test]:
        return dict(term_tests(self.finite_coefficients()))

    def is_validation(self, frame: Any) -> bool:
        """Whether these are the validation rows of the split that it came from, or some of them."""
        return False

    def scoring_notes(self) -> list[Note]:
        """For any scores."""
        return []

    def validation_notes(self) -> list[Note]:
        """For scores on those rows."""
        return []

    @property
    def threshold(self) -> float:
        learned = None if self.outline.decisions is None else self.outline.decisions.threshold
        return self.target.threshold if learned is None else learned

    def detached(self) -> Detached:
        complete = replace(self.fitted(Detail.INFERENCE), chosen=None)
        return Detached(self.target, self.outline, self.provenance, self.typical, complete)


@dataclass(frozen=True, eq=False)
class Detached(Predictor):
    target: Target
    outline: Outline
    provenance: Provenance
    typical: Mapping[str, Typical]
    complete: FittedChoice

    def fitted(self, detail: Detail) -> FittedChoice:
        return self.complete

    def detached(self) -> Detached:
        return self

    def library_model(self) -> Any:
        raise ModselError(
            "This fit was pickled or saved without its training rows. Call .model() on its result instead."
        )


class Trained(Predictor):
    """It is fitted in no more detail than has been asked for, so a prediction never waits for a jackknife."""

    def __init__(
        self, call: Call, target: Target, choice: Choice, known: KnownFits, sample: Sample, index: pd.Index
    ) -> None:
        """`index` is that of the frame which the sample was read from."""
        self.call, self.target, self.choice = call, target, choice
        self.known, self.sample, self.index = known, sample, index
        self._fits: dict[Detail, FittedChoice] = {}

    def fitted(self, detail: Detail) -> FittedChoice:
        if max(self._fits, default=-1) < detail:
            with working(1, False):
                self._fits[detail] = self.choice.fit(self.sample, detail, self.known)
        return self._fits[max(self._fits)]

    def refitted(self, sample: Sample, index: pd.Index) -> Trained:
        """Only the model is fitted again: what a search found, the shares, the calibration and the threshold stay."""
        choice, target = self.choice, self.target
        if (response := with_new_classes(target.response, sample)) is not target.response:
            members = {replace(m, setting=replace(m.setting, response=response)): s for m, s in choice.members.items()}
            choice, target = replace(choice, members=members), replace(target, response=response)
        with working(1, False):
            known = {member: member.fit(sample, Detail.INFERENCE) for member in choice.members if member.is_slow}
        return Trained(self.call, target, choice, known, sample, index)

    @cached_property
    def outline(self) -> Outline:  # type: ignore[override]
        return Outline.of(self.choice)

    @cached_property
    def provenance(self) -> Provenance:  # type: ignore[override]
        target, sample = self.target, self.sample
        errors = phrases.errors(dependence_of(target.structure, sample), sample)
        errors = [] if all(formula.random for formula in self.choice.formulas) else errors  # the effects allow for it
        decisions = phrases.decisions(self.call.selection, self.threshold) if self.choice.decisions else []
        digest = digest_of(target.response.y(sample))
        return Provenance(
            self._template(), len(sample), phrases.rows(sample), digest, errors, decisions, sample.drop_note()
        )

    @cached_property
    def typical(self) -> dict[str, Typical]:  # type: ignore[override]
        names = dict.fromkeys(name for factor in self.outline.factors for name in factor.columns)
        return {name: Typical.of(name, self.sample) for name in names if pd.notna(self.sample[name]).any()}

    def _template(self) -> Sample:
        factors = [self.target.response.factor, *self.outline.factors]
        names = {name for factor in factors for name in factor.columns}
        structural = () if self.target.structure is None else self.target.structure.columns
        sample, none = self.sample, np.arange(0)
        return Sample(
            {name: values[none] for name, values in sample.columns.items() if name in names},
            none,
            0,
            weights_type=sample.weights_type,
            declared=sample.declared & {*names, *structural},
            dtypes={name: dtype for name, dtype in sample.dtypes.items() if name in names},
        )

    def library_model(self) -> Any:
        if self.choice.is_mixture:
            raise ModselError(
                f"The choice is {self.choice.description}, which is not one model. Use .chosen, or a comparison's "
                ".model(name)."
            )
        (member,) = self.choice.members
        return member.library_model(lambda: self.fitted(Detail.MEANS).model, self.sample, self.index[self.sample.rows])

    def is_validation(self, frame: Any) -> bool:
        if self.call.split is None or not isinstance(frame, pd.DataFrame):
            return False
        zone = self.call.split.validation
        if len(frame) == len(zone) or not zone.index.is_unique:
            return zone.equals(frame)
        return len(frame) > 0 and bool(frame.index.isin(zone.index).all()) and zone.loc[frame.index].equals(frame)

    def validation_notes(self) -> list[Note]:
        assert self.call.split is not None
        if not len(self.call.split.validation):
            raise ModselError(
                "The frame is empty, and the split has no validation rows. Pass some rows, or make the split with "
                "holdout(data, validation=0.2)."
            )
        if self.sample.rows.max() >= len(self.call.split.train):  # as after the final test
            return [optimism("These rows are among the training rows")]
        if not isinstance(self.call.schemes.inner, Validation):
            return []
        if self.choice.decisions is not None:
            raise ModselError("These rows set the calibration or threshold, so they cannot score it. Use final_test().")
        return [optimism("These rows made the choice")]
