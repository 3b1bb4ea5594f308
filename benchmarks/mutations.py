"""The share of wrong models that `svmdsl same` catches: python -m benchmarks.mutations

First, seven slips in the soft margin, each under 20 seeds. Then seeded mutants of the shipped
models, each with one sign, relation, number, bound, range or parameter changed. Some are truly
equivalent to their model, so those that are not caught are listed.
"""

import argparse
import random
import re
import time
from collections import Counter
from collections.abc import Iterator

import svmdsl
from svmdsl import catalog

SLIPS = {
    "C left out": ("C * sum(t)", "sum(t)"),
    "w >= 0": ("w[d]", "w[d] >= 0"),
    "b >= 0": ("var    b", "var    b >= 0"),
    "t <= 3": ("t[n] >= 0", "t[n] in [0, 3]"),
    "the last row left out": ("for i in n", "for i in 1..n - 1"),
    "no t >= 0": ("t[n] >= 0", "t[n]"),
    "no half": ("1/2 * ", ""),
}
EDITS = [
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r">=", "<="),
    (r"<=", ">="),
    (r"==", ">="),
    (r"1/2 \* ", ""),
    (r"\b1\b(?![/.])", "2"),
    (r"\bC \* ", ""),
    (r"\by\[i\] \* ", ""),
    (r"\bsum\(", "mean("),
    (r"\bmax\(", "min("),
    (r"for i in n\b", "for i in 2..n"),
    (r"^(var .*) >= 0$", r"\1"),
    (r"^(var +[\w\[\], ]+?)(?<! 0)$", r"\1 >= 0"),
]


def soft_margin_with(slip: str) -> svmdsl.Model:
    source, (old, new) = svmdsl.load("soft_margin").source, SLIPS[slip]
    assert old in source
    return svmdsl.parse(source.replace(old, new), slip)


def mutants(name: str) -> Iterator[tuple[str, svmdsl.Model]]:
    """Each changed line, and its model, where that still passes `check`."""
    lines = svmdsl.load(name).source.splitlines()
    for place, line in enumerate(lines):
        for pattern, new in [] if line.startswith(("#", "data", "param")) else EDITS:
            for found in re.finditer(pattern, line):
                changed = line[: found.start()] + found.expand(new) + line[found.end() :]
                try:
                    text = "\n".join([*lines[:place], changed, *lines[place + 1 :]])
                    yield changed.strip(), svmdsl.parse(text, name)
                except svmdsl.SvmError:
                    continue


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutations", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="for the seven slips (20)")
    parser.add_argument("--mutants", type=int, default=3, help="of each shipped model (3)")
    given = parser.parse_args()
    slips, found = list(map(soft_margin_with, SLIPS)), []
    for seed in range(given.seeds):
        found += svmdsl.same("soft_margin", slips, seed=seed)
    caught = [each.trials for each in found if each.verdict == "differs"]
    print(
        f"slips: {len(caught)} of {len(found)} caught, in at most {max(caught, default=0)} trials"
    )
    tally, started = Counter(), time.perf_counter()
    for name in catalog.names():
        every = list(mutants(name))
        chosen = random.Random(name).sample(every, min(given.mutants, len(every)))
        for (line, _), each in zip(chosen, svmdsl.same(name, [m for _, m in chosen]), strict=True):
            tally[each.verdict] += 1
            if each.verdict != "differs":
                print(f"{name}: {line}\n    {each.reason}", flush=True)
    seconds = (time.perf_counter() - started) / max(1, tally.total())
    print(f"mutants: {dict(tally)} of {tally.total()}, at {seconds:.1f} s each")


if __name__ == "__main__":
    main()
