"""What a saved file may have evaluated. Any other part of an expression is never compiled: the caller must give it.

Nothing that is listed reads or writes a file, imports, evaluates text, or finds an attribute by its name. So `apply`,
`agg`, `format` and `pipe` are absent, and no value can be reached that is more than data.
"""

import ast
from collections.abc import Collection, Iterator

from modsel.formula.factor import BUILT_IN
from modsel.formula.program import SPECIAL, is_column

NUMPY = """
    abs absolute add arange arccos arccosh arcsin arcsinh arctan arctan2 arctanh array asarray cbrt ceil clip
    column_stack cos cosh deg2rad degrees digitize divide e equal exp exp2 expm1 fabs float64 floor floor_divide fmax
    fmin greater greater_equal heaviside hypot inf int64 interp isfinite isin isnan less less_equal linspace log log10
    log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum mod multiply nan nan_to_num
    negative not_equal pi power rad2deg radians reciprocal remainder rint round select sign sin sinh sqrt square
    subtract tan tanh trunc where
""".split()  # noqa: SIM905
PANDAS = "NA Timedelta Timestamp isna notna to_datetime to_timedelta".split()  # noqa: SIM905
METHODS = """
    abs astype between clip eq fillna ge gt isin isna le lt map mask ne notna replace round where
    dt date day day_name day_of_week day_of_year dayofweek dayofyear days hour minute month month_name quarter
    total_seconds weekday year
    str contains endswith len lower startswith strip upper
""".split()  # noqa: SIM905
_DOTTED = {*(f"np.{name}" for name in NUMPY), *(f"pd.{name}" for name in PANDAS)}
_NAMES = {*BUILT_IN, *SPECIAL, "bool", "dict", "float", "int", "list", "pow", "str"} - {"np", "pd"}
_SYNTAX = (
    *(ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.keyword, ast.Constant),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Call, ast.Subscript, ast.Slice, ast.IfExp),
    *(ast.List, ast.Tuple, ast.Dict, ast.Set, ast.Starred),
)


def _root(node: ast.AST) -> str | None:
    """The first name of a dotted one, unless that is a column."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) and not is_column(node) else None


def _is_listed(node: ast.AST, callers: Collection[str]) -> bool:
    """Whatever its children are."""
    if (root := _root(node)) is not None:
        return root not in callers and ast.unparse(node) in (_NAMES if isinstance(node, ast.Name) else _DOTTED)
    if isinstance(node, ast.Attribute | ast.Call):
        method = node.func if isinstance(node, ast.Call) else node
        return not isinstance(method, ast.Attribute) or _root(method) is not None or method.attr in METHODS
    return isinstance(node, _SYNTAX) or is_column(node)


def unlisted(node: ast.AST, frozen: Collection[str] = (), callers: Collection[str] = ()) -> Iterator[ast.AST]:
    """The outermost parts that may not be evaluated, and those that are `frozen`, and so need not be.

    `callers` are the names that the caller has given a meaning.
    """
    if (isinstance(node, ast.expr) and frozen and ast.unparse(node) in frozen) or not _is_listed(node, callers):
        yield node
    elif _root(node) is None:
        for child in ast.iter_child_nodes(node):
            yield from unlisted(child, frozen, callers)
