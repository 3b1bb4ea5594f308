"""Passes over the blocks of a source: on this machine's threads, or on a Dask cluster.

A pass applies a function to every block, and adds up what it gives in the order of the blocks. So
the sum is the same however the work was shared out, and whichever workers were lost.
"""

from __future__ import annotations

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from numbers import Real
from typing import Any, TypeAlias, TypeVar

from svmdsl import clusters, progress
from svmdsl.data.blocks.pieces import Piece
from svmdsl.data.loaded import Loaded
from svmdsl.errors import SvmError
from svmdsl.options import check_workers

T = TypeVar("T")
Work: TypeAlias = Callable[[Piece, Loaded], T | None]

ALWAYS_FREE = 50_000_000
"""Data that needs fewer bytes is held without asking how much memory is free."""

BLOCK_BYTES, BLOCKS_IN_MEMORY, LEAST_BLOCK = 1 << 25, 64, 100
"""A block has at most so many bytes, and so many blocks fit in the memory. But it has at least so
many rows."""

BLOCKS_A_THREAD = 16
"""A thread needs room for so many blocks, since it makes several copies of each."""

SAMPLES_IN_MEMORY, MOST_SAMPLED = 8, 1 << 18
"""So many samples fit in the memory, since a method makes copies. A sample of more rows than the
second number would take longer to solve than it saves in passes."""

ALWAYS_LISTED, LISTING_BYTES = 1_000_000, 200
"""A few numbers for each row can be gathered for so many rows, or if each row has so many bytes."""

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


@dataclass(eq=False)
class Passes:
    """The options `memory`, `jobs` and `cluster`, and a count of the passes that have been made."""

    memory: int | str | None = None
    jobs: int | None = None
    cluster: Any = None
    made: int = 0

    def __post_init__(self) -> None:
        check_workers(self.jobs, self.cluster)
        self.memory = None if self.memory is None else _bytes(self.memory)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle no connection to a cluster."""
        return vars(self) | {"cluster": self.cluster if isinstance(self.cluster, str) else None}

    @cached_property
    def limit(self) -> int:
        """The bytes that may be used, which by default are half of those that are free."""
        if self.memory is not None:
            return int(self.memory)
        import psutil

        return int(psutil.virtual_memory().available // 2)

    def holds(self, size: int) -> bool:
        """Whether so many bytes fit in the memory."""
        return (self.memory is None and size < ALWAYS_FREE) or size <= self.limit

    def lists(self, rows: int) -> bool:
        """Whether a few numbers for each of so many rows may be gathered in one place."""
        return rows <= max(ALWAYS_LISTED, self.limit // LISTING_BYTES)

    def block_rows(self, width: int) -> int:
        """Give the rows of a block, where a row has so many numbers."""
        return max(LEAST_BLOCK, min(BLOCK_BYTES, self.limit // BLOCKS_IN_MEMORY) // (8 * width))

    def sample_rows(self, width: int) -> int:
        """Give the most rows of a sample or a working set, where a row has so many numbers."""
        return min(MOST_SAMPLED, self.limit // SAMPLES_IN_MEMORY // (8 * width))

    def total(self, work: Work[T], pieces: Sequence[Piece], size: int, doing: str) -> T | None:
        """Make a pass in blocks of so many rows. The work gives None for a block with no rows to
        use, and otherwise something that can be `added`."""
        self.made += 1
        task = partial(_of_piece, work, size)
        title = partial(progress.listener(), f"pass {self.made}: {doing}")
        cluster = self.cluster
        if cluster is None and pieces[0].lazy is not None and "distributed" in sys.modules:
            with suppress(ValueError):  # A Dask collection is worked out on its user's own cluster.
                cluster = sys.modules["distributed"].default_client()
        if cluster is None:
            return self._on_threads(task, pieces, title)
        with clusters.connected(cluster) as client:
            return _sum(_on_cluster(client, task, pieces, title))

    def _on_threads(self, task: Any, pieces: Sequence[Piece], title: Callable[..., None]) -> Any:
        from joblib import cpu_count
        from threadpoolctl import threadpool_limits

        rows, done, is_over = sum(each.size for each in pieces), [0], threading.Event()

        def hear(more: int) -> None:
            if is_over.is_set():
                raise CancelledError
            done[0] += more
            title(min(done[0] / rows, 1))

        cores = min(
            cpu_count(), max(BLOCKS_IN_MEMORY, self.limit // BLOCK_BYTES) // BLOCKS_A_THREAD
        )
        threads = min(len(pieces), self.jobs if self.jobs and self.jobs > 0 else cores)
        # The readers change the filters of warnings, which all threads share.
        with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
            try:
                with threadpool_limits(1 if threads > 1 else None, "blas"):
                    return _sum(pool.map(partial(task, hear=hear), pieces))
            finally:
                is_over.set()
                pool.shutdown(cancel_futures=True)


def _bytes(size: Any) -> int:
    """Read a size such as 2GB, 512MiB or a number of bytes."""
    if isinstance(size, str) and (found := _SIZE.fullmatch(size.strip())) and found[2]:
        size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2].lower())
    elif isinstance(size, str) and found and (size[-1:] in "bB" or float(found[1]) >= 1e4):
        size = float(found[1])
    if not (isinstance(size, Real) and 1 <= float(size) < float("inf")):
        message = f"--memory is a size with its unit, and it is {size!r}"
        raise SvmError(message, help="write it as in 500MB or 2GB")
    return int(float(size))


def added(one: Any, other: Any) -> Any:
    """Add two results of a pass. Named tuples are added field by field, and lists are joined."""
    if one is None or other is None:
        return other if one is None else one
    if hasattr(one, "_fields"):
        return type(one)(*map(added, one, other))
    return one + other


def _sum(results: Iterable[T | None]) -> T | None:
    return reduce(added, results, None)


def _of_piece(
    work: Work[T], size: int, piece: Piece, hear: Callable[[int], None] = lambda rows: None
) -> T | None:
    """Add up the work on a piece's blocks, and say how many rows each has had."""

    def results() -> Iterator[T | None]:
        for block in piece.blocks(size):
            hear(min(size, piece.size))
            yield work(piece, block)

    try:
        return _sum(results())
    except OSError as error:
        raise SvmError(f"cannot read {piece.name}: {error.strerror or error}") from None


def _on_cluster(client: Any, task: Any, pieces: Sequence[Piece], title: Any) -> Iterator[Any]:
    """Give each piece's sum in turn. Dask runs a task again if its worker or its result is lost."""
    from dask.delayed import delayed

    shared, run = delayed(clusters.held(client, task)), delayed(_on_worker)
    bare = (delayed(replace(each, lazy=None), traverse=False) for each in pieces)
    calls = [run(shared, one, each.lazy) for one, each in zip(bare, pieces, strict=True)]
    futures = client.compute(calls)
    try:
        for done, future in enumerate(futures):
            title(done / len(futures))
            yield clusters.awaited(client, future)
    finally:
        with suppress(OSError, RuntimeError, CancelledError):  # The connection may be gone.
            client.cancel(futures)


def _on_worker(task: Any, piece: Piece, computed: Any) -> Any:
    return task(replace(piece, lazy=computed))
