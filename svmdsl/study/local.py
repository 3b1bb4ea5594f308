"""Doing a study's tasks on this machine: one after another, or in joblib's worker processes."""

from __future__ import annotations

import signal
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any

from svmdsl import progress
from svmdsl.study.material import Material
from svmdsl.study.tasks import Ledger, Mishap, Task


def in_turn(ledger: Ledger) -> None:
    outer = copy_context()

    def relay(task: Task, doing: str, part: float | None) -> None:
        outer.run(ledger.announce, f"{task.title}: {doing}", part)

    for task in ledger.tasks:
        ledger.announce(task.title)
        with progress.listening(partial(relay, task)):
            outcome = task.perform(ledger.material(task))
        ledger.enter(task, outcome)


def processes(jobs: int, tasks: int) -> int:
    """How many are worth starting. `jobs` is -1 for one a core."""
    if jobs == 1:
        return 1
    from joblib import cpu_count

    return min(cpu_count() if jobs < 0 else jobs, max(2, cpu_count()), tasks)


@contextmanager
def workers_starting(jobs: int) -> Iterator[None]:
    """Joblib keeps its workers, so they can do their imports while the caller reads the data."""
    if jobs == 1:
        yield
        return
    from joblib import delayed

    with _dispatched([delayed(_nothing)()] * jobs, jobs) as outcomes:
        yield
        with suppress(BrokenExecutor):
            list(outcomes)


def _nothing() -> None:
    """To call it, a worker imports this package."""


def in_parallel(ledger: Ledger, jobs: int) -> None:
    ledger.announce()
    with tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as scratch:
        while not _survives(ledger, ledger.waiting(), jobs, scratch):
            # One death ends all the workers. The tasks in hand run alone, to find whose it was.
            for task in ledger.waiting()[:jobs]:
                if not _survives(ledger, [task], jobs, scratch):
                    ledger.enter(task, Mishap("its process died, perhaps for lack of memory"))


def _survives(ledger: Ledger, tasks: Sequence[Task], jobs: int, scratch: str) -> bool:
    from joblib import delayed

    calls = (delayed(_work)(k, t, ledger.material(t), scratch) for k, t in enumerate(tasks))
    try:
        with _dispatched(calls, jobs) as outcomes:
            for place, outcome in outcomes:
                ledger.enter(tasks[place], outcome)
    except BrokenExecutor:
        return False
    return True


@contextmanager
def _dispatched(calls: Iterable[Any], jobs: int) -> Iterator[Iterator[Any]]:
    """The calls' results as they come. Leaving early ends the workers.

    Joblib writes each large array once, and the workers map it into their memory.
    """
    from joblib import Parallel

    pool = Parallel(jobs, "loky", return_as="generator_unordered", batch_size=1, mmap_mode="c")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        with _deaf_to_ctrl_c():
            outcomes = pool(calls)
        with closing(outcomes):
            yield outcomes


def _work(place: int, task: Task, material: Material, scratch: str) -> tuple[int, Any]:
    """A worker that is killed cannot tidy up, so its files go in a folder of its parent's."""
    usual, tempfile.tempdir = tempfile.tempdir, scratch
    try:
        return place, task.perform(material)
    finally:
        tempfile.tempdir = usual


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers that start now inherit this, and leave Ctrl-C to their parent, which ends them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
