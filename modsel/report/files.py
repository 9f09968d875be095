"""Write a file so that a failure leaves the one that was there."""

import errno
import os
import shutil
import uuid
from pathlib import Path

from modsel.errors import ModselError

Destination = str | os.PathLike[str] | None


def written(content: str, path: Destination) -> str:
    """The content, once it is in the file, if one is named."""
    if path is not None:
        write(content.encode(), path)
    return content


def write(content: bytes, path: Destination) -> None:
    if not isinstance(path, str | os.PathLike):
        raise ModselError(f"path must be a file's name, not {path!r}. Name the file to write.")
    try:
        target = Path(path).expanduser()
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            target.write_bytes(content)
        else:
            _replace(target.resolve(), content)
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ModselError(
            f"Cannot write {os.fspath(path)!r}: {reason}. Name a file in a folder that exists and is writable."
        ) from None


def _replace(target: Path, content: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "the file is read-only")
    beside = target.with_name(f".modsel-{uuid.uuid4().hex}")
    try:
        beside.write_bytes(content)
        if target.exists():
            shutil.copymode(target, beside)
        beside.replace(target)
    finally:
        beside.unlink(missing_ok=True)
