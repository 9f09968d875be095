import pytest
from numpy.testing import assert_allclose

from modsel import KFold, LeaveOneOut, ModselError, compare, nested
from tests.models.examples import TESTED

DATA = TESTED.assign(town=lambda d: (d["site"] % 4).map(dict(enumerate(["York", "Bath", "Ely", "Hull"]))))
MODELS, TOWNS = ["event ~ x", "event ~ 1"], ["Bath", "Ely", "Hull", "York"]


def test_each_group_is_scored_as_by_the_model_that_left_it_out():
    result = compare(MODELS, DATA, cv=LeaveOneOut("town"))
    assert list(result.by_fold.index) == TOWNS
    assert_allclose(result.scores(per="group"), result.by_fold)
    for town in TOWNS:
        alone = compare(result.best, DATA[DATA["town"] != town], cv=None).evaluate(DATA[DATA["town"] == town])
        assert_allclose(result.by_group.loc[town].drop(columns="n"), alone.table)


@pytest.mark.parametrize("cv", [KFold(2, 3, groups="town"), "town"])
def test_groups_are_averaged_over_repeats(cv):
    result = compare(["y ~ x", "y ~ 1"], DATA, cv=cv)
    errors = (result.predictions["y ~ x"].unstack("repeat").sub(DATA["y"], axis=0) ** 2).mean(axis=1)
    assert_allclose(result.scores("mse", "group")["y ~ x"], errors.groupby(DATA["town"]).mean())
    assert result.report("groups").tables[0].names == TOWNS


def test_an_assessment_and_an_evaluation_have_them_too():
    study = nested(MODELS, DATA, outer=LeaveOneOut("town"), cv=2)
    assert_allclose(study.by_group.xs("brier", level="metric")["estimate"], study.by_fold["brier"])
    assert list(study.evaluate(DATA).by_group.index.unique("town")) == TOWNS


def test_folds_are_numbered_alike_in_frames_and_tables():
    study = nested(MODELS, DATA, outer=3, cv=2)
    assert study.report("folds").tables[0].names == list(map(str, study.by_fold.index))
    with pytest.raises(ModselError, match="no groups"):
        study.by_group  # noqa: B018


def test_the_groups_may_be_called_metric():
    assert "York" in compare("y ~ x", DATA.rename(columns={"town": "metric"}), cv="metric").to_markdown(table="groups")
