"""The contracts of a Procedure, a Candidate, and what they give: a Fitted.

Fitting. `fit` must learn everything from the sample that it is given, which in a fold is the training rows. It raises
FitError if those rows allow no fit. It must be repeatable, and must change neither itself nor the sample.

Predicting. A Fitted keeps no rows, and predicts a Distribution on the scale of the table's response.

Everything else has a default, which says that the thing is lacking. A new kind of candidate overrides what it has, and
nothing above this package asks what class it is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from modsel.algebra.membership import Membership
from modsel.distributions.base import Basis, Distribution
from modsel.distributions.transformed import restored_transform, transform_state
from modsel.errors import ModselError
from modsel.folds.base import Scheme
from modsel.formula.design import Design
from modsel.formula.factor import Factor
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.response import Response
from modsel.formula.saver import Saver
from modsel.formula.syntax import Formula, Term
from modsel.models.engine import Engine
from modsel.models.families.base import Family
from modsel.models.families.catalogue import family_state, restored_family
from modsel.models.findings import Coefficients, Confidence, Detail, Evidence
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry
from modsel.scoring.criteria import Criteria

AT_THE_AVERAGE = "at the average"


class Fitted(ABC):
    kind: ClassVar[str]  # its name in a saved file, by which `catalogue.py` finds it
    problems: Sequence[Note] = ()  # worded alike in every fold that has the problem
    chosen: tuple[str, Procedure] | None = None  # what a search or a selection settled on, by name
    evidence: Evidence = Evidence()

    @abstractmethod
    def predict(self, sample: Sample) -> Distribution:
        """A Point will do, if no more than means were asked of `fit`."""

    @property
    @abstractmethod
    def designs(self) -> Sequence[Design]:
        """Those that it learned, which know the levels that it has seen."""

    def means(self, sample: Sample) -> np.ndarray:
        """Unlike `predict`, this may need no weights or trials."""
        return self.predict(sample).mean

    def of_own_rows(self, sample: Sample) -> Distribution:
        """For the residuals of the rows that it was fitted to. It may allow for how they pulled the fit."""
        return self.predict(sample)

    @property
    def is_positive(self) -> bool:
        """Whether a negative mean is impossible."""
        return False

    def unseen(self, sample: Sample) -> dict[str, np.ndarray]:
        """By factor, the rows whose level the training rows lacked."""
        return {label: rows for design in self.designs for label, rows in design.unseen(sample).items()}

    def parameters(self) -> dict[str, float]:
        """Those that are not coefficients."""
        return {}

    def random_effects(self) -> dict[str, pd.DataFrame]:
        """By grouping."""
        return {}

    def coefficients(self) -> Coefficients:
        raise ModselError(
            "This model has no coefficients. Use .model() for what was fitted, or take another candidate."
        )

    def confidence(self, sample: Sample) -> Confidence:
        raise ModselError("This model gives its means no standard error. Leave interval= out, or take a regression.")

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        """Lines that give the mean, as `name`. Any other names that they define start with the `prefix`."""
        raise ModselError("This kind of model has no equation. Read its coefficients, or take another candidate.")

    def state(self, saver: Saver) -> dict[str, Any]:
        """What `restored` needs for all but `coefficients`. Its keys are part of the saved format."""
        raise ModselError("This kind of model cannot be saved. Pickle it for the present, or take another candidate.")

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> Fitted:
        """`members` restores any fit that it holds."""
        raise NotImplementedError


def state_of(fit: Fitted, saver: Saver) -> dict[str, Any]:
    state = fit.state(saver)
    return {"kind": fit.kind, **state}


def written_parameters(fit: Fitted, prefix: str, notation: Notation) -> list[str]:
    return [f"{prefix}{name} = {notation.number(value)}" for name, value in fit.parameters().items()]


Engines = Callable[[Mapping[int, Any], Sample, dict[int, str]], Iterator[Engine]]


class Procedure(ABC):
    """Anything that the fold loop can fit."""

    is_slow: ClassVar[bool] = False  # whether each fit is worth sending to a worker by itself
    keeps_predictions: ClassVar[bool] = False  # whether its engine holds them all, and not the fits that give them

    @abstractmethod
    def fit(self, sample: Sample, detail: Detail) -> Fitted: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one row's mean."""

    @property
    def unseen_as(self) -> str:
        """How it scores a level that the training rows lacked."""
        return AT_THE_AVERAGE

    @property
    def engines(self) -> Engines | None:
        """A function that takes all candidates that name it, by number, and records why any cannot be fitted.

        Their own fits must be small and quick to predict from, since those may be kept in place of predictions.
        """
        return None


@dataclass(frozen=True)
class Setting:
    """What the call and the data settle about a candidate."""

    formula: Formula
    response: Response
    family: Family
    structure: Scheme | None  # whatever names groups, time or space
    seed: int
    scheme: Scheme | None = None  # the outermost, whose column of folds may prove to hold groups
    is_marginal: bool = False  # whether the table has random effects, so that criteria must integrate smooths out too
    exposures: frozenset[Factor] = frozenset()  # the offsets that the table takes to be on a log scale

    def state(self, saver: Saver) -> dict[str, Any]:
        """What a prediction needs of it."""
        transform = self.response.transform
        return {"family": family_state(self.family, saver), "transform": transform and transform_state(transform)}

    @classmethod
    def restored(cls, state: Entry, loader: Loader, formula: Formula) -> Setting:
        transform = restored_transform(state["transform"]) if state["transform"] else None
        response = replace(loader.response, transform=transform)
        return cls(formula, response, restored_family(state["family"], loader), None, 0)


