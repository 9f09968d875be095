"""A new family and a new kind of candidate work everywhere, though the package knows nothing of them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

from modsel import ModselError, compare, glm, holdout, nested, quantile_loss, subsets
from modsel.results.charts.kinds import KINDS
from tests.extensions.logistic_errors import LogisticErrors
from tests.extensions.plain_line import line
from tests.models.examples import design, simulated
from tests.models.refitting import check_against_refits

DATA = simulated(150).assign(y=lambda d: 1 + 2 * d["x"] + d["z"] + np.random.default_rng(5).logistic(0, 0.4, 150))
WHOLE = ["log_loss", "crps", "coverage", quantile_loss(0.9)]
MAKERS = {"family": lambda formula: glm(formula, LogisticErrors), "candidate": line}
each_maker = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@pytest.mark.parametrize("name", ["logistic_errors.py", "plain_line.py"])
def test_each_is_short(name):
    assert len(Path(__file__).with_name(name).read_text().splitlines()) < 60


@pytest.mark.parametrize("unit", [1, 300])
def test_the_family_reaches_its_maximum(unit):
    x, y = design(DATA, "x", "z"), DATA["y"].to_numpy()
    best = optimize.minimize(lambda p: -stats.logistic.logpdf(y, x @ p[:3], np.exp(p[3])).sum(), np.zeros(4), tol=1e-9)
    result = compare("y ~ x + z", DATA.assign(y=unit * y), family=LogisticErrors, cv=None)
    assert list(result.table.iloc[0][["k", "loglik"]]) == approx([4, -best.fun - len(y) * np.log(unit)])
    assert list(result.coefficients["estimate"]) == approx(unit * best.x[:3], rel=1e-5)
    assert result.chosen.parameters["scale"] == approx(unit * np.exp(best.x[3]), rel=1e-5)
    found = result.predict(DATA[:3], "prediction")
    assert list(found["high"]) == approx(
        stats.logistic.ppf(0.975, found["prediction"], result.chosen.parameters["scale"])
    )


@pytest.mark.parametrize("weights", [{}, {"weights": "times", "weights_type": "frequency"}])
def test_the_family_takes_the_fast_path(weights):
    check_against_refits(glm("y ~ x + z", LogisticErrors), DATA, cv=5, metrics=WHOLE, **weights)


def test_the_family_refuses_precisions():
    with pytest.raises(ModselError, match="precisions"):
        compare("y ~ x", DATA, family=LogisticErrors, weights="w")


@pytest.mark.parametrize("method", ["exhaustive", "stepwise"])
def test_the_family_is_searched_and_averaged(method):
    result = compare(subsets(glm("y ~ x + z + u", LogisticErrors), method=method), DATA, rule="average")
    assert result.best == "y ~ x + z" and result.importance["u"] < 0.5
    assert result.table["aicc"].iloc[0] == approx(
        compare(result.best, DATA, family=LogisticErrors).table["aicc"].iloc[0]
    )
    assert result.coefficients["estimate"]["x"] == approx(2, abs=0.2)
    assert nested(subsets(glm("y ~ x + z + u", LogisticErrors), method=method), DATA, outer=3).scores["rmse"] < 0.85


def test_the_candidate_reports_its_likelihood():
    table = compare({"own": line("y ~ x + g"), "built in": "y ~ x + g"}, DATA, cv=3, by="aic").table
    assert list(table.iloc[0][["k", "aicc", "weight", "cv_rmse"]]) == approx(
        list(table.iloc[1][["k", "aicc", "weight", "cv_rmse"]])
    )


@each_maker
@pytest.mark.parametrize("options", [{"rule": "1se"}, {"rule": "stack"}, {"rule": "average"}, {"cv": None}], ids=str)
def test_each_goes_through_every_report(make, options, tmp_path):
    models, options = {"both": make("y ~ x + z"), "more": make("y ~ x + z + u")}, {"cv": 3, "metrics": WHOLE, **options}
    result = compare(models, DATA, **options)
    study = nested(models, holdout(DATA), outer=2, **options)
    test = study.final_test()
    assert result.table.filter(regex="^(cv|train)_").notna().all(axis=None) and not any(result.table["note"])
    assert study.table.notna().all(axis=None) and 0.8 < test.scores["coverage"] <= 1
    tables = [
        (result, "candidates"),
        (result, "coefficients"),
        (result, "importance"),
        (study, "scores"),
        (study, "folds"),
    ]
    for one, table in [*tables, (test, "scores"), (result["more"], "coefficients")]:
        for text in (
            repr(one.report(table)),
            one.to_markdown(table=table),
            one.to_latex(table=table),
            one.to_html(table=table),
        ):
            assert any(character.isdigit() for character in text)
    assert all("y ~ x + z + u" in one.methods() for one in (result, study)) and "final test" in test.methods()
    assert result.quantile_residuals().std() == approx(1, abs=0.1)
    assert list(pickle.loads(pickle.dumps(result)).predict(DATA)) == list(result.predict(DATA))
    with pytest.raises(ModselError, match=r"result\[name\]"):
        result.model("both")


@each_maker
def test_each_goes_through_every_plot(make):
    from matplotlib import pyplot

    study = nested({"both": make("y ~ x + z"), "one": make("y ~ x")}, DATA, outer=2, cv=2, n_jobs=2)
    for kind in set(KINDS) - {"reliability", "roc", "confusion", "decision", "groups", "forecasts", "effects"}:
        assert study.plot(kind).has_data()
    assert study.plot("effects", term="x").has_data()
    pyplot.close("all")


def test_the_candidate_is_refused_what_it_does_not_say_that_it_takes():
    with pytest.raises(ModselError, match="no weights"):
        compare(line("y ~ x"), DATA, weights="w")
    with pytest.raises(ModselError, match=r"cannot undo log\(size\)"):
        compare([line("log(size) ~ x"), "size ~ x"], DATA)
