"""Smooths, against mgcv and against what they must mean."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import modsel
from tests.models.examples import CURVED, R_FLEXIBLE

NEW = pd.DataFrame(R_FLEXIBLE["new"])


def fit(formula, data=CURVED, **options):
    return modsel.compare(formula, data, **{"cv": None, **options})


def first(values):
    return np.asarray(values).reshape(len(values), -1)[:, 0]


def edf(result):
    return result.chosen.parameters.filter(like="edf").to_numpy()


def noisy(curve, n=300, sd=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x, "y": curve(x) + rng.normal(0, sd, n)})


@pytest.mark.parametrize("case", R_FLEXIBLE["smooths"], ids=lambda case: f"{case['formula']} {case['family']}")
def test_agrees_with_mgcv(case):
    candidate = modsel.glm(case["formula"], case["family"], case["link"])
    result = fit(candidate, cv=CURVED.fold.to_numpy(), weights=case["weights"])
    row, band = result.table.iloc[0], result.predict(NEW, "confidence")
    np.testing.assert_allclose(first(result.predictions)[CURVED.fold == 1], case["held"], rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(first(band["prediction"]), case["new"], rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(edf(result), case["edf"], atol=0.06)
    assert row["k"] == pytest.approx(case["k"], abs=0.7)
    if case["family"] != "quasipoisson":
        assert row["loglik"] == pytest.approx(case["loglik"], abs=0.01)
    if case["family"] != "ordinal":  # whose cuts mgcv takes as known
        np.testing.assert_allclose(band["se"], case["se"], rtol=0.06)
        np.testing.assert_allclose(result.coefficients.iloc[:, :2], case["coefficients"], rtol=0.06, atol=1e-3)


@pytest.mark.parametrize("case", R_FLEXIBLE["mixed"], ids=lambda case: case["formula"])
def test_beside_random_effects_it_agrees_with_gamm4(case):
    result = fit(modsel.glm(case["formula"], case["family"], reml=case["reml"]))
    assert result.table["k"].iloc[0] == case["k"]
    assert case["reml"] or result.table["loglik"].iloc[0] == pytest.approx(case["loglik"], abs=0.01)
    np.testing.assert_allclose(result.predict(CURVED[:20]), case["fitted"], rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(edf(result), case["edf"], atol=0.05)
    assert list(result.chosen.random_effects) == ["g"]


def test_in_a_table_with_random_effects_every_criterion_is_marginal():
    both, alone = fit(["y ~ s(x) + z", "y ~ z + (1 | g)"]), fit("y ~ s(x) + z")
    row = both.table.loc["y ~ s(x) + z"]
    assert row["k"] == R_FLEXIBLE["marginal"]["k"] and "random effects" in row["note"]
    assert row["loglik"] == pytest.approx(R_FLEXIBLE["marginal"]["loglik"], abs=1e-3)
    np.testing.assert_allclose(both["y ~ s(x) + z"].predict(NEW), alone.predict(NEW))


def test_a_surface_beside_an_effect_without_variance_has_the_likelihood_that_it_has_alone():
    data = pd.concat([CURVED.assign(g=number) for number in range(3)])
    table = fit(["y ~ te(x, z, k=4)", "y ~ te(x, z, k=4) + (1 | g)"], data).table
    assert np.ptp(table["loglik"]) < 1e-4 and sorted(table["k"]) == [7, 8]


@pytest.mark.parametrize("terms", ["", " + (1 | g)"])
def test_a_smooth_that_is_really_a_line_becomes_one(terms):
    data = noisy(lambda x: 2 * x, seed=1).assign(g=np.arange(300) % 10)
    result = fit([f"y ~ s(x){terms}", f"y ~ x{terms}"], data)
    smooth, line = result[f"y ~ s(x){terms}"], result[f"y ~ x{terms}"]
    assert smooth.parameters["edf(s(x))"] == 1 and np.ptp(result.table["loglik"]) < 1e-5
    np.testing.assert_allclose(smooth.predict(data), line.predict(data), atol=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_the_smoothness_is_the_best_of_all(seed):
    """Against a plain search of the restricted likelihood, on weak quick wiggles, which often give it two optima."""
    data = noisy(lambda x: 0.17 * np.sin(24 * x), n=80, seed=seed)
    x, y, knots = data.x.to_numpy(), data.y.to_numpy(), np.quantile(data.x, np.linspace(0, 1, 15))
    splines = CubicSpline(knots, np.eye(15), bc_type="natural")
    basis, bends = splines(x), splines(np.linspace(knots[0], knots[-1], 4001), 2)
    gram, penalty, fits = basis.T @ basis, bends.T @ bends, []
    for size in np.exp(np.linspace(-26, 2, 400)):
        matrix = gram + size * penalty
        means = basis @ np.linalg.solve(matrix, basis.T @ y)
        fits.append((78 * np.log(y @ (y - means)) + np.linalg.slogdet(matrix)[1] - 13 * np.log(size), means))
    np.testing.assert_allclose(
        fit("y ~ s(x, k=15)", data).predict(data), min(fits, key=lambda one: one[0])[1], atol=5e-3
    )


def test_a_line_that_is_a_little_better_than_mgcvs_nearest_optimum_is_found():
    """mgcv 1.9.3 gives the third curve 2.37 degrees of freedom and a REML of 207.724, but scores the line lower."""
    np.testing.assert_allclose(edf(fit("y ~ s(x, by=f, k=5)", CURVED[CURVED.fold > 1])), [2.681, 3.040, 1], atol=1e-3)


@pytest.mark.parametrize("formula", ["y ~ s(b)", "event ~ s(b) + s(x)", "event ~ s(b)", "y ~ s(b) + (1 | g)"])
def test_a_smooth_of_two_values_is_a_line(formula):
    data = CURVED.assign(b=CURVED.month % 2)
    smooth, line = (fit(one, data, cv=3).predictions for one in (formula, formula.replace("s(b)", "b")))
    np.testing.assert_allclose(smooth, line, atol=1e-4)


def test_a_curve_that_presses_against_k_is_noted():
    data = noisy(lambda x: np.sin(14 * x), sd=0.1)
    assert "s(x, k=7) presses against k" in fit("y ~ s(x, k=7)", data).table["note"].iloc[0]
    assert fit("y ~ s(x, k=40)", data).table["note"].iloc[0] == ""
    assert fit("y ~ s(x)", data.assign(x=(4 * data.x).round())).table["note"].iloc[0] == ""  # no k could do more


def test_a_cycle_of_whole_numbers_is_told_of_its_ends():
    assert "knots=c(0.5, 12.5)" in fit("y ~ s(month, bs='cc')").table["note"].iloc[0]
    result = fit("y ~ s(month, bs='cc', knots=c(0.5, 12.5))")
    means = result.predict({"month": [1, 13, 12, 0]}).to_numpy()
    assert result.table["note"].iloc[0] == "" and means[0] != means[2]
    np.testing.assert_allclose(means[[0, 2]], means[[1, 3]])


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("count", "poisson"), ("share", "beta")])
def test_frequencies_are_repeated_rows(response, family):
    data, formula = CURVED.assign(times=CURVED.g % 3 + 1), f"{response} ~ s(x, k=6) + z"
    counted = fit(formula, data, family=family, weights="times", weights_type="frequency")
    repeated = fit(formula, data.loc[data.index.repeat(data.times)], family=family)
    np.testing.assert_allclose(counted.table[["k", "aic"]], repeated.table[["k", "aic"]], rtol=1e-4)
    np.testing.assert_allclose(counted.predict(NEW, "confidence"), repeated.predict(NEW, "confidence"), rtol=1e-3)


def test_uneven_sampling_weights_do_not_pass_noise_for_wiggles():
    def freedom(seed):
        data = noisy(lambda x: x, seed=seed).assign(w=np.random.default_rng(seed).lognormal(0, 1.2, 300))
        return edf(fit("y ~ s(x)", data, weights="w", weights_type="sampling"))[0]

    assert np.mean([freedom(seed) for seed in range(12)]) < 2


@pytest.mark.parametrize("change", [{"x": CURVED.x * 1e6 + 1e9}, {"y": CURVED.y * 1e-8 + 1}])
def test_units_do_not_matter(change):
    np.testing.assert_allclose(edf(fit("y ~ te(x, z)", CURVED.assign(**change))), edf(fit("y ~ te(x, z)")), atol=1e-3)


@pytest.mark.parametrize("candidate", ["y ~ s(x) + te(z, u, k=3)", "count ~ s(x) + (1 | g)", "event ~ s(x)"])
def test_held_out_responses_cannot_move_their_own_predictions(candidate):
    held, response = (CURVED.fold == 1).to_numpy(), candidate.split()[0]
    changed = CURVED.assign(**{response: np.where(held, (CURVED.x * 40 % 2).astype(int), CURVED[response])})
    one, other = (fit(candidate, data, cv=CURVED.fold.to_numpy()).predictions[held] for data in (CURVED, changed))
    np.testing.assert_allclose(one, other, rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"cv": modsel.KFold(2, groups="g")}])
def test_bands_cover_the_curve(options):
    covered = []
    for seed in range(30):
        data = noisy(lambda x: np.sin(6 * x), n=150, seed=seed).assign(g=np.arange(150) // 5)
        band = fit("y ~ s(x)", data, **options).predict(data, "confidence")
        covered.append(np.sin(6 * data.x).between(band.low, band.high).mean())
    assert 0.93 < np.mean(covered) < 0.995


def test_a_term_that_repeats_a_smooths_line_is_the_one_aliased():
    result = fit("y ~ x + s(x)")
    assert result.coefficients["estimate"].isna().tolist() == [False, True] and "dropped: x" in result.notes[0]
    assert fit("y ~ s(x) + te(x, z)").table["note"].iloc[0] == ""


def test_an_unseen_level_of_by_is_refused_or_averaged():
    result, new = fit("y ~ s(x, by=f, k=4)"), {"x": [0.2] * 3, "f": ["a", "b", "c"]}
    with pytest.raises(modsel.ModselError, match="where f is 'd'"):
        result.predict({"x": 0.2, "f": "d"})
    average = CURVED.f.value_counts(normalize=True).sort_index().to_numpy() @ result.predict(new)
    assert result.predict({"x": 0.2, "f": "d"}, unseen="average").iloc[0] == pytest.approx(average)


def test_a_level_of_zeros_leaves_the_curve_as_it_is_without_them():
    data = CURVED.assign(count=CURVED["count"] * (CURVED.f != "c"))
    formula, others = "count ~ f + s(x, knots=c(0, 0.25, 0.5, 0.75, 1))", data[data.f != "c"]
    result = fit(formula, data, family="poisson")
    assert "quasi-separation" in result.table["note"].iloc[0] and "converge" not in result.table["note"].iloc[0]
    np.testing.assert_allclose(
        result.predict(others), fit(formula, others, family="poisson").predict(others), rtol=5e-3
    )


@pytest.mark.parametrize("rule", ["x > 0.5", "0.3 < x < 0.7"])
def test_classes_that_a_curve_separates_are_noted_as_that(rule):
    table = fit(["it ~ s(x) + s(z)", "it ~ 1"], CURVED.assign(it=CURVED.eval(rule)), cv=2).table
    assert table["note"].iloc[0] == "complete separation" and np.isnan(table["aic"].iloc[0])


def test_a_column_that_is_constant_in_a_fold_is_aliased_there():
    data = CURVED.assign(one=5.0 * (CURVED.index == 3))
    smooth, line = (fit(f"y ~ s(x) + {term}", data, cv=3).predictions for term in ("s(one)", "one"))
    np.testing.assert_allclose(smooth, line, atol=1e-4)
    assert "aliased and dropped: s(one)" in fit("y ~ s(x) + s(one)", data[4:]).table["note"].iloc[0]


def test_an_exact_line_stays_one():
    result = fit(["y ~ s(x)", "y ~ x"], CURVED.assign(y=2 * CURVED.x + 1))
    assert result.table["k"].tolist() == [3, 3] and set(result.table["note"]) == {"fits exactly"}


def test_smooths_can_be_searched_averaged_nested_and_pickled():
    search = modsel.compare(modsel.subsets("y ~ s(x) + s(w, k=4) + f"), CURVED, rule="average")
    assert search.importance["s(x)"] > 0.99 and list(search.coefficients.index) == ["Intercept", "f[T.b]", "f[T.c]"]
    study = modsel.nested(["y ~ x", "y ~ s(x)"], CURVED, outer=2, cv=2)
    assert study.best == "y ~ s(x)" and "REML" in study.methods()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(study.chosen)).predict(NEW), study.predict(NEW))


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        ("y ~ s(x, bs='tp')", "'tp' is not offered.*'cr'"),
        ("y ~ s(f, bs='re')", r"\(1 \| g\)"),
        ("y ~ s(x, z)", r"te\(x, z\)"),
        ("y ~ s(x, 5)", r"k=5"),
        ("y ~ s(x, k=2)", "from 3 to 200"),
        ("y ~ s(x, k=201)", "from 3 to 200"),
        ("y ~ te(x, z, k=40)", "limit of 1,000"),
        ("y ~ s(x, by=factor(x))", "from 1 to 50"),
        ("y ~ s(x, fx=TRUE)", "no argument fx"),
        ("y ~ s(x, by='f')", "without quotes"),
        ("y ~ s(x, knots=c('2020-01-01', '2020-06-01', '2021-01-01'))", "pd.to_datetime"),
        ("y ~ s(f)", "Text cannot"),
        ("y ~ s(x) * f", "by=g"),
        ("y ~ I(2 * s(x))", "stand alone"),
        ("y ~ (s(x) | g)", "fixed term"),
        ("y ~ ti(x, z)", r"te\(x, z\)"),
        (modsel.glm("count ~ x", "poisson", zero="~ s(x)"), "fixed term"),
        (modsel.glm("f ~ s(x)", "multinomial"), "multinomial family cannot take the smooth"),
        (modsel.lasso("y ~ s(x)"), "cannot take the smooth"),
    ],
)
def test_refusals(candidate, words):
    with pytest.raises(modsel.ModselError, match=words):
        fit(candidate)
