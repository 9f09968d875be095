"""Which fitter serves a search."""

import numpy as np

from modsel.algebra.lattice import Lattice
from modsel.formula.design import Design, layout
from modsel.models.base import Setting
from modsel.models.families.joint import JointFamily
from modsel.models.search.batches import WIDEST, GeneralisedFitter, JointFitter, MixedFitter
from modsel.models.search.fitters import LeastSquaresFitter, SubsetFitter
from modsel.sample.rows import Sample

_WIDEST_SHARED, _FEW_SUBSETS = 500, 2**10


def fitter_for(whole: Setting, lattice: Lattice, sample: Sample) -> type[SubsetFitter]:
    design, family = Design.of(whole.formula, sample), whole.family
    if whole.formula.smooths or not _share_columns(design, lattice):
        return SubsetFitter
    if family.is_least_squares and not whole.formula.random:
        is_wide = design.widest_indicators is not None and design.widest_indicators.width > _WIDEST_SHARED
        absorbs = is_wide and (design.excess(len(sample), can_absorb=False) or not lattice.exceeds(_FEW_SUBSETS))
        return SubsetFitter if absorbs or whole.response.transform is not None else LeastSquaresFitter
    if design.width > WIDEST or (whole.formula.random and family.is_quasi):
        return SubsetFitter
    if whole.formula.random:
        return MixedFitter
    if isinstance(family, JointFamily):
        return JointFitter
    return GeneralisedFitter if family.is_concave else SubsetFitter


def _share_columns(design: Design, lattice: Lattice) -> bool:
    """Whether each term is coded the same, whatever else is in the model."""
    terms = design.formula.terms
    for number, term in enumerate(terms):
        if design.with_levels.intersection(term):
            others = np.flatnonzero(lattice.needs[number, :number] | lattice.forced[:number])
            alone = design.formula.keeping([*(terms[other] for other in others), term])
            if layout(alone, design.with_levels)[-1] != design.layout[number]:
                return False
    return True
