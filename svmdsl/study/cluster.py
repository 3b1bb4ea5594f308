"""Doing a study's tasks on a Dask cluster."""

from __future__ import annotations

import queue
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from svmdsl.errors import SvmError
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import FitTask, Schedule, Turn

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120
"""How long a cluster may have no workers, as it does while it starts or replaces them."""
_POLL_SECONDS = 0.25

_ONE_AT_A_TIME = threading.Lock()
"""A solve forks, and sets its process's BLAS threads, so a worker's threads take turns."""


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A client for an address or a cluster. A client of the user's is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise SvmError(
            "--cluster needs Dask, which is not installed",
            help='run pip install ".[dask]" in the clone, or use --jobs on this machine',
        ) from None
    if isinstance(cluster, Client):
        yield cluster
        return
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SvmError(
            f"cannot reach a Dask scheduler at {cluster}: {error}",
            help="give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786",
        ) from None
    with client:
        yield client


def on_cluster(schedule: Schedule, client: Any) -> None:
    schedule.announce("sending the data")
    schedule.share_among(len(client.nthreads()))
    # Scattered data dies with the workers that hold it. As a task's result, the scheduler keeps it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large graph
        held = {
            splits: client.submit(partial(_received, splits, _version()), pure=False)
            for splits in dict.fromkeys(map(schedule.splits, schedule.waiting()))
        }
    pending: dict[Any, FitTask] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def submit(tasks: list[FitTask]) -> None:
        needs = [held[schedule.splits(task)] for task in tasks]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            futures = client.map(_work, tasks, needs, pure=False) if tasks else []
        for future, task in zip(futures, tasks, strict=True):
            pending[future] = task
            future.add_done_callback(finished.put)

    try:
        submit(schedule.waiting())
        while pending and (future := _next(finished, schedule, client)):
            submit(_enter(schedule, pending.pop(future), future))
            future.release()
    finally:
        for future in (*pending, *held.values()):
            future.release()


def _next(finished: queue.SimpleQueue[Any], schedule: Schedule, client: Any) -> Any:
    """The next future to finish, or None if the cluster was given up."""
    last_seen = time.monotonic()
    while True:
        try:
            return finished.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            if _has_workers(client):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen < PATIENCE_SECONDS:
                schedule.announce("waiting for a worker")
            else:
                _give_up(schedule)
                return None


def _has_workers(client: Any) -> bool:
    return client.status == "running" and bool(client.scheduler_info().get("workers"))


def _give_up(schedule: Schedule) -> None:
    reason = f"the cluster had no workers for {PATIENCE_SECONDS} seconds"
    if not schedule.has_begun:
        raise SvmError(reason, help="start some with `dask worker ADDRESS`")
    for task in schedule.waiting():
        schedule.fail(task, reason)


def _enter(schedule: Schedule, task: FitTask, future: Any) -> list[FitTask]:
    """It gives the tasks that take this one's place."""
    from distributed import KilledWorker

    try:
        turn = future.result()
    except KilledWorker:
        return schedule.killed_by(task, "every worker that ran it died, perhaps for lack of memory")
    except (CancelledError, OSError):
        return schedule.fail(task, "the connection to the cluster was lost")
    except (ImportError, RuntimeError) as error:
        raise SvmError(
            f"the cluster cannot run svmdsl: {error.__cause__ or error}",
            help=f"install svmdsl {_version()} beside its scheduler and its workers",
        ) from None
    return schedule.enter(task, turn)


def _version() -> str:
    return metadata.version("svmdsl")


def _received(splits: Splits, version: str) -> Splits:
    if version != _version():
        raise ImportError(f"it has version {_version()}")
    return splits


def _work(task: FitTask, splits: Splits) -> Turn:
    with _ONE_AT_A_TIME:
        return task.turn(splits)
