"""Fit text to lines: flatten it, measure it, wrap it."""

import re
import unicodedata
from collections.abc import Callable

Measure = Callable[[str], float]


def flatten(text: object) -> str:
    """One line, with spaces for the breaks and control characters that would upset a layout."""
    unprintable = ("Cc", "Cs", "Zl", "Zp")
    line = "".join(
        " " if unicodedata.category(char) in unprintable or char in "\ufffe\uffff" else char for char in str(text)
    )
    return unicodedata.normalize("NFC", line).strip()


def display_width(text: str) -> int:
    """Columns on a terminal, where an accent takes none and a CJK character two."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def wrap(text: str, width: float, measure: Measure = display_width, indent: str = "") -> list[str]:
    """Lines no wider than `width`, broken at spaces where possible. Nothing but spaces is lost."""
    lines = [""]
    for word in re.findall(r" *[^ ]+", text):
        for piece in pieces(word, width - measure(indent), measure):
            if lines[-1] and measure(lines[-1] + piece) > width:
                lines.append(indent + piece.lstrip(" "))
            else:
                lines[-1] += piece
    return lines


def pieces(word: str, width: float, measure: Measure) -> list[str]:
    """The word if it fits; or else its parts between punctuation, and the characters of parts that still do not."""
    if measure(word.lstrip(" ")) <= width:
        return [word]
    parts = re.findall(r".+?(?:[-+*/:,_]+|$)", word)
    return [piece for part in parts for piece in ([part] if measure(part) <= width else part)]
