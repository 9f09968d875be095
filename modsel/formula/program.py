"""Compile an expression so that its arithmetic is R's, and so that whatever it learns can be frozen.

Every call on a column goes through `_keep` and `_call`, with its own text as its slot. While learning, they store
summaries and fitted transforms in those slots; afterwards they reuse them, whichever rows come.
"""

import ast
from dataclasses import dataclass
from functools import lru_cache, partial
from types import CodeType
from typing import Any

import numpy as np

_TAKE_LEVELS = {"C", "factor", "as·factor", "ordered", "as·character", "relevel", "as·numeric", "as·integer"}
_TAKE_MISSING = {"impute", "is·na", "isnan", "pd.isna", "pd.notna"}
_EXACT_METHODS = {"astype", "map", "apply", "isin", "cat", "str", "dt"}
_R_VECTORS = {"quantile", "range", "c", "seq", "_range"}
_AFFINE = {"poly", "center", "scale", "standardize"}
SPECIAL = {"_in", "_mod", "_div", "_range"}
_TESTS = {"between", "isin", "gt", "ge", "lt", "le", "eq", "ne"}
_PARTIAL = {"log", "log2", "log10", "log1p", "sqrt"}
_SLOTTED = (ast.Call, ast.Attribute, ast.Subscript, ast.ListComp, ast.SetComp, ast.DictComp)
_PLAIN_NODES = (
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.keyword),
    *(ast.Constant, ast.Name, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Call),
)


@dataclass(frozen=True)
class Program:
    """In `code`, `_c0` is column 0 for arithmetic, `_e0` is its exact values, and `_l0` is it as levels."""

    code: CodeType
    canonical: str  # the same for any spelling of one expression; and the slot of the whole
    function: str | None  # what the whole expression is a call of
    inputs: set[str]
    names: set[str]  # to be found in the caller's scope or among the built-in ones
    called: set[str]
    required: set[int]  # columns that may not be missing
    vetted: set[int]  # columns whose text must be checked, since no C() says that it is levels
    by: int | None  # the first column of the whole call's by=
    plain: bool  # made only of operators and calls by name
    affine: bool  # learns only a shift, a scale or an orthogonal basis, of something that learns nothing


def is_column(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id[:2] in ("_c", "_e", "_l") and node.id[2:].isdigit()


def columns_in(node: ast.AST) -> set[int]:
    return {int(part.id[2:]) for part in ast.walk(node) if isinstance(part, ast.Name) and is_column(part)}


def _column(number: int) -> ast.Name:
    return ast.Name(f"_c{number}", ast.Load())


def _has_column(node: ast.AST) -> bool:
    return any(map(is_column, ast.walk(node)))


def _handles_missing(node: ast.AST) -> set[int]:
    """The columns whose missing values this node fills or tests."""
    if isinstance(node, ast.Attribute) and node.attr in ("isna", "notna", "fillna"):
        return columns_in(node.value)
    if _function(node) not in _TAKE_MISSING:
        return set()
    # A test would take a missing value for False, and leave nothing to fill.
    tests = (part for part in ast.walk(node) if isinstance(part, ast.Compare) or getattr(part, "attr", None) in _TESTS)
    return columns_in(node).difference(*map(columns_in, tests))


def _function(node: ast.AST) -> str | None:
    return ast.unparse(node.func).removeprefix("np.").removeprefix("numpy.") if isinstance(node, ast.Call) else None


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def parsed(source: str) -> Any:
    tree = _Specials().visit(ast.parse(source, mode="eval").body)
    while isinstance(tree, ast.Call) and _function(tree) == "I" and len(tree.args) == 1 and not tree.keywords:
        tree = tree.args[0]
    return tree


@lru_cache(4096)
def compiled(source: str, given: frozenset[str] = frozenset()) -> Program:
    """The parts that are `given` are not compiled. Their values come from `_given`."""
    tree = parsed(source)
    nodes = list(ast.walk(tree))
    function, canonical = _function(tree), ast.unparse(tree)
    called = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    plain = all(map(_is_plain, nodes))
    affine = function in _AFFINE and not any(map(_has_column, [*tree.args[1:], *tree.keywords]))
    required = columns_in(tree).difference(*map(_handles_missing, nodes))
    by = min((n for one in getattr(tree, "keywords", ()) if one.arg == "by" for n in columns_in(one)), default=None)

    slotted: list[ast.AST] = [node for node in nodes if isinstance(node, _SLOTTED) and _has_column(node)]
    slots = {node: ast.unparse(node) for node in slotted}
    if given:
        tree = _Givens(given, slots).visit(tree)
    names, rewriter = _free_names(tree), _Rewriter(slots)
    body = ast.fix_missing_locations(ast.Expression(rewriter.visit(tree)))
    inputs = {node.id for node in ast.walk(body) if isinstance(node, ast.Name) and is_column(node)}
    code = compile(body, "<formula>", "eval")
    return Program(code, canonical, function, inputs, names, called, required, rewriter.vetted, by, plain, affine)


def _free_names(tree: ast.AST) -> set[str]:
    nodes = list(ast.walk(tree))
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not is_column(node)}
    return names - bound - SPECIAL - {"_given"}


