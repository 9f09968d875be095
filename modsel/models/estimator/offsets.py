"""An offset for an estimator, which has no place for one.

Under a log link it is the log of an exposure e. The estimator is fitted to the rate y / e with the weight e, which for
the Poisson deviance is the very same problem, and predicts e times its rate. Otherwise it is fitted to the difference.
"""

import ast
from typing import Any

from modsel.errors import ModselError
from modsel.models.base import Setting
from modsel.models.estimator.traits import has_log_link

_TRANSFORMS = ("log", "log1p", "log2", "log10", "sqrt")


def _is_logarithm(node: ast.AST) -> bool:
    """Or a sum of some."""
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Add | ast.Sub) and _is_logarithm(node.left) and _is_logarithm(node.right)
    is_natural = isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords
    return is_natural and ast.unparse(node.func) in ("log", "np.log", "numpy.log")  # type: ignore[attr-defined]


def has_exposure(setting: Setting, model: Any) -> bool:
    """Refuses an offset that is neither an exposure nor a difference."""
    offsets, kind = setting.formula.offsets, setting.family.kind
    if offsets and (kind.is_binary or kind.has_classes):
        raise ModselError(
            f"An estimator of classes cannot take {offsets[0].label}. Make it a term, and for an exposure also "
            "consider a model of counts."
        )
    if not offsets or setting.response.factor.function in _TRANSFORMS:
        return False
    if kind.has_counts or has_log_link(model):
        return True
    arguments = (ast.parse(one.program.canonical, mode="eval").body.args[0] for one in offsets)  # type: ignore[attr-defined]
    are_logs = [one in setting.exposures or _is_logarithm(own) for one, own in zip(offsets, arguments, strict=True)]
    if any(are_logs) and not all(are_logs):
        raise ModselError(
            "It has the log of an exposure beside another offset, and an estimator can fit only a rate or a "
            "difference. Join them inside one log(), or make the other a term."
        )
    return all(are_logs)
