"""The restricted deviance in any family, by Laplace's approximation, and its lowest minimum.

This is the deviance of `mixed/laplace.py`, with every coefficient an effect, and the lines' without a penalty. A point
holds rho, and then the likelihood's other parameters. The curvature G now depends on the coefficients, which adds t'b
to the deviance of `restricted.py`, for t = X'(h' x'Vx).

With G and t held still, what is left is least squares, on the right side r = (G + S) b - t / 2. That working model
costs no rows. It gives the start, the first Hessian and the rivals, and the true deviance decides.

Where the wiggles can separate classes, the deviance falls without end as the penalty does. A descent stops once every
row is all but certain, and any true minimum is preferred to it.
"""

from dataclasses import dataclass

import numpy as np

from modsel.algebra.grams import weighted
from modsel.algebra.mixed.laplace import RowLikelihood, slopes_in_others
from modsel.algebra.quasi_newton import descend
from modsel.algebra.smoothness.restricted import Penalties, Restricted, Terms, lowest
from modsel.algebra.stack import Stack, misfits, modes, some_of

_ROUGH_ROUNDS = 3
_NUDGE = 1e-3
_CERTAIN = 0.1  # a misfit of classes
_RUN_OFF = 1e100  # stands for the deviance there


@dataclass(frozen=True, eq=False)
class _Last:
    """Each fit's last maximum, from which its next is sought."""

    points: np.ndarray
    coefficients: np.ndarray
    pulls: np.ndarray
    grams: np.ndarray
    right: np.ndarray


