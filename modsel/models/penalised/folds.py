"""A penalised regression's path in every fold, with many folds solved at once.

Unlike least squares, a penalty depends on the columns and not just on their span. A fold that lacks a level has only
some of the whole design's columns, and shares the work with the rest barred. One that learns its terms is solved alone.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.membership import Membership
from modsel.distributions.base import count_undefined
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.findings import Detail
from modsel.models.penalised.fitted import Path
from modsel.models.penalised.inputs import Inputs, Problems


def chunks_of_folds(candidate: Any, inputs: Inputs, membership: Membership) -> list[slice]:
    """Those to solve together."""
    size, n = inputs.rows.classes * inputs.rows.x.shape[1], membership.n
    width = candidate.problems_in_a_fit * max(n, size * max(100, min(size, 2 * n)))
    return [] if inputs.member.design.learned else list(chunks(membership.count, width, 4 * BATCH))


def solved_together(candidate: Any, inputs: Inputs, training: np.ndarray, details: list[Detail]) -> list[Path]:
    """For each mask of `training` rows, in its own detail. Without given penalties, the first's grid serves all."""
    whole, sample, first = inputs.member.design, inputs.sample, int(inputs.member.has_intercept)
    rows = [np.flatnonzero(mask) for mask in training]
    designs = [
        Design.of(whole.formula, sample.take(own)) if whole.levels_outside(own, sample) else whole for own in rows
    ]
    allowed = np.ones((len(training), len(inputs.shifts)), bool)
    for mask, design in zip(allowed, designs, strict=True):
        if design is not whole:
            mask[1:] = list(map(set(design.parts).__contains__, whole.parts[first:]))
    least = Detail.DISTRIBUTION if inputs.setting.family.is_least_squares else Detail.INFERENCE  # to need k
    problems = Problems(training.astype(float), allowed, np.zeros(len(rows), int), np.array(details) >= least)
    found, paths = candidate.solve(inputs, problems), []
    for number, (design, kept) in enumerate(zip(designs, allowed, strict=True)):
        path = Path.of(inputs, found, number, rows[number], details[number])
        if design is not whole:
            path = replace(path, design=design, shifts=path.shifts[kept], coefficients=path.coefficients[..., kept])
        paths.append(path)
    return paths


def fold_paths(candidate: Any, inputs: Inputs, membership: Membership, detail: Detail) -> dict[int, Path]:
    """By fold, leaving out any that a refit will find the fault of."""
    sample = inputs.sample
    paths = dict(sample.memos.get((candidate.key, membership, detail), {}))
    for folds in chunks_of_folds(candidate, inputs, membership):
        with suppress(ModselError):
            if folds.start not in paths:
                training = membership.training(folds)
                paths |= enumerate(solved_together(candidate, inputs, training, [detail] * len(training)), folds.start)
    if inputs.member.design.learned:
        for fold in range(membership.count):
            with suppress(ModselError):
                path = candidate.path(sample.take(membership.train(fold)), detail)
                if not count_undefined(path.etas(slice(None), sample.take(membership.test(fold))).ravel()):
                    paths[fold] = path
    return paths
