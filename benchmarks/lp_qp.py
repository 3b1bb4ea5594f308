"""Right, wrong and late answers on standard LPs and QPs: python -m benchmarks.lp_qp FOLDER

FOLDER has one .npz file a problem: minimise ½ xᵀPx + qᵀx + r with l ≤ Ax ≤ u and lo ≤ x ≤ hi. P and
A are stored as P_data, P_indices, P_indptr and so on, beside the published `status` and `optimum`.
An answer is right if it has that status, and that optimum to 1e-5 · max(1, |optimum|). Each answer
goes to standard error as it comes. It needs Linux.
"""

import argparse
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy import sparse

import svmdsl
from benchmarks import bare
from benchmarks.bare import Claim

MODEL = Path(__file__).with_suffix(".svm")
TOLERANCE = 1e-5
NO_BOUND = 1e20
GRACE = 1.0
"""An answer is late if it comes this many seconds after the limit."""
PATIENCE = 4
"""A run is stopped at this many times the limit."""


@dataclass(frozen=True)
class Case:
    arrays: dict
    status: str
    optimum: float

    @staticmethod
    def read(path: Path) -> "Case":
        with np.load(path) as file:
            arrays = {name: file[name] for name in ("q", "r", "l", "u", "lo", "hi")}
            for name, rows in (("P", "q"), ("A", "l")):
                parts = tuple(file[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
                arrays[name] = sparse.csr_array(parts, (len(arrays[rows]), len(arrays["q"])))
            status, optimum = str(file["status"]), float(file["optimum"])
        for name in ("l", "u", "lo", "hi"):
            arrays[name] = arrays[name].clip(-NO_BOUND, NO_BOUND)
        return Case(arrays, status, optimum)

    def verdict(self, claim: Claim) -> str:
        status, objective = claim
        if status == "unsolved":
            return "gave up"
        if status != self.status:
            return "wrong"
        if status != "optimal":
            return "right"
        near = abs(objective - self.optimum) <= TOLERANCE * max(1, abs(self.optimum))
        return "right" if near else "wrong"


def through_svmdsl(case: Case, seconds: float) -> Claim:
    result = svmdsl.load(MODEL).solve(case.arrays, time_limit=seconds)
    return result.status, result.objective


def directly(case: Case, solver: str, seconds: float) -> Claim:
    given = case.arrays
    sides = [given[name] for name in ("l", "u", "lo", "hi")]
    sides = [np.where(abs(side) < NO_BOUND, side, np.copysign(np.inf, side)) for side in sides]
    P, A = sparse.csc_matrix(given["P"]), sparse.csr_matrix(given["A"])
    status, objective, _ = bare.SOLVERS[solver](bare.Programme(P, given["q"], A, *sides), seconds)
    return status, None if objective is None else objective + float(given["r"])


def claim(case: Case, contestant: str, seconds: float) -> Claim:
    if contestant == "svmdsl":
        return through_svmdsl(case, seconds)
    return directly(case, contestant, seconds)


def timed(case: Case, contestant: str, seconds: float) -> tuple[Claim, float]:
    """In a process of its own, so that a crash or an overrun costs one problem only."""
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=lambda: sender.send(claim(case, contestant, seconds)))
    started = time.perf_counter()
    worker.start()
    sender.close()
    try:
        found = receiver.recv() if receiver.poll(PATIENCE * seconds) else ("unsolved", None)
    except EOFError:
        found = ("unsolved", None)
    taken = time.perf_counter() - started
    worker.kill()
    worker.join()
    return found, taken


def table_row(files: list[Path], contestant: str, seconds: float) -> str:
    claim(
        Case.read(min(files, key=lambda file: file.stat().st_size)), contestant, seconds
    )  # imports
    tally = Counter()
    for file in files:
        case = Case.read(file)
        found, taken = timed(case, contestant, seconds)
        tally.update([case.verdict(found)] + ["late"] * (taken > seconds + GRACE))
        print(f"{contestant:9}{file.stem:20}{case.verdict(found):8}{taken:6.2f} s", file=sys.stderr)
    cells = " | ".join(str(tally[key]) for key in ("right", "wrong", "gave up", "late"))
    return f"| {contestant} | {cells} |"


def main(arguments: list[str] | None = None) -> None:
    contestants = ["svmdsl", "piqp", "clarabel", "highs"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lp_qp", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=5, help="for each problem (5)")
    parser.add_argument("--only", default="", metavar="REGEX", help="the files whose names match")
    parser.add_argument("--contestant", action="append", choices=contestants, help="(all)")
    given = parser.parse_args(arguments)
    files = [
        each for each in sorted(given.folder.glob("*.npz")) if re.search(given.only, each.stem)
    ]
    if not files:
        parser.error(f"no .npz file in {given.folder} matches")
    print("| Solver | Right | Wrong | Gave up | Late |\n|---|--:|--:|--:|--:|")
    for contestant in given.contestant or contestants:
        print(table_row(files, contestant, given.seconds), flush=True)


if __name__ == "__main__":
    main()
