import numpy as np
import pytest

import modsel
from tests.results.examples import DATA, example


def test_the_paragraph_holds_what_a_referee_needs():
    split = modsel.holdout(DATA, validation=0.2, groups="g", seed=3)
    formulas = {"spline": "answer ~ ns(patchy, 2)", "line": "answer ~ z"}
    options = {
        "rule": "1se",
        "se": "pointwise",
        "weights": "w",
        "weights_type": "sampling",
        "calibrate": "platt",
        "seed": 7,
    }
    study = modsel.nested(formulas, split, outer=3, cv=4, **options)
    facts = [
        "Yes as the event",
        f"{study.n} complete rows",
        f"{split.train.patchy.isna().sum()} with patchy missing",
        "w as sampling weights",
        *formulas.values(),
        "4-fold CV by g",
        "3-fold CV by g",
        "seed 7",
        "log loss",
        "simplest",
        "pointwise",
        "Platt",
        "24 test rows",
        "not been opened",
        f"modsel {modsel.__version__}",
        f"numpy {np.__version__}",
    ]
    assert [fact for fact in facts if fact not in study.methods()] == []
    assert study.methods().count("ns(patchy, 2)") == 2  # as a candidate, and as learned within folds
    study.final_test()
    assert "opened once" in study.methods()


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("plain", "No test set"),
        ("failed", "out of room"),
        ("searched", "smearing"),
        ("grid", "scikit-learn"),
        ("counts", "theta"),
        ("nested", "most often"),
        ("averaged", "8 subsets"),
        ("evaluated", "average"),
        ("final", "final test"),
    ],
)
def test_it_tells_what_is_particular(name, fact):
    assert fact in example(name).methods()


@pytest.mark.parametrize(
    ("name", "words"),
    [("criteria", "fold"), ("lone", "paired differences"), ("averaged", "The choice was"), ("decided", "nested()")],
)
def test_it_leaves_out_what_does_not_apply(name, words):
    assert words not in example(name).methods()
