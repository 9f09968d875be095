"""Refuse random effects that no data like these could identify, or that are past the limits.

The variances are identified if no two sets of them give the rows the same covariance. Within a grouping, a symmetric E
adds the covariance Z E Z' to each level. The inner product of two such patterns is the sum over levels of tr(E A F A),
for A = Z'Z, and that of one with independent noise is the sum of tr(E A). So the test is for a singular Gram matrix.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from modsel.algebra.mixed.roots import Roots
from modsel.errors import ModselError, counted, listing
from modsel.formula.design import MOST_COLUMNS, Design
from modsel.formula.groupings import Grouping, Varying, varying_in
from modsel.formula.syntax import RandomTerm
from modsel.models.base import Setting
from modsel.sample.rows import Sample

MOST_VARYING = 12  # columns, by one grouping


def check_effects(setting: Setting, sample: Sample) -> None:
    if sample.weights_type == "sampling":
        raise ModselError(
            "Random effects cannot take a survey's weights, since each level of the design would need its own. Use "
            "cv=KFold(groups=...) without them; or, if the weights are something else, say so with weights_type=."
        )
    for term in setting.formula.random:
        _check_term(term, setting, sample)
    varying = varying_in(setting.formula, sample)
    _check_size(varying)
    for one in varying:
        _check_identified(one, setting, sample)
    for one, other in combinations(varying, 2):
        _check_distinct(one, other, sample)


def _check_term(term: RandomTerm, setting: Setting, sample: Sample) -> None:
    for name in (factor.columns[0] for factor in term.grouping if factor.label.strip("`") == factor.columns[0]):
        sample.codes(name)  # for its refusals of ids that differ only in case, or have lost their digits
    grouping, design = Grouping.of(term.grouping, sample), Design.of(term.columns, sample)
    design.check(sample, can_absorb=False)
    if grouping.count < 2:
        raise ModselError(f"{grouping.name} has one level, so {term} has no variance to estimate. Remove the term.")
    if not design.parts or len(design.parts) > MOST_VARYING:
        raise ModselError(
            f"{term} has {counted(len(design.parts), 'effect')} for each level, and needs from 1 to {MOST_VARYING}. "
            f"For a factor of many levels, write (1 | {grouping.name}:factor)."
        )
    fixed, columns = Design.of(setting.formula, sample), {name for one in term.grouping for name in one.columns}
    for own in setting.formula.terms if term.columns.intercept else ():
        is_plain = all(factor.is_column or factor.function in ("C", "factor") for factor in own)
        if is_plain and fixed.with_levels.issuperset(own) and {factor.columns[0] for factor in own} == columns:
            raise ModselError(
                f"{grouping.name} is both a fixed term and a grouping, which leaves {term} nothing to explain. Keep "
                "one."
            )


def _check_size(varying: Sequence[Varying]) -> None:
    if (dense := sum(one.size for one in varying[1:])) > MOST_COLUMNS:
        raise ModselError(
            f"Beside those of {varying[0].grouping.name}, the groupings "
            f"{listing(one.grouping.name for one in varying[1:])} have {dense:,} effects; the limit is "
            f"{MOST_COLUMNS:,}. Use fewer levels or slopes for them."
        )


def _check_identified(varying: Varying, setting: Setting, sample: Sample) -> None:
    z, codes, name = varying.columns(sample), varying.grouping.codes(sample), varying.grouping.name
    if aliased := [label for label, column in zip(varying.names, z.T, strict=True) if not column.any()]:
        raise ModselError(f"{listing(aliased)} is constant or aliased, so its effect cannot vary by {name}. Remove it.")
    counts = np.ones(len(z)) if sample.counts is None else sample.counts
    own = np.array([[np.bincount(codes, counts * left * right) for left in z.T] for right in z.T])
    roots = Roots([varying.blocks])
    patterns = roots.matrices(np.eye(roots.size))[0]
    products = np.einsum("aij,bkl,jkli->ab", patterns, patterns, np.einsum("jkg,lig->jkli", own, own), optimize=True)
    if _is_singular(products):
        raise ModselError(
            f"The variances of {listing(varying.names)} by {name} cannot be told apart: an effect is given twice, or "
            f"its column never varies within a level of {name}. Remove it, or write (0 + x | {name}) for a slope alone."
        )
    with_noise = np.einsum("aij,ij->a", patterns, own.sum(axis=-1))
    # Noise of its own, or two classes, leave nothing for an effect of each row to explain.
    has_noise = setting.family.has_dispersion or (
        setting.family.kind.has_classes and setting.response.classes is not None
    )
    if has_noise and _is_singular(np.block([[products, with_noise[:, None]], [with_noise, counts.sum()]])):
        raise ModselError(
            f"{name} has {counted(varying.grouping.count, 'level')} in {counted(sample.n, 'row')}, which gives an "
            "effect to each row, so its variance cannot be told from the rows' own. Remove the term or its slopes."
        )


def _is_singular(products: np.ndarray) -> bool:
    sizes = np.sqrt(products.diagonal())
    return not sizes.all() or np.linalg.eigvalsh(products / np.outer(sizes, sizes))[0] < 1e-10


def _check_distinct(one: Varying, other: Varying, sample: Sample) -> None:
    count = one.grouping.count
    if count != other.grouping.count or set(one.names).isdisjoint(other.names):
        return
    if len(np.unique(one.grouping.codes(sample) * count + other.grouping.codes(sample))) == count:
        raise ModselError(
            f"{one.grouping.name} and {other.grouping.name} group the rows in the same way, so their variances cannot "
            "be told apart. Keep one."
        )
