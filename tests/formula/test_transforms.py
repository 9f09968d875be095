"""Terms that learn from training rows, against plain refits in each fold."""

import numpy as np
import pandas as pd
import pytest

from modsel import LeaveOneOut, ModselError
from tests.formula.fitting import assert_close, columns, fit, least_squares, refitted

# Each gives the columns for rows `d`, having learned from rows `t`.
BY_HAND = {
    "center(x):z": lambda t, d: (d.x - t.x.mean()) * d.z,
    "I(scale(x)^2)": lambda t, d: (d.x - t.x.mean()) ** 2,
    "poly(x, 2)": lambda t, d: np.c_[d.x, d.x**2],
    "poly(x, 1):z": lambda t, d: (d.x - t.x.mean()) * d.z,
    "I(x > x.median())": lambda t, d: d.x > t.x.median(),
    "abs(x - mean(x))": lambda t, d: abs(d.x - t.x.mean()),
    "np.minimum(x, np.percentile(x, 70))": lambda t, d: np.minimum(d.x, t.x.quantile(0.7)),
    "g.map(x.groupby(g).mean())": lambda t, d: d.g.map(t.x.groupby(t.g).mean()),
    "winsorize(x, 0.2)": lambda t, d: d.x.clip(*t.x.quantile([0.2, 0.8])),
    "cut(x, 2)": lambda t, d: d.x > (t.x.min() + t.x.max()) / 2,
    "bs(x, df=2, degree=1)": lambda t, d: np.c_[d.x, (d.x - t.x.median()).clip(lower=0)],
    "impute(gappy)": lambda t, d: d.gappy.fillna(t.gappy.mean()),
    "impute(gappy, 'median')": lambda t, d: d.gappy.fillna(t.gappy.median()),
    "impute(gappy, 0) + is.na(gappy)": lambda t, d: np.c_[d.gappy.fillna(0), d.gappy.isna()],
    "ifelse(is.na(gappy), 0, gappy)": lambda t, d: d.gappy.fillna(0),
    "abs(impute(gappy) - median(gappy))": lambda t, d: abs(d.gappy.fillna(t.gappy.mean()) - t.gappy.median()),
    "impute(log(gappy))": lambda t, d: np.log(d.gappy).fillna(np.log(t.gappy).mean()),
    "impute(patchy)": lambda t, d: d.patchy.fillna(t.patchy.mode()[0]) == "v",
    "I(z * impute(flag))": lambda t, d: d.z * d.flag.fillna(bool(t.flag.mode()[0])),
}


@pytest.fixture
def data(data):
    gaps = data.i == 7
    return data.assign(gappy=data.x.mask(gaps), patchy=data.h.mask(gaps), flag=data.b.astype("boolean").mask(gaps))


@pytest.mark.parametrize("term", BY_HAND)
def test_a_term_is_learned_in_each_fold_and_frozen(term, data):
    def predict(train, test):
        return least_squares(BY_HAND[term](train, train), train.y, BY_HAND[term](train, test))

    result, new = fit(f"y ~ {term}", data, cv=4), data.assign(x=data.x * 2).tail(7)
    assert result.n == len(data)
    assert_close(result.predictions, refitted(result, data, predict))
    assert_close(result.predict(new), predict(data, new))


@pytest.mark.parametrize(
    "terms",
    [
        "ns(x, 4) + g",
        "bs(x, 5)",
        "cr(x, df=4)",
        "poly(x, 2) * h",
        "poly(x, 2):h",
        "0 + poly(x, 2)",
        "0 + center(x) + h",
        "center(x):h + h",
        "center(x):center(z) + center(x)",
        "poly(winsorize(x, 0.1), 2)",
        "scale(impute(gappy))",
        "z + offset(center(x))",
        "C(g, [[1], [2], [4]])",
    ],
)
def test_shared_work_equals_fitting_each_fold_alone(terms, data):
    formula = f"y ~ {terms}"
    result = fit([formula, "y ~ poly(x, 2) + z"], data, cv=3, weights="w")
    alone = refitted(result, data, lambda train, test: fit(formula, train, weights="w").predict(test))
    assert_close(result.predictions[formula], alone)


def test_leave_one_out_relearns_too(data):
    data, by_hand = data.head(15), BY_HAND["abs(x - mean(x))"]
    result = fit("y ~ abs(x - mean(x))", data, cv=LeaveOneOut())
    assert_close(
        result.predictions, refitted(result, data, lambda t, d: least_squares(by_hand(t, t), t.y, by_hand(t, d)))
    )


def test_a_summary_stays_frozen_when_it_is_as_long_as_a_fold(data):
    def predict(train, test):
        known = np.unique(train.x)
        return least_squares(known.searchsorted(train.x), train.y, known.searchsorted(test.x))

    data.loc[1, "x"] = data.x[0]
    result = fit("y ~ np.searchsorted(np.unique(x), x)", data, cv=4)
    assert_close(result.predictions, refitted(result, data, predict))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("center(x)", lambda x: x - x.mean()),
        ("scale(x)", lambda x: (x - x.mean()) / x.std(ddof=0)),
        ("standardize(x, ddof=1)", lambda x: (x - x.mean()) / x.std(ddof=1)),
        ("scale(x, scale=FALSE)", lambda x: x - x.mean()),
        ("scale(x, center=2, scale=4)", lambda x: (x - 2) / 4),
    ],
)
def test_centres_and_scales(term, expected, data):
    assert_close(columns(fit(f"y ~ {term}", data)), expected(data.x))


@pytest.mark.parametrize("term", ["center(gappy)", "bs(gappy, 4)", "I(gappy > 3)"])
def test_a_missing_value_drops_its_row_before_any_transform(term, data):
    pd.testing.assert_frame_equal(fit(f"y ~ {term}", data).table, fit(f"y ~ {term}", data.dropna()).table)


def test_impute_fills_a_new_column_that_is_wholly_missing(data):
    result = fit("y ~ impute(gappy) + impute(patchy)", data)
    filled = {"gappy": [data.gappy.mean()], "patchy": [data.patchy.mode()[0]]}
    assert_close(result.predict({"gappy": [None], "patchy": [None]}), result.predict(filled))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("impute(gappy, 'middle')", "'middle'"),
        ("impute(gappy, z)", "one value"),
        ("impute(gappy * NA)", "no values|undefined"),
        ("impute(log(z))", "undefined"),
        ("winsorize(x, 5)", "0.5"),
    ],
)
def test_an_impossible_transform_is_refused(term, message, data):
    with pytest.raises(ModselError, match=message):
        fit(f"y ~ {term}", data)


def test_a_test_under_impute_drops_the_rows_it_cannot_judge(data):
    assert fit("y ~ impute(gappy > 3)", data).n == data["gappy"].notna().sum()
