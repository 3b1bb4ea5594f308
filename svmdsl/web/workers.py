"""Running the page's requests in processes that can be killed.

On Linux one process imports svmdsl and solves a few models, in `warm`. Every worker is a fork of
it, so one that is killed is replaced in milliseconds. Elsewhere a worker starts from nothing.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import orjson

SECONDS = dict.fromkeys(("catalog", "check", "fit", "line", "typeset", "dual", "rows", "data"), 30)
SECONDS |= {"csv": 30, "same": 120, "loops": 120}
"""For each kind of request, the longest that a worker may go without a reply."""
STALE = 1.5
"""The seconds after which a request is given up, if a newer one is waiting."""
MOMENT = 0.05
MOST_MEMORY = 4 << 30

_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")


class _Report(NamedTuple):
    """What a process tells its worker. After a job's last reply, it may load for the next job."""

    reply: str = ""
    is_loading: bool = False
    is_idle: bool = False


class Worker(threading.Thread):
    """A thread that gives requests to one process, and passes on its replies. Of the requests that
    come while it is busy, only the last is kept."""

    def __init__(self, limit: int, reply: Callable[[str], None]) -> None:
        super().__init__(daemon=True)
        self.limit, self.reply, self.stopped = limit, reply, False
        self.waiting: dict[str, Any] | None = None
        self.is_loading = True
        """Whether the process is loading what its replacement would have to load too."""
        self.changed = threading.Condition()
        self.start()

    def submit(self, request: dict[str, Any]) -> None:
        with self.changed:
            self.waiting = request
            self.changed.notify()

    def stop(self) -> None:
        with self.changed:
            self.stopped = True
            self.changed.notify()

    def run(self) -> None:
        with suppress(EOFError, ConnectionError):  # The warm process ends when the server does.
            while not self.stopped:
                self.is_loading = True
                with _process(self.limit) as pipe:
                    while (request := self._next()) and self._answered(request, pipe):
                        pass

    def _next(self) -> dict[str, Any] | None:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.stopped)
            request, self.waiting = self.waiting, None
        return None if self.stopped else request

    def _answered(self, request: dict[str, Any], pipe: Connection) -> bool:
        """Pass on the replies to a request, and say whether the process is fit for another."""
        last, cause = time.monotonic(), f"it was stopped after {self.limit} seconds"
        try:
            pipe.send(request)
            while (silent := time.monotonic() - last) < self.limit:
                if self.stopped or (self.waiting and silent > STALE and not self.is_loading):
                    return False
                if pipe.poll(MOMENT):
                    reply, self.is_loading, is_idle = pipe.recv()
                    last = time.monotonic()
                    if is_idle:
                        return True
                    if reply:
                        self.reply(reply)
        except (EOFError, OSError):
            cause = "the solver's process died, perhaps for lack of memory"
        self.reply(_reply(request, {"error": cause, "killed": True}))
        return False


@contextmanager
def running() -> Iterator[None]:
    """Start the warm process, and at the end stop every worker."""
    if sys.platform == "linux":
        from multiprocessing import forkserver

        os.environ["PYTHONSAFEPATH"] = "1"  # It must import nothing from the user's folder.
        # The data is small, and on many cores BLAS's buffers alone would pass `MOST_MEMORY`.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        _CONTEXT.set_forkserver_preload(["svmdsl.web.warm"])
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # It inherits this.
        forkserver.ensure_running()
        signal.signal(signal.SIGINT, usual)
    # On the first run after an installation, compiling these takes seconds, and is best begun now.
    Worker(SECONDS["loops"], lambda reply: None).submit({"kind": "loops"})
    try:
        yield
    finally:
        threads = [each for each in threading.enumerate() if isinstance(each, Worker)]
        for each in threads:
            each.stop()
        for each in threads:
            each.join(10 * MOMENT)


@contextmanager
def _process(limit: int) -> Iterator[Connection]:
    """Start a worker's process. At the end it is killed, and its temporary files are deleted."""
    ours, theirs = _CONTEXT.Pipe()
    with ours, tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as folder:
        process = _CONTEXT.Process(target=_work, args=(theirs, folder, limit), daemon=True)
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _work(pipe: Connection, folder: str, limit: int) -> None:
    """Be the main function of a worker's process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from svmdsl.web import jobs

    tempfile.tempdir = folder
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # The user's own limit may be lower.
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    # The alarm ends a process whose server was killed, and so cannot stop it.
    alarm = getattr(signal, "alarm", lambda seconds: 0)
    with suppress(EOFError, OSError):
        pipe.send(_Report())
        while request := pipe.recv():
            alarm(5 * limit)
            for found in jobs.replies(request):
                pipe.send(_Report(_reply(request, found), is_loading="more" not in found))
            alarm(0)
            pipe.send(_Report(is_idle=True))


def _reply(request: dict[str, Any], found: dict[str, Any]) -> str:
    """Write a reply as JSON, with lists for arrays, and null for numbers that are not finite."""
    reply = {"kind": request["kind"], "id": request.get("id"), **found}
    return orjson.dumps(reply, _plain, orjson.OPT_SERIALIZE_NUMPY).decode()


def _plain(value: Any) -> Any:
    """Convert what orjson does not take: a subclass of float, or an array that is not compact."""
    return float(value) if isinstance(value, float) else value.tolist()
