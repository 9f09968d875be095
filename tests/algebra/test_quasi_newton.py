import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from modsel.algebra.quasi_newton import descend, lowest


@pytest.fixture(autouse=True)
def quiet():
    with np.errstate(all="ignore"):
        yield


def test_each_problem_reaches_its_own_minimum():
    shifts = np.array([[0, 0], [3, -1], [-2, 5]])

    def objective(points, slots):
        own = points - shifts[slots % 3]
        return rosen(own.T), np.array([rosen_der(one) for one in own])

    minima, is_alone = lowest(objective, np.arange(3), 3, np.array([[0.0, 0], [2, 2]]))
    assert minima.converged.all() and is_alone.all() and minima.points == pytest.approx(shifts + 1, abs=1e-5)


def test_a_saddle_is_left_and_the_lower_minimum_wins():
    def objective(points, slots):
        x = points[:, 0]
        return x**4 - 2 * x**2 + x**3 / 3, (4 * x**3 - 4 * x + x**2)[:, None]

    assert descend(objective, np.array([0]), np.zeros((1, 1)), np.ones((1, 1, 1))).points[0] == 0
    assert lowest(objective, np.array([0]), 1, np.zeros((1, 1)))[0].values[0] < -0.5
    minima, is_alone = lowest(objective, np.array([0]), 1, np.array([[1.0], [-1.0]]))
    assert minima.points[0, 0] == pytest.approx((-1 - 65**0.5) / 8) and not is_alone[0]
