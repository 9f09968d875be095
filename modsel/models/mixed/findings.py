"""What a mixed model's fit to all rows says: its evidence, its variances and its coefficients."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from modsel.algebra.mixed.layout import Rows
from modsel.formula.groupings import Varying
from modsel.models.families.weights import FRACTIONAL
from modsel.models.findings import Coefficients, Evidence
from modsel.models.mixed.errors import Errors
from modsel.models.mixed.predicted import of_new_groups
from modsel.models.mixed.problem import Problem
from modsel.models.regression import curves
from modsel.models.regression.covariance import Covariance, Mapped
from modsel.models.regression.fitted import coefficients_of
from modsel.models.regression.solved import on_table_scale
from modsel.notes import Note


def problems(problem: Problem) -> list[Note]:
    if problem.whole.minimum.converged[0]:
        return problem.problems()
    return [*problem.problems(), Note("did not converge")]


def evidence(problem: Problem) -> Evidence:
    estimates, member = problem.whole.estimates, problem.member
    if not problem.whole.minimum.converged[0]:
        return Evidence(problem.k, problems=problems(problem))
    covariances = [covariance[0] for covariance in estimates.covariances]
    notes = [note for one, own in zip(problem.varying, covariances, strict=True) for note in _singularities(one, own)]
    notes += problem.remarks()
    if problem.wiggles is not None and covariances:
        notes += curves.notes(member.design, problem.main.span.kept, _freedom(problem, problem.errors(estimates, 0)))
    loglik = problem.loglik()
    if np.isnan(loglik) and problem.is_regular:
        notes.append(FRACTIONAL)
    found = Evidence(problem.k, loglik, problems=list(dict.fromkeys([*problems(problem), *notes])))
    if member.response.transform is not None:
        return on_table_scale(found, member)
    return replace(found, further=_explained(problem, covariances)) if covariances else found


def _explained(problem: Problem, covariances: list[np.ndarray]) -> dict[str, float]:
    """Nakagawa and Schielzeth's R², with Johnson's mean variance for slopes."""
    fixed, copies = problem.x @ problem.whole.estimates.coordinates[0], problem.member.likelihood_weights.copies
    if problem.wiggles is not None:
        fixed = fixed + problem.wiggles @ problem.whole.estimates.effects[0, problem.layout.parts[-1]]
    columns = [one.columns(problem.sample) for one in problem.varying]
    random = np.average(of_new_groups(columns, covariances, [np.ones(len(fixed))] * len(columns)), weights=copies)
    of_fixed = np.average((fixed - np.average(fixed, weights=copies)) ** 2, weights=copies)
    total = of_fixed + random + problem.noise()
    return {"r2_marginal": of_fixed / total, "r2_conditional": (of_fixed + random) / total}


def _singularities(varying: Varying, covariance: np.ndarray) -> list[Note]:
    notes, group = [], varying.grouping.name
    for block in varying.blocks:
        names, rank = varying.names[block], np.linalg.matrix_rank(covariance[block, block], hermitian=True)
        if not rank:
            notes.append(Note(f"singular fit: no variance of {' or '.join(names)} by {group}"))
        elif rank < len(names):
            how = "have a correlation of ±1" if len(names) == 2 else "are linearly dependent"
            notes.append(Note(f"singular fit: the effects of {' and '.join(names)} by {group} {how}"))
    return notes


@np.errstate(invalid="ignore")  # an effect without variance has no correlation
def variance_parameters(varying: Varying, covariance: np.ndarray) -> dict[str, float]:
    """Standard deviations and correlations, of the effects of the columns as they are."""
    covariance = varying.whitening @ covariance @ varying.whitening.T
    group, names = varying.grouping.name, varying.names
    sds = np.sqrt(covariance.diagonal().clip(0))
    found = {f"sd({name} | {group})": sd for name, sd in zip(names, sds, strict=True)}
    for block in varying.blocks:
        for one, other in combinations(range(block.start, block.stop), 2):
            correlation = np.clip(covariance[one, other] / (sds[one] * sds[other]), -1, 1)
            found[f"cor({names[one]}, {names[other]} | {group})"] = correlation
    return found


def _freedom(problem: Problem, errors: Errors) -> np.ndarray:
    """Each wiggle's effective degrees of freedom: the share of its variance that the rows remove."""
    layout, q = problem.layout, problem.layout.shapes[-1][0]
    values = np.eye(q, layout.rows.places.shape[1], layout.rows.places.shape[1] - q)
    rows, x = Rows(layout.rows.places[:1].repeat(q, axis=0), values), np.zeros((q, len(errors.of_coordinates)))
    prior = errors.scale * problem.whole.estimates.modes.elimination.roots[-1][0].diagonal() ** 2
    return np.nan_to_num(1 - (errors.from_effects(rows) + errors.from_coefficients(x, rows)) / prior).clip(0, 1)


def curve_parameters(problem: Problem, errors: Errors) -> dict[str, float]:
    freedom = np.empty(0) if problem.wiggles is None else _freedom(problem, errors)
    return curves.parameters(problem.member.design, problem.main.span.kept, freedom)


def coefficients(problem: Problem, errors: Errors) -> Coefficients:
    fixed = problem.main
    mapping, kept = fixed.to_coefficients, fixed.span.kept
    values, variances, freedom = np.full((3, problem.member.design.width), np.nan)
    values[kept] = mapping @ problem.whole.estimates.coordinates[0]
    values[kept[:1]] += fixed.level
    covariance = Covariance(np.eye(len(kept)), errors.of_coordinates)
    variances[kept] = covariance.variances(mapping)
    freedom[kept] = problem.freedom_of_coefficients(mapping)
    return coefficients_of(fixed, values, variances, freedom, Mapped.of(covariance, mapping, kept, len(values)))
