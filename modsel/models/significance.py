"""Tests of nested candidates, and of a fit's terms.

Least squares has F = (RSS0 / RSS1 - 1) (n - p) / q, and the ratio of the sums is exp(2 d / n) for a gain of d in the
log-likelihood. A quasi family has F = 2 d / (q phi). Other families compare 2 d with chi-squared. If the smaller model
holds b parameters at the end of their range, each estimate lands there half of the time, so the distribution is the
mixture of chi-squared on q - b to q with binomial weights (Self and Liang 1987; Stram and Lee 1994).

Under the jackknife or the sandwich the likelihood is not believed, and the test is Wald's. The larger model's
coefficients c give the smaller's fit when X c has nothing outside the smaller's span. So the rows of the hypothesis are
the leading right singular vectors of what is left of X there.

A term is tested by what it adds to the Wald statistic of the interactions that hold it, which is the type II test. So
the answer does not depend on any reference level, or on where a variable is centred.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.special import chdtrc, comb, fdtrc

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.indicators import Indicators
from modsel.models.base import Fitted, Setting
from modsel.models.findings import Coefficients, Evidence
from modsel.models.nesting import UNNAMED, formulas_of
from modsel.models.regression.covariance import is_robust
from modsel.models.regression.fitted import units_of
from modsel.models.spans import Span
from modsel.sample.rows import Sample

MOST_TESTED = 2000  # coefficients in one Wald test


@dataclass(frozen=True)
class Test:
    df: int
    statistic: float = np.nan
    p: float = np.nan
    df_residual: float = np.nan  # of an F
    test: str = ""


def _f(df: int, statistic: float, residual: float, name: str) -> Test:
    return Test(df, statistic, fdtrc(df, residual, statistic), residual, name)


def likelihood_ratio(df: int, gain: float, edges: int) -> Test:
    statistic, freed = (0.0 if gain < 1e-7 else 2 * gain), np.arange(edges + 1)
    tails = np.where(df - freed > 0, chdtrc(np.maximum(df - freed, 1), statistic), statistic == 0)
    p = comb(edges, freed) @ tails / 2**edges
    return Test(df, statistic, np.nan if np.isnan(gain) else p, test="boundary LR" if edges else "LR")


def _of_wald(df: int, statistic: float, found: Coefficients, places: np.ndarray | slice) -> Test:
    assert found.covariances is not None
    freedom = float(np.nanmin(found.freedom[places]) if np.ndim(found.freedom) else found.freedom)
    if np.isinf(freedom):
        return Test(df, statistic, chdtrc(df, statistic), test="Wald χ²")
    if found.covariances.method != "jackknife":
        return _f(df, statistic / df, freedom, "Wald F")
    left = freedom + 1 - df  # Hotelling's
    return _f(df, statistic * left / (df * freedom), left, "Wald F") if left > 0 else Test(df, test="Wald F")


def _wald(found: Coefficients, places: np.ndarray, hypothesis: np.ndarray | None = None) -> float:
    """That these coefficients are zero, or that the `hypothesis` times them is."""
    assert found.covariances is not None
    if not len(places):
        return 0.0
    if len(places) > MOST_TESTED or np.isnan(found.variances[places]).any():
        return np.nan
    values, matrix = found.values[places], found.covariances.take(places).matrix()
    if hypothesis is not None:
        values, matrix = hypothesis @ values, hypothesis @ matrix @ hypothesis.T
    if not np.isfinite(matrix).all() or not (matrix.diagonal() > 0).all():
        return np.nan
    errors = np.sqrt(matrix.diagonal())
    sizes, directions = np.linalg.eigh(matrix / np.outer(errors, errors))
    return np.nan if sizes[0] < 1e-15 * len(sizes) else ((values / errors @ directions) ** 2 / sizes).sum()


def term_tests(found: Coefficients) -> Iterator[tuple[str, Test]]:
    if found.covariances is None:
        raise ModselError(
            "An average, a stack or a penalised fit has no tests of its terms. Take one regression, as result[name]."
        )
    for name, (statistic, df) in found.of_smooths.items():
        yield name, _of_wald(df, statistic, found, slice(None)) if df else Test(0)
    terms: dict[tuple[str, tuple[str, ...]], list[int]] = defaultdict(list)
    for place, role in enumerate(found.each_role):
        if role.term:
            terms[role.formula, role.term].append(place)
    for (formula, term), own in terms.items():
        holding = [one for (part, other), one in terms.items() if part == formula and set(term) < set(other)]
        above = [place for one in holding for place in one]
        df, statistic = _of_dropping(found, own + above)
        df_above, of_above = _of_dropping(found, above)
        name, places = f"{formula}: {':'.join(term)}" if formula else ":".join(term), np.array(own)
        gain = np.maximum(statistic - of_above, 0)
        yield name, _of_wald(df - df_above, gain, found, places) if df > df_above else Test(0)


def _of_dropping(found: Coefficients, columns: list[int]) -> tuple[int, float]:
    """The degrees of freedom and Wald's statistic. Other terms' aliased columns can then make up for part of these."""
    places = np.array(columns, np.intp)
    is_aliased = np.isnan(found.values[places])
    kept, overlaps = places[~is_aliased], np.empty((0, len(found.values))) if found.overlaps is None else found.overlaps
    freed = overlaps[~overlaps[:, places[is_aliased]].any(axis=1)][:, kept]
    if not len(freed := freed[freed.any(axis=1)]):
        return len(kept), _wald(found, kept)
    scales = np.where(freed.any(axis=0), np.abs(freed).max(axis=0), 1)
    freed = freed / scales / np.linalg.norm(freed / scales, axis=1, keepdims=True)
    df = len(kept) - int(np.linalg.matrix_rank(freed, rtol=1e-7))
    if not df or len(kept) > MOST_TESTED:
        return df, np.nan if df else 0.0
    return df, _wald(found, kept, null_space(freed, 1e-7).T / scales)


def _outside(smaller: Span, design: Design, sample: Sample) -> tuple[np.ndarray, np.ndarray] | None:
    """The design's columns that the smaller span lacks, and what is left of each. None if they are too many."""
    numbers, left, start = [np.arange(0)], [np.empty((len(sample), 0))], 0
    for crossing in design.crossings_with_intercept:
        width = design.width_of(crossing)
        if design.are_indicators(crossing) and width > MOST_TESTED / 20:
            indicators = Indicators([design.variables[one] for one, _ in crossing], [full for _, full in crossing], 0)
            codes = indicators.codes(sample)
            if smaller.holds(Span(left[0], cells=(codes + 1) % (width + 1)).probe()[:, None])[0]:
                start += width
                continue
        if width > MOST_TESTED:
            return None
        columns = np.array(design.columns_of(crossing, sample), np.float64).reshape(width, len(sample)).T
        rest = smaller.left_of(columns)
        is_left = np.linalg.norm(rest, axis=0) > 1e-10 * np.linalg.norm(columns, axis=0)
        numbers.append(start + np.flatnonzero(is_left))
        left.append(rest[:, is_left])
        start += width
    return np.concatenate(numbers), np.hstack(left)


