"""The files of a folder or a pattern, and putting their rows end to end."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from svmdsl.data.cells import as_integers, interpreted
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.errors import SvmError
from svmdsl.wording import added_up, listing, quoted

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Member(NamedTuple):
    """One file of a source."""

    path: Path
    name: str
    constants: tuple[tuple[str, str], ...] = ()
    """The columns that its folders' names give, as `year=2020/` does in a partitioned table."""

    def completed(self, loaded: Loaded) -> Loaded:
        """Add the constant columns that the file's table lacks."""
        if not isinstance(table := loaded.content, Table):
            raise SvmError(
                f"{self.name} is not a table, so it cannot be joined to other files",
                help="keep only CSV or Parquet files there, or pick them with a pattern: DIR/*.csv",
            )
        columns = list(table.columns)
        for key, value in (each for each in self.constants if each[0] not in table.names):
            cell = interpreted(np.array([unquote(value).replace(_NULL_PARTITION, "")], object))
            columns.append(Column(key, as_integers(cell).repeat(len(table.rows))))
        return replace(loaded, content=replace(table, columns=tuple(columns)))


def members(name: str) -> list[Member]:
    """List the files in a folder and below it, or those that a pattern matches, with part9 before
    part10. Names that begin with . or _ are not data. Any other `name` gives no files."""
    path = Path(expanduser(name))
    if name and path.is_dir():
        root, pattern = path, "**/*"
    elif not path.exists() and (first := next(filter(glob.has_magic, path.parts), None)):
        root = Path(*path.parts[: path.parts.index(first)])
        pattern = str(path.relative_to(root))
    else:
        return []
    found = []
    for each in map(Path, sorted(glob.glob(pattern, root_dir=root, recursive=True), key=_natural)):
        if (root / each).is_file() and not any(re.match("_[^=]*$", part) for part in each.parts):
            named = (part.partition("=") for part in each.parent.parts if "=" in part)
            constants = tuple((key, value) for key, _, value in named)
            found.append(Member((root / each).absolute(), str(root / each), constants))
    if not found:
        raise SvmError(f"there are no files in {name}", help="name a folder that holds the data")
    return found


def _natural(name: str) -> list[Any]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split("([0-9]+)", name))]


def numbers(loaded: Loaded) -> np.ndarray:
    """Give the numbers of the rows of a table, or of a block of arrays."""
    found = loaded.content.rows if isinstance(loaded.content, Table) else loaded.rows
    assert found is not None
    return found


def renumbered(loaded: Loaded, rows: np.ndarray) -> Loaded:
    """Give the rows of a table, or of a block of arrays, these numbers."""

    def anew(value: Any) -> Any:
        return replace(value, rows=rows) if isinstance(value, Table) else value

    arrays = {name: anew(value) for name, value in loaded.arrays.items()}
    return replace(loaded, content=anew(loaded.content), arrays=arrays, rows=rows)


def beside(rows: Loaded, rest: Loaded) -> Loaded:
    """Give some rows the arrays of their source that are not over the rows."""
    return replace(
        rows, arrays={**rest.arrays, **rows.arrays}, spare=rest.spare, renamed=rest.renamed
    )


def taken(loaded: Loaded, places: np.ndarray | slice) -> Loaded:
    """Keep the rows at these places, of a table or of a block of arrays."""

    def some(value: Any) -> Any:
        return value.take(places) if isinstance(value, Table) else value[places]

    arrays = {name: some(value) for name, value in loaded.arrays.items()}
    content = loaded.content and some(loaded.content)
    return replace(loaded, content=content, arrays=arrays, rows=numbers(loaded)[places])


def joined(parts: Sequence[Loaded]) -> Loaded:
    """Put the rows of tables, or of blocks of arrays, end to end. They keep their numbers."""

    def whole(values: list[Any]) -> Any:
        if not isinstance(values[0], Table):
            return np.concatenate(values)
        ordered = [
            _alike(each, values[0], p.name, first.name)
            for each, p in zip(values, parts, strict=True)
        ]
        columns = tuple(map(joined_column, zip(*ordered, strict=True)))
        return Table(columns, rows, sum(each.empty_rows for each in values))

    first, rows = parts[0], np.concatenate([numbers(each) for each in parts])
    arrays = {name: whole([each.arrays[name] for each in parts]) for name in first.arrays}
    content = first.content and whole([each.content for each in parts])
    notes = added_up(note for each in parts for note in each.notes)
    return replace(first, content=content, arrays=arrays, rows=rows, notes=notes)


def _alike(table: Table, first: Table, name: str, other: str) -> Sequence[Column]:
    """Give a table's columns in the order of the first table's, which must have the same names."""
    if table.names == first.names:
        return table.columns
    if sorted(table.names) == sorted(first.names) and len({*table.names}) == len(table.names):
        return [table.columns[table.names.index(each)] for each in first.names]
    differing = sorted({*table.names} ^ {*first.names}) or table.names
    raise SvmError(
        f"{name} and {other} do not have the same columns: they differ in "
        f"{listing(map(quoted, differing))}",
        help="give every file the same header, or pick the files with a pattern: DIR/*.csv",
    )


def joined_column(parts: Sequence[Column]) -> Column:
    """Join a column's cells. Where only some parts are words, they are all read as words."""
    values = [each.values for each in parts]
    if len({each.dtype.kind in "iuf" or each.dtype.kind for each in values}) == 1:
        return replace(parts[0], values=np.concatenate(values), text=_joined_text(parts))
    cells = interpreted(np.concatenate(values, dtype=object), parts[0].decimal)
    return replace(parts[0], values=cells, text=_joined_text(parts))


def _joined_text(parts: Sequence[Column]) -> np.ndarray | None:
    texts = [each.text for each in parts if each.text is not None]
    return np.concatenate(texts) if len(texts) == len(parts) else None


def of_files(name: str, files: Sequence[Loaded]) -> Loaded:
    """Join the tables of several files into one, whose rows are numbered from first to last."""
    befores = np.cumsum([0, *(numbers(each)[-1] for each in files[:-1])]).tolist()
    parts = [renumbered(e, numbers(e) + before) for e, before in zip(files, befores, strict=True)]
    places = tuple(zip(befores, (each.name for each in files), strict=True))
    paths = tuple(path for each in files for path in each.paths)
    return replace(joined(parts), name=name, files=places, paths=paths, rows=None)
