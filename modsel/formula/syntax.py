"""Parse a formula. The tokens are ours, so that R's spellings work; the algebra of terms is patsy's."""

import math
import re
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from patsy import Origin, PatsyError
from patsy import Term as PatsyTerm
from patsy.desc import Evaluator, IntermediateExpr
from patsy.infix_parser import Operator, ParseNode, infix_parse
from patsy.infix_parser import Token as PatsyToken

from modsel.errors import ModselError
from modsel.formula.bars import BARS, Bar, split_bars
from modsel.formula.factor import Factor
from modsel.formula.notation import quoted
from modsel.formula.scope import Scope
from modsel.formula.tokens import CLOSING, OPENING, Token, depths, pointing, tokenize, translate
from modsel.sample.frames import UNNAMED, missing_column_hint

Term = tuple[Factor, ...]

MOST_TERMS = 5000

_PRECEDENCE = {"+": 100, "-": 100, "*": 200, "/": 200, "%in%": 250, ":": 300, "**": 500}
_OPERATORS = [Operator(sign, 2, rank) for sign, rank in _PRECEDENCE.items()] + [Operator(s, 1, 100) for s in "+-"]
_SYMBOLS = {sign: sign for sign in _PRECEDENCE} | {"^": "**", "(": PatsyToken.LPAREN}
_SYMBOLS[")"] = PatsyToken.RPAREN


