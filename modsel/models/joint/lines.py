"""A joint fit's linear predictors for any rows, and its coefficients and parameters as users know them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import block_diag

from modsel.formula.design import Design
from modsel.formula.identity import Identities
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.families.joint import JointFamily
from modsel.models.families.parts import MAIN, Part
from modsel.models.findings import Coefficients, Role, roles_in
from modsel.models.joint.solved import Joint, Limits
from modsel.models.regression.covariance import Covariance, Mapped
from modsel.models.regression.curves import parametric
from modsel.models.regression.fitted import ratio_of, scale_of
from modsel.models.regression.line import Aliases, LinearPredictor
from modsel.models.regression.spanned import Spanned
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Lines:
    """By part."""

    lines: Sequence[LinearPredictor | float]  # a number for a constant
    to_slopes: Sequence[np.ndarray]  # from the part's coordinates

    @classmethod
    def of(cls, joint: Joint, point: np.ndarray, limits: Limits) -> Lines:
        lines: list[LinearPredictor | float] = []
        to_slopes = []
        for span, place, unit, sides in zip(
            joint.spans, joint.problem.places, joint.problem.units, limits.sides, strict=True
        ):
            to_slopes.append(np.ones((1, 1)) if span is None else unit * span.to_slopes)
            slopes = to_slopes[-1] @ point[place]
            if span is None:
                lines.append(slopes[0])
            else:
                lines.append(LinearPredictor(_design(span, sides), span.span.kept, span.shifts, slopes, 0.0))
        return cls(lines, to_slopes)

    @property
    def designs(self) -> list[Design]:
        return [line.design for line in self.lines if isinstance(line, LinearPredictor)]

    def etas(self, sample: Sample) -> list[Any]:
        return [line.eta(sample) if isinstance(line, LinearPredictor) else line for line in self.lines]

    def xs(self, sample: Sample) -> list[np.ndarray]:
        """The derivatives of each part's eta in its coordinates."""
        xs = []
        for line, mapping in zip(self.lines, self.to_slopes, strict=True):
            xs.append(np.ones((len(sample), mapping.shape[1])))
            if isinstance(line, LinearPredictor):
                for rows, chunk in line.chunks(sample):
                    xs[-1][rows] = chunk.T @ mapping
        return xs

    @property
    def size(self) -> int:
        """Of all the coordinates."""
        return sum(mapping.shape[1] for mapping in self.to_slopes)

    def equation(
        self, family: JointFamily, name: str, prefix: str, notation: Notation, more: Sequence[str] = ()
    ) -> Iterator[str]:
        """`more` are the names of what else is added to the first part."""
        first, *others = cast(Sequence[Any], self.lines)
        names = [f"{prefix}eta[{part.prefix}]" if part.prefix else f"{prefix}eta" for part in family.parts]
        yield from family.equation(name, f"{prefix}eta", prefix)
        yield from first.equation(names[0], prefix, notation, more, with_intercept=not family.cuts)
        for line, own in zip(others, names[1:], strict=True):
            if isinstance(line, LinearPredictor):
                yield from line.equation(own, prefix, notation)
        if family.cuts:  # which take the place of the intercept
            for cut, value in zip(family.cuts, np.cumsum([-first.intercept, *np.exp(others)]), strict=True):
                yield f"{prefix}cut[{cut}] = {notation.number(value)}"

    def state(self, saver: Saver) -> list[dict[str, Any]]:
        return [
            {"line": line.state(saver), "to_slopes": mapping}
            if isinstance(line, LinearPredictor)
            else {"constant": line}
            for line, mapping in zip(self.lines, self.to_slopes, strict=True)
        ]

    @classmethod
    def restored(cls, parts: Entry, loader: Loader) -> Lines:
        lines: list[LinearPredictor | float] = []
        to_slopes = []
        for part in parts:
            if part["line"]:
                lines.append(line := LinearPredictor.restored(part["line"], loader))
                to_slopes.append(part["to_slopes"].array(len(line.kept), len(line.kept)))
            else:
                lines.append(part["constant"].number())
                to_slopes.append(np.ones((1, 1)))
        return cls(lines, to_slopes)


