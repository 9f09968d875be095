"""Features multiply: family × term × weights × scheme × rule × kind of candidate × report × save.

A seeded draw of them must either be refused for a cause that it truly has, or keep every invariant.
For more draws:  COMBINATIONS=2000 pytest tests/test_combinations.py
"""

import os
import random
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import modsel
from modsel import KFold, LeaveOneOut, ModselError, compare, glm
from modsel.models import crossfit
from tests.results.keeping.cases import rows
from tests.results.keeping.same import check_same

DATA = rows(150).assign(end=lambda d: d["day"] + np.timedelta64(5, "D"))

# By name: the response, and the arguments of `glm`.
FAMILIES = {
    "gaussian": ("y", "gaussian", {}),
    "logged": ("log(amount)", "gaussian", {}),
    "dispersion": ("y", "gaussian", {"dispersion": "~ z"}),
    "gamma": ("amount", "gamma", {"link": "log"}),
    "logit": ("event", "binomial", {}),
    "cloglog": ("event", "binomial", {"link": "cloglog"}),
    "trials": ("cbind(hits, misses)", "binomial", {}),
    "quasibinomial": ("cbind(hits, misses)", "quasibinomial", {}),
    "betabinomial": ("cbind(hits, misses)", "betabinomial", {}),
    "poisson": ("count", "poisson", {}),
    "quasipoisson": ("count", "quasipoisson", {}),
    "negbin": ("count", "negbin", {}),
    "inflated": ("count", "poisson", {"zero": "~ 1"}),
    "hurdle": ("claim", "gamma", {"link": "log", "hurdle": "~ z"}),
    "tweedie": ("claim", "tweedie", {"power": 1.5}),
    "beta": ("share", "beta", {}),
    "ordinal": ("grade", "ordinal", {}),
    "multinomial": ("party", "multinomial", {}),
}
TERMS = [
    *("z", "g", "h * z", "C(g, Sum)", "poly(z, 2)", "ns(z, 2)", "rcs(z, 3)", "impute(gappy)", "gappy", "scale(z)"),
    *("I(z > median(z))", "cut(z, 2)", "offset(log(exposure))", "s(z, k=4)", "(1 | site)"),
]
WEIGHTS = {None: None, "precision": "w", "frequency": "times", "sampling": "w"}
SCHEMES = {
    "none": None,
    "random": KFold(3, repeats=2),
    "groups": KFold(3, groups="site"),
    "one group out": LeaveOneOut("g"),
    "forward": modsel.WalkForward("day", 2, ends="end", min_train=90),
    "combinatorial": modsel.CombinatorialPurged("day", 4, 1, ends="end"),
    "spatial": modsel.SpatialBlocks("u", "w", 0.5, 3, buffer=0.02),
}
RULES = ["min", "min", "1se", "average", "stack"]
KINDS = ["plain", "plain", "plain", "lasso", "ridge", "subsets", "estimator", "raw estimator"]
WRAPPERS = {
    "plain": lambda model: model,
    "lasso": lambda model: modsel.lasso(model, [0.1, 0.02]),
    "ridge": lambda model: modsel.ridge(model, 0.1),
    "subsets": modsel.subsets,
}
TABLES = ["candidates", "models", "terms", "tests", "coefficients", "term_tests"]
FORMATS = ["to_markdown", "to_latex", "to_html"]

CLASSES = ("logit", "cloglog", "trials", "quasibinomial", "betabinomial", "ordinal", "multinomial")
DISCRETE = (*CLASSES, "poisson", "quasipoisson", "negbin", "inflated")
PENALISABLE = ("gaussian", "logged", "gamma", "logit", "cloglog", "trials", "quasibinomial", "poisson", "quasipoisson")


