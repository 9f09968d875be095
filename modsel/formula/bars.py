"""Find lme4's random terms, such as (x | g), among the tokens of a formula's right side."""

from collections.abc import Sequence
from typing import NamedTuple

from modsel.formula.tokens import Token, depths, pointing

BARS = ("|", "||")


class Bar(NamedTuple):
    left: Sequence[Token]
    right: Sequence[Token]
    is_correlated: bool


def split_bars(tokens: Sequence[Token], text: str) -> tuple[list[Token], list[Bar]]:
    """The tokens that are left, and the random terms. A bar that is anywhere else in brackets is left too."""
    if not any(token.text in BARS for token in tokens):
        return list(tokens), []
    summands: list[list[Token]] = [[]]  # each but the first starts with its sign
    for position, (token, depth) in enumerate(depths(tokens)):
        if not depth and token.text in BARS:
            raise pointing(_bare_bar(tokens[position + 1 :]), text, token.start, token.end)
        if not depth and token.text in ("+", "-") and summands[-1]:
            summands.append([])
        summands[-1].append(token)

    rest, bars = [], []
    for summand in summands:
        if (bar := _as_bar(summand[1:] if summand[0].text == "+" else summand, text)) is None:
            rest += summand
        else:
            bars.append(bar)
    return rest, bars


def _bare_bar(after: Sequence[Token]) -> str:
    name = after[0].text if after and after[0].kind in ("name", "quoted") else "group"
    return (
        f"A bar outside parentheses is ambiguous. For a random effect write (1 | {name}), and for fixest's fixed "
        f"effects add C({name}). For pscl's zeros write glm(..., zero='~ {name}') or hurdle=, and for a logical or, "
        "I(a | b)."
    )


def _as_bar(tokens: Sequence[Token], text: str) -> Bar | None:
    levels = [depth for _, depth in depths(tokens)]
    if len(tokens) < 3 or tokens[0].text != "(" or min(levels[1:-1]) < 1:
        return None
    places = [place for place, token in enumerate(tokens) if token.text in BARS and levels[place] == 1]
    if not places:
        return None
    left, bar, right = tokens[1 : places[0]], tokens[places[0]], tokens[places[0] + 1 : -1]
    if len(places) > 1 or not left or not right:
        problem = "A random term has one bar, with terms before it and a grouping after it, as in (1 | site)."
        raise pointing(problem, text, bar.start, bar.end)
    return Bar(left, right, bar.text == "|")
