"""Reading any source as a `Loaded`. A file's first bytes choose its reader, never its name."""

import gzip
import re
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike, fspath
from os.path import expanduser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from svmdsl import progress
from svmdsl.data.catalog import BUNDLED, read_bundled, sample_path, samples
from svmdsl.data.guards import check_packing
from svmdsl.data.joining import Member, members, of_files
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.readers.archives import UNPACK, read_npy, read_zip
from svmdsl.data.readers.arff import is_arff, read_arff
from svmdsl.data.readers.delimited import read_delimited
from svmdsl.data.readers.file import DataFile, NoRows
from svmdsl.data.readers.frames import is_dask, is_frame, read_parquet, table_of
from svmdsl.data.readers.libsvm import is_libsvm, read_libsvm
from svmdsl.data.readers.matlab import read_matlab
from svmdsl.errors import OutOfMemory, SvmError
from svmdsl.files import refuse_other_kind
from svmdsl.options import DEFAULTS, DataOptions
from svmdsl.wording import quoted, suggest

IN_MEMORY = "the data"

_Reader = Callable[[DataFile], Loaded]
_BINARY: dict[bytes, _Reader] = {
    rb"PK(\x03\x04|\x05\x06)": read_zip,
    rb"\x93NUMPY": read_npy,
    rb"MATLAB [57]\.\d MAT-file": read_matlab,
    rb"[\x00-\x34]\0\0\0.{8}[\0\x01]\0\0\0[\x02-\x40]\0\0\0[A-Za-z]": read_matlab,  # version 4
    rb"PAR1[\x00-\x08\x15]": read_parquet,
}
_SAVEZ = "save the arrays with numpy.savez, or the table as CSV"
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": (
        "an old .xls workbook, or one with a password",
        "save it as .xlsx with no password, or as CSV",
    ),
    rb"MATLAB 7\.3 MAT-file": (
        "in MATLAB's version 7.3 format, which svmdsl does not read",
        "save it again with save('data.mat', 'X', 'y', '-v7')",
    ),
    rb"\x89HDF": ("an HDF5 file", _SAVEZ),
    rb"\x80[\x02-\x05]": ("a Python pickle, which is never loaded", f"{_SAVEZ} or Parquet"),
    rb"BZh\d1AY&SY": ("compressed with bzip2", UNPACK),
    rb"\xfd7zXZ": ("compressed with xz", UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", UNPACK),
    rb".{257}ustar[\0 ][0 ][0\0]": ("a tar archive", UNPACK),
    rb"ARROW1\0": ("an Arrow or Feather file", "save it as Parquet or CSV"),
    rb"# Created by Octave": ("in Octave's text format", "save it with save -v7"),
}
"""For the first bytes of each format that is refused: what it is, and the way to convert it."""


def read(source: Any, options: DataOptions = DEFAULTS) -> Loaded:
    """Read a path, a sample's name, a mapping of arrays, a data frame or None."""
    if isinstance(source, Loaded):
        return source
    loaded = _read_source(source, options)
    for name, path in options.arrays.items():
        further = _read_file(path, replace(options, header=None, sheet=None, columns={}, keep=()))
        loaded = replace(
            loaded,
            arrays={**loaded.arrays, name: _only_array(further, name)},
            notes=loaded.notes + tuple(f"{further.name}: {note}" for note in further.notes),
            paths=loaded.paths + further.paths,
            spare=loaded.spare - {name},
        )
    return loaded


def is_source(value: Any) -> bool:
    """Whether `read` takes this value, as it does not take a bare matrix."""
    return (
        isinstance(value, Loaded | str | PathLike | Mapping)
        or is_frame(value)
        or _is_dask_frame(value)
    )


def _is_dask_frame(value: Any) -> bool:
    return is_dask(value) and hasattr(type(value), "columns")


def _read_source(source: Any, options: DataOptions) -> Loaded:
    if source is None:
        return Loaded(IN_MEMORY)
    if isinstance(source, str | PathLike):
        return _read_file(source, options)
    if is_frame(source) or _is_dask_frame(source):
        return Loaded(IN_MEMORY, table_of(source.compute() if is_dask(source) else source))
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
        if name not in samples() and (files := members(name)):
            return _read_several(name, files, options)
        path, title = (None, "standard input") if name == "-" else (_locate(name).absolute(), name)
        progress.report(f"reading {title}")
        if path and path.is_file():
            loaded = _read_stored(DataFile(path, title, options))
        else:
            loaded = _read_pipe(path, title, options)
        return replace(loaded, paths=(str(path or "/dev/stdin"),))
    except OSError as error:
        raise SvmError(f"cannot read {name}: {error.strerror or error}") from None
    except MemoryError:
        raise OutOfMemory(
            f"there is not enough memory to read {name}", help="save fewer rows or columns"
        ) from None


