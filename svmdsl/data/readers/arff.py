"""Weka's ARFF files, and KEEL's dialect of them, through liac-arff."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmdsl.data.cells import as_integers, column_of, tidy
from svmdsl.data.guards import reading_as
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.readers.text import TextFile
from svmdsl.errors import SvmError
from svmdsl.wording import quoted

MAX_SPARSE_CELLS = 25_000_000
"""Sparse rows are filled out, so a small file could take all the memory."""

_OUTPUT = re.compile(r"@outputs?\s+(.+)", re.IGNORECASE)
_RESPELT = {
    r"^@(inputs?|outputs?)\b.*": "",  # KEEL
    r"^(@attribute\s.*?(real|integer))\s*\[.*": r"\1",  # KEEL states each range
    r"^(@attribute\s+[^\s'\"{]+)\{": r"\1 {",
    r"^(@attribute\s+('.*?'|\".*?\"|\S+)\s+)date\b.*": r"\1string",  # the reader has no dates
    r"^(@attribute\s.*\s)integer\s*$": r"\1real",  # which it would truncate
    r"^@relation\b.*": "@relation data",
    r"^(@\w+)\s+(?=\S)": r"\1 ",
}
"""Header lines that are in common use, as the reader takes them."""


def is_arff(head: Sequence[str]) -> bool:
    """A head that is all comments counts, since a long description may come first."""
    lines = [line.strip() for line in head if line.strip()]
    first = next((line for line in lines if line[0] != "%"), "@relation")
    return bool(lines) and first.lower().startswith("@relation")


def read_arff(file: TextFile) -> Loaded:
    import arff

    with file.open() as stream:
        lines = [line.strip() for line in stream]
    outputs = [found[1] for line in lines if (found := _OUTPUT.fullmatch(line))]
    width = sum(line[:10].lower() == "@attribute" for line in lines)
    if (size := width * sum(line.startswith("{") for line in lines)) > MAX_SPARSE_CELLS:
        raise SvmError(
            f"{file.name} has sparse rows of {size:,} cells, and the limit is {MAX_SPARSE_CELLS:,}",
            help="save it in LIBSVM format, which stays sparse",
        )
    try:
        with reading_as("ARFF", file.name, arff.ArffException):
            parsed = arff.load(map(_respelt, lines))
    except arff.ArffException as error:
        raise SvmError(
            f"{file.name}: line {error.line} is not ARFF, or does not fit the attributes: "
            f"{quoted(lines[error.line - 1])}",
            help="a row has a value of the declared type, or ?, for each attribute; "
            "a value with a space or a comma needs quotation marks",
        ) from None
    cells, columns = np.array(parsed["data"], object).reshape(-1, width), []
    for k, (name, kind) in enumerate(parsed["attributes"]):
        numeric = kind in ("NUMERIC", "REAL")
        column = column_of(tidy(name), k, cells[:, k].astype(float) if numeric else cells[:, k])
        column = replace(column, categorical=isinstance(kind, list), is_output=name in outputs)
        columns.append(replace(column, values=as_integers(column.values)))
    return Loaded(file.name, Table(tuple(columns), np.arange(1, len(cells) + 1)))


def _respelt(line: str) -> str:
    if not line.startswith("@"):
        return line.replace("<null>", "?")  # KEEL
    for pattern, plain in _RESPELT.items():
        line = re.sub(pattern, plain, line, flags=re.IGNORECASE)
    return line
