"""Time and memory to compile `soft_margin` from arrays: python benchmarks/compile.py [ROWS...]

The target is twice the time of `X.copy()` plus 0.1 s, and at most one more copy of X.
"""

import sys
import timeit
import tracemalloc
from functools import partial

import numpy as np

import svmdsl

FEATURES = 50
WHOLE_ARRAY = """
data X[n, d]
data y[n] in {-1, 1}
param C = 1 in (0, inf)
var w[d]
var b
var t[n] >= 0
minimize 1/2 * norm(w)^2 + C * sum(t)
subject to
  margin: y * (X @ w + b) >= 1 - t
"""


def seconds(job):
    return min(timeit.repeat(job, number=1, repeat=5))


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(rows):
    random = np.random.default_rng(0)
    X, y = random.random((rows, FEATURES)), random.choice([-1.0, 1.0], rows)
    copy = seconds(X.copy)
    print(f"{rows:,} x {FEATURES}: X.copy() {copy:.3f} s, target {2 * copy + 0.1:.3f} s")
    models = {"indexed": svmdsl.load("soft_margin"), "whole array": svmdsl.parse(WHOLE_ARRAY)}
    for spelling, model in models.items():
        job = partial(model.compile, {"X": X, "y": y})
        print(f"  {spelling:12}{seconds(job):.3f} s, peak {peak_bytes(job) / X.nbytes:.2f} of X")


if __name__ == "__main__":
    for count in sys.argv[1:] or (100_000, 1_000_000):
        measure(int(count))
