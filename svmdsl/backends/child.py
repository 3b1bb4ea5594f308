"""Run a solve in a child process, which can be stopped whatever the solver is doing.

Solvers hold the interpreter's lock, ignore signals and read no clock while they factorise, so only
killing a process is sure. The child also keeps their printing, their thread pools and their
crashes out of the caller's process. It is forked on Linux, which takes milliseconds and copies no
data, and is a fresh interpreter elsewhere. `multiprocessing` is not used, since it denies children
to the workers of joblib and Dask.
"""

from __future__ import annotations

import gc
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from svmdsl.backends import interrupts, log

T = TypeVar("T")

Wait: TypeAlias = Callable[[float], bool]
"""Waits for at most so many seconds, and says whether the child is done."""

FORKS = sys.platform == "linux"
"""On macOS the system's libraries do not survive a fork."""

POLL = 0.05


class Died(Exception):
    """The child ended with no result."""


def call(job: Callable[[], T], deadline: float, verbose: bool) -> T:
    """What the job returns or raises; TimeoutError at the deadline. Nothing is left running."""
    with (
        interrupts.held() as heed_ctrl_c,
        tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as name,
    ):
        folder = Path(name)
        (folder / "log").touch()
        with (
            open(folder / "log", encoding="utf-8", errors="replace") as printed,
            (_forked if FORKS else _spawned)(job, folder) as wait,
        ):
            done = False
            while not done:
                done = wait(POLL)
                heed_ctrl_c()
                if verbose and sys.stderr is not None:
                    print(printed.read(), end="", file=sys.stderr, flush=True)
                if not done and time.monotonic() >= deadline:
                    raise TimeoutError
        if not (folder / "result").exists():
            raise Died
        result, error = pickle.loads((folder / "result").read_bytes())
    if error is not None:
        raise error
    return result


@contextmanager
def _forked(job: Callable[[], Any], folder: Path) -> Iterator[Wait]:
    import socket

    ours, theirs = socket.socketpair()
    pid = None
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            try:
                ours.close()
                _die_with_parent(theirs.fileno())
                gc.freeze()
                # A new thread has none of the solvers' thread pools, whose workers were not forked.
                threading.stack_size(64 << 20)
                worker = threading.Thread(target=_work, args=(job, folder))
                worker.start()
                worker.join()
            finally:
                os._exit(0)
        theirs.close()
        yield lambda seconds: _hung_up(ours.fileno(), seconds) or (folder / "result").exists()
    finally:
        if pid:
            for kill in (os.kill, os.killpg):
                with suppress(ProcessLookupError):
                    kill(pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
        ours.close()
        theirs.close()


def _die_with_parent(lifeline: int) -> None:
    """Lead a group of processes, which the kernel ends when the lifeline's other end closes."""
    import fcntl

    os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if _hung_up(lifeline, 0):
        os._exit(0)


def _hung_up(end: int, seconds: float) -> bool:
    poll = select.poll()
    poll.register(end, select.POLLIN)
    return bool(poll.poll(1000 * seconds))


@contextmanager
def _spawned(job: Callable[[], Any], folder: Path) -> Iterator[Wait]:
    with open(folder / "job", "wb") as file:
        pickle.dump(job, file, pickle.HIGHEST_PROTOCOL)
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )

    def wait(seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
        return process.returncode is not None

    with process:
        try:
            yield wait
        finally:
            _kill_family(process.pid)


def _kill_family(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _serve() -> None:
    """The main function of a fresh interpreter. Its input ends when its parent does."""

    def watch() -> None:
        os.read(0, 1)
        _kill_family(os.getpid())

    threading.Thread(target=watch, daemon=True).start()
    folder = Path(sys.argv[1])
    _work(pickle.loads((folder / "job").read_bytes()), folder)
    os._exit(0)


def _work(job: Callable[[], Any], folder: Path) -> None:
    tempfile.tempdir = str(folder)
    log.send_to(folder / "log")
    outcome: tuple[Any, Exception | None]
    try:
        outcome = job(), None
    except Exception as error:
        outcome = None, error
    log.flush()
    (folder / "part").write_bytes(pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL))
    (folder / "part").rename(folder / "result")
