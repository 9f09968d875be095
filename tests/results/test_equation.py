import re

import numpy as np
import pytest
from sklearn.linear_model import PoissonRegressor

from modsel import ModselError, compare, estimator
from tests.results.keeping.cases import CASES, DATA, fit_of, rows
from tests.results.reading import Reader

NEW = rows(120, seed=2).assign(day=lambda d: d["day"].dt.as_unit("s"))
IN_WORDS = {"product of bases", "contrasts", "methods", "mixed and smeared", "stack", "stack of classes"}
IN_WORDS |= {"own function", "estimator"}


def read(fit, frame=NEW):
    text = fit.equation()
    reader = Reader(text, frame.assign(day=frame["day"].astype("int64") / 86400))
    found = fit.predict(frame)
    if found.ndim == 2:
        return np.column_stack([reader[f"P[{label}]"] for label in found]), found
    return reader[re.search(r"(?m)^(P|[PE]\(.+?\)) (=|is linear)", text)[1]] * np.ones(len(frame)), found


@pytest.mark.parametrize("name", [name for name in CASES if name not in IN_WORDS])
def test_a_reader_gets_the_predictions_from_the_text(name):
    np.testing.assert_allclose(*read(fit_of(name)), rtol=1e-6, atol=1e-7)


def test_a_reader_gets_contrasts_from_their_tables():
    np.testing.assert_allclose(*read(compare("y ~ C(g, Sum) * x + ordered(times)", DATA, cv=None).chosen), rtol=1e-7)


def test_a_stack_of_classes_mixes_each_class():
    fit = fit_of("stack of classes")
    reader = Reader(fit.equation(), NEW)
    shares = re.findall(r"([\d.]+) \* (model\d)\n", fit.equation())
    for label, chances in fit.predict(NEW).items():
        np.testing.assert_allclose(sum(float(share) * reader[f"{own}[{label}]"] for share, own in shares), chances)


def test_the_layout():
    frame = DATA.assign(y=1 - 2 * DATA["x"] + 0.5 * (DATA["x"] > DATA["x"].median()) + 1e-9 * DATA["z"])
    assert compare("y ~ x + I(x > median(x))", frame, cv=None).chosen.equation(3).splitlines()[:4] == [
        "E(y) = eta",
        "eta = 1",
        "    - 2 * x",
        "    + 0.5 * I(x > median(x))[T.True]",
    ]


def test_what_rows_are_compared_with_is_never_rounded():
    fit = compare("event ~ I(x / 3 > median(x / 3))", DATA, cv=3, costs={"fn": 2, "fp": 1}).chosen
    assert f"median(x / 3) = {(DATA['x'] / 3).median().item()!r}" in fit.equation(2)
    assert f">= {fit.threshold!r}" in fit.equation(2)


def test_an_estimator_is_a_function_of_its_columns():
    spec = estimator(PoissonRegressor(), "count ~ x + scale(z) + offset(log(exposure))")
    text = compare(spec, DATA, cv=2).chosen.equation()
    assert text.startswith("E(count) = estimator(x, scale(z)) * exp(offset(log(exposure)))")
    assert "PoissonRegressor" in text and "scale(z) = (z" in text


@pytest.mark.parametrize("digits", [0, 18, 2.5])
def test_digits_are_checked(digits):
    with pytest.raises(ModselError, match="digits"):
        fit_of("line").equation(digits)
