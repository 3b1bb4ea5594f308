"""Preparing data for a model, whether it is in memory or in blocks.

Each function here passes data in memory on to the one in `schema.py` that does the same job.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmdsl.data import schema as in_memory
from svmdsl.data.binding import bind_new
from svmdsl.data.blocks.blocks import Blocks, uniform
from svmdsl.data.blocks.sources import Source
from svmdsl.data.blocks.survey import LEAST_ROWS, survey
from svmdsl.data.joining import beside
from svmdsl.data.loaded import Loaded
from svmdsl.data.request import Request
from svmdsl.data.scaling import Scaler, medians, pooled
from svmdsl.data.schema import Dataset, Schema, are_unbalanced
from svmdsl.data.selection import keep_rows
from svmdsl.data.weights import (
    SAMPLE_WEIGHT,
    by_class,
    class_places,
    declares_weights,
    with_weights,
    without_weights,
)
from svmdsl.errors import SvmError
from svmdsl.options import DEFAULTS, DataOptions
from svmdsl.wording import Counted, added_up

FEWEST_OF_A_CLASS = 2
"""The sample takes at least so many of a block's rows of each class, so that it misses no class."""


def unscaled(source: Any, request: Request, options: DataOptions, *, spare: bool) -> Dataset:
    """Prepare data but for its filling and scaling. In blocks, its rows are not yet counted, and
    its arrays are the rows that the schema was learnt from."""
    if not isinstance(source, Source):
        return in_memory.unscaled(source, request, options, spare=spare)
    if SAMPLE_WEIGHT in source.rest.spare and not isinstance(options.weights, str | int | None):
        options = replace(options, weights=None if declares_weights(request) else SAMPLE_WEIGHT)
    given = (each for each in request.arrays if each.name in source.rest.arrays)
    apart = [each.name for each in given if request.row_axis in each.axes]
    if apart := apart + ["the weights"] * (not isinstance(options.weights, str | int | None)):
        raise SvmError(
            f"{source.rest.name} is read in blocks, so {apart[0]} cannot be given apart from it",
            help="give each row's value in a column of the data, or raise --memory",
        )
    rows, befores, size = survey(source, request, options)
    # A missing value is reported when its block is read, which is in the order of the rows.
    data = in_memory.unscaled(rows, request, replace(options, drop_missing=True), spare=spare)
    own = replace(data.schema.options, drop_missing=options.drop_missing)
    schema = replace(data.schema, options=own)
    source = replace(source, width=max(source.width, len(schema.lazy_names)), counted=size)
    step = partial(_training_block, schema, options, source.rest)
    notes = tuple(e for e in data.notes if not isinstance(e, Counted) or e in rows.notes)
    return replace(data, schema=schema, notes=notes, blocks=Blocks(source, (step,), befores))


def _training_block(schema: Schema, options: DataOptions, rest: Loaded, block: Loaded) -> Dataset:
    """Bind a block by the schema. It has notes only of the rows that it leaves out or fills."""
    block = beside(block, rest)
    weights, block, _ = without_weights(block, schema.request, options)
    selection = bind_new(block, schema.request, schema.origin, DEFAULTS)
    keep_rows(selection, schema.options)
    counts = (each for each in selection.notes if isinstance(each, Counted))
    selection.notes = tuple(each for each in counts if each not in block.notes)
    return with_weights(schema.build(selection), weights, None)


def scaled(data: Dataset, is_noted: bool = True) -> Dataset:
    """Fill and scale the data by what is learnt from its own rows. In blocks, one pass also checks
    and counts the rows, and draws the sample. The medians that fill gaps are those of the rows that
    the data has for its arrays. With `is_noted`, the notes tell of the rows that were left out."""
    if not (blocks := data.blocks):
        return in_memory.scaled(data)
    schema = data.schema
    if schema.options.fill_missing:
        schema = replace(schema, filling=medians(data.arrays[data.features or ""]))
    filled = replace(data, blocks=blocks.then(partial(rescaled, schema)))
    found = _tallied(filled, schema.options.scaling)
    if schema.options.scaling == "minmax":
        schema = replace(schema, scaling=Scaler.minmax(np.vstack(found.moments)))
    elif schema.options.scaling:
        mean, variance = pooled(found.moments, found.lengths)
        scaling = Scaler.of_moments(sum(found.lengths), mean, np.sqrt(variance))
        schema = replace(schema, scaling=scaling)
    present = found.sizes[:-1][found.sizes[:-1] > 0]
    schema = replace(schema, unbalanced=bool(len(present)) and are_unbalanced(present))
    whole = _with_counts(replace(data, blocks=blocks.then(partial(rescaled, schema))), found)
    notes, warnings = (added_up(each) * is_noted for each in (found.notes, found.warnings))
    whole = replace(whole, notes=data.notes + notes, warnings=data.warnings + warnings)
    return rescaled(schema, whole)


def counted(data: Dataset) -> Dataset:
    """Count the rows that the data's blocks leave, and draw a new sample of them, in one pass."""
    return _with_counts(data, _tallied(data, None))


def _tallied(data: Dataset, scaling: str | None) -> _Tally:
    assert data.blocks is not None
    source = data.blocks.source
    share = max(LEAST_ROWS, 20 * source.landmarks, source.sample_rows) / source.size
    found = data.blocks.total(partial(_tally, share, scaling), "counting the rows", 0)
    if not (found and found.lengths):
        raise SvmError(f"{data.name} has no rows left to use")
    return found