def _read_several(name: str, files: Sequence[Member], options: DataOptions) -> Loaded:
    """Read the files of a folder or a pattern as one table. Any that has no rows is passed over."""
    found = []
    for done, each in enumerate(files):
        progress.report(f"reading {each.name}", done / len(files))
        with suppress(NoRows):
            loaded = _read_stored(DataFile(each.path, each.name, options))
            found.append(each.completed(replace(loaded, paths=(str(each.path),))))
    if not found:
        raise NoRows(f"{name} has no rows of data", help="it needs a row for each example")
    return of_files(name, found)


def _locate(name: str) -> Path:
    path = Path(expanduser(name))
    if path.is_file() or path.is_fifo():
        return path
    if name in samples():
        return sample_path(name)
    if name and path.exists():
        fix = "name an ordinary file"
        raise SvmError(f"{name} is a device or a socket, not a data file", help=fix)
    raise SvmError(
        f"there is no data file or sample named {name!r}", help=suggest(name, samples(), "samples")
    )


def _read_pipe(path: Path | None, name: str, options: DataOptions) -> Loaded:
    """Read a named pipe, or else standard input, through a copy that can be read twice."""
    if not path and (sys.stdin is None or sys.stdin.isatty()):
        raise SvmError(
            "nothing is piped to standard input",
            help="pipe the data in, as in cat data.csv | svmdsl ..., or name its file",
        )
    with TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as folder:
        copy = DataFile(Path(folder, "piped"), name, options)
        source = path.open("rb") if path else nullcontext(sys.stdin.buffer)
        with source as pipe, copy.path.open("wb") as stream:
            shutil.copyfileobj(pipe, stream)
        if not copy.start:
            fix = "check the command that feeds it; a pipe can be read only once"
            raise SvmError(f"{name} is empty", help=fix)
        return _read_stored(copy)


def _read_stored(file: DataFile) -> Loaded:
    refuse_other_kind(file.path, file.name, "data")
    loaded = reader_of(file)(file)
    if isinstance(loaded.content, Table) and not len(loaded.content.rows):
        raise file.lacks_rows()
    if file.options.sheet is not None and not (loaded.content and file.start.startswith(b"PK")):
        note = "--sheet has no effect: it is not a workbook"
        loaded = replace(loaded, notes=(*loaded.notes, note))
    return _renamed(loaded, file.options)


def reader_of(file: DataFile) -> _Reader:
    """Choose the reader for a file, or refuse a format that has none."""
    start = _unpacked_start(file) if file.is_gzipped else file.start
    for signature, (what, fix) in _UNREAD.items():
        if re.match(signature, start, re.DOTALL):
            raise SvmError(f"{file.name} is {what}", help=fix)
    for signature, reader in _BINARY.items():
        if re.match(signature, start, re.DOTALL):
            if file.is_gzipped:
                raise SvmError(f"{file.name} is a gzip file that does not hold text", help=UNPACK)
            return reader
    if is_arff(file.head):
        return read_arff
    return read_libsvm if is_libsvm(file.head) else read_delimited


def _unpacked_start(file: DataFile) -> bytes:
    """Give the first bytes inside a gzip file, unless it holds too much. The size that it states
    may be false."""
    with file.binary("gzip") as packed, gzip.open(packed) as stream:
        start, fix = stream.read(512), "if that is meant, unpack it first"
        while stream.read(1 << 20):
            check_packing(stream.tell(), packed.tell(), file.name, fix)
    return start


def _renamed(loaded: Loaded, options: DataOptions) -> Loaded:
    """Give a file's arrays the names that `--column NAME=KEY` asks for. The others are spare."""
    keys = {name: str(key) for name, key in options.columns.items() if str(key) in loaded.arrays}
    arrays = {key: value for key, value in loaded.arrays.items() if key not in keys.values()}
    arrays |= {name: loaded.arrays[key] for name, key in keys.items()}
    spare = frozenset(arrays.keys() - keys)
    return replace(loaded, arrays=arrays, spare=spare, renamed=frozenset(keys))


def _only_array(loaded: Loaded, name: str) -> Any:
    """Give the table or the array that `--data NAME=FILE` means."""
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
