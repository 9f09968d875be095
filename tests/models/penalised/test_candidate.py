"""The lasso and ridge, against glmnet and against what they must mean."""

import pickle

import numpy as np
import pandas as pd
import pytest

import modsel
from tests.models.examples import CURVED, R_FLEXIBLE, held_out
from tests.models.refitting import check_against_refits

TERMS = "x + z + u + f + month"
DEVIANCES = {"gaussian": ("mse", 1), "poisson": ("poisson_deviance", 1), "binomial": ("log_loss", 2)}


def by_penalty(result):
    return result.table.sort_values("penalty", ascending=False)


def wide(n=40, p=120, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    signal = 2 * x[:, 0] - 2 * x[:, 1] + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=signal)


@pytest.mark.parametrize("case", R_FLEXIBLE["paths"], ids=lambda case: f"{case['family']} {case['l1_ratio']}")
def test_a_path_alone_is_cv_glmnet(case):
    metric, factor = DEVIANCES.get(case["family"], ("log_loss", 2))
    candidate = modsel.lasso(modsel.glm(case["formula"], case["family"]), l1_ratio=case["l1_ratio"])
    options = {"cv": CURVED.fold.to_numpy(), "by": metric, "weights": case["weights"]}
    least, simple = (modsel.compare(candidate, CURVED, rule=rule, **options) for rule in ("min", "1se_classic"))
    table = by_penalty(least)
    np.testing.assert_allclose(table["penalty"], case["grid"], rtol=1e-6)
    np.testing.assert_allclose(factor * table[f"cv_{metric}"], case["curve"], rtol=1e-5)
    np.testing.assert_allclose(least[table.index[19]].coefficients["estimate"], case["twentieth"], atol=2e-5)
    assert table["penalty"][least.best] == pytest.approx(case["least"])
    assert case["weights"] or table["penalty"][simple.best] == pytest.approx(case["simple"])


@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("p", [8, 120, 450])
def test_every_step_meets_the_conditions_for_a_minimum(p, family, l1_ratio):
    data = wide(p=p).assign(x5=lambda d: d.x0, x6=1.0, x7=lambda d: d.x2 - d.x3)
    data["y"] = {"gaussian": data.y, "binomial": 1 * (data.y > 0), "poisson": np.exp(data.y / 4).round()}[family]
    result = modsel.compare(modsel.lasso("y ~ .", [0.5, 0.1, 0.003], l1_ratio), data, family=family, cv=2)
    x = data.drop(columns=["y", "x6"])
    unit = data.y.std(ddof=0) if family == "gaussian" else 1
    for name, penalty in result.table["penalty"].items():
        estimates, residuals = result[name].coefficients["estimate"], data.y - result[name].predict(data)
        scaled = estimates[x.columns] * x.std(ddof=0)
        slopes = (residuals @ x / len(x) / x.std(ddof=0) - penalty * (1 - l1_ratio) * scaled / unit) / penalty
        assert estimates["x6"] == 0 and abs(residuals.mean()) < 1e-6
        assert (slopes.abs() < l1_ratio + 1e-3).all()
        np.testing.assert_allclose(slopes[scaled != 0], l1_ratio * np.sign(scaled[scaled != 0]), atol=1e-3)


@pytest.mark.parametrize("cv", [modsel.KFold(3, repeats=2), modsel.WalkForward("g", 2)])
@pytest.mark.parametrize(
    ("candidate", "options"),
    [
        (modsel.lasso(f"y ~ {TERMS}", [0.2, 0.01]), {"weights": "w"}),
        (modsel.ridge(f"y ~ 0 + {TERMS} + offset(o)", [2, 0.01]), {"weights": "w", "weights_type": "sampling"}),
        (modsel.lasso("y ~ ns(x, 3) + cut(z, 3)", [0.2, 0.01], 0.5), {}),
        (modsel.lasso("y ~ x + C(g) * f", [0.2, 0.01]), {}),
        (modsel.lasso(f"cbind(hits, 6 - hits) ~ {TERMS}", [0.05, 0.001]), {}),
        (modsel.ridge(modsel.glm(f"size ~ {TERMS}", "gamma", "log"), 0.1), {}),
        (modsel.lasso(modsel.glm(f"rank ~ {TERMS}", "multinomial"), [0.05, 0.001]), {}),
        ([modsel.lasso(f"log(size) ~ {TERMS}"), "size ~ 1"], {"weights": "month", "weights_type": "frequency"}),
        ([modsel.lasso(f"event ~ {TERMS}", [0.1, 0.03, 0.01]), "event ~ 1"], {}),
    ],
)
def test_folds_equal_their_refits(candidate, options, cv):
    check_against_refits(candidate, CURVED, cv=cv, metrics=["log_loss"], tolerance=1e-5, **options)


