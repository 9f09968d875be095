import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from modsel import ModselError, compare, nested, subsets
from modsel.models.search import bounded
from modsel.models.search.fitters import LeastSquaresFitter
from tests.models.search.examples import DATA, R, terms, wide


def drawn(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([40, 200])
    x = rng.normal(size=(n, 8)) + rng.choice([0, 1, 10]) * rng.normal(size=(n, 1))
    frame = pd.DataFrame(x * 10.0 ** rng.integers(-3, 4, 8), columns=list("abcdefgh"))
    frame = frame.assign(k=rng.permutation(np.resize(list("pqrs"), n)), w=rng.uniform(0.5, 2, n))
    frame["y"] = x @ (rng.normal(size=8) * (rng.random(8) < 0.5)) + x[:, 0] * x[:, 1] / 5 + rng.normal(size=n)
    options = [
        {"needs": {"c": "d", "d": "c", "e": ["a:b"]}},
        {"apart": [("a", "g", "h"), ("k", "c")]},
        {"keep": "d"},
        {"max_terms": int(rng.integers(2, 7))},
        {"within": 5},
    ]
    chosen = {name: value for one in options if rng.random() < 0.4 for name, value in one.items()}
    if {"keep", "needs"} <= set(chosen):
        chosen.pop("max_terms", None)
    formula = "y ~ a * b + c + d + e + poly(f, 2) + g + h + " + ("k * c" if seed % 4 else "0")
    chosen = chosen if seed % 4 else {name: value for name, value in chosen.items() if name != "apart"}
    by = rng.choice(["aic", "aicc", "bic"] + ([] if "within" in chosen else ["adj_r2"]))
    return subsets(formula, top=7, **chosen), frame, {"by": str(by), "weights": "w" if seed % 2 else None}


@pytest.mark.parametrize("seed", range(24))
def test_branch_and_bound_finds_what_listing_does(seed, monkeypatch):
    search, frame, options = drawn(seed)
    listed = compare(search, frame, **options)
    sizes = listed.by_size
    monkeypatch.setattr(LeastSquaresFitter, "limit", (2, ""))
    found = compare(search, frame, **options)
    assert "branch and bound" in repr(found)
    assert list(found.table.index) == list(listed.table.index)
    pd.testing.assert_frame_equal(found.by_size, sizes)
    if search.within is not None:
        assert_allclose(found.table["weight"], listed.table["weight"])
        assert_allclose(found.importance[listed.importance.index], listed.importance)


def test_the_best_of_each_size_agree_with_leaps():
    sizes = compare(subsets("y ~ ."), DATA.filter(regex="^[xy]")).by_size.iloc[1:]
    assert [name.removeprefix("y ~ ") for name in sizes["model"]] == R["sizes"]["terms"]
    assert_allclose(sizes[["cp", "adj_r2"]].T, [R["sizes"]["cp"], R["sizes"]["adj_r2"]], rtol=1e-8)


def test_weights_are_left_empty_with_the_reason():
    result = compare(subsets("y ~ .", "bic"), wide(30))
    assert terms(result.best) >= {"v1", "v5"}
    assert result.table[["weight", "cumulative_weight"]].isna().all(axis=None) and result.importance.empty
    assert "need every subset" in " ".join(result.notes)
    assert "weight" not in result.to_markdown(notes=False)
    assert pickle.loads(pickle.dumps(result)).best == result.best
    with pytest.raises(ModselError, match="within="):
        compare(subsets("y ~ .", "bic"), wide(30), rule="average")


def test_it_runs_again_in_each_fold():
    study = nested(subsets("y ~ .", "bic"), wide(25), outer=3)
    assert study.scores["rmse"] < 2


def test_past_its_budget_it_names_the_other_ways(monkeypatch):
    monkeypatch.setattr(bounded, "BUDGET", 10**5)
    with pytest.raises(ModselError, match="budget.*max_terms.*stepwise.*lasso"):
        compare(subsets("y ~ ."), wide(30))


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (wide(51), "50 terms"),
        (wide(30, 25), "only 25 rows"),
        (wide(30).assign(total=lambda d: d["v2"] + d["v3"]), "total"),
        (wide(30).assign(y=lambda d: d["y"] > 0), "for a GLM"),
    ],
)
def test_what_it_cannot_take_is_refused(frame, words):
    with pytest.raises(ModselError, match=f"{words}.*stepwise"):
        compare(subsets("y ~ ."), frame)
