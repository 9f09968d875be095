"""The engine of a mixed model: every fold is solved again, variances and all, and many at once.

A fold starts at the fit to all rows, with its Hessian. Held-out rows helped to make that start, so it is trusted only
where it cannot have chosen between two maxima: every start agreed on all rows, the groupings have many levels, and the
fold has stayed close. Any other fold climbs from all the starts that its own fit would.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.grams import gram
from modsel.algebra.least_squares import solve_where_stable
from modsel.algebra.membership import Membership
from modsel.algebra.mixed.layout import Rows
from modsel.algebra.mixed.objective import Deviance
from modsel.algebra.quasi_newton import ONLY, Minima, descend, lowest, verified
from modsel.distributions.base import Distribution, Point
from modsel.errors import ModselError
from modsel.models.engine import Engine, FoldFits
from modsel.models.findings import Detail, Evidence
from modsel.models.mixed import findings
from modsel.models.mixed.fitted_joint import fitted
from modsel.models.mixed.linear import minimise_together
from modsel.models.mixed.predicted import Unknowns, of_new_groups, predicted, residual_moments
from modsel.models.mixed.problem import Estimates, Problem
from modsel.models.regression.folds import precisions_by_cell
from modsel.models.regression.scatter import Scatter
from modsel.sample.rows import Sample

_MANY_LEVELS = 15
_FAR = 12  # a fall in deviance from the start, beyond one for each parameter


def engines(candidates: Mapping[int, Any], sample: Sample, failures: dict[int, str]) -> Iterator[MixedEngine]:
    problems = {}
    for number, candidate in candidates.items():
        try:
            problems[number] = candidate.problem(sample)
        except ModselError as error:
            failures[number] = str(error)
    minimise_together(problems.values())
    for number, problem in problems.items():
        try:
            engine = MixedEngine(number, problem)
        except ModselError as error:
            failures[number] = str(error)
        else:
            yield engine


def from_the_whole(problem: Problem, deviance: Deviance, live: np.ndarray, fewest_levels: np.ndarray) -> Minima:
    """The minima of the `live` ones among the deviance's problems."""
    start, rise = problem.start_of_folds
    minima = start.take(np.zeros(len(live), int))
    is_trusted = problem.whole.is_alone & (fewest_levels[live] >= _MANY_LEVELS)
    if len(near := np.flatnonzero(is_trusted)):
        minima.put(near, descend(deviance, live[near], minima.points[near], minima.inverses[near]))
        doubtful = near[problem.are_on_boundary(minima.points[near])]
        minima.put(doubtful, verified(deviance, live[doubtful], minima.take(doubtful)))
        is_trusted &= minima.converged & (minima.falls < rise + _FAR + minima.points.shape[1])
    if len(rest := np.flatnonzero(~is_trusted)):
        minima.put(rest, lowest(deviance, live[rest], deviance.count, problem.starts())[0])
    return minima


class MixedEngine(Engine):
    """It has one member."""

    def __init__(self, number: int, problem: Problem) -> None:
        self.numbers, self.problem = [number], problem
        _ = problem.whole  # so that a failure is known at once

    def k(self, member: int) -> float:
        return self.problem.k

    def evidence(self, member: int) -> Evidence:
        return findings.evidence(self.problem)

    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        problem = self.problem
        if (
            detail is Detail.MEANS
            and problem.setting.family.is_least_squares
            and not problem.setting.response.transform
        ):
            yield Point(problem.eta())
        else:
            yield fitted(problem, detail).predict(problem.sample)

    def cross(self, membership: Membership, detail: Detail) -> FoldFits | None:
        problem = self.problem
        is_fixed = problem.member.design.has_fixed_span and all(one.has_fixed_form for one in problem.varying)
        return MixedFolds(problem, membership, detail) if is_fixed and problem.can_serve_folds else None


