import pandas as pd

from tests.formula.fitting import assert_close, fit


def assert_same_result(formula, odd, plain):
    """The two frames give one table, and each one's model predicts the other's rows alike."""
    from_odd, from_plain = fit(formula, odd, cv=3), fit(formula, plain, cv=3)
    pd.testing.assert_frame_equal(from_odd.table, from_plain.table)
    expected = from_plain.predict(plain)
    assert_close(from_odd.predict(plain), expected)
    assert_close(from_plain.predict(odd), expected)
