"""The lists of what is shipped and installed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from svmdsl.study.text import definitions, grid, paragraphs


class Solver(TypedDict):
    name: str
    version: str | None
    solves: list[str]
    install: str


def shipped(models: Mapping[str, str], samples: Mapping[str, str], width: int) -> str:
    def listed(entries: Mapping[str, str]) -> str:
        return definitions(((f"  {k}", v.removesuffix(".")) for k, v in entries.items()), width)

    return paragraphs(
        "Models (`svmdsl models NAME` prints one):\n" + listed(models),
        "Samples (for --data):\n" + listed(samples),
    )


def solver_table(solvers: Sequence[Solver], width: int) -> str:
    rows = [
        [s["name"], ", ".join(s["solves"]), s["version"] or f"not installed: {s['install']}"]
        for s in solvers
    ]
    return grid([["solver", "solves", "version"], *rows], width, words=3)
