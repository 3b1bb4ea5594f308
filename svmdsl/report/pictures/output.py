"""A figure as a file, as bytes, and in a notebook."""

import io
import os
from collections.abc import Iterable
from pathlib import PurePath

from matplotlib.figure import Figure

from svmdsl.errors import SvmError
from svmdsl.files import replacing

FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
"""Each format, with the metadata to leave out of it."""
FILE_DPI, PAGE_DPI, NOTEBOOK_DPI = 200, 140, 100


class Picture(Figure):
    """A figure that shows itself in Jupyter, which a plain one does only after pyplot has run."""

    def _repr_png_(self) -> bytes:
        return png(self, NOTEBOOK_DPI)


def check_format(path: str | os.PathLike[str]) -> str:
    """The format that the path's ending asks for."""
    kind = PurePath(path).suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise SvmError(
            f"cannot tell which kind of picture {os.fspath(path)} should be",
            help="end its name with .png, .svg or .pdf",
        )
    return kind


def saved(figure: Figure, path: str | os.PathLike[str] | None, inputs: Iterable[str]) -> Figure:
    """Write the figure to the path, if there is one and it is not among the `inputs`, and give the
    figure back."""
    if path is not None:
        kind = check_format(path)
        with replacing(path, inputs) as scratch:
            figure.savefig(scratch, format=kind, dpi=FILE_DPI, metadata=FORMATS[kind])
    return figure


def png(figure: Figure, dpi: int = PAGE_DPI) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()
