"""A large sweep of several parameters, as matrices over two of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from svmdsl.study.grouping import grouped
from svmdsl.study.runs import Run, stem_of

LARGE = 25
"""A model with so many settings is no longer read a row at a time."""
WIDEST = 12
"""A parameter with more values runs down, if the other has fewer."""


@dataclass(frozen=True, eq=False)
class Grid:
    title: str
    down: str
    across: str
    cells: Mapping[tuple[float, float], Run]
    """The run at each value of `down` and of `across`. A cell is missing if Ctrl-C came first."""

    @property
    def rows(self) -> list[float]:
        return sorted({row for row, _ in self.cells})

    @property
    def columns(self) -> list[float]:
        return sorted({column for _, column in self.cells})


def grids_of(runs: Sequence[Run], texts: Mapping[str, Mapping[float, str]]) -> Iterator[Grid]:
    """Find the large sweeps. `texts` has the text of each value of each parameter."""
    swept = (run for run in runs if len(run.swept) > 1 and run.task and not run.match)
    several = len({run.solver for run in runs}) > 1
    for (model, solver), group in grouped(swept, lambda r: (r.result.title, r.solver)).items():
        if len(group) < LARGE:
            continue
        down, across = _axes(group)
        layers: dict[str, dict[tuple[float, float], Run]] = {}
        for run in group:
            rest = {name: v for name, v in run.swept.items() if name not in (down, across)}
            title = stem_of(model, rest, texts=texts) + f" on {solver}" * several
            layers.setdefault(title, {})[run.swept[down], run.swept[across]] = run
        yield from (Grid(title, down, across, cells) for title, cells in layers.items())


def _axes(runs: Sequence[Run]) -> tuple[str, str]:
    """The two parameters with most values."""
    sizes = {name: len({run.swept[name] for run in runs}) for name in runs[0].swept}
    longest = sorted(sizes, key=lambda name: -sizes[name])[:2]
    down, across = (name for name in sizes if name in longest)
    return (across, down) if sizes[across] > max(WIDEST, sizes[down]) else (down, across)
