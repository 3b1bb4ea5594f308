"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svmdsl.errors import SvmError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path with the same name to write to. It takes the place of `path` on success."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise SvmError(f"cannot write {os.fspath(path)}: it is not a regular file")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".svmdsl-") as folder:
            scratch = Path(folder, Path(path).name)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
    except OSError as error:
        raise SvmError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """As UTF-8. A file name that was not valid text is spelled out, and does not stop the write."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
