"""Cut a formula into tokens, and turn one expression's tokens, R's or Python's, into Python.

Columns become `_c0`, `_c1` and so on, so no name from the data is ever read as code.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from modsel.errors import ModselError
from modsel.formula.scope import Scope
from modsel.process import listening

_LETTER = r"[^\x00-\x40\x5b-\x5e\x60\x7b-\x7f\s]"  # anything but ASCII signs, digits and spaces
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#.*|\b(?:splines|stats|base)::)
    |(?P<string>[rRuU]?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))
    |(?P<quoted>`[^`]+`)
    |(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>\.?{_LETTER}(?:{_LETTER}|[0-9.])*)
    |(?P<sign>%in%|%/%|%%|\*\*|//|&&|\|\||[<>=!]=|<<|>>|[-+*/^~:%<>=!&|@,.()\[\]{{}}])""",
    re.VERBOSE,
)
# Python's `not`, `and` and `or` have just the precedence of R's `!`, `&` and `|`.
_SIGNS = {"^": "**", "!": "not", "&": "and", "&&": "and", "|": "or", "||": "or"}
_SIGNS |= {"%in%": "@ _in @", "%%": "@ _mod @", "%/%": "@ _div @"}
_INFIX_WORDS = {"and", "or", "in", "is", "if", "else", "for", "not"}
_MODULES = {"np", "pd"}
OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def pointing(problem: str, text: str, start: int, end: int) -> ModselError:
    """An error that underlines its place in the user's own text."""
    left = max(0, start - 60)
    line = re.sub(r"\s", " ", text[left : start + 80])
    return ModselError(f"{problem}\n    {line}\n    {' ' * (start - left)}{'^' * max(1, min(end - start, 80))}")


def tokenize(text: str) -> list[Token]:
    tokens, position = [], 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            problem = "Remove it."
            if text[position] == "$":
                problem = "Name the column alone, without its frame."
            elif text[position] in "`'\"":
                problem = "Close the quotation."
            raise pointing(f"{text[position]!r} cannot be read here. {problem}", text, position, position + 1)
        if match.lastgroup != "space":
            tokens.append(Token(str(match.lastgroup), match.group(), position, match.end()))
        position = match.end()
    return tokens


def translate(
    tokens: Sequence[Token], text: str, columns: Collection[str], scope: Scope
) -> tuple[str, tuple[str, ...]]:
    """Python source, and the columns that its placeholders stand for."""
    used: dict[str, str] = {}
    pieces: list[tuple[str, Token]] = []
    brackets: list[str] = []

    def column(name: str) -> str:
        return used.setdefault(name, f"_c{len(used)}")

    position = 0
    while position < len(tokens):
        token, ahead = tokens[position], tokens[position + 1 : position + 4]
        following = [other.text for other in ahead]
        after_value = position > 0 and _is_value(tokens[position - 1])
        piece, length = token.text, 1
        if token.kind == "sign":
            piece = _SIGNS.get(piece, piece)
            if piece in OPENING:
                brackets.append(piece)
            elif piece in CLOSING:
                brackets = brackets[:-1]
            elif piece == ":" and brackets[-1:] == ["lambda"]:
                brackets.pop()
            elif piece == ":" and brackets[-1:] in ([], ["("]):  # anywhere else it is Python's
                piece = "@ _range @"
        elif piece == "lambda" and piece not in columns:
            brackets.append(piece)
        elif token.kind == "quoted":
            piece = column(piece[1:-1])
        elif token.kind == "number":
            piece = piece.removesuffix("L")
        elif token.kind == "name" and not (after_value and (piece[0] == "." or piece in _INFIX_WORDS)):
            if piece == "Q" and following[::2] == ["(", ")"]:
                piece, length = column(_quoted_name(ahead[1], text, scope)), 4
            elif following[:1] == ["="]:
                piece = "start" if piece == "from" else piece.replace(".", "_")
            elif name := _column_at(piece, following[:1] == ["("], columns, scope):
                piece = column(name) + piece[len(name) :]
            elif re.match(r"_([cel]\d|in$|mod$|div$|range$)", piece):
                raise pointing(f"There is no column {piece!r}.", text, token.start, token.end)
            elif piece.partition(".")[0] not in {*scope, *_MODULES}:
                piece = piece.replace(".", "·")  # one of R's dotted names: a middle dot is legal in Python's
        pieces.append((piece, token))
        position += length
    return _checked(pieces, text), tuple(used)


def _is_value(token: Token) -> bool:
    return token.kind != "sign" or token.text in CLOSING


def _quoted_name(token: Token, text: str, scope: Scope) -> str:
    name = ast.literal_eval(_checked([(token.text, token)], text)) if token.kind == "string" else scope.get(token.text)
    if not isinstance(name, str):
        raise pointing("Q() takes a column's name in quotes.", text, token.start, token.end)
    return name


def _column_at(name: str, called: bool, columns: Collection[str], scope: Scope) -> str | None:
    """The longest dotted start of `name` that is a column. What is called is a function or a method."""
    if name in columns and not called:
        return name
    parts = name.split(".")
    if len(parts) > 1 and (parts[0] in _MODULES or isinstance(scope.get(parts[0]), ModuleType)):
        return None
    starts = (".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
    return next((start for start in starts if start in columns), None)


def _checked(pieces: list[tuple[str, Token]], text: str) -> str:
    source = " ".join(piece for piece, _ in pieces)
    if source.startswith("_c") and source[2:].isdigit():
        return source
    try:
        with listening():
            ast.parse(source, mode="eval")
    except (SyntaxError, ValueError) as error:
        offset, place = (getattr(error, "offset", None) or len(source)) - 1, pieces[-1][1]
        for piece, token in pieces:
            if (offset := offset - len(piece) - 1) < 0:
                place = token
                break
        words = [token for _, token in pieces]
        hint = "Check its operators, commas and brackets; a name with spaces or signs goes in backticks."
        if place.text == "!":
            hint = "Put the negation in brackets, as in x * (!b)."
        problem = f"{text[words[0].start : words[-1].end]!r:.80} is not a valid expression. {hint}"
        raise pointing(problem, text, place.start, place.end) from None
    return source


def depths(tokens: Sequence[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with the number of brackets around it."""
    depth = 0
    for token in tokens:
        if token.text in CLOSING:
            depth -= 1
        yield token, depth
        if token.text in OPENING:
            depth += 1
