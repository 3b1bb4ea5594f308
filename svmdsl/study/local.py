"""Doing a study's tasks on this machine: one after another, or in joblib's worker processes."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from svmdsl import progress
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import FitTask, Schedule, Turn


def serially(schedule: Schedule) -> None:
    for task in schedule.waiting():
        outcomes = task.perform(schedule.splits(task))
        for trial in task.path:
            schedule.announce(title := schedule.title(trial, task.fold))
            with progress.listening(partial(schedule.announce, title)):
                schedule.record(trial, task.fold, next(outcomes))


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


def in_parallel(schedule: Schedule, jobs: int) -> None:
    schedule.share_among(jobs)
    schedule.announce()
    with tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as scratch:
        while tasks := schedule.waiting():
            if _survives(schedule, tasks, jobs, scratch):
                continue
            # One death ends all the workers. The tasks in hand run alone, to find whose it was.
            for task in schedule.waiting()[:jobs]:
                if not _survives(schedule, [task], jobs, scratch):
                    schedule.killed_by(task, "its process died, perhaps for lack of memory")


def _survives(schedule: Schedule, tasks: Sequence[FitTask], jobs: int, scratch: str) -> bool:
    from joblib import delayed

    work = delayed(partial(_work, scratch=scratch, parent=os.getpid()))
    calls = (work(place, task, schedule.splits(task)) for place, task in enumerate(tasks))
    try:
        with _dispatched(calls, jobs) as outcomes:
            for place, found in outcomes:
                schedule.enter(tasks[place], found)
    except BrokenExecutor:
        return False
    return True


@contextmanager
def _dispatched(calls: Iterable[Any], jobs: int) -> Iterator[Iterator[Any]]:
    """The calls' results as they come. Leaving early ends the workers.

    Joblib writes each large array once, and the workers map it into their memory. They leave
    Ctrl-C to their parent, which ends them.
    """
    from joblib import Parallel

    pool = Parallel(
        jobs,
        "loky",
        return_as="generator_unordered",
        batch_size=1,
        mmap_mode="c",
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        with closing(pool(calls)) as outcomes:
            yield outcomes


def _work(place: int, task: FitTask, splits: Splits, scratch: str, parent: int) -> tuple[int, Turn]:
    if os.getpid() != parent:  # where joblib cannot start workers, it calls this in the parent
        # A worker that is killed cannot tidy up. So its files go in its parent's folder, and the
        # lock that Pyomo makes is of the kind for forks, which has no name to be left behind.
        tempfile.tempdir = scratch
        if "fork" in multiprocessing.get_all_start_methods():
            multiprocessing.set_start_method("fork", force=True)
    return place, task.turn(splits)
