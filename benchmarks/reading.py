"""Time and memory to read and prepare a large CSV file: python benchmarks/reading.py [ROWS]

The target is 1.5 times the time of `pandas.read_csv`, and a peak under four times the size of X.
The two readers take turns, and the best time of each counts. The peak is how far the resident
memory of a fresh process rises, so it includes what the parser allocates in C. It needs Linux.
"""

import re
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from svmdsl.data import Request, Wanted, prepare, read

FEATURES = 50
TURNS = 3
DISTINCT_ROWS = 20_000
REQUEST = Request((Wanted("X", ("n", "d")), Wanted("y", ("n",))), "y", "binary")
FORMS = {"plain": ("\n", "utf-8"), "CRLF and byte-order mark": ("\r\n", "utf-8-sig")}


def write(path, rows, line_end, encoding):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(DISTINCT_ROWS, FEATURES))).add_prefix("x")
    frame["y"] = random.choice([-1, 1], DISTINCT_ROWS)
    header, *lines = frame.to_csv(index=False, float_format="%.6f").splitlines()
    with open(path, "w", encoding=encoding, newline=line_end) as file:
        file.write(header + "\n")
        for start in range(0, rows, DISTINCT_ROWS):
            file.write("\n".join(lines[: rows - start]) + "\n")


def load(path):
    return prepare(read(path), REQUEST).arrays["X"]


def resident(key):
    return 1024 * int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak(path):
    before = resident("VmRSS")
    size = load(path).nbytes
    return (resident("VmHWM") - before) / size


def measure(path):
    jobs = (lambda: pd.read_csv(path), lambda: load(path))
    theirs, ours = np.min([[timeit.timeit(j, number=1) for j in jobs] for _ in range(TURNS)], 0)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        share = fresh.submit(peak, path).result()
    return (
        f"pandas {theirs:.2f} s, svmdsl {ours:.2f} s ({ours / theirs:.2f}), peak {share:.1f} of X"
    )


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"{rows:,} x {FEATURES}, pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for form, how in FORMS.items():
            path = Path(folder, "data.csv")
            write(path, rows, *how)
            print(f"  {form:26}{measure(path)}", flush=True)
