"""The speed benchmark's verdicts and Markdown tables. `results[case][contestant]` is a `Run`."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from benchmarks.cases import CASES, Faster
from benchmarks.contestants import CONTESTANTS, FLOOR
from benchmarks.measuring import REPEAT_BELOW, REPEATS

SOLVERS = ("scipy", "clarabel", "highspy", "piqp", "numba", "skglm")


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(run):
    if run.seconds is None:
        return run.status.partition(":")[0]
    return ("> " if run.capped else "") + number(run.seconds)


def megabytes(run):
    return "–" if run.memory is None else f"{run.memory / 1e6:,.0f}"


def distance(run, ours):
    """The relative gap to svmdsl's certified bound, or the violation if that is larger."""
    if run.seconds is None or run.capped:
        return "–"
    if run.objective is None:
        return run.status
    if ours.status == "feasible" and ours.bound is None:
        return "not feasible" if run.excess else "feasible"
    if ours.bound is None:
        return "no bound"
    return f"{max(abs(run.objective - ours.bound) / (abs(ours.bound) or 1), run.excess):.0e}"


def wording(target):
    if isinstance(target, Faster):
        peers = " and ".join(target.peers)
        if target.times < 1:
            return f"time ≤ {1 / target.times:g}× {peers}"
        return f"≥ {target.times:g}× as fast as {peers}"
    if target.of == "MB":
        return f"memory ≤ {target.times:g} MB"
    return f"{target.of.replace('growth', 'memory')} ≤ {target.times:g}× {target.case or 'X'}"


def verdict(case, target, results):
    """The measured ratio, and whether it meets the target."""
    ours = results[case.name][case.ours]
    if ours.status != case.status:
        return f"{case.ours}: {ours.status.partition(':')[0]}", "missed"
    if isinstance(target, Faster):
        if (runs := results.get(target.case or case.name)) is None:
            return "–", "not shown"
        return against_peers(ours, [runs[peer] for peer in target.peers], target)
    if target.of == "MB":
        return f"{megabytes(ours)} MB", "met" if ours.memory <= 1e6 * target.times else "missed"
    if target.of == "memory":
        ratio = ours.memory / ours.size
    else:
        other = results.get(target.case, {}).get(case.ours)
        if other is None or other.status != CASES[target.case].status:
            return "–", "not shown"
        ratio = ours.seconds / other.seconds if target.of == "time" else ours.memory / other.memory
    return f"{number(ratio)}×", "met" if ratio <= target.times else "missed"


def against_peers(ours, peers, target):
    if any(peer.seconds is None for peer in peers):
        return "a peer failed", "not shown"
    best = min(peers, key=lambda peer: peer.seconds)
    ratio = best.seconds / ours.seconds
    outcome = "met" if ratio >= target.times else "not shown" if best.capped else "missed"
    shown, side = (ratio, "more than ") if target.times >= 1 else (1 / ratio, "less than ")
    return f"{side if best.capped else ''}{number(shown)}×", outcome


def table(title, header, rows, note=""):
    lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
    return "\n\n".join(filter(None, [f"## {title}", "\n".join(lines), note]))


def grid(title, results, cell, note, floor=False):
    """A row for each case and a column for each contestant, with a script under its library."""
    column = {name: name.split()[0] for name in CONTESTANTS if floor or name != FLOOR}
    used = [column[name] for name in column if any(name in runs for runs in results.values())]
    header = list(dict.fromkeys(used))
    rows = []
    for case, runs in results.items():
        ours = runs[CASES[case].ours]
        cells = {column[name]: cell(run, ours) for name, run in runs.items() if name in column}
        shape = "×".join(f"{length:,}" for length in runs[FLOOR].shape)
        rows.append([case, shape, *(cells.get(name, "") for name in header)])
    return table(title, ["Case", "Size", *header], rows, note)


def version(package):
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = dict.fromkeys([*(entry.package for entry in CONTESTANTS.values()), *SOLVERS])
    return (
        f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.system()}, Python {platform.python_version()}; "
        f"{', '.join(map(version, packages))}."
    )


def report(results):
    targets = [
        [name, wording(target), *verdict(CASES[name], target, results)]
        for name in results
        for target in CASES[name].targets
    ]
    parts = [
        grid(
            "Seconds",
            results,
            lambda run, _: seconds(run),
            f"A time under {REPEAT_BELOW:g} s is the best of {REPEATS}. > marks a run that was "
            "stopped at its cap. CVXPY uses Clarabel, and Pyomo uses HiGHS.",
            floor=True,
        ),
        grid(
            "Extra peak memory, MB",
            results,
            lambda run, _: megabytes(run),
            "Above the process with its data loaded. A whole process counts from zero.",
        ),
        grid(
            "Distance from the optimum",
            results,
            distance,
            "Each w and b is put into the true objective by plain NumPy, and compared with "
            "svmdsl's certified bound, relatively. Peers have their default tolerances and "
            "iteration limits. LinearSVC and ReHLine penalise b, so they solve a nearby problem.",
        ),
        table("Targets", ["Case", "Target", "Measured", "Verdict"], targets),
        machine(),
    ]
    return "\n\n".join(parts)