@dataclass(frozen=True, eq=False)
class Formula:
    response: Factor
    terms: tuple[Term, ...]  # smooths, and then in R's order: by degree, then as written
    intercept: bool
    offsets: tuple[Factor, ...]
    has_dot: bool = False
    random: tuple[RandomTerm, ...] = ()
    further: Mapping[str, Formula] = field(default_factory=dict)  # one-sided ones, by their argument of `glm`
    layouts: dict[Any, Any] = field(default_factory=dict)  # codings worked out, by which factors have levels

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Those of its design, which has no random terms."""
        return tuple(dict.fromkeys([*(factor for term in self.terms for factor in term), *self.offsets]))

    @cached_property
    def smooths(self) -> list[Factor]:
        return [factor for factor in self.factors if factor.is_smooth]

    @property
    def all_factors(self) -> list[Factor]:
        random = (factor for term in self.random for factor in (*term.columns.factors, *term.grouping))
        return [*self.factors, *random, *(factor for formula in self.further.values() for factor in formula.factors)]

    def keeping(self, terms: Sequence[Term]) -> Formula:
        return replace(self, terms=tuple(terms), layouts={})

    @property
    def right_side(self) -> str:
        parts = [*map(term_name, self.terms), *(offset.label for offset in self.offsets), *map(str, self.random)]
        return " + ".join(parts if self.intercept else ["0", *parts]) or "1"

    def __str__(self) -> str:
        return f"{self.response.label} ~ {self.right_side}"


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """As in (x | g): the effects of some columns vary by the levels of a grouping."""

    columns: Formula
    grouping: Term
    is_correlated: bool

    def __str__(self) -> str:
        return f"({self.columns.right_side} {'|' if self.is_correlated else '||'} {term_name(self.grouping)})"


def term_name(term: Term) -> str:
    return ":".join(factor.label for factor in term)


class Parser:
    """Parses formulas against one frame's columns. `.` stands for all but the response's and those `reserved`."""

    def __init__(self, columns: Sequence[str], reserved: Collection[str] = ()) -> None:
        self.columns, self.reserved = dict.fromkeys(columns), reserved
        self._bare: dict[str, Factor] = {}
        self._random: dict[Hashable, RandomTerm] = {}  # so that formulas share what they have in common

    def parse(self, text: str, scope: Scope) -> Formula:
        try:
            return self._parse(text, scope)
        except PatsyError as error:
            problem = error.message.replace("a noun", "a term").replace("'**'", "A power of terms")
            problem = f"{problem[0].upper()}{problem[1:]}. For arithmetic use I(); put odd names in backticks."
            origin = error.origin or Origin(text, 0, len(text))
            raise pointing(problem, text, origin.start, origin.end) from None
        except RecursionError, MemoryError:
            raise ModselError("The formula is nested too deeply to read. Compute parts of it as columns.") from None

    def with_further(self, formula: Formula, texts: Mapping[str, str], scope: Scope) -> Formula:
        """Each text is a one-sided formula. As in glmmTMB, "~ ." stands for the main one's terms."""
        further = {}
        for name, text in texts.items():
            if text == "~ .":
                further[name] = Formula(formula.response, formula.terms, formula.intercept, ())
                continue
            further[name] = own = self.parse(f"{formula.response.label} {text}", scope)
            if own.random or own.has_dot or not (own.terms or own.intercept or own.offsets):
                raise ModselError(
                    f"{name}= takes fixed terms, or '~ .' alone for those of the main formula, and not {text!r}. Write "
                    "them out, and leave random terms to the main formula."
                )
        if further:
            formula = replace(formula, further=further)
        _refuse_misplaced_smooths(formula)
        return formula

    def _parse(self, text: str, scope: Scope) -> Formula:
        tokens = tokenize(text)
        tildes = [position for position, (token, depth) in enumerate(depths(tokens)) if token.text == "~" and not depth]
        if not tildes or tildes[0] == 0:
            raise ModselError(f"{text!r:.80} has no response. Write a formula such as 'y ~ x'.")
        left, tilde, right = tokens[: tildes[0]], tokens[tildes[-1]], tokens[tildes[0] + 1 :]
        if len(tildes) > 1 or not right:
            problem = "A formula has one ~, with terms after it; write 'y ~ 1' for the mean alone."
            raise pointing(problem, text, tilde.start, tilde.end)
        response = self._factor(left, text, scope)
        right, bars = split_bars(right, text)
        random = [term for bar in bars for term in self._random_terms(bar, response, text, scope)]
        groups = {name for term in random for factor in term.grouping for name in factor.columns}
        formula = self._side(right, response, text, scope, groups) if right else Formula(response, (), True, ())
        formula = replace(formula, random=tuple(dict.fromkeys(random)))
        _refuse_giveaways(formula, text)
        _refuse_misplaced_smooths(formula)
        return formula

    def _random_terms(self, bar: Bar, response: Factor, text: str, scope: Scope) -> Iterator[RandomTerm]:
        columns, groupings = (self._side(side, response, text, scope) for side in (bar.left, bar.right))
        if columns.offsets or groupings.offsets or not groupings.terms or columns.has_dot or groupings.has_dot:
            problem = "A random term has terms before its bar, and a grouping after it, as in (1 + x | site)."
            raise pointing(problem, text, bar.left[0].start, bar.right[-1].end)
        for term in groupings.terms:
            grouping = tuple(
                Factor(one.label, f"C({one.source})", one.columns, one.scope, self.columns) for one in term
            )
            key = columns.terms, columns.intercept, grouping, bar.is_correlated
            yield self._random.setdefault(key, RandomTerm(columns, grouping, bar.is_correlated))

    def _side(
        self, tokens: Sequence[Token], response: Factor, text: str, scope: Scope, groups: Collection[str] = ()
    ) -> Formula:
        """A dot leaves out the `groups`."""
        atoms = [self._atom(run, response, text, scope, groups) for run in _runs(tokens, text)]
        result = _Algebra().eval(infix_parse(atoms, _OPERATORS, ["FACTORS", "ZERO", "ONE", "NUMBER"]))
        # Smooths come first, so that a term which repeats one's line is the one to be aliased.
        terms = sorted((term.factors for term in result.terms), key=lambda term: (not term[0].is_smooth, len(term)))
        offsets = [term for term in terms if any(factor.function == "offset" for factor in term)]
        if any(len(term) > 1 for term in offsets):
            raise ModselError(f"An offset cannot be part of {term_name(offsets[-1])}. Add it as a term of its own.")
        has_dot = any(token.text == "." for token in tokens)
        terms = [term for term in terms if term not in offsets]
        return Formula(response, tuple(terms), not result.intercept_removed, sum(offsets, ()), has_dot)

    def _atom(
        self, run: Sequence[Token], response: Factor, text: str, scope: Scope, groups: Collection[str]
    ) -> PatsyToken:
        origin, first = Origin(text, run[0].start, run[-1].end), run[0].text
        if len(run) == 1 and first in _SYMBOLS:
            return PatsyToken(_SYMBOLS[first], origin)
        if len(run) == 1 and run[0].kind == "number" and first not in ("0", "1") and first in self.columns:
            raise pointing(f"{first} is read as a number. For the column, write `{first}`.", text, *run[0][2:])
        if len(run) == 1 and run[0].kind == "number":
            return PatsyToken({"0": "ZERO", "1": "ONE"}.get(first, "NUMBER"), origin, first)
        if len(run) == 1 and first == ".":
            taken = {*response.columns, *self.reserved, *groups}
            rest = [name for name in self.columns if name not in taken]
            return PatsyToken("FACTORS", origin, [self._column(name) for name in rest])
        return PatsyToken("FACTORS", origin, [self._factor(run, text, scope)])

    def _column(self, name: str) -> Factor:
        if name not in self._bare:
            self._bare[name] = Factor(quoted(name), "_c0", (name,), {}, self.columns)
        return self._bare[name]

    def _factor(self, run: Sequence[Token], text: str, scope: Scope) -> Factor:
        label = text[run[0].start : run[-1].end]
        if len(run) == 1 and run[0].kind == "name" and label in self.columns:
            return self._column(label)
        if label in self.columns and all(token.kind != "sign" for token in run):
            raise pointing(f"Put the name in backticks: `{label}`.", text, run[0].start, run[-1].end)
        source, columns = translate(run, text, self.columns, scope)
        for name in columns:
            if name not in self.columns:
                raise ModselError(f"There is no column {name!r}. {missing_column_hint(name, list(self.columns))}")
        return Factor(label, source, columns, scope, self.columns)