@pytest.mark.parametrize(("response", "structure"), [("y", {}), ("event", {}), ("y", {"groups": "g"})])
def test_beside_others_it_is_the_path_alone_within_each_fold(response, structure):
    path = modsel.lasso(f"{response} ~ {TERMS}")
    result = modsel.compare({"lasso": path, "null": f"{response} ~ 1"}, CURVED, cv=modsel.KFold(2, **structure))
    for train, test in result.folds:
        inner = modsel.KFold(6 if structure else 10, **structure)
        own = modsel.compare(path, CURVED.iloc[train], cv=inner).predict(CURVED.iloc[test])
        np.testing.assert_allclose(held_out(result, "lasso")[0, test], own, rtol=1e-4)
    row = result.table.loc["lasso"]
    assert len(result.table) == 2 and np.isnan(row["aic"]) and f"{row['penalty']:.3g}" in row["note"]
    assert result["lasso"].parameters["penalty"] == row["penalty"]


def test_under_nested_even_the_grid_is_learned_within_the_fold():
    held = (CURVED.fold == 1).to_numpy()
    changed = CURVED.assign(y=np.where(held, 50 * CURVED.z, CURVED.y))
    studies = (
        modsel.nested(modsel.lasso(f"y ~ {TERMS}"), d, outer=CURVED.fold.to_numpy(), cv=3) for d in (CURVED, changed)
    )
    np.testing.assert_allclose(*(study.predictions[held] for study in studies))


def test_without_folds_a_criterion_chooses_the_penalty():
    path = modsel.lasso(f"y ~ {TERMS}")
    alone, beside = (modsel.compare(some, CURVED, cv=None, by="bic") for some in (path, {"it": path, "null": "y ~ 1"}))
    assert len(beside.table) == 2 and beside.table["bic"]["it"] == pytest.approx(alone.table["bic"].min())
    with pytest.raises(modsel.ModselError, match="cv="):
        modsel.compare([modsel.lasso("y ~ ."), "y ~ 1"], wide(), cv=None)


@pytest.mark.parametrize("make", [modsel.lasso, modsel.ridge])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson"), ("rank", "multinomial")])
def test_next_to_no_penalty_is_the_plain_fit(make, response, family):
    models = {"shrunk": make(f"{response} ~ {TERMS}", 1e-8), "plain": f"{response} ~ {TERMS}"}
    table = modsel.compare(models, CURVED, family=family, cv=None).table
    assert np.ptp(table["k"]) < 1e-3 and np.ptp(table["loglik"]) < 1e-4


def test_k_counts_coefficients_or_effective_degrees_of_freedom():
    data = wide(p=8)
    result = modsel.compare({"lasso": modsel.lasso("y ~ .", 0.3), "ridge": modsel.ridge("y ~ .", 2)}, data, cv=None)
    sizes = np.linalg.eigvalsh(data.drop(columns="y").corr())
    assert result.table["k"]["lasso"] == (result["lasso"].coefficients["estimate"] != 0).sum() + 1 < 9
    assert result.table["k"]["ridge"] == pytest.approx((sizes / (sizes + 2 / data.y.std(ddof=0))).sum() + 2)


def test_frequencies_are_repeated_rows():
    candidate = modsel.lasso(f"event ~ {TERMS}", l1_ratio=0.5)
    counted = modsel.compare(candidate, CURVED, cv=None, weights="month", weights_type="frequency")
    repeated = modsel.compare(candidate, CURVED.loc[CURVED.index.repeat(CURVED.month)], cv=None)
    np.testing.assert_allclose(*(by_penalty(one)[["penalty", "k", "bic"]] for one in (counted, repeated)), rtol=1e-6)


def test_with_more_columns_than_rows_there_are_no_criteria_but_intervals_cover():
    covered = []
    for seed in range(8):
        data = wide(n=460, p=100, seed=seed)
        result = modsel.compare(modsel.lasso("y ~ ."), data[:60], cv=5)
        band = result.predict(data[60:], "prediction")
        covered.append(data.y[60:].between(band.low, band.high).mean())
    assert result.table["aic"].isna().all() and result.coefficients.iloc[:, 1:].isna().all(axis=None)
    assert 0.88 < np.mean(covered) < 0.99


