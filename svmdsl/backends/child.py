"""Run a solve in a child process, which can be stopped whatever the solver is doing.

Solvers hold the interpreter's lock, ignore signals and read no clock while they factorise, so only
killing a process is sure. The child also keeps their printing, their thread pools and their
crashes out of the caller's process. It is forked on Linux, which takes milliseconds and copies no
data. Elsewhere it is a fresh interpreter, which is kept for the next solve. `multiprocessing` is
not used, since it denies children to the workers of joblib and Dask.
"""

from __future__ import annotations

import atexit
import ctypes
import gc
import logging
import os
import pickle
import queue
import select
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from svmdsl.backends import interrupts
from svmdsl.problem.deadline import NEVER, Deadline

T = TypeVar("T")

Wait: TypeAlias = Callable[[], bool]
"""Waits a moment, and says whether the child has ended."""

FORKS = sys.platform == "linux"
"""On macOS the system's libraries do not survive a fork."""

MOMENT = 0.01
"""Seconds between looks at the child, the clock and Ctrl-C."""

IMPORTING = threading.RLock()
"""Held while a solver is imported. Pyomo's modules import each other, and fail if two threads start
on them at once; and a child that was forked meanwhile would wait for ever for the import to end."""


class Died(Exception):
    """The child ended with no result."""


def call(job: Callable[[], T], deadline: Deadline = NEVER, verbose: bool = False) -> T:
    """What the job returns or raises; TimeoutError at the deadline. The job is not left running."""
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
                done = wait() or (folder / "result").exists()
                heed_ctrl_c()
                if verbose and sys.stderr is not None:
                    print(printed.read(), end="", file=sys.stderr, flush=True)
                if not done and deadline.passed:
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

    forked: list[int] = []

    def fork() -> None:
        with suppress(OSError):  # The system has no room for another process.
            forked.append(os.fork())
        if forked != [0]:
            return
        try:
            ours.close()
            _die_with_parent(theirs.fileno())
            gc.freeze()
            _work(job, folder)
        finally:
            os._exit(0)

    ours, theirs = socket.socketpair()
    with ours, theirs:
        # The thread that forks is the child's main thread, where alone gurobipy words its errors.
        # A new one has none of the solvers' thread pools, whose workers are not forked.
        with IMPORTING, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            thread = threading.Thread(target=fork)
            thread.start()
            thread.join()
        if not forked:
            raise Died
        (pid,) = forked
        try:
            theirs.close()
            yield lambda: _hung_up(ours.fileno(), MOMENT)
        finally:
            for kill in (os.kill, os.killpg):
                with suppress(ProcessLookupError):
                    kill(pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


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


_IDLE: list[subprocess.Popen[bytes]] = []
"""Interpreters that have finished a job, with its solver still loaded."""


@contextmanager
def _spawned(job: Callable[[], Any], folder: Path) -> Iterator[Wait]:
    with open(folder / "job", "wb") as file:
        pickle.dump(job, file, pickle.HIGHEST_PROTOCOL)
    process = _interpreter()

    def wait() -> bool:
        with suppress(subprocess.TimeoutExpired):
            process.wait(MOMENT)
        return process.returncode is not None

    try:
        assert process.stdin is not None
        process.stdin.write(os.fsencode(folder) + b"\n")
        yield wait
    finally:
        if (folder / "result").exists():
            _IDLE.append(process)
        else:
            with process:
                _kill_family(process.pid)


def _interpreter() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (process := _IDLE.pop()).poll() is not None:
            process.communicate()
        return process
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )


@atexit.register
def end_idle_interpreters() -> None:
    while _IDLE:
        with _IDLE.pop() as process:
            process.kill()


def _kill_family(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _serve() -> None:
    """The main function of a fresh interpreter. Each line of its input names a job's folder, and
    the input ends when its parent does."""
    folders: queue.SimpleQueue[Path] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            folders.put(Path(os.fsdecode(line[:-1])))
        _kill_family(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    while folder := folders.get():
        _work(pickle.loads((folder / "job").read_bytes()), folder)


def _work(job: Callable[[], Any], folder: Path) -> None:
    """In the child, whose descriptors, logging and locks are its own to change."""
    tempfile.tempdir = str(folder)
    _print_to(folder / "log")
    logger = logging.getLogger("pyomo")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    if pyomo := sys.modules.get("pyomo.common.dependencies"):
        # This lock is shared with the parent, which would wait for ever if we were killed with it.
        vars(pyomo)["capture_output_lock"] = threading.Lock()
    outcome: tuple[Any, Exception | None]
    try:
        outcome = job(), None
    except Exception as error:
        outcome = None, error
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
    _print_to(os.devnull)  # Windows deletes no file that is open.
    (folder / "part").write_bytes(pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL))
    (folder / "part").rename(folder / "result")


def _print_to(path: Path | str) -> None:
    with open(path, "ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
