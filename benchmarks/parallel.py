"""How much `--jobs` gains: the same study as whole processes, in turn and in parallel.

python benchmarks/parallel.py [JOBS]
"""

import json
import statistics
import subprocess
import sys
import time

STUDY = (
    "compare soft_margin kernel_rbf --data wdbc --standardize --cv 10 --json"
    " --set C=0.01,0.03,0.1,0.3,1,3,10,30 --set gamma=0.003,0.01,0.03,0.1"
)
ROUNDS = 5


def timed(jobs: int) -> tuple[float, list[tuple[str, float]]]:
    command = [sys.executable, "-m", "svmdsl", *STUDY.split(), "--jobs", str(jobs)]
    started = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - started
    return seconds, [(run["name"], run["fit"]["cv_accuracy"]) for run in json.loads(printed)]


def main(jobs: int) -> None:
    print(f"svmdsl {STUDY}")
    ratios = []
    for _ in range(ROUNDS):
        (alone, expected), (together, found) = timed(1), timed(jobs)
        if found != expected:
            sys.exit("the parallel results differ from the serial ones")
        ratios.append(alone / together)
        print(f"serial {alone:.1f} s, --jobs {jobs} {together:.1f} s: {ratios[-1]:.2f}×")
    print(f"median {statistics.median(ratios):.2f}×")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
