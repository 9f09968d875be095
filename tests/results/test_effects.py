import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from modsel import ModselError, compare, estimator, subsets
from tests.models.examples import TESTED

TYPICAL = {"x": TESTED["x"].quantile(0.5, "lower"), "z": TESTED["z"].quantile(0.5, "lower"), "f": TESTED["f"].mode()[0]}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("event ~ x * f + z", {}),
        ("y ~ s(x) + z", {}),
        ("event ~ x + z + (1 | site)", {}),
        (subsets("y ~ x + z + f"), {"rule": "average"}),
    ],
)
def test_an_effect_is_a_prediction_with_the_others_held_still(formula, options):
    fit = pickle.loads(pickle.dumps(compare(formula, TESTED, cv=None, **options).chosen))
    found = fit.effects("x")
    assert_allclose(found.index[[0, -1]], TESTED["x"].agg(["min", "max"]))
    expected = fit.predict(pd.DataFrame(TYPICAL | {"x": found.index, "site": -1}), "confidence")
    assert_allclose(found, expected[["prediction", "low", "high"]])


def test_by_and_at():
    fit = compare("y ~ x * f + z", TESTED, cv=None).chosen
    found = fit.effects("x:f", at={"z": 2, "x": [0, 1]})
    assert list(found.index) == [(level, x) for level in "abc" for x in (0, 1)]
    assert_allclose(found["prediction"], fit.predict(found.index.to_frame(index=False).assign(z=2)))
    assert len(fit.effects("f", by="x")) == 9


def test_numbers_that_are_levels_keep_to_those():
    assert list(compare("y ~ C(site)", TESTED, cv=None).chosen.effects("C(site)").index) == list(range(1, 21))


def test_classes_each_have_a_curve():
    found = compare("grade ~ x", TESTED, cv=None).chosen.effects("x")
    assert_allclose(found["prediction"].groupby("x").sum(), 1)


def test_an_estimator_has_no_band():
    found = compare(estimator(Ridge(), "y ~ x"), TESTED, cv=2).chosen.effects("x")
    assert np.isfinite(found["prediction"]).all() and found["low"].isna().all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"term": "xx"}, "Did you mean 'x'"),
        ({"term": "x", "at": {"q": 1}}, "at= names"),
        ({"term": "x", "at": {"z": [1, 2]}}, "by='z'"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ModselError, match=words):
        compare("y ~ x + z", TESTED, cv=None).chosen.effects(**options)


def test_a_cell_that_no_row_has_is_left_empty():
    frame = TESTED.assign(g=np.where(TESTED["z"] > 0, "up", "down")).query("f != 'c' or g == 'up'")
    found = compare("y ~ f * g", frame, cv=None).chosen.effects("f:g")
    assert found.loc[("down", "c")].isna().all() and found.drop(("down", "c")).notna().all(axis=None)


def test_numbered_groups_are_levels():
    assert (
        len(
            compare("y ~ x + (1 | site)", TESTED.query("site < 7"), cv=None)
            .chosen.effects("x", "site")
            .index.unique("site")
        )
        == 6
    )


def test_a_combination_that_no_row_has_is_refused_with_its_remedy():
    fit = compare("y ~ x + f + I(f == 'a') + late", TESTED.assign(late=TESTED["f"] == "c"), cv=None).chosen
    with pytest.raises(ModselError, match="real combination with at="):
        fit.effects("x", at={"f": "c", "late": False})
    assert fit.effects("x", at={"f": "c", "late": True}).notna().all(axis=None)


def test_a_lone_predictor_need_not_be_named():
    (named,), (alone,) = (
        compare("y ~ x", TESTED, cv=None).plot("effects", **term).lines for term in ({"term": "x"}, {})
    )
    assert_allclose(alone.get_xydata(), named.get_xydata())
