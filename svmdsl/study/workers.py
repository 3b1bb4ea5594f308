"""Doing a study's tasks: in this process, in joblib's worker processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

from svmdsl import clusters, progress
from svmdsl.errors import SvmError
from svmdsl.problem.deadline import Deadline
from svmdsl.study.splits import Splits
from svmdsl.study.tasks import FitTask, Schedule

_POLL_SECONDS = 0.05

_ONE_AT_A_TIME = threading.Lock()
"""A solve forks, and sets its process's BLAS threads, so a Dask worker's threads take turns."""


def perform(schedule: Schedule, jobs: int = 1, cluster: Any = None) -> None:
    """Do all of a schedule's tasks, and record their outcomes in it."""
    if cluster is not None:
        quietly = warnings.catch_warnings(action="ignore", category=UserWarning)  # of a large graph
        with clusters.connected(cluster) as client, quietly:
            _on_cluster(schedule, client)
    elif jobs > 1:
        _in_parallel(schedule, jobs)
    else:
        _serially(schedule)
    schedule.check_some_solver_took_it()


def _serially(schedule: Schedule) -> None:
    for task in schedule.waiting():
        outcomes = task.perform(schedule.splits(task))
        for trial, fold in task.fits():
            schedule.announce(title := schedule.title(trial, fold))
            with progress.listening(partial(schedule.announce, title)):
                schedule.record(trial, fold, next(outcomes))


def processes(jobs: int, tasks: int) -> int:
    """Say how many processes are worth starting. `jobs` is -1 for one a core."""
    if jobs == 1:
        return 1
    from joblib import cpu_count

    return min(cpu_count() if jobs < 0 else jobs, max(2, cpu_count()), tasks)


@contextmanager
def starting(jobs: int) -> Iterator[None]:
    """Start joblib's workers, which it keeps, so they do their imports while the data is read."""
    if jobs == 1:
        yield
        return
    with _dispatched(_nothing, [()] * jobs, jobs) as outcomes:
        yield
        with suppress(BrokenExecutor):
            list(outcomes)


def _nothing() -> None:
    """Do nothing. A worker has to import this package in order to call it."""


def _in_parallel(schedule: Schedule, jobs: int) -> None:
    schedule.share_among(jobs)
    schedule.announce()
    with tempfile.TemporaryDirectory(prefix="svmdsl-", ignore_cleanup_errors=True) as scratch:
        while tasks := schedule.waiting():
            if _survives(schedule, tasks, jobs, scratch):
                continue
            # One death ends all the workers. The tasks in hand run alone, to find whose it was.
            for task in schedule.waiting()[:jobs]:
                if not _survives(schedule, [task], jobs, scratch):
                    schedule.fail(task, "its process died, perhaps for lack of memory", killed=True)


def _survives(schedule: Schedule, tasks: Sequence[FitTask], jobs: int, scratch: str) -> bool:
    """Do some tasks in worker processes, and say whether all the processes lived."""
    calls = ((k, task, schedule.splits(task), scratch, os.getpid()) for k, task in enumerate(tasks))
    try:
        with _dispatched(_work, calls, jobs) as outcomes:
            for place, found in outcomes:
                schedule.enter(tasks[place], *found)
    except BrokenExecutor:
        return False
    return True


@contextmanager
def _dispatched(function: Callable[..., Any], calls: Iterable[Any], jobs: int) -> Iterator[Any]:
    """Give a function's results for these arguments as they come. Leaving early ends the workers.

    Joblib writes each large array once, and the workers map it into their memory. They leave
    Ctrl-C to their parent, which ends them.
    """
    from joblib import Parallel, delayed

    no_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = Parallel(jobs, "loky", "generator_unordered", batch_size=1, mmap_mode="c", **no_ctrl_c)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
        with closing(pool(delayed(function)(*each) for each in calls)) as outcomes:
            yield outcomes


def _work(place: int, task: FitTask, splits: Splits, scratch: str, parent: int) -> tuple[int, Any]:
    if os.getpid() != parent:  # where joblib cannot start workers, it calls this in the parent
        # A worker that is killed cannot tidy up. So its files go in its parent's folder, and the
        # lock that Pyomo makes is of the kind for forks, which has no name to be left behind.
        tempfile.tempdir = scratch
        if "fork" in multiprocessing.get_all_start_methods():
            multiprocessing.set_start_method("fork", force=True)
    return place, task.turn(splits)


def _on_cluster(schedule: Schedule, client: Any) -> None:
    """Keep all the waiting tasks on the cluster. If it stays without workers, they fail."""
    schedule.announce("sending the data")
    schedule.share_among(len(client.nthreads()))
    held = {
        each: clusters.held(client, each) for each in {*map(schedule.splits, schedule.waiting())}
    }
    pending, patience = dict[FitTask, Any](), Deadline.after(clusters.PATIENCE_SECONDS)
    try:
        while schedule.waiting() and not patience.passed:
            if fresh := [task for task in schedule.waiting() if task not in pending]:
                needs = [held[schedule.splits(task)] for task in fresh]
                pending |= zip(fresh, client.map(_take_turn, fresh, needs, pure=False), strict=True)
            time.sleep(_POLL_SECONDS)
            for task in (done := [task for task, future in pending.items() if future.done()]):
                _enter(schedule, task, pending.pop(task))
            if done or clusters.has_workers(client):
                patience = Deadline.after(clusters.PATIENCE_SECONDS)
            else:
                schedule.announce("waiting for a worker")
    finally:
        for future in (*pending.values(), *held.values()):
            future.release()
    reason = clusters.no_workers()
    if not schedule.outcomes:
        raise SvmError(reason, help=clusters.ADD_WORKERS)
    for task in schedule.waiting():
        schedule.fail(task, reason)


def _enter(schedule: Schedule, task: FitTask, future: Any) -> None:
    """Record what became of a task on the cluster."""
    try:
        with clusters.failures_named():
            outcomes, starts = future.result()
    except clusters.WorkerFailure as failure:
        schedule.fail(task, failure.message, isinstance(failure, clusters.Killed))
    else:
        schedule.enter(task, outcomes, starts)


def _take_turn(task: FitTask, splits: Splits) -> Any:
    with _ONE_AT_A_TIME:
        return task.turn(splits)
