"""The files that a command writes: checked before the work, and written after its report."""

import os
from collections.abc import Callable, Iterable, Mapping

from svmdsl.cli import console
from svmdsl.errors import SvmError


def check(outputs: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """`outputs` holds each option's path. None may be an input, or another output."""
    read = ("/dev/stdin" if path == "-" else os.path.expanduser(path) for path in inputs if path)
    taken = {_identity(path): "the command reads it" for path in read}
    for option, path in outputs.items():
        if path is None:
            continue
        folder = os.path.dirname(os.path.realpath(path))
        if not path or os.path.isdir(path):
            cause = "it is a folder"
        elif not os.path.isdir(folder):
            cause = "its folder does not exist"
        elif not os.access(folder, os.W_OK):
            cause = "its folder is read-only"
        else:
            cause = taken.get(_identity(path), "")
        if cause:
            raise SvmError(f"{option} cannot write {path!r}: {cause}", help="name another file")
        taken[_identity(path)] = f"{option} writes it too"


def write(files: Iterable[tuple[str | None, Callable[[str], object]]]) -> bool:
    """Whether all were written. One that fails does not stop the others."""
    complete = True
    for path, writer in files:
        if path is not None:
            try:
                writer(path)
            except SvmError as error:
                console.complain(error)
                complete = False
            else:
                console.remark(console.harmless(f"wrote {path}"))
    return complete


def _identity(path: str) -> object:
    if not os.path.exists(path):
        return os.path.realpath(path)
    found = os.stat(path)
    return found.st_dev, found.st_ino
