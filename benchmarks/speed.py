"""svmdsl and its peers side by side: python -m benchmarks.speed

Each contestant runs alone, in a fresh process, and is timed from arrays in memory to its answer,
after its imports and one tiny solve. Results go to standard error as they come, and Markdown
tables to standard output at the end. It needs Linux, and the peers: pip install -e ".[bench]"
"""

import argparse
import os
import re
import sys
from pathlib import Path

from benchmarks import tables
from benchmarks.cases import CASES, Faster
from benchmarks.contestants import EARLIER, FLOOR
from benchmarks.measuring import measure

LONGEST = 60
HEADROOM = 1.25


def default_cap(case, contestant, runs):
    """A peer gets the case's cap, or as long as it takes to show a target met, within reason."""
    if contestant == EARLIER:
        return 2 + HEADROOM * (runs[case.ours].seconds or 0)
    if contestant not in case.peers:
        return LONGEST
    ours = runs[case.ours]
    needed = [
        HEADROOM * target.times * ours.seconds
        for target in case.targets
        if isinstance(target, Faster) and contestant in target.peers and ours.status == case.status
    ]
    return min(max([case.cap, *needed]), LONGEST)


def run_case(case, options):
    runs = {}
    for name in (FLOOR, case.ours, *[EARLIER] * bool(options.against), *case.peers):
        cap = options.cap or default_cap(case, name, runs)
        run = runs[name] = measure(case, name, cap, options.scale, options.public)
        line = f"{case.name:34}{name:14}{tables.seconds(run):>9} s{tables.megabytes(run):>7} MB"
        gap = "" if run.objective is None else tables.distance(run, runs[case.ours])
        print(f"{line}  {run.status}  {gap}".rstrip(), file=sys.stderr, flush=True)
    return runs


def positive(text):
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def common_parser(module, description):
    """Return a parser with the options that every benchmark of speed takes."""
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{module}", description=description)
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose names match")
    parser.add_argument("--public", type=Path, metavar="FOLDER", help="where the real files are")
    parser.add_argument("--cap", type=positive, metavar="SECONDS", help="one cap for every run")
    parser.add_argument("--scale", type=positive, default=1, help="a factor on the row counts")
    return parser


def chosen(parser, pattern, names):
    """Return the names that `--only` matches, or end the program if there are none."""
    try:
        found = [name for name in names if re.search(pattern, name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not found:
        parser.error(f"--only matches no case. They are: {'; '.join(names)}")
    return found


def main():
    parser = common_parser("speed", __doc__)
    parser.add_argument(
        "--against", type=Path, metavar="FOLDER", help="another version, from pip install --target"
    )
    options = parser.parse_args()
    if options.against:
        os.environ[EARLIER] = str(options.against.resolve())
    cases = [CASES[name] for name in chosen(parser, options.only, CASES)]
    results = {}
    for case in cases:
        if case.file and not (options.public and (options.public / case.file).is_file()):
            print(
                f"{case.name}: skipped, as --public names no folder with {case.file}",
                file=sys.stderr,
            )
        else:
            results[case.name] = run_case(case, options)
    print(tables.report(results))
    if options.scale != 1:
        print(f"\nRow counts were scaled by {options.scale:g}. The targets are for full size.")


if __name__ == "__main__":
    main()
