from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from modsel import ModselError, compare, glm, subsets
from modsel.models.search.choosing import fitter_for
from tests.models.examples import R_DATA, R, held_out, simulated
from tests.models.search.examples import terms, wide

DATA = simulated().assign(
    start=lambda d: 1e9 + d["x"],
    end=lambda d: 1e9 + d["z"],
    span=lambda d: d["z"] - d["x"],
    twin=lambda d: d["g"],
    precise=lambda d: 1e6 * d["x"] + 0.01 * d["y"],
)


def searched(*arguments, **options):
    return {terms(name) for name in compare(subsets(*arguments, top=1000, **options), DATA).table.index}


@pytest.mark.parametrize("case", R["searches"], ids=lambda case: f"{case['formula']}, {case['criterion']}")
def test_agrees_with_mumin(case):
    search = subsets(glm(case["formula"], case["family"]), case["criterion"], 3, case["keep"], case["max_terms"])
    result = compare(search, R_DATA, weights=case["weights"], rule="average")
    assert list(result.table[case["criterion"]]) == approx(case["values"][:3], rel=1e-9)
    assert list(result.table["weight"]) == approx(case["weight"][:3], rel=1e-7)
    assert result.importance.to_dict() == approx(case["importance"], rel=1e-7)
    as_in_r = result.coefficients.rename(lambda name: name.replace("[T.", "").replace("]", ""))
    as_in_r = as_in_r.rename({"Intercept": "(Intercept)"})
    assert as_in_r["estimate"].to_dict() == approx(case["estimate"], rel=1e-6)
    assert as_in_r["se_unconditional"].to_dict() == approx(case["se"], rel=1e-6)
    assert list(result.predict(R_DATA.head())) == approx(case["predictions"], rel=1e-7)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ g * h + x + offset(o)",
        "y ~ 0 + x + z + u",
        "y ~ 0 + g + h + x",
        "y ~ g + g:x + z",
        "y ~ poly(x, 2) * h",
        "y ~ x + z + span + u",
        "y ~ g + twin + x",
        "y ~ start + end + span + u",
        "precise ~ x + z + u",
    ],
)
def test_a_search_equals_listing_its_subsets(formula, weights):
    options = {"rule": "average", "weights": weights}
    search = compare(subsets(formula, top=1000), DATA, **options)
    listed = compare(list(search.table.index), DATA, cv=None, **options)
    pairs = [(search.table["weight"], listed.table["weight"]), (search.importance, listed.importance)]
    if "0 + g + h" in formula:  # h gets every level where g is absent, and contrasts where it is there
        with pytest.raises(ModselError, match="code h in different ways"):
            search.coefficients  # noqa: B018
    elif "span" in formula or "twin" in formula:
        for result in search, listed:
            with pytest.raises(ModselError, match="in others is aliased"):
                result.coefficients  # noqa: B018
    else:
        pairs += [(search.coefficients[name], listed.coefficients[name]) for name in ("estimate", "se_unconditional")]
    for found, expected in (*pairs, (search.predict(DATA), listed.predict(DATA))):
        assert found.to_dict() == approx(expected.to_dict(), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["", "x", "g", "z", "x g", "x z", "g z", "x g z", "x g x:g", "x g z x:g"]),
        ({"max_terms": 1}, ["", "x", "g", "z"]),
        ({"max_terms": 0}, [""]),
        ({"keep": "g:x"}, ["x g x:g", "x g z x:g"]),
        ({"keep": ["z"], "max_terms": 2}, ["z", "x z", "g z"]),
    ],
)
@pytest.mark.parametrize("response", ["y", "event"])
def test_which_subsets_are_searched(response, options, expected):
    assert searched(f"{response} ~ x * g + z", **options) == {frozenset(names.split()) for names in expected}


def test_averaged_coefficients_are_those_of_the_subsets_searched():
    result = compare(subsets("y ~ x * z", max_terms=2), DATA, rule="average")
    assert list(result.coefficients.index) == ["Intercept", "x", "z"]


def test_among_equal_subsets_the_smallest_wins():
    assert compare(subsets("y ~ x + I(2 * x) + I(0 * x + 1)"), DATA).best.count("+") == 0


@pytest.mark.parametrize("response", ["y", "event"])
def test_stepwise_ends_where_no_single_change_helps(response):
    names = ["x", "z", "u", "g", "h"]
    every = [part for size in range(6) for part in combinations(names, size)]
    table = compare([f"{response} ~ {' + '.join(part) or 1}" for part in every], DATA, cv=None).table
    values = {terms(name): value for name, value in table["aic"].items()}
    end = terms(compare(subsets(f"{response} ~ {' + '.join(names)}", "aic", method="stepwise"), DATA).best)
    assert values[end] < min(values[end ^ {name}] for name in names)


def test_stepwise_drops_a_term_that_later_ones_replace():
    data = simulated(400).assign(proxy=lambda d: d["z"] + d["u"] + d["x"], y=lambda d: d["z"] + d["u"] + d["w"] / 10)
    assert terms(compare(subsets("y ~ proxy + z + u", max_terms=1), data).best) == {"proxy"}
    assert terms(compare(subsets("y ~ proxy + z + u", "bic", method="stepwise"), data).best) == {"z", "u"}


