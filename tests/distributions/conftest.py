import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet():
    """As every public call has it."""
    with np.errstate(all="ignore"):
        yield
