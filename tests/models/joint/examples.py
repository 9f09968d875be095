"""A response of each kind, and what R fitted to it."""

import json

import pandas as pd

from modsel import glm
from tests.models.examples import FROZEN

R = json.loads((FROZEN / "r_families.json").read_text())
DATA = pd.DataFrame(R["data"]).assign(t=lambda frame: range(len(frame)), w=lambda frame: frame["o"] + 0.5)

# For each family: its response, and the arguments of `glm`.
FAMILIES = {
    "inflated": ("count", {"family": "negbin", "zero": "~ z"}),
    "count hurdle": ("count", {"family": "negbin", "hurdle": "~ z"}),
    "gamma hurdle": ("amount", {"family": "gamma", "link": "log", "hurdle": "~ z"}),
    "dispersion": ("y", {"family": "gaussian", "dispersion": "~ z"}),
    "beta": ("share", {"family": "beta"}),
    "betabinomial": ("cbind(hits, 9 - hits)", {"family": "betabinomial"}),
    "tweedie": ("cost", {"family": "tweedie"}),
    "ordinal": ("rank", {"family": "ordinal"}),
    "multinomial": ("choice", {"family": "multinomial"}),
}


def model(name, terms="x"):
    response, options = FAMILIES[name]
    return glm(f"{response} ~ {terms}", **options)
