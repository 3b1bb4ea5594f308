"""Every loss with every penalty on every design, against its specialists: python -m benchmarks.map

A cell is named as in "logistic, 1-norm, text". Results go to standard error as they come, and
Markdown tables to standard output at the end. It needs Linux, and pip install -e ".[bench]"
"""

import sys
from collections import Counter

from benchmarks import tables
from benchmarks.cells import LOSSES, PENALTIES
from benchmarks.designs import DESIGNS, Missing, cell_at
from benchmarks.racing import OURS, Races, fastest, parser_for
from benchmarks.specialists import peers_of
from benchmarks.speed import chosen

CAP = 4
AIM, LEAD, WITHIN = 2, 2.5, 10
"""The aim is AIM times the speed of the fastest peer, which is stopped once svmdsl leads by LEAD.
A cell with no peer may take WITHIN times as long as the nearest that has one."""

CELLS = {
    f"{loss}, {penalty}, {design}": (loss, penalty, design)
    for design in DESIGNS
    for penalty in PENALTIES
    for loss in LOSSES
    if design != "RBF" or penalty == "squares"
}

NEARER_PENALTY = {"groups": "1-norm", "elastic net": "1-norm", "1-norm": "squares"}

KEY = f"""\
Each cell has svmdsl's seconds, and then how many times as fast that is as the fastest peer. \
*Italics* fall short of the aim of {AIM}×, and **bold** is a miss: slower than the peer, or \
with no certified answer. > marks a run that was stopped. A cell with no peer has in brackets its \
time over that of the nearest cell with one, and misses above {WITHIN}. † marks a cell where some \
peer never reached the optimum.

Each peer has the loosest tolerance, of the powers of ten, at which its true objective is within \
1e-6 of svmdsl's certified bound. LIBLINEAR penalises the intercept and `KernelRidge` has none, so \
each is judged on its own problem."""


def nearest(name, results):
    """Return svmdsl's run in the nearest cell with a peer: on the same design, with a simpler
    penalty, or else with the hinge. Return None if no such cell was run."""
    loss, penalty, design = CELLS[name]
    while penalty in NEARER_PENALTY or loss != "hinge":
        if penalty in NEARER_PENALTY:
            penalty = NEARER_PENALTY[penalty]
        else:
            loss = "hinge"
        if fastest(runs := results.get(f"{loss}, {penalty}, {design}", {})):
            return runs[OURS]
    return None


def verdict(name, results):
    """Return the cell's text, and one of "met", "short", "missed" and "not shown"."""
    runs = results[name]
    ours = runs[OURS]
    if ours.status != "optimal":
        return tables.seconds(ours) if ours.capped else ours.status.partition(":")[0], "missed"
    if any(run.status == "below the bound" for run in runs.values()):
        return "wrong bound", "missed"
    time = f"{ours.seconds:.2g}"
    mark = "†" * any(run.seconds is None for run in runs.values())
    if peer := fastest(runs):
        ratio = runs[peer].seconds / ours.seconds
        outcome = "met" if ratio >= AIM else "short" if ratio >= 1 else "missed"
        return f"{time}, {'>' * runs[peer].capped}{two_digits(ratio)}×{mark}", outcome
    if near := nearest(name, results):
        ratio = ours.seconds / near.seconds
        return f"{time} ({two_digits(ratio)}){mark}", "met" if ratio <= WITHIN else "missed"
    return time + mark, "not shown"


def two_digits(value):
    return tables.number(float(f"{value:.2g}"))


def report(results):
    verdicts = {CELLS[name]: verdict(name, results) for name in results}
    stress = {"missed": "**", "short": "*"}
    shown = {
        place: f"{stress.get(outcome, '')}{text}{stress.get(outcome, '')}"
        for place, (text, outcome) in verdicts.items()
    }
    parts = [KEY]
    for penalty in PENALTIES:
        designs = [d for d in DESIGNS if any((loss, penalty, d) in shown for loss in LOSSES)]
        rows = [[loss, *(shown.get((loss, penalty, d), "") for d in designs)] for loss in LOSSES]
        if rows := [row for row in rows if any(row[1:])]:
            parts.append(tables.table(f"Penalty: {penalty}", ["Loss", *designs], rows))
    counts = Counter(outcome for _, outcome in verdicts.values())
    parts.append("Cells: " + ", ".join(f"{n} {outcome}" for outcome, n in counts.items()) + ".")
    return "\n\n".join([*parts, tables.machine()])


def main():
    parser = parser_for("map", __doc__)
    options = parser.parse_args()
    names = chosen(parser, options.only, CELLS)
    races = Races(options, CAP)
    for name in names:
        try:
            cell = cell_at(races.source, *CELLS[name])
        except Missing as why:
            print(f"{name}: skipped, as {why}", file=sys.stderr)
        else:
            races.race(name, cell, peers_of(cell), lambda seconds: LEAD * seconds)
    print(report(races.runs))
    if options.scale != 1:
        print(f"\nRow counts were scaled by {options.scale:g}.")


if __name__ == "__main__":
    main()
