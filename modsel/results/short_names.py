"""Formulas as the rows of a paper's table: without the response and the terms that all of them share."""

import re
from collections.abc import Sequence

from modsel.notes import Note
from modsel.results.view import View

_NAME = re.compile(
    r"(?P<kind>(?:[\w ,()=.]+: |(?:subsets|lasso|ridge|elastic net[^~]*?) of )*)(?P<left>[^~]+)~(?P<right>.+)"
)
_FAMILY = re.compile(r" \[.*|, penalty .*")


def _terms(text: str) -> list[str]:
    """The parts between the plus signs that are outside all brackets and quotes."""
    terms, depth = [""], 0
    for token in re.findall(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", text):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "+" and not depth:
            terms.append("")
        else:
            terms[-1] += token
    return [term.strip() for term in terms]


def short_names(names: Sequence[str], view: View) -> tuple[dict[str, str], list[Note]]:
    """With a footnote for any terms that are left out."""
    found = {name: match for name in names if (match := _NAME.fullmatch(name))}
    has_one_response = len({match["left"].strip() for match in found.values()}) == 1
    rights = {name: _FAMILY.sub("", match["right"]) for name, match in found.items()}
    terms = {name: _terms(right) for name, right in rights.items()}
    shared: list[str] = []
    # A term that is subtracted, or a dot, depends on the others.
    if len(found) == len(names) > 1 and not any(re.search(r"(?<![\w.])\.(?![\w.])|-", one) for one in rights.values()):
        shared = [term for term in terms[names[0]] if all(term in own for own in terms.values())]

    short = {}
    for name, match in found.items():
        own = " + ".join(view.label(term) for term in terms[name] if term not in shared)
        own = ("+ " + own if own else "base") if shared else "intercept only" if own == "1" else own
        left = "" if has_one_response else f"{match['left'].strip()} ~ "
        short[name] = match["kind"] + left + own + match["right"].removeprefix(rights[name])
    if len(set(short.values()) | (set(names) - set(short))) < len(names):
        return {}, []
    return short, [
        Note("", footnote=f"Every model has the base terms: {' + '.join(map(view.label, shared))}")
    ] if shared else []
