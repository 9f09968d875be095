"""Refuse random effects that no data like these could identify, or that are past the limits.

The variances are identified if no two sets of them give the rows the same covariance. Within a grouping, a symmetric E
adds the covariance Z E Z' to each level. The inner product of two such patterns is the sum over levels of tr(E A F A),
for A = Z'Z, and that of one with independent noise is the sum of tr(E A). Between two groupings, the sum is over their
cells, of tr(E C F C') for C = Z1'Z2. So the test is for a singular Gram matrix.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from modsel.algebra.mixed.roots import Roots
from modsel.errors import ModselError, counted, listing
from modsel.formula.design import MOST_COLUMNS, Design
from modsel.formula.groupings import Grouping, Varying, varying_in
from modsel.formula.syntax import RandomTerm
from modsel.models.base import Setting
from modsel.sample.rows import Sample

MOST_VARYING = 12  # columns, by one grouping


def check_effects(setting: Setting, sample: Sample) -> None:
    if not setting.family.takes_random_terms:
        raise ModselError(
            f"The {setting.family.name} family takes no random effects. Use ordinal if the classes have an order, or "
            "make the grouping a term, as C(g), or hold out whole groups with cv=KFold(groups=...)."
        )
    if sample.weights_type == "sampling":
        raise ModselError(
            "Random effects cannot take a survey's weights, since each level of the design would need its own. Use "
            "cv=KFold(groups=...) without them; or, if the weights are something else, say so with weights_type=."
        )
    for term in setting.formula.random:
        _check_term(term, setting, sample)
    varying = varying_in(setting.formula, sample)
    _check_size(varying)
    products = {one: _products(one, one, sample) for one in varying}
    for one in varying:
        _check_identified(one, products[one], setting, sample)
    for one, other in combinations(varying, 2):
        shared = _products(one, other, sample)
        if _is_singular(np.block([[products[one], shared], [shared.T, products[other]]])):
            raise ModselError(
                f"The variances by {one.grouping.name} and by {other.grouping.name} cannot be told apart: they group "
                "the rows in the same way, or the slopes of one already give the effects of the other. Keep one."
            )


def _check_term(term: RandomTerm, setting: Setting, sample: Sample) -> None:
    grouping, design = Grouping.of(term.grouping, sample), Design.of(term.columns, sample)
    for name in grouping.columns:
        sample.codes(name)  # for its refusals of ids that differ only in case, or have lost their digits
    design.check(sample, can_absorb=False)
    if grouping.count < 2:
        raise ModselError(f"{grouping.name} has one level, so {term} has no variance to estimate. Remove the term.")
    if not design.parts or len(design.parts) > MOST_VARYING:
        raise ModselError(
            f"{term} has {counted(len(design.parts), 'effect')} for each level, and needs from 1 to {MOST_VARYING}. "
            f"For a factor of many levels, write (1 | {grouping.name}:factor)."
        )
    if not term.columns.intercept:
        return
    fixed, columns = Design.of(setting.formula, sample), {name for one in term.grouping for name in one.columns}
    for own in setting.formula.terms:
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


def _patterns(varying: Varying) -> np.ndarray:
    roots = Roots([varying.blocks])
    return roots.matrices(np.eye(roots.size))[0]


def _products(one: Varying, other: Varying, sample: Sample) -> np.ndarray:
    """The inner products of two groupings' patterns."""
    cells = one.grouping.codes(sample)
    if other is not one:
        cells = pd.factorize(cells.astype(np.int64) * other.grouping.count + other.grouping.codes(sample))[0]
    lefts, rights = one.columns(sample).T * (1 if sample.counts is None else sample.counts), other.columns(sample).T
    sums = np.array([[np.bincount(cells, left * right) for right in rights] for left in lefts])
    squares = np.einsum("jkg,ilg->jkil", sums, sums)
    return np.einsum("aij,bkl,jkil->ab", _patterns(one), _patterns(other), squares, optimize=len(lefts) > 2)


def _check_identified(varying: Varying, products: np.ndarray, setting: Setting, sample: Sample) -> None:
    z, name = varying.columns(sample), varying.grouping.name
    if aliased := [label for label, column in zip(varying.names, z.T, strict=True) if not column.any()]:
        raise ModselError(f"{listing(aliased)} is constant or aliased, so its effect cannot vary by {name}. Remove it.")
    if _is_singular(products):
        raise ModselError(
            f"The variances of {listing(varying.names)} by {name} cannot be told apart: an effect is given twice, or "
            f"its column never varies within a level of {name}. Remove it, or write (0 + x | {name}) for a slope alone."
        )
    counts = np.ones(len(z)) if sample.counts is None else sample.counts
    with_noise = np.einsum("aij,ij->a", _patterns(varying), (z.T * counts) @ z)
    # Noise of its own, or a single class, leaves nothing for an effect of each row to explain.
    kind, is_quasi = setting.family.kind, setting.family.is_quasi
    has_noise = kind.is_continuous or is_quasi or (not kind.has_counts and setting.response.classes is not None)
    if has_noise and _is_singular(np.block([[products, with_noise[:, None]], [with_noise, counts.sum()]])):
        raise ModselError(
            f"{name} has {counted(varying.grouping.count, 'level')} in {counted(sample.n, 'row')}, which gives an "
            "effect to each row, so its variance cannot be told from the rows' own. Remove the term or its slopes."
        )


def _is_singular(products: np.ndarray) -> bool:
    sizes = np.sqrt(products.diagonal())
    return not sizes.all() or np.linalg.eigvalsh(products / np.outer(sizes, sizes))[0] < 1e-10
