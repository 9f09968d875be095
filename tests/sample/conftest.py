import pytest

from tests.formula.fitting import simulated


@pytest.fixture
def data():
    return simulated()