@pytest.mark.parametrize(
    ("columns", "options"), [(17, {}), (100, {"max_terms": 2}), (100, {"method": "stepwise", "max_terms": 2})]
)
def test_wide_searches_find_the_true_terms(columns, options):
    result = compare(subsets("y ~ .", "bic", **options), wide(columns))
    assert terms(result.best) >= {"v1", "v5"}
    assert list(result.importance[["v1", "v5"]]) == approx([1, 1])


def test_subsets_left_out_for_separation_are_noted():
    result = compare(subsets("event ~ x + z"), DATA.assign(event=(DATA["x"] > 0) * 1))
    assert "separation" in " ".join(result.notes)


def test_a_shortlist_is_not_cross_validated():
    table = compare(subsets("y ~ x + z + u", top=3), DATA).table
    assert len(table) == 3
    assert table.filter(regex="^cv_").columns.empty
    table = compare(subsets("y ~ x + z + u", top=None), DATA, cv="fold").table
    assert table["cv_rmse"].count() == 8


def test_beside_others_a_search_reruns_in_each_fold():
    search = subsets("y ~ x + z + u + g + h", "aic")
    result = compare({"search": search, "line": "y ~ x"}, DATA, cv="fold")
    winners = set()
    for train, test in result.folds:
        own = compare(search, DATA.iloc[train])
        winners.add(own.best)
        assert held_out(result, "search")[0, test] == approx(own.predict(DATA.iloc[test]).to_numpy())
    assert len(winners) > 1


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"top": None}, "stepwise"),
        ({"keep": "v99"}, "v99"),
        ({"keep": ["v1", "v2"], "max_terms": 1}, "max_terms"),
        ({"keep": 3}, "keep"),
        ({"criterion": "cp"}, "cp"),
        ({"method": "lasso"}, "lasso"),
        ({"top": 0}, "top"),
    ],
)
def test_refusals(options, word):
    with pytest.raises(ModselError, match=word):
        compare(subsets("y ~ .", **options), wide(30))


@pytest.mark.parametrize(
    "formula", ["y ~ x + z + u + g + o", glm("count ~ x + z + u + g", "poisson")], ids=["linear", "glm"]
)
def test_every_delta_is_from_the_best_of_all_subsets(formula):
    short, every = (compare(subsets(formula, "aic", top), simulated(200), cv=None).table for top in (1, None))
    deltas = ["delta_aic", "delta_aicc", "delta_bic"]
    np.testing.assert_allclose(short[deltas], every[deltas][:1], atol=1e-8)


@pytest.mark.parametrize("method", ["exhaustive", "stepwise"])
def test_a_search_ranks_by_adjusted_r2(method):
    formula, frame = "y ~ x + z + u + g + o + w", simulated()
    every = compare(subsets(formula, top=None), frame, cv=None).table
    found = compare(subsets(formula, top=3, method=method), frame, by="adj_r2")
    assert found.best == every["adj_r2"].idxmax() and found.table["adj_r2"].is_monotonic_decreasing
    if method == "exhaustive":
        np.testing.assert_allclose(found.table["weight"], every["weight"][found.table.index])


def test_other_rankings_of_a_search_are_refused_for_their_true_cause():
    with pytest.raises(ModselError, match="leverages"):
        compare(subsets("y ~ x + z"), simulated(), by="loo_mse")
    with pytest.raises(ModselError, match="least squares"):
        compare(subsets("event ~ x + z"), simulated(), by="adj_r2")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_stepwise_finds_terms_that_help_only_together(family):
    frame = simulated(200).assign(twin=lambda d: d["u"] + 0.01 * d["x"], copy=lambda d: d["z"])
    formula = f"{'y' if family == 'gaussian' else 'count'} ~ u + twin + z + copy + h"
    stepwise, every = (
        compare(subsets(formula, "bic", method=m), frame, family=family) for m in ("stepwise", "exhaustive")
    )
    assert "u + twin" in stepwise.best
    assert stepwise.table[["k", "bic"]].iloc[0].tolist() == pytest.approx(every.table[["k", "bic"]].iloc[0].tolist())


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("intercept", ["", "0 + "])
def test_steps_from_a_neighbour_are_plain_fits(seed, intercept):
    frame = simulated(30, seed).assign(both=lambda d: d["x"] + d["z"], year=lambda d: 2000 + d["t"])
    formula = f"y ~ {intercept}x + z + both + poly(u, 3) + year + I(year^2)" + ("" if intercept else " + g * h")
    standings = compare(subsets(formula, "aic", method="stepwise"), frame, weights="w")._standings
    (shortlist, _), (search,) = standings.searches[0], standings.contest.candidates.values()
    fitter = fitter_for(search.setting, search.lattice, standings.sample)(search.whole, standings.sample)
    np.testing.assert_allclose([shortlist.k, shortlist.loglik], fitter.fit(shortlist.holds), rtol=1e-8)


def test_dropping_a_constant_column_lets_in_the_level_that_it_aliased():
    (x, noise), level = np.random.default_rng(1).normal(size=(2, 60)), np.arange(60) % 3
    data = pd.DataFrame({"x": x, "one": 1.0, "f": np.array(list("ABC"))[level], "y": x + noise + 0.5 + 0.5 * level})
    table = compare(subsets("y ~ 0 + one + f + x", method="stepwise", criterion="aic"), data, cv=None).table
    assert table.loc["y ~ 0 + f + x", "weight"] == pytest.approx(table.loc["y ~ 0 + one + f + x", "weight"])