def _runs(tokens: Sequence[Token], text: str) -> Iterator[list[Token]]:
    """Each formula symbol alone, and each expression between them whole."""
    run: list[Token] = []
    depth = 0
    for token in tokens:
        if not depth and token.text in BARS:
            raise pointing(
                "A random term stands alone in a sum, as in y ~ x + (1 | site).", text, token.start, token.end
            )
        if not depth and token.text == ",":
            raise pointing("Terms are joined with +, not with commas.", text, token.start, token.end)
        if not depth and token.text in _SYMBOLS and not (run and token.text == "("):
            if run:
                yield run
            yield [token]
            run = []
        else:
            if token.text in OPENING:
                depth += 1
            elif token.text in CLOSING:
                depth -= 1
            run.append(token)
    if run:
        yield run


def _refuse_giveaways(formula: Formula, text: str) -> None:
    response = set(formula.response.columns)
    for factor in formula.all_factors:
        if response <= set(factor.columns) and not (formula.response.function == "cbind" and _is_total(factor)):
            raise ModselError(f"The term {factor.label} holds the response, so it would predict itself. Remove it.")
        name = factor.columns[0]
        if formula.has_dot and (UNNAMED.match(name) or name in ("", "rownames")) and (not name or name not in text):
            raise ModselError(
                f"`.` takes in the column {name!r}, which looks like saved row names or an empty column. "
                "Drop it, or read the file with index_col=0."
            )


def _refuse_misplaced_smooths(formula: Formula) -> None:
    for term in formula.terms:
        if len(term) > 1 and any(factor.is_smooth for factor in term):
            raise ModselError(
                f"A smooth cannot be crossed, as in {term_name(term)}. For a curve in each level write g + s(x, by=g), "
                "and for a surface te(x, z)."
            )
    for factor in [formula.response, *formula.all_factors[len(formula.factors) :]]:
        if factor.is_smooth:
            raise ModselError(
                f"{factor.label} can only be a fixed term of the main formula. Elsewhere, use ns(x, df) or rcs(x)."
            )


def _is_total(factor: Factor) -> bool:
    """Whether two columns appear only as their sum, as the trials of cbind(successes, failures) may."""
    rest = re.sub(r"(^|(?<=\())_c0 \+ _c1(?=$|[),])", "", factor.program.canonical)
    return not re.search(r"_c[01]\b", rest)


