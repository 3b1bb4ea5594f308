"""Any source to a `Loaded`: the choice of reader."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from svmdsl.data.catalog import sample_path, samples
from svmdsl.data.cells import column_of, tidy
from svmdsl.data.delimited import read_delimited
from svmdsl.data.libsvm import is_libsvm, read_libsvm
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.request import DataOptions
from svmdsl.data.text import TextFile
from svmdsl.data.wording import quoted, suggest
from svmdsl.errors import SvmError

DEFAULTS = DataOptions()
IN_MEMORY = "the data"


def read(source: Any, options: DataOptions = DEFAULTS) -> Loaded:
    """Read a path, a sample's name, a mapping of arrays, a data frame or None."""
    loaded = _read_source(source, options)
    for name, path in options.arrays.items():
        if name not in loaded.files:
            further = _read_file(path, replace(options, header=None))
            loaded = replace(
                loaded,
                arrays={**loaded.arrays, name: _only_array(further, name)},
                notes=loaded.notes + tuple(f"{further.name}: {note}" for note in further.notes),
                spare=loaded.spare - {name},
                files=loaded.files | {name},
            )
    return loaded


def is_source(value: Any) -> bool:
    return isinstance(value, Loaded | str | PathLike | Mapping) or _is_frame(value)


def _read_source(source: Any, options: DataOptions) -> Loaded:
    if source is None:
        return Loaded(IN_MEMORY)
    if isinstance(source, Loaded):
        return source
    if isinstance(source, str | PathLike):
        return _read_file(source, options)
    if _is_frame(source):
        return Loaded(IN_MEMORY, _table_of(source))
    if isinstance(source, Mapping):
        arrays = {str(k): _table_of(v) if _is_frame(v) else v for k, v in source.items()}
        return Loaded(IN_MEMORY, arrays=arrays)
    raise SvmError(
        f"cannot take data from a value of type {type(source).__name__}",
        help='give a path, a data frame, or arrays by name, such as {"X": X, "y": y}',
    )


def _is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "to_numpy")


def _table_of(frame: Any) -> Table:
    """A pandas or Polars frame. pandas' default names 0, 1, 2 count as no names."""
    names = list(frame.columns)
    series = [s for _, s in frame.items()] if hasattr(frame, "items") else frame.get_columns()
    unnamed = names == list(range(len(names)))
    columns = (
        column_of(None if unnamed else tidy(str(name)), k, values.to_numpy())
        for k, (name, values) in enumerate(zip(names, series, strict=True))
    )
    return Table(tuple(columns), np.arange(1, len(frame) + 1))


def _read_file(source: str | PathLike[str], options: DataOptions) -> Loaded:
    name = fspath(source)
    try:
        path = _locate(name)
        return _READERS.get(path.suffix.lower(), _read_text)(path, name, options)
    except OSError as error:
        raise SvmError(f"cannot read {name}: {error.strerror or error}") from None


def _locate(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if name in samples():
        return sample_path(name)
    if name and path.is_dir():
        raise SvmError(f"{name} is a folder, not a data file", help="name a file inside it")
    if name and path.exists():
        raise SvmError(f"{name} is not an ordinary file", help="save the data in a file first")
    raise SvmError(
        f"there is no data file or sample named {name!r}", help=suggest(name, samples(), "samples")
    )


def _read_text(path: Path, name: str, options: DataOptions) -> Loaded:
    file = TextFile(path, name, options.encoding)
    head = file.head()
    return read_libsvm(file) if is_libsvm(head) else read_delimited(file, head, options.header)


def _read_numpy(path: Path, name: str, options: DataOptions) -> Loaded:
    try:
        with path.open("rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            arrays = {path.stem: stored} if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise SvmError(
            f"{name} is damaged, or holds Python objects, which are never loaded",
            help="save arrays of numbers or strings with numpy.savez",
        ) from None
    return Loaded(name, arrays=arrays, spare=frozenset(arrays))


_READERS: dict[str, Callable[[Path, str, DataOptions], Loaded]] = {
    ".npz": _read_numpy,
    ".npy": _read_numpy,
}


def _only_array(loaded: Loaded, name: str) -> Any:
    if isinstance(loaded.content, Table):
        return loaded.content
    if name in loaded.arrays:
        return loaded.arrays[name]
    if len(loaded.arrays) == 1:
        return next(iter(loaded.arrays.values()))
    raise SvmError(
        f"{loaded.name} does not hold one array to use as {quoted(name)}",
        help=f"give a table of numbers, an .npy file, or an .npz file with the key {quoted(name)}",
    )
