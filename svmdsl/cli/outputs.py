"""The files that a command writes: checked before the work, and written after its report."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from svmdsl.cli import console
from svmdsl.errors import SvmError
from svmdsl.files import check_writable
from svmdsl.flags import Sources

if TYPE_CHECKING:
    from svmdsl.model import Model


def check(outputs: Iterable[str | None], inputs: Iterable[str], given: Mapping[str, Any]) -> None:
    """Refuse outputs that cannot be written, or would replace the `inputs` or the data files among
    the `given` flags. An output is None if it was not asked for."""
    sources = (value for value in given.values() if isinstance(value, Sources))
    inputs = [*inputs, *(file for each in sources for file in (*each.files, *each.arrays.values()))]
    read = ("/dev/stdin" if path == "-" else os.path.expanduser(path) for path in inputs)
    check_writable((path for path in outputs if path is not None), filter(os.path.exists, read))


def write(*files: tuple[str | None, Callable[[str], object]]) -> bool:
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


def check_models(models: Sequence["Model"], save: str | None, plot: str | None) -> None:
    """Refuse a saved fit or a picture that none of the models could give."""
    if save is not None and not any(model.program.decision for model in models):
        from svmdsl.results import saving

        saving.check_savable(models[0].program)
    if plot is not None:
        from svmdsl.report import pictures

        pictures.check_format(plot)
        pictures.check_drawable([model.program for model in models])
