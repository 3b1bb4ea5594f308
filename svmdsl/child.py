"""Run a job in a child process, which can be stopped whatever the job is doing.

Solvers hold the interpreter's lock, ignore signals and read no clock while they factorise, so only
killing a process is sure. The child also keeps their printing, their thread pools and their
crashes out of the caller's process, as it does those of SciPy's reader of .mat files.

The child is a fresh interpreter, which is kept for the next job. Starting one takes longer than
most solves do, so a process on Linux that has only one thread forks instead, in milliseconds. With
more threads it never does: the copy would inherit the locks that they hold. `multiprocessing` is
not used, since it denies children to the workers of joblib and Dask.
"""

from __future__ import annotations

import atexit
import ctypes
import faulthandler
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
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from svmdsl import interrupts, progress

T = TypeVar("T")

Wait: TypeAlias = Callable[[], bool]
"""Waits a moment, and says whether the child has ended."""

MOMENT = 0.01
"""The seconds between looks at the child, the clock and the signals."""

IMPORTING = threading.RLock()
"""The lock held while a solver is imported. Pyomo's modules import each other, and fail if two
threads start on them at once."""


class Died(Exception):
    """The child crashed, or its job called `exit` with this message."""


def can_fork() -> bool:
    """Return whether a fork is safe now. On macOS the system's libraries never survive one."""
    return sys.platform == "linux" and len(sys._current_frames()) == 1


def call(job: Callable[[], T], until: float = float("inf"), verbose: bool = False) -> T:
    """Run the job in a child process, and return its result or raise its error. Raise
    `TimeoutError` when the monotonic clock reaches `until`.

    The job is never left running. Its reports of progress are passed on, and with `verbose`, so is
    what it prints.
    """
    with (
        interrupts.held() as deliver_signals,
        tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as name,
    ):
        folder = Path(name)
        with (
            open(folder / "log", "a+", encoding="utf-8", errors="replace") as printed,
            open(folder / "progress", "a+", encoding="utf-8", errors="replace") as reports,
            (_forked if can_fork() else _spawned)(job, folder) as wait,
        ):
            done = False
            while not done:
                done = wait() or (folder / "result").exists()
                for doing in reports.read().splitlines():
                    progress.report(doing)
                deliver_signals()
                if verbose and sys.stderr is not None:
                    print(printed.read(), end="", file=sys.stderr, flush=True)
                if not done and time.monotonic() >= until:
                    raise TimeoutError
        if not (folder / "result").exists():
            raise Died
        with open(folder / "result", "rb") as file:
            result, error = pickle.load(file)
    if error is not None:
        raise error
    return result


@contextmanager
def _forked(job: Callable[[], Any], folder: Path) -> Iterator[Wait]:
    """Run the job in a copy of this process."""
    reader, writer = os.pipe()
    with open(reader, "rb") as ours, open(writer, "wb") as theirs:
        try:
            # Python counts the idle pools of compiled libraries too. OpenBLAS renews its own in
            # the child, and `_drop_highs_pool` drops that of HiGHS.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                pid = os.fork()
        except OSError:  # The system has no room for another process.
            raise Died from None
        if pid == 0:
            try:
                ours.close()
                os.setsid()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                _die_with_parent(writer)
                faulthandler.disable()  # It would report a crash on the caller's own stream.
                gc.freeze()
                _work(job, folder)
            finally:
                os._exit(0)
        try:
            theirs.close()
            yield partial(_hung_up, reader, MOMENT)
        finally:
            os.kill(pid, signal.SIGKILL)
            _kill_family(pid)
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _die_with_parent(pipe: int) -> None:
    """Have Linux end this group of processes when the pipe's other end is closed."""
    import fcntl

    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    if _hung_up(pipe, 0):
        os._exit(0)