@dataclass(frozen=True, eq=False)
class Candidate(Procedure):
    """One row of a table."""

    setting: Setting

    has_likelihood: ClassVar[bool] = False  # whether its evidence has one, that criteria may rank
    takes_weights: ClassVar[bool] = False
    takes_transforms: ClassVar[bool] = False  # whether it brings the likes of log(y) back to the table's scale
    takes_smooths: ClassVar[bool] = False
    can_absorb: ClassVar[bool] = False  # whether it can do without forming the widest block of indicators
    chooses: ClassVar[bool] = False  # whether each fit first chooses among models
    is_search: ClassVar[bool] = False  # whether it has a `shortlist`
    has_steps: ClassVar[bool] = False  # whether it is a path, that gives way to its `steps`
    shrinks: ClassVar[bool] = False  # whether its coefficients are biased on purpose, and so have no errors
    can_memorise: ClassVar[bool] = False  # whether it may fit its training rows far better than any others
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions the methods paragraph should add

    @property
    def shape(self) -> tuple[int, ...]:
        return self.setting.response.shape

    @property
    def basis(self) -> Basis | None:
        """What its likelihood and log loss measure. None if it has no distribution of its own."""
        return self.setting.family.basis

    @property
    def stated_k(self) -> float | None:
        """What stands in for k, where no fit can count its parameters. NaN if the user gave nothing."""
        return None

    @property
    def penalty(self) -> float:
        """Of a path's step."""
        return np.nan

    def check(self, sample: Sample) -> None:
        """Refuse a mistake in the call, before anything is fitted."""
        self.check_design(self.design(sample), sample)
        response, family = self.setting.response, self.setting.family
        if (smooths := self.setting.formula.smooths) and not (self.takes_smooths and family.takes_random_terms):
            who = f"The {family.name} family" if self.takes_smooths else "This kind of model"
            raise ModselError(f"{who} cannot take the smooth {smooths[0].label}. Use the column, ns(x, df) or rcs(x).")
        if not self.takes_weights and response.weights(sample) is not None:
            raise ModselError("This kind of model takes no weights or trials. Leave them out, or it.")
        if not self.takes_transforms and response.transform is not None:
            raise ModselError(f"This kind of model cannot undo {response.factor.label}. Give all the same response.")

    def design(self, sample: Sample) -> Design:
        return Design.of(self.setting.formula, sample)

    def check_design(self, design: Design, sample: Sample) -> None:
        design.check(sample, self.can_absorb)

    def keeping(self, terms: Sequence[Term]) -> Candidate:
        """The same kind of model, with only some of its terms."""
        return replace(self, setting=replace(self.setting, formula=self.setting.formula.keeping(terms)))

    def doubts(self, sample: Sample) -> list[Note]:
        """About a family that was inferred."""
        return []

    def description(self, name: str) -> str:
        """For the methods paragraph."""
        return name if "~" in name else f"{type(self).__name__} on {self.setting.formula} ({name})"

    def learned(self, sample: Sample) -> list[str]:
        """What each fold learns again, beside coefficients."""
        designs = [self.design(sample), *(Design.of(own, sample) for own in self.setting.formula.further.values())]
        return [factor.label for design in designs for factor in design.learned]

    def terms(self, sample: Sample) -> Sequence[Term]:
        """Those that its fit to these rows holds."""
        return self.setting.formula.terms

    def method_of_fitting(self) -> list[str]:
        """Sentences for the methods paragraph, where a reader would not assume them."""
        return []

    def most_parameters(self, sample: Sample) -> int:
        """Criteria use the `design_effect` or the `overdispersion` of the largest candidate that has one."""
        return 0

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        """Under sampling weights, its log-likelihood and then its mean design effect."""
        return None

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        """Under a fixed variance, its log-likelihood and then the overdispersion that QAIC would take from it."""
        return None

    def check_criterion(self, by: str) -> None:
        """Of a search or a path: refuse what its models cannot be ranked by."""

    def shortlist(self, sample: Sample, by: str, criteria: Criteria, work: Work) -> Shortlist:
        """Of a search: the rows that take its place in a table without folds."""
        raise NotImplementedError

    def steps(
        self, sample: Sample, membership: Membership | None = None, detail: Detail = Detail.MEANS
    ) -> dict[str, Candidate]:
        """Of a path: the rows that take its place when it is alone, simplest first. It is told of any folds to come."""
        raise NotImplementedError

    def best_step(self, sample: Sample, by: str, criteria: Criteria) -> Candidate:
        """Of a path: the one that takes its place beside others, in a table without folds."""
        raise NotImplementedError

    def library_model(self, fitted: Callable[[], Fitted], sample: Sample, index: pd.Index) -> Any:
        """The fit to these rows, as another library's object. `index` labels the rows."""
        raise ModselError("No other library holds this kind of model. Use .chosen, or result[name], for the fit.")


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The models of a search that may have any weight. Arrays have those models on their last axis."""

    whole: Candidate  # with all the terms
    shown: Mapping[int, Candidate]  # the best few, in order, by their numbers among all
    k: np.ndarray
    loglik: np.ndarray
    holds: np.ndarray  # (terms, models)
    members: Callable[[np.ndarray], dict[Candidate, float]]  # from the models' weights, the parts of their average
    of_each_size: Callable[[Work], dict[int, Candidate]]  # the best, by the number of terms
    tried: int | None  # how many it fitted; None where it ruled most out without fitting them
    has_weights: bool  # whether these are all that would have any
    notes: Sequence[Note] = ()
