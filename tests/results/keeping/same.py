"""Everything that a Fit answers, for holding two against each other."""

import pandas as pd

from modsel import ModselError


def questions(frame):
    return {
        "means": lambda fit: fit.predict(frame, unseen="average"),
        "uncalibrated": lambda fit: fit.predict(frame, unseen="average", calibrated=False),
        "prediction": lambda fit: fit.predict(frame, "prediction", unseen="average"),
        "confidence": lambda fit: fit.predict(frame, "confidence", unseen="average", calibrated=False),
        "classes": lambda fit: fit.classify(frame, unseen="average"),
        "scores": lambda fit: fit.evaluate(frame).table,
        "notes on scores": lambda fit: fit.evaluate(frame).notes,
        "coefficients": lambda fit: fit.coefficients,
        "parameters": lambda fit: fit.parameters,
        "tests": lambda fit: fit.term_tests,
        "effects": lambda fit: {name: own.round(9).to_dict() for name, own in fit.random_effects.items()},
        "traits": lambda fit: (fit.name, fit.threshold, fit.notes),
        "screen": repr,
        "ratios": lambda fit: fit.to_markdown(exponentiate=True),
        "table of tests": lambda fit: fit.to_markdown(table="term_tests"),
        "equation": lambda fit: fit.equation(6),
    }


def answer(question, fit):
    try:
        return question(fit)
    except ModselError as error:
        return f"refused: {error}"


def check_same(loaded, fit, frame):
    for name, question in questions(frame).items():
        ours, theirs = answer(question, loaded), answer(question, fit)
        if isinstance(theirs, pd.DataFrame | pd.Series):
            check = pd.testing.assert_frame_equal if theirs.ndim == 2 else pd.testing.assert_series_equal
            check(ours, theirs, rtol=1e-9, atol=1e-12, obj=name)
        else:
            assert ours == theirs, name