class MixedFolds(FoldFits):
    """Effects can outnumber a fold's rows, so what is kept is by cell."""

    def __init__(self, problem: Problem, membership: Membership, detail: Detail) -> None:
        self.problem, self.membership, self.detail = problem, membership, detail
        setting, count, cells = problem.setting, membership.count, membership.ids.size
        self.transform = setting.response.transform
        self.has_errors = setting.family.is_least_squares and (detail > Detail.MEANS or self.transform is not None)
        self.columns = np.split(problem.layout.rows.values, np.cumsum([q for q, _ in problem.layout.shapes])[:-1], 1)
        self.sound = np.zeros((1, count), bool)
        self.eta, self.of_new = np.zeros((2, cells))
        self.of_known, self.of_coefficients, self.freedom = np.ones((3, cells if self.has_errors else 0))
        self.dispersion = np.ones(count)
        self.extras = [np.full(cells, own[0]) for own in problem.extras_of(problem.whole.estimates, ONLY, ONLY)]
        self.moments = np.ones((0 if self.transform is None else len(self.transform.moments(np.zeros(1))), count))

        by_rows = membership.kept is not None or self.transform is not None or not setting.family.is_least_squares
        width = max(problem.layout.entries, problem.layout.size * (problem.x.shape[1] + 1))
        if by_rows:
            width = max(width, membership.n)
        for folds in chunks(count, max(width, 4 * membership.cells.sizes.max()), BATCH):
            self._solve(folds)

    def _keep_every_direction(self, folds: slice) -> np.ndarray:
        """A fold that loses a column, as when a level is absent, has a design of its own."""
        problem, weights = self.problem, self.problem.main.pool.weights
        blocks = [own[:, block] for one, own in zip(problem.varying, self.columns, strict=True) for block in one.blocks]
        for one, own in zip(problem.varying, self.columns, strict=True):
            terms = np.split(own, np.cumsum([len(design.parts) for design in one.designs])[:-1], axis=1)
            blocks += [term for term, design in zip(terms, one.designs, strict=True) if design.with_levels]
        stable = np.ones(folds.stop - folds.start, bool)
        for x in (x for x in (problem.x, *blocks) if x.size and np.ptp(x[:, -1])):
            grams = self.membership.grams(np.ascontiguousarray(x), weights, gram(x, weights), folds)
            stable &= solve_where_stable(grams, np.empty((1, x.shape[1], 0)))[1]
        return stable

    def _known(self, folds: slice) -> list[np.ndarray]:
        """By grouping, which levels each fold trains on."""
        rows, owners = self.membership.held_or_kept(folds)
        count, known = folds.stop - folds.start, []
        for codes, levels in zip(self.problem.codes, self.problem.levels, strict=True):
            sizes = np.bincount(owners * levels + codes[rows], minlength=count * levels).reshape(count, levels)
            known.append(sizes < np.bincount(codes) if self.membership.kept is None else sizes > 0)
        return known

    def _solve(self, folds: slice) -> None:
        problem, known = self.problem, self._known(folds)
        live = np.flatnonzero(self._keep_every_direction(folds) & problem.keep_their_maximum(self.membership, folds))
        if not len(live):
            return
        deviance, levels = problem.deviance(self.membership, folds), [own.sum(axis=1) for own in known]
        minima = problem.settled(deviance, live, from_the_whole(problem, deviance, live, np.min(levels, axis=0)))
        live, points = live[minima.converged], minima.points[minima.converged]
        if not len(live):
            return
        estimates, numbers = problem.estimates(deviance, problem.snapped(points), live), folds.start + live
        self.sound[0, numbers] = np.isfinite(estimates.modes.deviance)
        self.dispersion[numbers] = estimates.dispersion
        self._predict(numbers, estimates, [own[live] for own in known])

    def _predict(self, folds: np.ndarray, estimates: Estimates, known: list[np.ndarray]) -> None:
        problem, by_fold = self.problem, [self.membership.cells.of(fold) for fold in folds]
        cells, fits = np.concatenate(by_fold), np.arange(len(folds)).repeat(self.membership.cells.sizes[folds])
        rows = self.membership.rows_of(cells)
        x, z = problem.x.take(rows, axis=0), problem.layout.rows.take(rows)
        eta = np.einsum("rc,rc->r", x, estimates.coordinates.take(fits, axis=0)) + problem.main.level
        eta += np.einsum("re,re->r", estimates.effects.take(z.places + problem.layout.size * fits[:, None]), z.values)
        self.eta[cells] = eta if problem.member.offset is None else eta + problem.member.offset[rows]
        for own, values in zip(self.extras, problem.extras_of(estimates, fits, rows), strict=True):
            own[cells] = values

        are_new = [~own[fits, codes[rows]] for own, codes in zip(known, problem.codes, strict=True)]
        if any(is_new.any() for is_new in are_new):
            covariances = [covariance[fits] for covariance in estimates.covariances]
            self.of_new[cells] = of_new_groups([own[rows] for own in self.columns], covariances, are_new)
            z = Rows(z.places, z.values * ~np.column_stack(are_new).repeat([q for q, _ in problem.layout.shapes], 1))
        ends = np.cumsum(self.membership.cells.sizes[folds])
        if self.has_errors:
            for fit, own in enumerate(by_fold):
                errors, some = problem.errors(estimates, fit), slice(ends[fit] - len(own), ends[fit])
                freedom = problem.freedom(self._training_size(folds[fit]), [levels[fit].sum() for levels in known])
                self.freedom[own] = freedom.of_rows([is_new[some] for is_new in are_new])
                self.of_known[own] = errors.from_effects(z.take(some))
                self.of_coefficients[own] = errors.from_coefficients(x[some], z.take(some))
        if self.transform is not None:
            self._smear(folds, estimates)

    def _training_size(self, fold: int) -> float:
        train, counts = self.membership.train(fold), self.problem.sample.counts
        return len(train) if counts is None else counts[train].sum()

    def _smear(self, folds: np.ndarray, estimates: Estimates) -> None:
        problem, weights = self.problem, self.problem.member.likelihood_weights
        assert self.transform is not None
        fitted = estimates.coordinates @ problem.x.T + problem.layout.spread(estimates.effects) + problem.main.level
        for fold, residuals in zip(folds, problem.member.target - fitted, strict=True):
            train = self.membership.train(fold)
            expected = self.dispersion[fold] * np.average(1 / weights.precisions[train], weights=weights.copies[train])
            self.moments[:, fold] = residual_moments(self.transform, residuals[train], weights.copies[train], expected)

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        cells = slice(repeats.start * membership.n, repeats.stop * membership.n)
        is_whole = self.detail > Detail.MEANS
        scatter = Scatter(list(self.moments), (), self.dispersion if is_whole else None).by_cell(membership.ids.ravel())
        scatter = replace(scatter, extras=[own[cells] for own in self.extras])
        precisions = precisions_by_cell(self.problem.member, membership) if is_whole else None
        unknowns = Unknowns(self.of_new[cells], self.of_known[cells], self.of_coefficients[cells], self.freedom[cells])
        yield predicted(self.problem.setting, self.eta[cells], scatter, unknowns, precisions)
