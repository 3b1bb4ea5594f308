"""The files that a command writes: checked before the work, and written after its report."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from svmdsl.cli import console
from svmdsl.errors import SvmError
from svmdsl.files import check_writable

if TYPE_CHECKING:
    from svmdsl.model import Model


def check(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse outputs that cannot be written. An output is None if it was not asked for. An input
    may be a sample, or - for a pipe."""
    read = ("/dev/stdin" if path == "-" else os.path.expanduser(path) for path in inputs)
    check_writable((path for path in outputs if path is not None), filter(os.path.exists, read))


def write(files: Iterable[tuple[str | None, Callable[[str], object]]]) -> bool:
    """Write each file that was asked for, and say whether all were written. One that fails does not
    stop the others."""
    complete = True
    for path, writer in files:
        if path is not None:
            try:
                writer(path)
            except SvmError as error:
                console.complain(error)
                complete = False
            else:
                console.remark(f"wrote {path}")
    return complete


def check_plot(path: str | None, models: Iterable["Model"]) -> None:
    if path is not None:
        from svmdsl.report import pictures

        pictures.check_format(path)
        pictures.check_drawable([model.program for model in models])
