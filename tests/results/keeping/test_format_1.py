"""Files that format 1 wrote must open in every later version, and answer as they did."""

import json

import numpy as np
import pytest

from modsel import load
from modsel.formula.loader import TRANSFORMS
from modsel.models.catalogue import KINDS
from tests.results.keeping.cases import USING
from tests.results.keeping.freeze import FOLDER, new_rows, numbers

FILES = sorted(FOLDER.glob("*.json"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_frozen_file_answers_as_it_did(path):
    found = numbers(load(path, USING), new_rows())
    for name, expected in json.loads(path.with_suffix(".answers").read_text()).items():
        if expected is not None:
            np.testing.assert_allclose(found[name], expected, rtol=1e-7, atol=1e-10, err_msg=name)


def test_every_kind_is_frozen():
    text = "".join(path.read_text() for path in FILES).replace('": "', '":"')
    assert [kind for kind in [*KINDS, *TRANSFORMS, "isotonic", "platt"] if f'"kind":"{kind}"' not in text] == []