@dataclass(frozen=True)
class Draw:
    family: str
    term: str
    weights: str | None
    scheme: str
    rule: str
    kind: str
    table: str
    format: str

    @classmethod
    def of(cls, seed):
        draw = random.Random(seed)
        return cls(
            *(draw.choice(list(own)) for own in (FAMILIES, TERMS, WEIGHTS, SCHEMES, RULES, KINDS, TABLES, FORMATS))
        )

    @property
    def is_estimator(self):
        return self.kind.endswith("estimator")

    def candidates(self):
        response, family, options = FAMILIES[self.family]
        formula = f"{response} ~ x + {self.term}"
        if self.is_estimator:
            tree = DecisionTreeClassifier if self.family in CLASSES else DecisionTreeRegressor
            own = modsel.estimator(
                tree(max_depth=2, min_samples_leaf=15), formula, complexity=9, raw="raw" in self.kind
            )
        else:
            own = WRAPPERS[self.kind](glm(formula, family, **options))
        return {"own": own, "small": glm(f"{response.replace('log(amount)', 'amount')} ~ x", family, **options)}

    def compared(self, data=DATA, **changes):
        options = {"cv": SCHEMES[self.scheme], "rule": self.rule, "weights": WEIGHTS[self.weights]}
        return compare(self.candidates(), data, weights_type=self.weights, **options | changes)

    def causes(self):
        """What a refusal may say, and whether that is so."""
        has_folds, is_penalised = self.scheme != "none", self.kind in ("lasso", "ridge")
        takes_effects = self.family != "multinomial" and self.kind in ("plain", "subsets")
        has_likelihood = not self.is_estimator and not (has_folds and self.kind in ("lasso", "subsets"))
        lacks_criteria = self.weights == "precision" and self.family in DISCRETE  # as the weights are fractional
        return {
            "cannot take the smooth": self.term.startswith("s(") and not takes_effects,
            "random (term|effects)": "|" in self.term and not takes_effects,
            "A penalty cannot be put": is_penalised and self.family not in (*PENALISABLE, "multinomial"),
            "of classes cannot take offset": self.is_estimator and self.family in CLASSES and "offset" in self.term,
            "needs a cross-validated metric": not has_folds and self.rule in ("1se", "stack"),
            "needs likelihoods": not has_likelihood and (self.rule == "average" or not has_folds),
            "cannot take weights as precisions": self.weights == "precision" and self.family == "hurdle",
            "No subset has a finite": self.kind == "subsets" and lacks_criteria,
            "ranked by aicc.*fractional weights": not has_folds and lacks_criteria,
            "needs likelihoods.*fractional weights": self.rule == "average" and lacks_criteria,
            "Random effects cannot take a survey's": "|" in self.term and self.weights == "sampling",
            "could not convert string": self.kind == "raw estimator" and bool(re.search(r"\b[gh]\b|cut", self.term)),
        }


def check_the_cause_is_true(draw, refusal):
    assert any(re.search(said, refusal) for said, is_so in draw.causes().items() if is_so), (draw, refusal)


def check_folds_equal_refits(draw, result):
    with patch.object(crossfit, "WholeFits", side_effect=without_fast_folds(crossfit.WholeFits)):
        refitted = draw.compared()
    np.testing.assert_allclose(result.predictions, refitted.predictions, rtol=2e-4, atol=2e-5)


def without_fast_folds(make):
    def made(*arguments):
        whole = make(*arguments)
        for engine in whole.engines:
            engine.cross = lambda *_: None
        return whole

    return made


def check_held_out_responses_move_nothing(draw, result):
    train, test = next(iter(result.folds))
    if np.isin(test, train).any():  # a row's observations are on both sides
        return
    changed = DATA.copy()
    for name in re.findall(r"(\w+)(?=[,)]|$)", FAMILIES[draw.family][0]):
        changed.loc[test, name] = DATA[name].to_numpy()[np.roll(test, 1)]
    before, after = (one.predictions.loc[0].loc[test] for one in (result, draw.compared(changed, cv=result.folds)))
    np.testing.assert_allclose(after, before, rtol=2e-4, atol=2e-5)


def check_a_saved_fit_is_the_same(result, path):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        using = result.chosen.save(path)
    check_same(modsel.load(path, using), result.chosen, DATA[:12])


@pytest.mark.parametrize("seed", range(int(os.environ.get("COMBINATIONS", "60"))))
def test_a_combination_is_refused_for_a_true_cause_or_keeps_the_invariants(seed, tmp_path):
    draw = Draw.of(seed)
    try:
        result = draw.compared()
    except ModselError as error:
        return check_the_cause_is_true(draw, str(error))
    if failures := [note for note in result.table["note"] if note.startswith("failed")]:
        return check_the_cause_is_true(draw, " ".join(failures))
    assert result.methods() and repr(result)
    with suppress(ModselError):  # not every model has coefficients or tests
        assert getattr(result, draw.format)(table=draw.table)
    if result.folds is not None:
        assert np.isfinite(result.predictions).all(axis=None), (draw, result.notes)
        check_folds_equal_refits(draw, result)
        check_held_out_responses_move_nothing(draw, result)
    check_a_saved_fit_is_the_same(result, tmp_path / "fit.json")