def wald_of_pair(smaller: Setting, larger: Setting, found: Coefficients, df: int, sample: Sample) -> Test:
    """`found` are the larger's."""
    places, hypotheses, roles = [np.arange(0)], [np.empty((0, 0))], found.each_role
    has_cuts = formulas_of(larger)[UNNAMED].intercept and bool(
        roles[0].term
    )  # which come last, in the intercept's place
    for part, formula in formulas_of(larger).items():
        if not (prefixes := dict.fromkeys(role.prefix for role in roles if role.formula == part and role.term)):
            continue
        design, span = Design.of(formula, sample), Span.of(Design.of(formulas_of(smaller)[part], sample), sample)
        if (outside := _outside(span, design, sample)) is None:
            return Test(df, test="Wald F")
        rank = Span.of(design, sample).rank - span.rank
        for prefix in prefixes:  # one for each class
            own = np.flatnonzero([(role.formula, role.prefix) == (part, prefix) for role in roles])
            own = own[outside[0] - int(has_cuts)]
            is_kept = ~np.isnan(found.values[own])
            lengths = np.linalg.norm(left := outside[1][:, is_kept], axis=0)
            places.append(own[is_kept])
            hypotheses.append(np.linalg.svd(left / lengths, full_matrices=False)[2][:rank] * lengths)
    hypothesis, every = block_diag(*hypotheses), np.concatenate(places)
    if len(hypothesis) != df:  # it also frees a parameter that is no coefficient
        return Test(df, test="Wald F")
    return _of_wald(df, _wald(found, every, hypothesis), found, every)


def of_pair(
    settings: tuple[Setting, Setting],
    evidence: tuple[Evidence, Evidence],
    edges: int,
    fit: Callable[[], Fitted],
    sample: Sample,
) -> Test:
    """The smaller comes first in each pair, and `fit` gives the larger's."""
    smaller, larger = settings
    df = round(evidence[1].k - evidence[0].k)
    gain, family = np.maximum(evidence[1].loglik - evidence[0].loglik, 0), larger.family
    if larger.formula.random and not family.is_quasi:
        return likelihood_ratio(df, gain, edges)
    if larger.formula.random or is_robust(sample.weights_type, units_of(larger, sample)):
        return Test(df, test="Wald F") if edges else wald_of_pair(smaller, larger, fit().coefficients(), df, sample)
    if family.is_least_squares:
        residual = sample.n - (evidence[1].k - 1)
        return _f(df, np.expm1(2 * gain / sample.n) * residual / df, residual, "F")
    if family.is_quasi:
        return _f(df, 2 * gain / df / fit().parameters()["dispersion"], sample.n - evidence[1].k, "F")
    return likelihood_ratio(df, gain, edges)
