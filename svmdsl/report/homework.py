"""The paragraphs that `--fix`, `--exact` and `--rows` add to a report."""

from collections.abc import Iterator
from typing import Any

from svmdsl.options import SCALES
from svmdsl.report.arrays import Part
from svmdsl.report.rows import row_table
from svmdsl.report.text import number, paragraphs
from svmdsl.results import Result
from svmdsl.results.fixed import Fixed
from svmdsl.wording import joined, listing

MOST_BROKEN = 20


def fixed_entries(result: Result, fixed: Fixed) -> Iterator[tuple[str, str]]:
    """Say what was held, and how far that is from the optimum or which rows it breaks."""
    scaling = result.data.schema.scaling
    units = f", for the features as {SCALES[scaling.kind]}" if scaling else ""
    yield "fixed", f"{joined(fixed.values)}, at the values given{units}"
    if fixed.optimum is None:
        yield "optimum", f"none: with nothing fixed, the model is {fixed.status}"
    else:
        local = ", which is only local" * (fixed.status == "local")
        yield "optimum", f"{number(fixed.optimum, 8)} (with nothing fixed{local})"
    if fixed.gap is not None:
        verdict = "worse than" if fixed.gap > 0 else "better than" if fixed.gap else "as good as"
        yield "gap", f"{number(fixed.gap, 8)} (these values are {verdict} that)"
    for name in dict.fromkeys(each.constraint for each in fixed.broken):
        misses = (
            f"{_place(each.row, each.index)}by {number(each.by)}"
            for each in fixed.broken
            if each.constraint == name
        )
        yield "breaks", f"{name} {listing(misses, MOST_BROKEN)}"


def _place(row: int | None, index: tuple[int, ...]) -> str:
    if row is not None and len(index) == 1:
        return f"at row {row} "
    return f"at {list(index)} " * bool(index) + f"(row {row}) " * (row is not None)


def fractions(result: Result) -> Iterator[Part]:
    """Yield the optimum in fractions, if it was asked for and proved."""
    if (exact := result.exact) and not exact.reason:
        figures = {
            "objective": exact.objective,
            "margin": exact.margin,
            "1/‖w‖": exact.inverse_norm,
        }
        named = [*figures.items(), *exact.variables.items()]
        named += ((f"dual({name})", value) for name, value in exact.duals.items())
        entries = [(name, _fractions(value)) for name, value in named if value is not None]
        yield Part("exact, as proved by the optimality conditions in fractions", entries)


def asked_for(result: Result) -> Iterator[Part]:
    """Yield the fractions and the table of rows, if they were asked for."""
    yield from fractions(result)
    if result.shows_rows:
        heading, cells, note = row_table(result)
        if cells:
            room = max(len(line[-1]) for line in cells)
            first, *lines = ([*line[:-1], line[-1].ljust(room)] for line in (heading, *cells))
            yield Part("rows", rows=lines, heading=["  " + first[0], *first[1:]])
        yield Part(entries=[("note" if cells else "rows", note)])


def _fractions(value: Any) -> str:
    """Write a number, a vector's entries, or each row of a matrix in brackets."""
    if not isinstance(value, list):
        return str(value)
    return ", ".join(f"[{_fractions(e)}]" if isinstance(e, list) else str(e) for e in value)


def of_run(name: str, result: Result, width: int) -> str:
    """Write these paragraphs for one run of a study, under its name."""
    fixed = [Part(entries=list(fixed_entries(result, result.fixed)))] if result.fixed else []
    parts = [part.as_text(width) for part in (*fixed, *asked_for(result))]
    return paragraphs(f"{name}:", *parts) if parts else ""
