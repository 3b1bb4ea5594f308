"""One contestant on one case, in its own process under a time cap. It needs Linux and glibc."""

import ctypes
import gc
import os
import re
import resource
import signal
import tempfile
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context, set_start_method
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.cases import CASES, thinned
from benchmarks.contestants import CONTESTANTS
from benchmarks.formulations import FORMULATIONS, along_the_normal

REPEATS, REPEAT_BELOW = 3, 2.0
SETUP_SECONDS = 120
WARM_ROWS, WARM_FEATURES = 60, 5


@dataclass(frozen=True)
class Run:
    status: str
    seconds: float | None = None
    """The cap, if the status is `capped`. None if the contestant failed."""
    memory: int | None = None
    objective: float | None = None
    excess: float = 0.0
    bound: float | None = None
    shape: tuple[int, ...] = ()
    size: int = 0
    """Of X, in bytes."""
    tolerance: float | None = None
    """The last that a peer was given, where the loosest is searched for."""

    @property
    def capped(self):
        return self.status == "capped"


def measure(case, contestant, cap, scale=1, public=None):
    return in_child(partial(on_case, case.name, contestant, scale, public), cap, "spawn")


def in_child(task, cap, start="fork"):
    """Return the `Run` that `task(folder, tell)` gives in a child process, which is then killed.

    A fork starts at once, with this process's data and imports.
    """
    context = get_context(start)
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, receiver:
        worker = context.Process(target=work, args=(sender, task, Path(folder)))
        worker.start()
        sender.close()
        try:
            return listen(receiver, cap)
        finally:
            for kill in (os.killpg, os.kill):
                with suppress(ProcessLookupError):
                    kill(worker.pid, signal.SIGKILL)
            worker.join()


def listen(receiver, cap):
    """Wait for the worker's `Run`. Before it, the worker says "start" and "stop" round each job
    that is capped, and may send a dict of what a capped run should record."""
    patience = SETUP_SECONDS
    timing, known = False, {}
    while receiver.poll(patience):
        try:
            message = receiver.recv()
        except EOFError:
            return Run("crashed")
        if isinstance(message, Run):
            return message
        if isinstance(message, dict):
            known = message
        timing = message == "start"
        # A repeat is not capped: the first turn has already finished in time.
        patience = cap if timing else SETUP_SECONDS
    return Run("capped", cap, **known) if timing else Run("stalled")


def work(sender, task, folder):
    os.setsid()
    set_start_method("fork", force=True)  # Else a library's locks outlive a killed worker.
    os.dup2(2, 1)  # Only the tables belong on standard output.
    tempfile.tempdir = str(folder)
    warnings.simplefilter("ignore")
    try:
        run = task(folder, sender.send)
    except Exception as error:
        run = Run(f"failed: {type(error).__name__}: {error}".splitlines()[0])
    sender.send(run)


def on_case(name, contestant, scale, public, folder, tell):
    case = CASES[name]
    return contest(case, CONTESTANTS[contestant], case.data(scale, public), folder, tell)


def contest(case, contestant, data, folder, tell):
    warm = thinned(data, WARM_ROWS)
    narrow = {name: array[:, :WARM_FEATURES] for name, array in warm.items() if array.ndim == 2}
    contestant.prepare(case, warm | narrow, folder)()
    job = contestant.prepare(case, data, folder)
    extra_memory = children_peak if contestant.whole_process else watch_memory()
    tell("start")
    seconds, answer = timed(job)
    tell("stop")
    memory = extra_memory()
    if seconds < REPEAT_BELOW:
        seconds = min(seconds, *(timed(job)[0] for _ in range(REPEATS - 1)))
    X = data["X"]
    size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
    run = Run(answer.status, seconds, memory, bound=answer.bound, shape=X.shape, size=size)
    return run if answer.w is None else replace(run, **judged(case, data, answer))


def judged(case, data, answer):
    formulation = FORMULATIONS[case.model]
    given = {"w": np.asarray(answer.w, float), "b": float(answer.b or 0), **data, **case.params}
    if case.rbf and not formulation.dual:
        given |= along_the_normal(given["w"], data["X"])
    return {
        "objective": float(formulation.objective(**given)),
        "excess": float(formulation.excess(**given)),
    }


def timed(job):
    started = time.perf_counter()
    answer = job()
    return time.perf_counter() - started, answer


def resident(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def children_peak():
    return 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def watch_memory():
    """A function that gives the peak of resident memory above its level now.

    A forked child starts with its parent's heap resident, and none of its libraries, so the
    child's peak counts from the size of today's heap.
    """
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    level, heap, earlier_child = resident("VmRSS"), resident("RssAnon"), children_peak()

    def extra():
        child = children_peak() - heap if children_peak() > earlier_child else 0
        return max(resident("VmHWM") - level, child, 0)

    return extra