def _with_counts(data: Dataset, found: _Tally) -> Dataset:
    assert data.blocks is not None
    blocks = replace(data.blocks, size=sum(found.lengths), sizes=found.sizes, totals=found.totals)
    return replace(stacked(data, found.sample), blocks=blocks)


def drawn_first(data: Dataset, size: int) -> Dataset:
    """Give so many rows of the sample, which are the same however large the sample is."""
    draws = uniform(data.numbered(np.arange(len(class_places(data)))), 0)
    return stacked(data, [Rows.of(data, np.sort(np.argsort(draws)[:size]))])


def rescaled(schema: Schema, data: Dataset) -> Dataset:
    """Fill and scale some rows as the schema says."""
    return replace(data, arrays=schema.scale(data.arrays), schema=schema)


class Rows(NamedTuple):
    """Some rows of a block, with nothing that the blocks share."""

    arrays: dict[str, np.ndarray]
    numbers: np.ndarray
    weights: np.ndarray | None

    @staticmethod
    def of(data: Dataset, places: np.ndarray) -> Rows:
        shared = data.schema.request.shared
        arrays = {name: each[places] for name, each in data.arrays.items() if name not in shared}
        weights = None if data.weights is None else data.weights[places]
        return Rows(arrays, data.numbered(places), weights)


def stacked(like: Dataset, parts: Sequence[Rows]) -> Dataset:
    """Make a data set in memory of these rows, with all else as `like` has it."""
    arrays = {name: np.concatenate([e.arrays[name] for e in parts]) for name in parts[0].arrays}
    weights = [each.weights for each in parts if each.weights is not None]
    rows, whole = np.concatenate([each.numbers for each in parts]), {**like.arrays, **arrays}
    own = np.concatenate(weights) if weights else None
    return replace(like, arrays=whole, rows=rows, weights=own, blocks=None)


class _Tally(NamedTuple):
    """What the pass that counts the rows adds up. Each list has an entry for each block."""

    lengths: list[int]
    sizes: np.ndarray
    totals: np.ndarray
    moments: list[np.ndarray]
    """The features' least and greatest values, or their means and variances."""
    sample: list[Rows]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def _tally(share: float, scaling: str | None, data: Dataset) -> _Tally:
    matrix, moments = data.arrays[data.features or ""], []
    if not data.size:
        return _Tally([], by_class(data), by_class(data), [], [], data.notes, data.warnings)
    if scaling == "minmax":
        moments = [np.array([matrix.min(axis=0), matrix.max(axis=0)])]
    elif scaling:
        centred = matrix - (mean := matrix.mean(axis=0))
        moments = [np.array([mean, np.einsum("ij,ij->j", centred, centred) / data.size])]
    counts = np.ones(data.size) if data.weights is None else 1.0 * (data.weights > 0)
    sizes, places = by_class(data, counts).astype(int), class_places(data)
    draws = np.where(counts, uniform(data.numbered(np.arange(data.size)), 0), np.inf)
    is_drawn = draws < share
    is_short = by_class(data, 1.0 * is_drawn) < np.minimum(sizes, FEWEST_OF_A_CLASS)
    for place in np.flatnonzero(is_short):
        own = np.flatnonzero((places == place) & (counts > 0))
        is_drawn[own[np.argsort(draws[own])[:FEWEST_OF_A_CLASS]]] = True
    sample, totals = Rows.of(data, np.flatnonzero(is_drawn)), by_class(data, data.weights)
    return _Tally([data.size], sizes, totals, moments, [sample], data.notes, data.warnings)


def transformed(schema: Schema, source: Any) -> Dataset:
    """Prepare test data. In blocks, one pass checks and counts its rows, and its arrays are those
    of one row."""
    if not isinstance(source, Source):
        return schema.transform(source)
    rest = source.rest
    source = replace(source, width=max(source.width, len(schema.lazy_names)))
    blocks = Blocks(source, (partial(_test_block, schema, rest),))
    if not ((found := blocks.total(_Count.of, "counting the test rows", 0)) and found.size):
        raise SvmError(f"{rest.name} has no rows left to use")
    notes, warnings = added_up(found.notes), added_up(found.warnings)
    features = schema.request.matrix.name if schema.request.matrix else None
    like = Dataset(rest.name, {}, features, None, schema, notes, warnings, rest.paths)
    blocks = replace(blocks, size=found.size, sizes=found.sizes)
    return replace(stacked(like, found.first[:1]), blocks=blocks)


def _test_block(schema: Schema, rest: Loaded, block: Loaded) -> Dataset:
    return schema.transform(beside(block, rest))


class _Count(NamedTuple):
    """What the pass that counts the test rows adds up."""

    size: int
    sizes: np.ndarray
    first: list[Rows]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @staticmethod
    def of(data: Dataset) -> _Count:
        is_labelled = data.schema.request.target in data.arrays
        sizes = by_class(data) if is_labelled else np.zeros(1, int)
        first = [Rows.of(data, np.arange(1))] if data.size else []
        return _Count(data.size, sizes, first, data.notes, data.warnings)
