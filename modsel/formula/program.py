"""Compile an expression so that its arithmetic is R's, and so that whatever it learns can be frozen.

Every call on a column goes through `_keep` and `_call`, each with a slot of its own. While learning, they store
summaries and fitted transforms in those slots; afterwards they reuse them, whichever rows come.
"""

import ast
from dataclasses import dataclass
from functools import lru_cache, reduce
from types import CodeType

import numpy as np

_TAKE_LEVELS = {"C", "factor", "as·factor", "relevel", "as·numeric"}
_TAKE_MISSING = {"impute", "is·na"}
_EXACT_METHODS = {"astype", "map", "apply", "isin", "cat", "str"}
_AFFINE = {"poly", "center", "scale", "standardize"}
_SPECIAL = {"_in", "_mod", "_div"}
_PLAIN_NODES = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.keyword, ast.Constant)
_PLAIN_NODES += (ast.Name, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Call, ast.List, ast.Tuple)  # type: ignore[assignment]


@dataclass(frozen=True)
class Program:
    """In `code`, `_c0` is column 0 for arithmetic, `_e0` is its exact values, and `_l0` is it as levels."""

    code: CodeType
    canonical: str  # the same for any spelling of one expression
    function: str | None  # what the whole expression is a call of
    inputs: set[str]
    names: set[str]  # to be found in the caller's scope or among the built-in ones
    called: set[str]
    required: set[int]  # columns that may not be missing
    vetted: set[int]  # columns whose text the user has not vouched for
    plain: bool  # made only of operators and calls by name
    affine: bool  # learns only a shift, a scale or an orthogonal basis, of something that learns nothing


def _is_column(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id[:2] in ("_c", "_e", "_l") and node.id[2:].isdigit()


def _has_column(node: ast.AST) -> bool:
    return any(map(_is_column, ast.walk(node)))


def _function(node: ast.AST) -> str | None:
    return ast.unparse(node.func).removeprefix("np.").removeprefix("numpy.") if isinstance(node, ast.Call) else None


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


@lru_cache(4096)
def compiled(source: str) -> Program:
    tree = _Specials().visit(ast.parse(source, mode="eval").body)
    while isinstance(tree, ast.Call) and _function(tree) == "I" and len(tree.args) == 1 and not tree.keywords:
        tree = tree.args[0]
    nodes = list(ast.walk(tree))
    function, canonical = _function(tree), ast.unparse(tree)
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and not _is_column(node)} - bound - _SPECIAL
    called = {node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    plain = all(map(_is_plain, nodes))
    affine = function in _AFFINE and not any(map(_has_column, [*tree.args[1:], *tree.keywords]))

    rewriter = _Rewriter()
    body = ast.fix_missing_locations(ast.Expression(rewriter.visit(tree)))
    inputs = {node.id for node in ast.walk(body) if isinstance(node, ast.Name) and _is_column(node)}
    code = compile(body, "<formula>", "eval")
    return Program(code, canonical, function, inputs, names, called, rewriter.required, rewriter.vetted, plain, affine)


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
    """`a @ _in @ b` becomes `_in(a, b)`, binding tighter than * and /, as R's %in% does."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        inner = node.left
        if not (isinstance(inner, ast.BinOp) and isinstance(inner.right, ast.Name) and inner.right.id in _SPECIAL):
            return node
        left = inner.left
        if (
            isinstance(left, ast.BinOp)
            and isinstance(left.op, ast.Mult | ast.Div)
            and left.col_offset == inner.col_offset
        ):
            return ast.copy_location(ast.BinOp(left.left, left.op, _call(inner.right.id, left.right, node.right)), node)
        return ast.copy_location(_call(inner.right.id, left, node.right), node)


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.required: set[int] = set()
        self.vetted: set[int] = set()
        self.slots = 0
        self.may_miss = self.opaque = False

    def _within(self, node: ast.expr, form: str = "_c", may_miss: bool | None = None) -> ast.expr:
        outer = self.may_miss
        self.may_miss = outer if may_miss is None else may_miss
        node = self.visit_Name(node, form) if isinstance(node, ast.Name) else self.visit(node)
        self.may_miss = outer
        return node

    def visit_Name(self, node: ast.Name, form: str = "_c") -> ast.Name:
        if not _is_column(node):
            return node
        number = int(node.id[2:])
        if not self.may_miss:
            self.required.add(number)
        if form == "_c":
            self.vetted.add(number)
        return node if self.opaque else ast.Name(f"{form}{number}", node.ctx)

    def _kept(self, node: ast.expr, learns: bool) -> ast.expr:
        if not learns or self.opaque:
            return node
        self.slots += 1
        slot = ast.Constant(self.slots)
        if isinstance(node, ast.Call):
            node = ast.Call(ast.Name("_call", ast.Load()), [slot, node.func, *node.args], node.keywords)
        return _call("_keep", slot, ast.Lambda(ast.arguments([], [], None, [], [], None, []), node))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function, learns = _function(node), _has_column(node)
        if function == "cut" and any(map(_has_column, [*node.args[1:], *node.keywords])):
            node.keywords.append(ast.keyword("learned", ast.Constant(True)))
        may_miss = True if function in _TAKE_MISSING else False if function == "_in" else None
        form = "_l" if function in _TAKE_LEVELS else "_c"
        node.func = self.visit(node.func)
        node.args = [self._within(arg, "_c" if place else form, may_miss) for place, arg in enumerate(node.args)]
        for keyword in node.keywords:
            keyword.value = self._within(keyword.value, may_miss=may_miss)
        return self._kept(node, learns)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        learns = _has_column(node)
        may_miss = True if node.attr in ("isna", "notna") else None
        node.value = self._within(node.value, "_e" if node.attr in _EXACT_METHODS else "_c", may_miss)
        return self._kept(node, learns)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        learns = _has_column(node)
        node.value, node.slice = self.visit(node.value), self._within(node.slice, "_e")
        return self._kept(node, learns)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not (_has_column(node) or isinstance(node.op, ast.Pow | ast.LShift)):
            return self.generic_visit(node)  # type: ignore[return-value]
        return _call("_arithmetic", ast.Constant(type(node.op).__name__), self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not | ast.Invert):
            return _call("_not", self._within(node.operand, may_miss=False))
        if isinstance(node.op, ast.USub) and _has_column(node):
            return _call("_arithmetic", ast.Constant("Mult"), ast.Constant(-1), self.visit(node.operand))
        return self.generic_visit(node)  # type: ignore[return-value]

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "_and" if isinstance(node.op, ast.And) else "_or"
        return reduce(lambda a, b: _call(name, a, b), [self._within(value, may_miss=False) for value in node.values])

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        # A missing value would compare as False, so none may get here.
        sides = [_call("_defined", self._within(side, may_miss=False)) for side in (node.left, *node.comparators)]
        return ast.Compare(sides[0], node.ops, list(sides[1:]))

    def _visit_opaque(self, node: ast.expr) -> ast.expr:
        """The body runs once for each value, so nothing inside it is a summary to freeze."""
        outer, self.opaque, learns = self.opaque, True, _has_column(node)
        self.generic_visit(node)
        self.opaque = outer
        return self._kept(node, learns)

    visit_Lambda = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_opaque
