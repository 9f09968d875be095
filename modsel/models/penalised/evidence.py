"""What criteria need of a penalised fit: its likelihood without the penalty, and its degrees of freedom."""

from dataclasses import replace

import numpy as np

from modsel.algebra.penalties.losses import chances
from modsel.models.families.single import single
from modsel.models.families.weights import FRACTIONAL
from modsel.models.findings import Evidence
from modsel.models.penalised.fitted import Path
from modsel.models.penalised.inputs import Inputs
from modsel.models.regression.solved import explained, on_table_scale
from modsel.notes import Note

_TOO_WIDE = Note("as many columns as rows, so no criteria")


def k_of(inputs: Inputs, path: Path, step: int) -> float:
    return path.freedom[step] + int(inputs.setting.family.has_dispersion)


def evidence_of(inputs: Inputs, path: Path, step: int, eta: np.ndarray) -> Evidence:
    """`eta` is that of the training rows, shaped (classes, rows)."""
    member, k, problems = inputs.member, k_of(inputs, path, step), path.problems_at(step)
    weights, further = member.likelihood_weights, {"penalty": path.penalties[step]}
    if not path.converged[step]:
        return Evidence(k, problems=problems, further=further)
    if path.design.width >= inputs.sample.n:
        return Evidence(k, problems=[*problems, _TOO_WIDE], further=further)
    if not (member.family.is_quasi or weights.give_a_distribution(member.family.kind, inputs.sample)):
        return Evidence(k, problems=[*problems, FRACTIONAL], further=further)
    if member.family.kind.has_classes:
        loglik = weights.copies @ np.log(chances(eta)[member.y.astype(np.intp), np.arange(len(member.y))])
        return Evidence(k, loglik, problems=problems, further=further)

    family = single(member.family)
    deviance = inputs.weights @ family.deviance(member.y, eta[0], ())
    if step == len(path.penalties) - 1:  # a larger penalty would pass its own misfit for overdispersion
        problems = [*problems, *family.problems(member.y, eta[0], weights, (), round(k))]
    found = Evidence(k, family.loglik(member.y, family.mean(eta[0]), weights, deviance, ()), problems=problems)
    if member.response.transform is not None:
        found = on_table_scale(found, member)
    elif family.is_least_squares:
        found = explained(found, member, deviance / inputs.weights.sum(), path.freedom[step])
    return replace(found, further=further)
