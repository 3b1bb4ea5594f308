"""A `Predictor` to a file that another program can run."""

import os
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from svmdsl.errors import SvmError
from svmdsl.files import FilePath, replacing
from svmdsl.results.predictor import Predictor

FORMATS = {".onnx": "onnx_file", ".model": "libsvm_file"}
"""For each ending of a file's name, the module whose `written` gives the content."""


def export(fit: Predictor, path: FilePath, inputs: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Write the fit whole or not at all, and never over one of the `inputs`. Return what the file's
    user must know, under headings."""
    if not isinstance(path, str | os.PathLike):
        raise SvmError(f"export takes a file's path, and it was given a {type(path).__name__}")
    if (ending := Path(path).suffix.lower()) not in FORMATS:
        fix = "end its name in .onnx, or in .model for LIBSVM"
        raise SvmError(f"cannot export a fit as {os.fspath(path)!r}", help=fix)
    if ending == ".onnx" and not find_spec("onnx"):
        fix = 'run pip install ".[onnx]" in the clone'
        raise SvmError("an ONNX file needs the package onnx, which is not installed", help=fix)
    with replacing(path, inputs) as scratch:
        content, told = import_module(f"{__package__}.{FORMATS[ending]}").written(fit)
        scratch.write_bytes(content)
    return told