def test_a_path_shows_a_few_rows_and_draws_them_all():
    result = modsel.compare(modsel.lasso(f"y ~ {TERMS}"), CURVED, cv=5, rule="1se")
    assert 5 < str(result).count("lasso, penalty") < 12 and "more penalties" in str(result)
    assert result.to_markdown().count("lasso, penalty") >= len(result.table) > 40
    ax = result.plot("complexity")
    assert ax.get_xscale() == "log" and max(len(line.get_xdata()) for line in ax.lines) == len(result.table)
    assert "no standard errors" in str(result.chosen) and "glmnet" in result.methods()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result.chosen)).predict(CURVED), result.predict(CURVED))


def test_qaic_takes_its_overdispersion_from_the_model_without_the_penalty():
    formula, options = f"count ~ {TERMS}", {"family": "quasipoisson", "cv": None}
    plain = modsel.compare(formula, CURVED, **options)
    for candidates in (modsel.lasso(formula), [modsel.lasso(formula), "count ~ 1"]):
        assert plain.notes[0] in modsel.compare(candidates, CURVED, **options).notes
    for candidate in (modsel.lasso(formula), modsel.lasso(formula, 0.01)):
        notes = modsel.compare([candidate, "count ~ 1"], CURVED, family="poisson", cv=2).table["note"]
        assert notes.str.contains("overdispersed").all()


def test_a_column_of_folds_that_holds_groups_keeps_them_whole_in_the_tuning():
    rng, site = np.random.default_rng(0), np.arange(8).repeat(10)
    data = pd.DataFrame(rng.normal(size=(8, 9))[site] + rng.normal(0, 0.05, (80, 9))).add_prefix("x")
    data = data.assign(y=rng.normal(0, 2, 8)[site] + rng.normal(0, 0.3, 80), site=site)
    candidates, schemes = [modsel.lasso("y ~ ."), "y ~ 1"], ["site", modsel.LeaveOneOut(groups="site")]
    np.testing.assert_allclose(*(modsel.compare(candidates, data, cv=cv).predictions for cv in schemes))


def test_a_grid_that_ends_too_soon_is_noted():
    data = CURVED.assign(y=CURVED.x + CURVED.z + CURVED.y / 100)
    assert "least that was tried" in modsel.compare(modsel.ridge("y ~ x + z"), data, cv=2).notes[0]
    assert (
        "least that was tried" in modsel.compare([modsel.ridge("y ~ x + z"), "y ~ 1"], data, cv=2).table["note"].iloc[0]
    )


def test_the_vote_on_a_path_is_for_the_median_penalty():
    study = modsel.nested(modsel.lasso(f"y ~ {TERMS}"), CURVED, outer=3, cv=3, final="vote")
    chosen = sorted(float(name.split()[-1]) for name in study.by_fold["chosen"])
    assert study.chosen.parameters["penalty"] == pytest.approx(chosen[1], rel=0.01)
    assert "median" in str(study) and "majority" not in str(study) and "won" not in str(study)


def test_importance_counts_only_the_terms_that_a_step_holds():
    result = modsel.compare({"lasso": modsel.lasso("y ~ .", 1), "null": "y ~ 1"}, wide(p=8), cv=None)
    assert set(result.importance.index) <= {"x0", "x1"}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: modsel.lasso("y ~ x", 0), "above zero"),
        (lambda: modsel.lasso("y ~ x", []), "above zero"),
        (lambda: modsel.lasso("y ~ x", "1se"), "above zero"),
        (lambda: modsel.lasso("y ~ x", [1, np.nan]), "above zero"),
        (lambda: modsel.lasso("y ~ x", range(1, 10**9)), "at most 1,000"),
        (lambda: modsel.lasso("y ~ x", l1_ratio=2), "from 0"),
        (lambda: modsel.lasso("y ~ 1"), "no columns"),
        (lambda: modsel.lasso("y ~ x + (1 | g)"), "random term"),
        (lambda: modsel.lasso(modsel.glm("count ~ x", "negbin")), "negbin family"),
        (lambda: modsel.subsets(modsel.ridge("y ~ x")), "formula or a glm"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(modsel.ModselError, match=words):
        modsel.compare(make(), CURVED)


def test_a_penalised_mean_has_no_confidence_interval():
    with pytest.raises(modsel.ModselError, match="interval='prediction'"):
        modsel.compare(modsel.ridge("y ~ x", 1), CURVED, cv=None).predict(CURVED, "confidence")
