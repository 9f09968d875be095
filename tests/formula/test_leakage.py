"""Nothing is learned from held-out rows."""

import numpy as np
import pytest

import modsel
from modsel import ModselError
from tests.formula.fitting import assert_close, fit


@pytest.mark.parametrize(
    "term",
    [
        "rank(x)",
        "cumsum(x)",
        "x.rank()",
        "x.shift(1)",
        "x.cummax()",
        "np.sort(x)",
        "np.arange(len(x))",
        "pd.qcut(x, 3)",
        "pd.cut(x, 3)",
        "pd.factorize(g)[0]",
        "x.rolling(3, min_periods=1).mean()",
        "x.groupby(g).transform('mean')",
        "x.apply(lambda v: v > x.median())",
        "poly(x.rank(), 2)",
    ],
)
def test_a_term_that_reads_other_rows_is_refused(term, data):
    with pytest.raises(ModselError, match="other rows"):
        fit(f"y ~ {term}", data)


@pytest.mark.parametrize(
    "own",
    [
        lambda v: v - v.mean(),
        lambda v: v.clip(upper=v.quantile(0.99)),
        lambda v: v > v.median(),
        lambda v: v + np.linspace(0, 1, 60),
    ],
    ids=["centres", "clips one row", "splits", "holds a vector"],
)
def test_so_is_the_callers_own_function(own, data):
    with pytest.raises(ModselError, match="other rows"):
        modsel.compare("y ~ own(x)", data, cv=None)


@pytest.mark.parametrize("term", ["vector", "I(x * vector)", "I(x * listed)", "data.x", "I(x + data['z'])"])
def test_a_vector_from_outside_the_data_is_refused(term, data):
    vector, listed = data.z.to_numpy(), data.z.tolist()  # noqa: F841
    with pytest.raises(ModselError, match="Make it a column"):
        modsel.compare(f"y ~ {term}", data, cv=None)


def test_a_held_out_row_cannot_move_its_neighbours_predictions(data):
    terms = ["ns(x, 4)", "bs(x, 5)", "poly(x, 2):z", "cut(x, 3)", "winsorize(x)", "I(x > mean(x))", "scale(x):h"]
    formulas, folds = [f"{y} ~ {term}" for y in ("y", "log(y)") for term in terms], np.arange(len(data)) % 3
    changed = data.assign(y=data.y.where(folds > 0, data.y * 3))
    changed.loc[0, "x"] = 12
    before, after = (fit(formulas, frame, cv=folds).predictions[3::3] for frame in (data, changed))
    assert_close(after, before)