def _is_plain(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        function = getattr(np, node.attr, None) if ast.unparse(node.value) == "np" else None
        return isinstance(function, np.ufunc) and function.signature is None
    if isinstance(node, ast.Call) and _function(node) == "_in":
        return not _has_column(node.args[1])
    if isinstance(node, ast.List | ast.Tuple):
        return not _has_column(node)
    return isinstance(node, _PLAIN_NODES) and not isinstance(node, ast.MatMult | ast.In | ast.NotIn)


class _Specials(ast.NodeTransformer):
    """`a @ _in @ b` becomes `_in(a, b)`, binding tighter than * and /, as R's %in% does. R's : binds tighter still."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        inner = node.left
        if not (isinstance(inner, ast.BinOp) and isinstance(inner.right, ast.Name) and inner.right.id in SPECIAL):
            return self.generic_visit(node)  # type: ignore[return-value]
        left, special = inner.left, inner.right.id
        # Without brackets, it takes the last operand of anything looser on its left.
        if isinstance(left, ast.BinOp) and left.col_offset == inner.col_offset and _is_looser(left, special):
            left.right = _call(special, left.right, node.right)
            return self.visit(left)
        return _call(special, self.visit(left), self.visit(node.right))


def _is_looser(left: ast.BinOp, special: str) -> bool:
    return isinstance(left.op, ast.Mult | ast.Div) or (special == "_range" and isinstance(left.op, ast.MatMult))


class _Givens(ast.NodeTransformer):
    def __init__(self, given: frozenset[str], slots: dict[ast.AST, str]) -> None:
        self.given, self.slots = given, slots

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr) or (text := ast.unparse(node)) not in self.given:
            return self.generic_visit(node)
        call = _call("_given", ast.Constant(text), *map(_column, sorted(columns_in(node))))
        if node in self.slots:
            self.slots[call] = text
        return call


class _Rewriter(ast.NodeTransformer):
    def __init__(self, slots: dict[ast.AST, str]) -> None:
        self.slots = slots
        self.vetted: set[int] = set()
        self.opaque = False

    def _as(self, node: ast.expr, form: str) -> ast.expr:
        return self.visit_Name(node, form) if isinstance(node, ast.Name) else self.visit(node)

    def _exact(self, node: ast.expr) -> ast.expr:
        """A column that is only compared needs no floats, in which long identifiers would merge."""
        if is_column(node):
            self.vetted |= columns_in(node)
        return self._as(node, "_e")

    def visit_Name(self, node: ast.Name, form: str = "_c") -> ast.Name:
        if not is_column(node):
            return node
        if form == "_c":
            self.vetted.add(int(node.id[2:]))
        return node if self.opaque else ast.Name(form + node.id[2:], node.ctx)

    def _kept(self, node: ast.expr) -> ast.expr:
        if node not in self.slots or self.opaque:
            return node
        slot = ast.Constant(self.slots[node])
        if isinstance(node, ast.Call):
            node = ast.Call(ast.Name("_call", ast.Load()), [slot, node.func, *node.args], node.keywords)
        return _call("_keep", slot, ast.Lambda(ast.arguments([], [], None, [], [], None, []), node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = _function(node)
        if function == "cut" and any(map(_has_column, [*node.args[1:], *node.keywords])):
            node.keywords.append(ast.keyword("learned", ast.Constant(True)))
        if function == "factor" and len(node.args) == 1 and any(keyword.arg == "labels" for keyword in node.keywords):
            node.func = ast.Name("_labelled", ast.Load())
        if function == "impute" and node.args and _function(node.args[0]) in _PARTIAL:
            node.args[0] = _call("_undefined_only_with", node.args[0], *(_column(n) for n in columns_in(node.args[0])))
        form = "_l" if function in _TAKE_LEVELS else "_c"
        node.func, node.keywords = self.visit(node.func), [self.visit(keyword) for keyword in node.keywords]
        first = self._exact if function == "_in" else partial(self._as, form=form)
        others = self._exact if function == "_given" else self.visit
        node.args = [*map(first, node.args[:1]), *map(others, node.args[1:])]
        return self._kept(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = self._as(node.value, "_e" if node.attr in _EXACT_METHODS else "_c")
        return self._kept(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        if _function(node.value) in _R_VECTORS and isinstance(node.slice, ast.Constant):
            raise ValueError(
                "R counts positions from 1 and Python from 0; ask for the one value, as in quantile(x, 0.25)"
            )
        node.value, node.slice = self.visit(node.value), self._as(node.slice, "_e")
        if _has_column(node.slice) and not ast.unparse(node.value).endswith(("c_", "r_")):
            node.slice = _call("_index", node.slice)
        return self._kept(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if not (_has_column(node) or isinstance(node.op, ast.Pow | ast.LShift)):
            return self.generic_visit(node)
        return _call("_arithmetic", ast.Constant(type(node.op).__name__), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not | ast.Invert):
            return _call("_not", self.visit(node.operand))
        if isinstance(node.op, ast.USub) and _has_column(node):
            return _call("_arithmetic", ast.Constant("Mult"), ast.Constant(-1), self.visit(node.operand))
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _call("_and" if isinstance(node.op, ast.And) else "_or", *map(self.visit, node.values))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if any(isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in node.ops):
            return self.generic_visit(node)
        sides = [self._exact(side) for side in (node.left, *node.comparators)]
        links = zip(node.ops, sides, sides[1:], strict=False)
        return _call("_and", *(_call("_compare", ast.Constant(type(op).__name__), a, b) for op, a, b in links))

    def _visit_opaque(self, node: ast.expr) -> ast.expr:
        """The body runs once for each value, so nothing inside it is a summary to freeze."""
        outer, self.opaque = self.opaque, True
        self.generic_visit(node)
        self.opaque = outer
        return self._kept(node)

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_opaque
