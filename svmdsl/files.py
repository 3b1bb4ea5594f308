"""Checks on the files that a user names.

An output is written whole or not at all, and never replaces an input. An input of the wrong kind,
such as data given for a model, is refused with advice.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from svmdsl.errors import SvmError

FilePath: TypeAlias = str | os.PathLike[str]

_NO_STATEMENT = rb"\A(?!(?s:.*)^ *(var\s|m(in|ax)imi[sz]e\s|data +\w+\[))"
_CELLS = rb"[^#=(\n,;\t]*[,;\t][^#=(\n]*\n"
_KINDS = {
    "a saved fit": (rb"\APK(?s:.){28}fit\.json", "apply it with svmdsl predict FIT --data FILE"),
    "a classifier that LIBSVM, LIBLINEAR or SVM-light trained": (
        rb"\A(svm_type \w+\s+kernel_type |solver_type \w+\s+nr_class |SVM-light Version)",
        "svmdsl cannot apply it; fit again to the file that it was trained on, "
        "as in svmdsl solve soft_margin --kernel rbf --data FILE",
    ),
    "a model": (
        rb"^data +\w+\[(?s:.*)^var +\w",
        "solve it with svmdsl solve MODEL --data FILE; --save FIT then writes a fit",
    ),
    "an AMPL data file": (
        _NO_STATEMENT + rb"(?s:.*)^[ \t]*(param|set)\b[^;=]*:=",
        "save its rows as CSV, with a column for each feature and one for the label, and give "
        "that with --data; give single numbers with --set NAME=VALUE",
    ),
    "data": (
        _NO_STATEMENT + rb"([-+.\d]+ +(qid|\d+):\d|(?s:.*)^@(?i:relation)|(%b){2})" % _CELLS,
        "give it with --data, as in svmdsl solve soft_margin --data FILE",
    ),
}
"""For each kind of file: the pattern of its first bytes, and what to do with one."""
_START = 4096


def refuse_other_kind(path: FilePath, name: str, wanted: str) -> None:
    """Refuse a file whose first bytes show that it is not of the `wanted` one of `_KINDS`."""
    if not os.path.isfile(path):  # Looking into a pipe would use up its first bytes.
        return
    with open(path, "rb") as file:
        start = file.read(_START)
    kinds = (kind for kind, (pattern, _) in _KINDS.items() if re.search(pattern, start, re.M))
    if (kind := next(kinds, wanted)) != wanted:
        raise SvmError(f"{name} is not {wanted}: it is {kind}", help=_KINDS[kind][1])


def check_writable(outputs: Iterable[FilePath], inputs: Iterable[FilePath] = ()) -> None:
    """Refuse an output that cannot be written, or is an input or another output by any name."""
    taken = {_identity(path): f"it would replace the input {os.fspath(path)}" for path in inputs}
    for path in (os.fspath(each) for each in outputs):
        if cause := _obstacle(path) or taken.get(_identity(path)):
            raise SvmError(f"cannot write {path!r}: {cause}", help="name another file")
        taken[_identity(path)] = f"it is also the output {path}"


@contextmanager
def replacing(path: FilePath, inputs: Iterable[FilePath] = ()) -> Iterator[Path]:
    """Give an empty file beside `path` to write to, which replaces `path` on success."""
    check_writable([path], inputs)
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".svmdsl-{os.urandom(8).hex()}")
    try:
        try:
            # The file that is replaced may be private, so its replacement starts out private.
            scratch.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise SvmError(f"cannot write {os.fspath(path)!r}: {error.strerror or error}") from None


def write_text(path: FilePath, text: str | Iterable[str], inputs: Iterable[FilePath] = ()) -> None:
    """Write a text, or its parts as they come, as UTF-8. A file name in it that was not valid text
    is spelled out, and does not stop the write."""
    with (
        replacing(path, inputs) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        stream.writelines([text] if isinstance(text, str) else text)


def _obstacle(path: str) -> str | None:
    """Say why a file cannot be written at this path, or give None if it can."""
    folder = os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path):
        return "it is a folder"
    if os.path.exists(path) and not os.path.isfile(path):
        return "it is not a regular file"
    if not os.path.isdir(folder):
        return "its folder does not exist"
    return None if os.access(folder, os.W_OK) else "its folder is read-only"


def _identity(path: FilePath) -> object:
    """Give a key that is the same for all the names and links of one file."""
    if not os.path.exists(path):
        return os.path.realpath(path)
    found = os.stat(path)
    return found.st_dev, found.st_ino
