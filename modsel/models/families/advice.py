"""Which family to try instead: for a response that another refused, or for a name that modsel does not have."""

import re

import numpy as np

_INSTEAD = {
    r"nbinom1|genpois|compois|bell": "For overdispersed counts, use 'negbin' or 'quasipoisson'.",
    r"(zi|zeroinflated|hurdle)(gamma|beta)|ordbeta": "For zeros among such values, use glm(..., hurdle='~ 1').",
    r"zi|zeroinfl": "For excess zeros, use glm(formula, 'poisson' or 'negbin', zero='~ 1').",
    r"hurdle|truncated": "For a hurdle model, use glm(formula, 'poisson' or 'negbin', hurdle='~ 1').",
    r"lognormal": "Model log(y) by least squares, beside a candidate for y itself.",
    r"logit$|probit|cloglog|cauchit": "That is a link: write glm(formula, 'binomial', link=...).",
    r"quasi$": "Choose its variance: 'quasipoisson', 'quasibinomial', 'gamma' or 'tweedie'.",
    r"\w+\(.+\)": "Give the name alone, and the rest as arguments, as in glm(formula, 'gamma', link='log').",
}


def instead_of(spelling: str) -> str:
    """A sentence, if there is one, for a name in lower case and without separators."""
    return next((advice for pattern, advice in _INSTEAD.items() if re.match(pattern, spelling)), "")


def suited_to(y: np.ndarray) -> str:
    low, high = y.min(), y.max()
    if low < 0:
        return "the gaussian family"
    if (y == y.round()).all():
        return "the binomial family" if high <= 1 else "poisson or negbin, for counts"
    if high == 1:
        return "quasibinomial, which takes shares of 0 and 1"
    if high < 1:
        return "the beta family" if low > 0 else "glm(formula, 'beta', hurdle='~ 1'), which takes zeros"
    positive = "the gamma family" if low > 0 else "tweedie or glm(formula, 'gamma', hurdle='~ 1'), which take zeros"
    return f"{positive} (percentages can be divided by 100)" if 50 < high <= 100 else positive
