"""Reaching a Dask cluster, sending it what its tasks share, and saying why one failed."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from functools import partial
from time import monotonic
from typing import Any

from svmdsl import progress
from svmdsl.errors import SvmError

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120
"""How long a cluster may have no workers, as it does while it starts or replaces them."""

ADD_WORKERS = "start some with `dask worker ADDRESS`"


class WorkerFailure(SvmError):
    """Some work was lost through no fault in its input."""


class Killed(WorkerFailure):
    """A task ended every worker that ran it."""


def connected(cluster: Any) -> Any:
    """Give a context with a client for an address or a cluster. A user's own client stays open."""
    try:
        from distributed import Client
    except ImportError:
        raise SvmError(
            "--cluster needs Dask, which is not installed",
            help='run pip install ".[dask]" in the clone, or use --jobs on this machine',
        ) from None
    if isinstance(cluster, Client):
        return nullcontext(cluster)
    try:
        return Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise SvmError(
            f"cannot reach a Dask scheduler at {cluster}: {error}",
            help="give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786",
        ) from None


def held(client: Any, value: Any) -> Any:
    """Give a future for a value that many tasks need. Scattered data would die with the workers
    that hold it. As a task's result, the scheduler can make it again."""
    return client.submit(partial(_received, value, _version()), pure=False)


def _received(value: Any, version: str) -> Any:
    if version != _version():
        raise ImportError(f"it has version {_version()}")
    return value


def _version() -> str:
    from importlib import metadata

    return metadata.version("svmdsl")


def has_workers(client: Any) -> bool:
    return bool(client.status == "running" and client.scheduler_info().get("workers"))


def no_workers() -> str:
    return f"the cluster had no workers for {PATIENCE_SECONDS} seconds"


@contextmanager
def failures_named() -> Iterator[None]:
    """Turn what a future's result raises, if the cluster is at fault, into an error that says
    so."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise Killed("every worker that ran it died, perhaps for lack of memory") from None
    except TimeoutError:
        raise
    except (CancelledError, OSError):
        raise WorkerFailure("the connection to the cluster was lost") from None
    except (ImportError, RuntimeError) as error:
        fix = f"install svmdsl {_version()} beside its scheduler and its workers"
        cause = error.__cause__ or error
        raise SvmError(f"the cluster cannot run svmdsl: {cause}", help=fix) from None


def awaited(client: Any, future: Any) -> Any:
    """Wait for a future's result, for as long as the cluster has workers or may soon have some."""
    last_seen = monotonic()
    while monotonic() < last_seen + PATIENCE_SECONDS:
        try:
            with failures_named():
                return future.result(timeout=1)
        except TimeoutError:
            if has_workers(client):
                last_seen = monotonic()
            else:
                progress.report("waiting for a worker")
    raise WorkerFailure(no_workers(), help=ADD_WORKERS)
