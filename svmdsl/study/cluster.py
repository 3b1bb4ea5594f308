"""Doing a study's tasks on a Dask cluster."""

from __future__ import annotations

import logging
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
from svmdsl.study.material import Material
from svmdsl.study.tasks import Ledger, Mishap, Task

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
    # The table says when a connection was lost, and Dask would add a traceback.
    log = logging.getLogger("distributed.client")
    was, log.disabled = log.disabled, True
    try:
        with client:
            yield client
    finally:
        log.disabled = was


def on_cluster(ledger: Ledger, client: Any) -> None:
    ledger.announce("sending the data")
    # Scattered data dies with the workers that hold it. As a task's result, the scheduler keeps it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large graph
        held = {
            request: client.submit(partial(_received, material, _version()), pure=False)
            for request, material in ledger.materials.items()
        }
    needs = [held[task.entrant.request] for task in ledger.tasks]
    futures = client.map(_work, ledger.tasks, needs, pure=False)
    try:
        _collect(ledger, client, dict(zip(futures, ledger.tasks, strict=True)))
    finally:
        for future in (*futures, *held.values()):
            future.release()


def _collect(ledger: Ledger, client: Any, pending: dict[Any, Task]) -> None:
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in pending:
        future.add_done_callback(finished.put)
    manned = time.monotonic()
    while pending:
        try:
            future = finished.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            if _has_workers(client):
                manned = time.monotonic()
            elif time.monotonic() - manned < PATIENCE_SECONDS:
                ledger.announce("waiting for a worker")
            else:
                _give_up(ledger, list(pending.values()))
                return
        else:
            ledger.enter(pending.pop(future), _outcome(future))
            future.release()


def _has_workers(client: Any) -> bool:
    return client.status == "running" and bool(client.scheduler_info().get("workers"))


def _give_up(ledger: Ledger, tasks: list[Task]) -> None:
    reason = f"the cluster had no workers for {PATIENCE_SECONDS} seconds"
    if len(tasks) == len(ledger.tasks):
        raise SvmError(reason, help="start some with `dask worker ADDRESS`")
    for task in tasks:
        ledger.enter(task, Mishap(reason))


def _outcome(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        return Mishap("every worker that ran it died, perhaps for lack of memory")
    except (CancelledError, OSError):
        return Mishap("the connection to the cluster was lost")
    except (ImportError, RuntimeError) as error:
        raise SvmError(
            f"the cluster cannot run svmdsl: {error.__cause__ or error}",
            help=f"install svmdsl {_version()} beside its scheduler and its workers",
        ) from None


def _version() -> str:
    return metadata.version("svmdsl")


def _received(material: Material, version: str) -> Material:
    if version != _version():
        raise ImportError(f"it has version {_version()}")
    return material


def _work(task: Task, material: Material) -> Any:
    with _ONE_AT_A_TIME:
        return task.perform(material)
