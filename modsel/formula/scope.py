"""The caller's own functions and constants, as they stood when a formula was written."""

import copy
import re
import sys
from types import LazyImportType
from typing import Any

import numpy as np

Scope = dict[str, Any]

_GO_BETWEENS = {"modsel", "sklearn", "joblib"}


def caller_names() -> dict[str, Any]:
    """Everything visible where modsel was called from, directly or through scikit-learn."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame = frame.f_back
    return {**frame.f_globals, **frame.f_locals}


def capture(text: str, visible: dict[str, Any]) -> Scope:
    found = {name: visible[name] for name in re.findall(r"[^\W\d]\w*", text) if name in visible}
    found = {name: value.resolve() if isinstance(value, LazyImportType) else value for name, value in found.items()}
    # A list of knots that is edited later must not change a fitted model.
    editable = list | dict | set | np.ndarray
    return {name: copy.copy(value) if isinstance(value, editable) else value for name, value in found.items()}