class ApproximatedReml:
    def __init__(
        self,
        stack: Stack,
        likelihood: RowLikelihood,
        shapes: np.ndarray,
        coefficients: np.ndarray,
        parameters: np.ndarray,
        ridge: float,
        has_classes: bool,
    ) -> None:
        """It starts from the `coefficients` and `parameters` of a fit without wiggles."""
        self.stack, self.likelihood, self.size = stack, likelihood, shapes.shape[1]
        self.least_misfit, self.are_certain = _CERTAIN if has_classes else -np.inf, np.zeros(len(shapes), bool)
        self.every, (count, width) = np.arange(len(shapes)), coefficients.shape
        grams, slopes = self._quadratic(coefficients, parameters)
        self.penalties = Penalties.of(shapes, grams, ridge)
        self.last = _Last(
            np.hstack([np.zeros((count, self.size)), parameters]),
            coefficients.copy(),
            np.zeros((count, self.size, width)),
            grams,
            slopes + (grams @ coefficients[..., None])[..., 0],
        )

    def _quadratic(self, coefficients: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature, without any part that bends upwards, and the slopes."""
        stack, etas = self.stack, self.stack.etas(coefficients, self.every)
        scores, curvatures = self.likelihood.derivatives(etas, self.likelihood.others(parameters))
        weights = weighted(np.broadcast_to(curvatures, etas.shape), stack.copies).clip(0)
        return stack.grams(weights, self.every), stack.projected(weighted(scores, stack.copies), self.every)

    @property
    def working(self) -> Restricted:
        return Restricted(self.penalties, self.last.grams, self.last.right, np.zeros(len(self.every)), None)

    def _roughly(self) -> None:
        """Take turns between rho in the working model and a step of the coefficients."""
        last, rho, parameters = self.last, self.last.points[:, : self.size], self.last.points[:, self.size :]
        for number in range(_ROUGH_ROUNDS):
            if number:
                last.grams[:], slopes = self._quadratic(last.coefficients, parameters)
                last.right[:] = slopes + (last.grams @ last.coefficients[..., None])[..., 0]
            # One that an early round took for a line may not be.
            rho[:] = self.working.descend(np.where(rho < self.penalties.highest, rho, 0), self.every, 1e-2)[0]
            penalties = self.penalties.at(rho, self.every)
            step = modes(
                self.stack, self.likelihood, self.every, parameters, penalties, last.coefficients, last.grams, 1
            )
            last.coefficients[:] = np.where(np.isfinite(step.coefficients), step.coefficients, last.coefficients)

    def __call__(self, points: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deviances and their gradients. No fit may be given twice."""
        stack, likelihood, last = self.stack, self.likelihood, self.last
        rho, parameters = self.penalties.bounded(points[:, : self.size], which), points[:, self.size :]
        each, changes = self.penalties.each(rho, which), rho - last.points[which, : self.size]
        penalties = each.sum(axis=1) + self.penalties.ridges[which]
        is_close = np.abs(changes).max(axis=1, keepdims=True, initial=0) < 0.5
        start = last.coefficients[which] - is_close * (changes[:, None] @ last.pulls[which])[:, 0]
        found = modes(stack, likelihood, which, parameters, penalties, start, last.grams[which])

        copies, others, before = (
            stack.copies[some_of(which)],
            likelihood.others(parameters),
            found.coefficients - found.steps,
        )
        variances = stack.variances(found.inverses, which)
        rises = stack.projected(weighted(likelihood.bend(found.etas, others) * variances, copies), which)  # t
        terms = Terms(each, found.coefficients, found.inverses)
        misfit = misfits(stack, likelihood, found.etas, parameters, some_of(which))
        values, self.are_certain[which] = misfit + (penalties * before**2).sum(axis=1), misfit < self.least_misfit
        values += found.logdets + (rises * found.steps).sum(axis=1) - terms.logdets
        in_rho = terms.derivatives(np.ones(len(which)), None)[0] - (terms.pulls @ rises[..., None])[..., 0]
        gradients = [in_rho * ((rho == points[:, : self.size]) & (rho < self.penalties.highest[which]))]
        if others:
            echoes = stack.moves((found.inverses @ rises[..., None])[..., 0], which)
            gradients += slopes_in_others(likelihood, found.etas, others, copies, variances, echoes)

        is_found = np.isfinite(values)
        right = (found.grams @ found.coefficients[..., None])[..., 0] + penalties * found.coefficients - rises / 2
        state = np.hstack([rho, parameters]), found.coefficients, terms.pulls, found.grams, right
        for own, new in zip(vars(last).values(), state, strict=True):
            own[which[is_found]] = new[is_found]
        return values, np.hstack(gradients) * ~self.are_certain[which, None]

    def hessians(self, points: np.ndarray, which: np.ndarray, gradients: np.ndarray, first: int) -> np.ndarray:
        """By differences from the `first` entry of a point on, and before it from the working model."""
        working, size = self.working, self.size
        _, terms, sums = working.solved(self.penalties.bounded(points[:, :size], which), which)
        hessians = np.zeros((*points.shape, points.shape[1]))
        hessians[:, :size, :size] = working.derivatives(terms, sums, which)[1]
        for number in range(first, points.shape[1]):
            nudged = self(points - _NUDGE * np.eye(points.shape[1])[number], which)[1]
            hessians[:, number] = hessians[:, :, number] = (gradients - nudged) / _NUDGE
        return np.nan_to_num(hessians, posinf=0, neginf=0)

    def _descend(self, start: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def steer(points: np.ndarray, slots: np.ndarray, gradients: np.ndarray) -> np.ndarray:
            """No step along any direction is longer than 2."""
            sizes, directions = np.linalg.eigh(self.hessians(points, slots, gradients, self.size))
            sizes = np.maximum(np.abs(sizes), np.abs(np.einsum("fc,fcd->fd", gradients, directions)) / 2)
            return (directions / sizes.clip(1e-7)[:, None]) @ directions.swapaxes(1, 2)

        found = descend(self, which, start, None, steer, least_gain=1e-7)
        found.points[:, : self.size] = self.penalties.bounded(found.points[:, : self.size], which)
        return found.points, np.where(
            self.are_certain[which], _RUN_OFF, np.where(found.converged, found.values, np.inf)
        )

    def _rivals(self, points: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.working.rivals(points[:, : self.size], which)

    def lowest(self) -> tuple[np.ndarray, ...]:
        """The points, the coefficients there, whether they converged, and whether they separate the classes."""
        self._roughly()
        points, values = lowest(self._descend, self._rivals, self.last.points.copy(), self.every)
        penalties, last = self.penalties.at(points[:, : self.size], self.every), self.last
        found = modes(
            self.stack, self.likelihood, self.every, points[:, self.size :], penalties, last.coefficients, last.grams
        )
        return points, found.coefficients, np.isfinite(values + found.logdets), values == _RUN_OFF
