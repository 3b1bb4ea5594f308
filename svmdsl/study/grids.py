"""A large sweep of several parameters, as matrices over two of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from svmdsl.study.grouping import grouped
from svmdsl.study.runs import Run, stem_of

LARGE = 25
"""A model with at least this many settings is shown as a matrix, and not as a row for each."""
WIDEST = 12
"""A parameter with more values than this runs down a matrix, unless the other has as many."""


@dataclass(frozen=True, eq=False)
class Grid:
    """A model's runs over two parameters, with any further parameters fixed."""

    title: str
    down: str
    across: str
    rows: list[float]
    """The values of the parameter `down`, in order."""
    columns: list[float]
    runs: list[list[Run | None]]
    """The run at each row and column, or None if Ctrl-C came before it finished."""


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
        for title, cells in layers.items():
            rows, columns = (sorted(set(values)) for values in zip(*cells, strict=True))
            matrix = [[cells.get((row, column)) for column in columns] for row in rows]
            yield Grid(title, down, across, rows, columns, matrix)


def _axes(runs: Sequence[Run]) -> tuple[str, str]:
    """Choose the two parameters with most values, to run down and across."""
    sizes = {name: len({run.swept[name] for run in runs}) for name in runs[0].swept}
    longest = sorted(sizes, key=lambda name: -sizes[name])[:2]
    down, across = (name for name in sizes if name in longest)
    return (across, down) if sizes[across] > max(WIDEST, sizes[down]) else (down, across)
