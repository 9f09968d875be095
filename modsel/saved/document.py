"""A saved file as strict JSON, with its format's number and a checksum.

The checksum is of the values and not of the text, so it survives a tool that indents the file, sorts its keys, or
writes 1.0 as 1. It shows damage. It is no signature, since anyone can compute it.
"""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.saved.entry import Entry

FORMAT = 1
MOST_BYTES = 2**28
_INDENTED = 3  # levels, below which an entry takes one line
_RESTORE = "Restore it from a copy, or save the fit again."


def _plain(value: Any) -> Any:
    """In JSON's own types. An entry that is None is left out."""
    if isinstance(value, Mapping):
        return {key: _plain(own) for key, own in value.items() if own is not None}
    if isinstance(value, np.generic):
        return _plain(np.asarray(value))
    if isinstance(value, np.ndarray):
        if value.size > MOST_BYTES // 16:
            raise _too_large()
        if value.ndim == 2 and 2 < len(value) == value.shape[1] and _is_diagonal(value):
            return {"diagonal": _plain(value.diagonal())}
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _is_diagonal(matrix: Any) -> bool:
    return np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())


def _too_large() -> ModselError:
    return ModselError(
        f"The file would pass the limit of {MOST_BYTES // 2**20} MB. Save a model with fewer columns, levels or "
        "members, as within= gives an average."
    )


def _laid_out(value: Any, depth: int = 0) -> str:
    is_table = isinstance(value, list) and value and isinstance(value[0], dict)
    if depth == _INDENTED or not value or not (is_table or isinstance(value, dict)):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    indent = "\n" + " " * depth
    if is_table:
        return "[" + ",".join(f"{indent} {_laid_out(own, depth + 1)}" for own in value) + f"{indent}]"
    lines = (f"{indent} {_laid_out(key)}: {_laid_out(own, depth + 1)}" for key, own in value.items())
    return "{" + ",".join(lines) + f"{indent}}}"


def checksum(text: str | bytes) -> str:
    def number(digits: str) -> float:
        return float(digits) + 0.0  # which is never -0.0

    values = json.loads(text, parse_int=number, parse_float=number)
    values.pop("checksum", None)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def as_bytes(entries: Mapping[str, Any]) -> bytes:
    text = _laid_out({"format": FORMAT, **_plain(entries)})
    if len(text) > MOST_BYTES:
        raise _too_large()
    text = text.removesuffix("\n}") + f',\n "checksum": "{checksum(text)}"\n}}\n'
    return text.encode(errors="backslashreplace")  # as JSON spells a lone surrogate


def read(path: Any) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise ModselError(f"path must be a file's name, not {path!r:.60}. Name the file that save() wrote.")
    try:
        with Path(path).expanduser().open("rb") as file:
            is_small = os.fstat(file.fileno()).st_size <= MOST_BYTES
            content = file.read(MOST_BYTES + 1) if is_small else b""  # a pipe has no size
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ModselError(f"Cannot read {os.fspath(path)!r}: {reason}. Name the file that save() wrote.") from None
    if not is_small or len(content) > MOST_BYTES:
        raise ModselError(
            f"{os.fspath(path)!r} is past the limit of {MOST_BYTES // 2**20} MB, so it is no saved fit. Name the "
            "file that save() wrote."
        )
    return content


def opened(content: bytes) -> Entry:
    """Its refusals follow a sentence that names the file."""
    try:
        values = json.loads(content)
        version = values.get("format") if isinstance(values, dict) else None
        is_intact = version == FORMAT and values.get("checksum") == checksum(content)
    except RecursionError:
        raise ModselError("It is nested too deeply to be a saved fit. Name the file that save() wrote.") from None
    except ValueError as error:
        raise ModselError(f"It is cut short, or is not JSON ({error}). {_RESTORE}") from None
    if type(version) is not int or version < 1:
        raise ModselError("It has no number of a format, so it is no saved fit. Name the file that save() wrote.")
    if version > FORMAT:
        raise ModselError(f"It is in format {version}, and this version reads up to format {FORMAT}. Upgrade modsel.")
    if not is_intact:
        raise ModselError(f"It was changed after it was saved, since its checksum does not match. {_RESTORE}")
    return Entry(values)
