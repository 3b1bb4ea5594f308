"""A solve changes nothing in the process that asked for it."""

import subprocess
import sys

import pytest

WATCHED = """
import logging, os, sys, threading, time
import scipy, svmdsl

class Watch:
    def find_spec(self, name, *_):
        assert sys.modules.get("scipy") is scipy, f"SciPy was hidden while importing {name}"

def chatter():
    while not done.is_set():
        said.append(len(said))
        print(said[-1], flush=True)
        logging.getLogger("pyomo.core").warning("%d", said[-1])
        time.sleep(0.0005)

sys.meta_path.insert(0, Watch())
model = svmdsl.load("soft_margin")
assert model.solve("overlapping").solver == "highs"

import multiprocessing
from pyomo.common import dependencies

lock, said, done = dependencies.capture_output_lock, [], threading.Event()
logging.basicConfig(format="%(message)s")
(thread := threading.Thread(target=chatter)).start()
try:
    for solver in ["highs"] * 10 + ["piqp", "clarabel", "schur", "pyomo:highs"]:
        assert model.solve("overlapping", solver=solver).status == "optimal"
    model.export(sys.argv[1], "overlapping")
finally:
    done.set()
thread.join()
assert dependencies.capture_output_lock is lock
print(len(said))
"""


@pytest.mark.slow
def test_a_thread_that_prints_and_logs_meanwhile_loses_nothing(tmp_path):
    command = [sys.executable, "-c", WATCHED, tmp_path / "m.mps"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    *printed, count = map(int, done.stdout.split())
    assert printed == list(map(int, done.stderr.split())) == list(range(count))


def test_the_command_does_not_wait_for_scipy_stats():
    arguments = [
        "-X",
        "importtime",
        "-m",
        "svmdsl",
        "solve",
        "soft_margin",
        "--data",
        "overlapping",
    ]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    assert "pyomo.core" in done.stderr and "scipy.stats" not in done.stderr
