import numpy as np
import pytest
from sklearn.linear_model import Ridge

from modsel import KFold, ModselError, compare, estimator
from tests.selection.cases import LINES, LOGITS, simulated

DATA = simulated()
POWERS = {f"degree {degree}": f"y ~ poly(x, {degree})" for degree in (5, 1, 4, 2, 3)}


def test_the_one_se_rules_choose_as_defined():
    disagreements = set()
    for seed in range(12):
        frame = simulated(80, seed)
        frame["y"] += 0.15 * frame.x**2
        results = {rule: compare(POWERS, frame, cv=KFold(5, 2), rule=rule) for rule in ("min", "1se", "1se_classic")}
        table = results["min"].table
        se = results["min"].by_fold[table.index[0]].std() / np.sqrt(5)
        expected = {
            "min": table.cv_rmse.idxmin(),
            "1se_classic": table.k[table["diff"] <= se].idxmin(),
            "1se": table.k[table["diff"] <= np.minimum(se, table.diff_se)].idxmin(),
        }
        assert {rule: result.best for rule, result in results.items()} == expected
        disagreements |= {(one, other) for one in expected for other in expected if expected[one] != expected[other]}
    assert len(disagreements) == 6  # these data tell every rule from every other


@pytest.mark.parametrize("rule", ["min", "1se", "1se_classic", "average"])
def test_the_order_of_the_candidates_does_not_matter(rule):
    forward, backward = (
        compare(dict(items), DATA, cv=5, rule=rule) for items in (POWERS.items(), reversed(POWERS.items()))
    )
    assert forward.best == backward.best
    assert forward.table.index.equals(backward.table.index)


def test_a_score_where_greater_is_better_is_ranked_and_bounded_that_way():
    result = compare({"flat": "b ~ 1", **LOGITS}, DATA, cv=5, by="auc", rule="1se_classic")
    assert result.table.cv_auc.is_monotonic_decreasing and (result.table["diff"] >= 0).all()
    assert result.best == "line"


@pytest.mark.parametrize(("sign", "alpha"), [(-1, 0.2), (1, 0.1)])
def test_the_users_complexity_says_which_grid_point_is_simplest(sign, alpha):
    grid = estimator(Ridge(), "y ~ x", {"alpha": [0.1, 0.2]}, complexity=lambda point: 1 + sign * point["alpha"])
    assert compare(grid, DATA, cv=5, rule="1se_classic").model().alpha == alpha


@pytest.mark.parametrize(("formulas", "by"), [(LINES, "aicc"), (LINES, "bic"), (LOGITS, "aic")])
def test_averaging_weighs_each_candidates_means(formulas, by):
    result = compare(formulas, DATA, cv=None, by=by, rule="average")
    weights = np.exp(-result.table[f"delta_{by}"] / 2)
    weights /= weights.sum()
    means = sum(weights[name] * compare(formula, DATA, cv=None).predict(DATA) for name, formula in formulas.items())
    np.testing.assert_allclose(result.table.weight, weights)
    np.testing.assert_allclose(result.predict(DATA), means)
    assert result.best == weights.idxmax()
    assert result.coefficients.estimate["z"] == pytest.approx(weights["wide"] * result.model("wide").params["z"])
    assert result.importance["z"] == pytest.approx(weights["wide"])


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        (LINES, {"rule": "1SE"}, "'1se'"),
        (LINES, {"rule": "1se", "cv": None}, "cross-validated metric"),
        (LINES, {"rule": "1se_classic", "by": "bic"}, "cross-validated metric.*'bic'"),
        (estimator(Ridge(), "y ~ x"), {"rule": "1se"}, "Ridge.*complexity="),
        (estimator(Ridge(), "y ~ x"), {"rule": "average"}, "likelihoods.*Ridge"),
        (LOGITS, {"rule": "average", "weights": "east", "weights_type": "precision"}, "likelihoods"),
    ],
)
def test_refusals(candidates, options, message):
    with pytest.raises(ModselError, match=message):
        compare(candidates, DATA, **{"cv": 3, **options})
