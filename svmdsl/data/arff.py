"""Weka's ARFF files, and KEEL's dialect of them, through liac-arff."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svmdsl.data.cells import as_integers, column_of, tidy
from svmdsl.data.loaded import Loaded, Table
from svmdsl.data.text import TextFile
from svmdsl.errors import SvmError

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
    try:
        parsed = arff.load(map(_respelt, lines))
    except (arff.ArffException, ValueError) as error:
        raise SvmError(
            f"{file.name} begins as ARFF files do, but cannot be read: {error}",
            help="mend that line, or save the table as CSV",
        ) from None
    cells, columns = np.array(parsed["data"], object).reshape(-1, len(parsed["attributes"])), []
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