def _design(span: Spanned, sides: np.ndarray) -> Design:
    """The effect of a level that is at a limit is infinite, and would make the average level's so."""
    if sides.all() or not sides.any():
        return span.member.design
    return span.member.design.averaging_informed(1.0 * (sides == 0), span.member.sample)


def aliases_of(joint: Joint) -> list[Aliases | None]:
    return [Aliases.of(span) for span in dict.fromkeys(joint.spans) if span is not None]


def parameters(joint: Joint, point: np.ndarray, limits: Limits) -> dict[str, float]:
    found = {}
    for part, span, place, sides in zip(joint.parts, joint.spans, joint.problem.places, limits.sides, strict=True):
        if span is None and part.parameter:
            found[part.parameter] = float(part.value(sides[0] * np.inf if sides[0] else point[place][0]))
    return found | joint.family.given


def _within(part: Part, key: Hashable) -> Hashable:
    """A mean's coefficients are known as a single family's are, so that the two can be averaged."""
    return (part.prefix, key) if part.prefix else key


def coefficients(joint: Joint, point: np.ndarray, covariance: Covariance) -> Coefficients:
    known, names, slopes, groups = Identities.of(joint.sample), [], [], []
    identities: list[Hashable] = []
    codings: dict[Hashable, Any] = {}
    roles: list[Role] = []
    for number, (part, span) in enumerate(zip(joint.parts, joint.spans, strict=True)):
        if span is None:
            continue
        design, prefix = span.member.design, f"{part.prefix}: " if part.prefix else ""
        names += [(prefix + first, *rest) for first, *rest in known.parts(design)]
        identities += [_within(part, key) for key in known.of_columns(design)]
        codings |= {_within(part, term): coding for term, coding in known.codings(design).items()}
        groups += [number] * design.width
        is_main = part.formula == MAIN
        roles += roles_in(
            design, ratio_of(joint.setting) if is_main else part.ratio, "" if is_main else part.formula or "", prefix
        )
        slopes.append(np.full((design.width, len(point)), np.nan))
        slopes[-1][span.span.kept] = 0
        slopes[-1][span.span.kept, joint.problem.places[number]] = joint.problem.units[number] * span.to_coefficients
    mapping = np.vstack(slopes)  # each coefficient's derivatives in the point
    values, overlaps = mapping @ point, block_diag(*(span.overlaps() for span in joint.spans if span is not None))
    if cuts := joint.family.cuts:  # which take the place of the intercept, after the slopes
        gaps = np.exp(point[joint.problem.places[0].stop :])
        below = np.tri(len(cuts), len(gaps), -1) * gaps
        of_cuts = np.hstack([np.zeros((len(cuts), len(point) - len(gaps))), below]) - mapping[0]
        values, mapping = np.append(values[1:], below.sum(axis=1) - values[0]), np.vstack([mapping[1:], of_cuts])
        names, identities = [*names[1:], *((cut,) for cut in cuts)], [*identities[1:], *cuts]
        overlaps = np.pad(overlaps[:, 1:], ((0, 0), (0, len(cuts))))
        groups, roles = [*groups[1:], *[1] * len(cuts)], [*roles[1:], *[Role()] * len(cuts)]
    variances = np.where(np.isnan(values), np.nan, covariance.variances(np.nan_to_num(mapping)))
    others = "".join(f", with {name}=" for name in joint.family.formulas)
    scale = f"{scale_of(joint.setting)}{others}" + (f" ({joint.family.name})" if joint.family.kind.has_classes else "")
    found = Coefficients(names, values, variances, covariance.freedom, scale, identities, codings, groups)
    found = replace(
        found, roles=roles, overlaps=overlaps, covariances=Mapped(covariance, mapping, np.arange(len(mapping)))
    )
    return parametric(found, joint.main.member.design)
