"""All the rows of a data set that is read in blocks, as a recipe for making each block."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from svmdsl.data.blocks.pieces import Piece
from svmdsl.data.blocks.sources import Source
from svmdsl.data.loaded import Loaded

if TYPE_CHECKING:
    from svmdsl.data.schema import Dataset

T = TypeVar("T")
Step: TypeAlias = Callable[[Any], "Dataset"]
"""A change to one block, which may leave it with no rows. It must be cheap to pickle."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """A source, and the steps that make a `Dataset` of each of its blocks. The first step takes a
    `Loaded`, and each of the others what the one before it gave."""

    source: Source
    steps: tuple[Step, ...]
    befores: Mapping[str, int] = field(default_factory=dict)
    """How many rows come before each file, so that every row has a number of its own."""
    size: int = 0
    """The number of rows, once they have been counted."""
    sizes: np.ndarray = field(default_factory=partial(np.zeros, 0))
    """How many rows have a weight above 0, at each of the `class_places`."""
    totals: np.ndarray = field(default_factory=partial(np.zeros, 0))
    """The sum of the rows' weights at each of those places."""

    def then(self, step: Step) -> Blocks:
        """Add a step. The counts stay, so they must be made anew if the step leaves out rows."""
        return replace(self, steps=(*self.steps, step))

    def total(self, work: Callable[[Dataset], T], doing: str, least: int = 1) -> T | None:
        """Make a pass, and add up what the work gives for each block that has at `least` so many
        rows left. It is None if no block has."""
        source, task = self.source, partial(_prepared, self.steps, self.befores, least, work)
        return source.passes.total(task, source.pieces, source.block_rows, doing)


def _prepared(
    steps: tuple[Step, ...],
    befores: Mapping[str, int],
    least: int,
    work: Callable[[Dataset], T],
    piece: Piece,
    block: Loaded,
) -> T | None:
    """Take a block through the steps, and do the work on it. Messages from the first step number
    the rows within their file."""
    with np.errstate(all="ignore"):
        data = steps[0](block)
        data = replace(data, rows=data.numbered(np.arange(data.size)) + befores.get(piece.name, 0))
        for step in steps[1:]:
            data = step(data)
        return work(data) if data.size >= least else None


def uniform(rows: np.ndarray, seed: int) -> np.ndarray:
    """Give each row a number in [0, 1) that looks random, and depends only on the row's own number
    and the seed. So a sample is the same however the rows are cut into blocks. It is SplitMix64."""
    mixed = (rows.astype(np.uint64) + np.uint64(seed << 40 & 2**64 - 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53
