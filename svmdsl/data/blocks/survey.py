"""The first pass over a source, which finds a few rows that show all that its schema must know.

Those are a random sample, and some rows for each word in each column that may hold classes or
categories. The schema is then learnt from them just as it is from a table in memory.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmdsl.data.blocks.pieces import Piece
from svmdsl.data.blocks.sources import Source
from svmdsl.data.cells import folded
from svmdsl.data.joining import beside, joined, numbers, renumbered, taken
from svmdsl.data.loaded import Column, Loaded, Table
from svmdsl.data.request import Request
from svmdsl.data.roles import LABEL_NAMES
from svmdsl.errors import SvmError
from svmdsl.options import DataOptions

SAMPLE_NUMBERS, LEAST_ROWS = 1_000_000, 1000
"""The random sample has about so many numbers, but at least so many rows."""

EXAMPLES, MOST_WORDS = 5, 1000
"""So many rows are kept for each word, which tells a rare class from a typing slip, and so many
words for each column, which is far more than a column of categories may have."""

FILE_STRIDE = 1 << 40
"""Until the files' lengths are known, the rows of each are numbered from a multiple of this."""


@dataclass(frozen=True, eq=False)
class Survey:
    """What some blocks have shown."""

    names: frozenset[str]
    """The `folded` names, and the numbers, of the columns that the options or the model give
    classes or categories."""
    examples: Loaded
    sample: list[Loaded]
    lengths: dict[str, int]
    """The number of the last row that has been read in each file."""

    def __add__(self, other: Survey) -> Survey:
        examples = _examples(joined([self.examples, other.examples]), self.names)
        return Survey(
            self.names, examples, self.sample + other.sample, self.lengths | other.lengths
        )


def survey(
    source: Source, request: Request, options: DataOptions
) -> tuple[Loaded, dict[str, int], int]:
    """Give the rows to learn the schema from, how many rows come before each file, and how many
    there are in all."""
    named = [each.name for each in request.categorical]
    named += [str(options.columns.get(name, "")) for name in named]
    if request.labels != "values" or options.classes:
        named += [str(options.label), request.target or "y", *LABEL_NAMES]
    files = {name: k for k, name in enumerate(dict.fromkeys(each.name for each in source.pieces))}
    share = max(LEAST_ROWS, SAMPLE_NUMBERS // source.width) / source.size
    work = partial(_of_block, frozenset(map(folded, named)), files, share)
    size = source.passes.block_rows(source.width)
    if not (found := source.passes.total(work, source.pieces, size, "reading the columns")):
        raise SvmError(f"{source.rest.name} has no rows", help="it needs a row for each example")
    rows = joined([found.examples, *found.sample])
    given, places = np.unique(numbers(rows), return_index=True)
    befores = np.cumsum([0, *(found.lengths.get(name, 0) for name in files)])
    rows = renumbered(taken(rows, places), befores[given // FILE_STRIDE] + given % FILE_STRIDE)
    by_name = dict(zip(files, befores.tolist(), strict=False))
    several = tuple((before, name) for name, before in by_name.items() if len(files) > 1)
    rest = source.rest
    rows = replace(beside(rows, rest), name=rest.name, notes=rest.notes + rows.notes)
    return replace(rows, paths=rest.paths, files=several, is_block=False), by_name, int(befores[-1])


def _of_block(
    names: frozenset[str], files: dict[str, int], share: float, piece: Piece, block: Loaded
) -> Survey:
    rows = numbers(block)
    block = renumbered(block, rows + FILE_STRIDE * files[piece.name])
    random = np.random.default_rng([zlib.crc32(piece.name.encode(errors="replace")), int(rows[0])])
    sample = replace(taken(block, np.flatnonzero(random.random(len(rows)) < share)), notes=())
    return Survey(names, _examples(block, names), [sample], {piece.name: int(rows[-1])})


def _examples(block: Loaded, names: frozenset[str]) -> Loaded:
    """Keep the first few rows of each word, and of the missing value, in each column of words."""
    places = [np.arange(1)]
    for column in _columns_of_words(block, names):
        codes = column.factors[1]
        order = np.argsort(codes, kind="stable")
        is_early = np.arange(len(order)) - np.searchsorted(codes[order], codes[order]) < EXAMPLES
        places.append(order[is_early & (codes[order] < MOST_WORDS)])
    return taken(block, np.unique(np.concatenate(places)))


def _columns_of_words(block: Loaded, names: frozenset[str]) -> Iterator[Column]:
    """Find the columns that may be classes or categories: by their names, by their text, or by
    having just two numbers, as a label with any other name has."""
    for name, value in [("", block.content), *block.arrays.items()]:
        columns = value.columns if isinstance(value, Table) else ()
        if isinstance(value, np.ndarray) and value.size == len(value):
            columns = (Column.at(0, name, value.ravel()),)
        for k, column in enumerate(columns):
            own = {folded(column.name), str(k + 1), str(k - len(columns)), folded(name)} - {""}
            is_named = column.is_text or column.categorical or not names.isdisjoint(own)
            if is_named or (len({*column.values[:20].tolist()}) <= 2 >= len(column.factors[0])):
                yield column