class _Algebra(Evaluator):
    """patsy's evaluation, with a limit on expansion, and long sums taken without recursion."""

    def __init__(self) -> None:
        super().__init__()
        self.add_op("FACTORS", 0, lambda _, node: _terms([PatsyTerm([factor]) for factor in node.token.extra]))
        self.add_op("%in%", 2, _within)
        self.add_op("DONE", 0, lambda _, node: node.token)

    def eval(self, tree: ParseNode, require_evalexpr: bool = True) -> IntermediateExpr:
        if len(tree.args) < 2:
            return super().eval(tree)
        if tree.type in ("+", "-"):
            return self._sum(tree)
        left = self.eval(tree.args[0])
        if tree.type == "**":
            self._check_power(tree, left)
            return self._apply(tree, left, None)
        right = self.eval(tree.args[1])
        _check_size(tree, len(left.terms) * len(right.terms) // 4)  # repeats among the products may yet merge
        return self._apply(tree, left, right)

    def _apply(self, tree: ParseNode, left: IntermediateExpr, right: IntermediateExpr | None) -> IntermediateExpr:
        done = zip((left, right), tree.args, strict=True)
        args = [node if value is None else ParseNode("DONE", value, [], node.origin) for value, node in done]
        result = super().eval(ParseNode(tree.type, tree.token, args, tree.origin))
        _check_size(tree, len(result.terms))
        return result

    def _sum(self, tree: ParseNode) -> IntermediateExpr:
        steps = []
        while tree.type in ("+", "-") and len(tree.args) == 2:
            steps.append((tree, None if tree.args[1].type in ("ZERO", "ONE") else self.eval(tree.args[1])))
            if tree.type == "-":
                _refuse_subtracted_offsets(*steps[-1])
            tree = tree.args[0]
        total = self.eval(tree)
        for plain, group in groupby(reversed(steps), lambda s: s[0].type == "+" and s[1] and not s[1].intercept):
            run: list[Any] = list(group)
            if plain:
                run = [(run[-1][0], _terms([term for _, added in run for term in added.terms]))]
            for node, right in run:
                total = self._apply(node, total, right)
        return total

    def _check_power(self, tree: ParseNode, left: IntermediateExpr) -> None:
        power = str(tree.args[1].token.extra)
        if len(left.terms) == 1 and power != "1" and tree.args[0].origin.relevant_code() != ".":
            base = term_name(left.terms[0].factors)
            typed = f"{base}^{power if tree.args[1].type == 'NUMBER' else 'p'}"
            problem = (
                f"In a formula, a power crosses terms, so {typed} is only {base}. For arithmetic, write I({typed})."
            )
            raise pointing(problem, tree.origin.code, tree.origin.start, tree.origin.end)
        if power.isdecimal() and (depth := min(int(power[:9]), len(left.terms))) > 1:
            _check_size(tree, len(left.terms) ** 2 // 4)
            factors = {factor for term in left.terms for factor in term.factors}
            _check_size(tree, min(2 ** len(factors), sum(math.comb(len(left.terms), d + 1) for d in range(depth))))


def _within(algebra: Evaluator, tree: ParseNode) -> IntermediateExpr:
    """R's `a %in% (b + c)` is a:b:c."""
    left, right = (algebra.eval(side) for side in tree.args)
    outer = [factor for term in right.terms for factor in term.factors]
    return _terms([PatsyTerm([*term.factors, *outer]) for term in left.terms])


def _refuse_subtracted_offsets(tree: ParseNode, removed: IntermediateExpr | None) -> None:
    if removed is not None and any(factor.function == "offset" for term in removed.terms for factor in term.factors):
        problem = (
            "An offset cannot be subtracted: R would add it, and patsy ignore it. Write + offset(-x), or delete it."
        )
        raise pointing(problem, tree.origin.code, tree.args[1].origin.start, tree.args[1].origin.end)


def _terms(terms: list[PatsyTerm]) -> IntermediateExpr:
    return IntermediateExpr(False, None, False, terms)


def _check_size(tree: ParseNode, terms: int) -> None:
    if terms > MOST_TERMS:
        problem = f"This expands to more than {MOST_TERMS:,} terms, the limit. Cross fewer terms, or lower the power."
        raise pointing(problem, tree.origin.code, tree.origin.start, tree.origin.end)