def _hung_up(pipe: int, seconds: float) -> bool:
    """Wait up to so many seconds, and return whether the pipe's other end was closed."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return bool(poll.poll(1000 * seconds))


_IDLE: list[subprocess.Popen[bytes]] = []
"""Interpreters that have finished a job, with its solver still loaded."""


@contextmanager
def _spawned(job: Callable[[], Any], folder: Path) -> Iterator[Wait]:
    """Run the job in another interpreter, with this one's environment and path of modules."""
    with open(folder / "job", "wb") as file:
        for part in ((sys.path, dict(os.environ)), job):
            pickle.dump(part, file, pickle.HIGHEST_PROTOCOL)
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
    """Return an idle interpreter that is still alive, or else start one."""
    with suppress(IndexError):
        while (process := _IDLE.pop()).poll() is not None:
            with process:  # It has died, or this is a fork of the process that it serves.
                pass
        return process
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
    )


@atexit.register
def _end_idle_interpreters() -> None:
    while _IDLE:
        with _IDLE.pop() as process:
            process.kill()


def _kill_family(pid: int) -> None:
    """Kill a process and all that it has started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _serve() -> None:
    """Be the main function of a fresh interpreter. Each line of its input names a job's folder,
    and the input ends when its parent does.

    On Windows, loading SciPy's libraries hangs while a thread waits on standard input. So they are
    loaded first, and the thread waits on a private copy, out of the way of any later library.
    """
    import scipy.linalg  # noqa: F401

    folders: queue.SimpleQueue[Path] = queue.SimpleQueue()
    with open(os.dup(0), "rb") as lines, open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
        if sys.platform == "linux":  # The thread cannot run while a solver holds Python's lock.
            _die_with_parent(os.dup(1))

        def listen() -> None:
            for line in lines:
                folders.put(Path(os.fsdecode(line[:-1])))
            _kill_family(os.getpid())

        threading.Thread(target=listen, daemon=True).start()
        while folder := folders.get():
            _work(partial(_saved_job, folder), folder)


def _saved_job(folder: Path) -> Any:
    """Run the job that the parent process pickled into this temporary folder."""
    with open(folder / "job", "rb") as file:
        sys.path[:], environment = pickle.load(file)
        os.environ.update(environment)
        job = pickle.load(file)
    return job()


def _work(job: Callable[[], Any], folder: Path) -> None:
    """Run the job in the child, whose descriptors, logging and locks are its own to change."""
    tempfile.tempdir = str(folder)
    _print_to(folder / "log")
    logger = logging.getLogger("pyomo")
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    if pyomo := sys.modules.get("pyomo.common.dependencies"):
        # This lock is shared with the parent, which would wait for ever if we were killed with it.
        vars(pyomo)["capture_output_lock"] = threading.Lock()
    outcome: tuple[Any, Exception | None]
    try:
        with (
            open(folder / "progress", "a", buffering=1, encoding="utf-8") as reports,
            progress.listening(lambda doing, _: print(doing, file=reports)),
        ):
            outcome = job(), None
    except SystemExit as stop:
        outcome = None, Died(str(stop))
    except Exception as error:
        outcome = None, error
    sys.stdout.flush()
    ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
    _print_to(os.devnull)  # Windows deletes no file that is open.
    with open(folder / "part", "wb") as file:
        pickle.dump(outcome, file, pickle.HIGHEST_PROTOCOL)
    (folder / "part").rename(folder / "result")


def _drop_highs_pool() -> None:
    """Forget the pool of HiGHS, whose workers are not forked. This must follow every fork at once,
    the caller's own too: once other threads have taken the workers' memory, it would crash."""
    if highspy := sys.modules.get("highspy"):
        highspy.Highs.resetGlobalScheduler(False)


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_drop_highs_pool)


def _print_to(path: Path | str) -> None:
    """Send this process's standard output and error to a file."""
    with open(path, "ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    sys.stdout, sys.stderr = (
        open(descriptor, "w", buffering=1, encoding="utf-8", closefd=False)  # noqa: SIM115
        for descriptor in (1, 2)
    )
