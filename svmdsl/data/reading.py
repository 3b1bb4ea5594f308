"""Any source to a `Loaded`: the choice of reader."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from typing import Any

from svmdsl.data.catalog import BUNDLED, read_bundled, sample_path, samples
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.notes import Note
from svmdsl.data.readers.archives import read_npy, read_npz
from svmdsl.data.readers.arff import is_arff, read_arff
from svmdsl.data.readers.delimited import read_delimited
from svmdsl.data.readers.formats import format_of
from svmdsl.data.readers.frames import is_frame, read_parquet, table_of
from svmdsl.data.readers.libsvm import is_libsvm, read_libsvm
from svmdsl.data.readers.matlab import read_matlab
from svmdsl.data.readers.text import STANDARD_INPUT, TextFile
from svmdsl.data.readers.workbook import read_workbook
from svmdsl.errors import SvmError
from svmdsl.files import refuse_other_kind
from svmdsl.options import DataOptions
from svmdsl.wording import quoted, suggest

DEFAULTS = DataOptions()
IN_MEMORY = "the data"

_BINARY = {"npz": read_npz, "npy": read_npy, "matlab": read_matlab, "parquet": read_parquet}


def read(source: Any, options: DataOptions = DEFAULTS) -> Loaded:
    """Read a path, a sample's name, a mapping of arrays, a data frame or None."""
    if isinstance(source, Loaded):
        return source
    loaded = _read_source(source, options)
    for name, path in options.arrays.items():
        further = _read_file(path, replace(options, header=None, sheet=None, columns={}))
        loaded = replace(
            loaded,
            arrays={**loaded.arrays, name: _only_array(further, name)},
            notes=loaded.notes + tuple(note.about(further.name) for note in further.notes),
            paths=loaded.paths + further.paths,
            spare=loaded.spare - {name},
        )
    return loaded


def is_source(value: Any) -> bool:
    return isinstance(value, Loaded | str | PathLike | Mapping) or is_frame(value)


def _read_source(source: Any, options: DataOptions) -> Loaded:
    if source is None:
        return Loaded(IN_MEMORY)
    if isinstance(source, str | PathLike):
        return _read_file(source, options)
    if is_frame(source):
        return Loaded(IN_MEMORY, table_of(source))
    if isinstance(source, Mapping):
        arrays = {str(k): table_of(v) if is_frame(v) else v for k, v in source.items()}
        return Loaded(IN_MEMORY, arrays=arrays)
    if hasattr(type(source), "collect"):
        raise SvmError("the data is a lazy frame", help="call its collect() first")
    raise SvmError(
        f"cannot take data from a value of type {type(source).__name__}",
        help='give a path, a data frame, or arrays by name, such as {"X": X, "y": y}',
    )


def _read_file(source: str | PathLike[str], options: DataOptions) -> Loaded:
    name = fspath(source)
    try:
        if name in BUNDLED and not Path(name).is_file():
            return read_bundled(name)
        path, title = (STANDARD_INPUT, "standard input") if name == "-" else (_locate(name), name)
        loaded = _read_stored(TextFile(path, title, options.encoding), options)
        return replace(loaded, paths=("/dev/stdin" if name == "-" else str(path.absolute()),))
    except OSError as error:
        raise SvmError(f"cannot read {name}: {error.strerror or error}") from None
    except MemoryError:
        raise SvmError(
            f"there is not enough memory to read {name}", help="save fewer rows or columns"
        ) from None


def _locate(name: str) -> Path:
    path = Path(expanduser(name))
    if path.is_file() or path.is_fifo():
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


def _read_stored(file: TextFile, options: DataOptions) -> Loaded:
    refuse_other_kind(file.stored, file.name, "data")
    found = format_of(file.stored, file.name)
    if found == "workbook":
        return read_workbook(file.stored, file.name, options)
    if found != "text":
        loaded = _renamed(_BINARY[found](file.stored, file.name), options)
    elif is_arff(head := file.head()):
        loaded = read_arff(file)
    elif is_libsvm(head):
        loaded = _renamed(read_libsvm(file), options)
    else:
        loaded = read_delimited(file, head, options.header)
    if isinstance(loaded.content, Table) and not len(loaded.content.rows):
        raise SvmError(f"{file.name} has no rows of data", help="it needs a row for each example")
    if options.sheet is None:
        return loaded
    note = Note("--sheet has no effect: it is not a workbook")
    return replace(loaded, notes=(*loaded.notes, note))


def _renamed(loaded: Loaded, options: DataOptions) -> Loaded:
    """An archive's arrays under the names that `--column NAME=KEY` gives them."""
    keys = {name: str(key) for name, key in options.columns.items() if str(key) in loaded.arrays}
    arrays = {key: value for key, value in loaded.arrays.items() if key not in keys.values()}
    arrays |= {name: loaded.arrays[key] for name, key in keys.items()}
    return replace(
        loaded, arrays=arrays, spare=frozenset(arrays.keys() - keys), renamed=frozenset(keys)
    )


def _only_array(loaded: Loaded, name: str) -> Any:
    if isinstance(loaded.content, Table):
        return loaded.content
    if name in loaded.arrays:
        return loaded.arrays[name]
    if len(loaded.arrays) == 1 and not loaded.content:
        return next(iter(loaded.arrays.values()))
    raise SvmError(
        f"{loaded.name} does not hold one array to use as {quoted(name)}",
        help=f"give a table of numbers, an .npy file, or an .npz or .mat file with the key {name}",
    )
