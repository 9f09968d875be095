"""Valid patsy formulas keep patsy's design, and garbled ones only ever raise ModselError."""

import random
from contextlib import suppress

import numpy as np
import patsy
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, simulated

DATA = simulated(120)
FACTORS = [
    *("x", "z", "g", "h", "b", "Q('w')", "np.log(x)", "I(z ** 2)", "I((x > 3) & (z < 1))", "I(~b)", "center(w)"),
    *("standardize(z)", "C(i)", "C(g, Sum)", "C(h, Treatment('v'))", "C(i, Poly)", "C(g, Helmert)", "bs(w, df=4)"),
]


def generated(choose, depth):
    if not depth or choose.random() < 0.15:
        return choose.choice(FACTORS)
    left, right = generated(choose, depth - 1), generated(choose, depth - 1)
    return choose.choice(["{} + {}", "({} + {})", "({}):({})", "({}) * ({})", "({}) / ({})", "{} + z - ({})"]).format(
        left, right
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_generated_formula_spans_patsys_design(seed):
    choose = random.Random(seed)
    shape = choose.choice(["{}", "{}", "0 + {}", "{} - 1", "({} + np.sqrt(w) + np.exp(z)) ** 2"])
    formula = "y ~ " + shape.format(generated(choose, 1 if "**" in shape else 2)) + " + np.sin(x)"
    design = np.asarray(patsy.dmatrices(formula, DATA)[1])
    result = fit(formula, DATA)
    assert result.table.k.item() == np.linalg.matrix_rank(design) + 1, formula
    assert_close(result.predict(DATA), design @ np.linalg.lstsq(design, DATA.y, rcond=None)[0], 1e-6)


@pytest.mark.parametrize(
    "terms",
    [
        *FACTORS[5:],
        *("g * h", "g:h", "0 + g:x + h", "C(g, Diff)", "C(g, Sum(omit='a'))", "C(g, [[1], [2], [4]])", "C(data=g)"),
        *("C(g, levels=['c', 'a', 'b'])", "0 + cr(x, df=4)", "cc(x, df=4, constraints='center')", "I(g + h)"),
        *("0 + te(cr(x, df=3), cr(z, df=3))", "0 + bs(x, df=5, include_intercept=True)", "np.c_[x, z]"),
        *("bs(x, knots=[4], lower_bound=0, upper_bound=10)", "i.astype(str)", "g.map({'a': 1, 'b': 2, 'c': 5})"),
        *("x.between(2, 5)", "np.where(b, x, 0)", "I(i // 2 + i % 2)"),
    ],
)
def test_a_term_has_patsys_very_columns(terms):
    expected = patsy.dmatrix(terms, DATA, return_type="dataframe").drop(columns="Intercept", errors="ignore")
    actual = columns(fit(f"y ~ {terms}", DATA))
    actual, expected = (frame.rename(columns=lambda name: name.replace(" ", "")) for frame in (actual, expected))
    assert sorted(actual) == sorted(expected)
    assert_close(actual[expected.columns], expected)


SOUND = [
    "log(y) ~ poly(x, 2) * g + offset(z)",
    "y ~ (x + z + h)^2 - 1",
    "y - z ~ ns(x, knots=c(3, 5)) + C(g, Sum):`w`",
    "b ~ I(x > 3 & !(g %in% c('a', 'b'))) + Q('z')",
    "y ~ . - i + cut(x, 3) + impute(z) + x.clip(2, 5)",
    "cbind(i, 7 - i) ~ ifelse(b, x, 0) / relevel(h, 'v')",
]
DEBRIS = [
    *"~+-*/:^|&!=<,.()[]{}`'\"\\#%@$; \n\x00019xgyé²",
    "**",
    "%in%",
    "1e999",
    "TRUE",
    "NULL",
    "NA",
    " if ",
    "C(",
    "()",
]


@pytest.mark.parametrize("sound", SOUND)
def test_garbled_text_is_fitted_or_refused(sound):
    choose, data = random.Random(sound), DATA.head(40)
    fit(sound, data)
    for _ in range(150):
        text = sound
        for _ in range(choose.randint(1, 3)):
            start = choose.randrange(len(text))
            text = text[:start] + choose.choice(["", choose.choice(DEBRIS)]) + text[start + choose.randint(0, 3) :]
        with suppress(ModselError):
            fit(text, data).predict(data)
