"""Scaling variables, rows and the objective by powers of two, which changes no digit.

After: x = s·x′, each row times its r, and the objective over κ. So a multiplier is κ·r times the
new one. The aim is that coefficients, constants, and the optimal point and value are all near 1,
where solvers' absolute tolerances mean what they should.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from svmdsl.problem import (
    Answer,
    Array,
    Diagonal,
    Expression,
    Operator,
    Point,
    Problem,
    flatten,
)
from svmdsl.problem.quadratic import expand, layout
from svmdsl.rewrites.step import Step, substituted


def scale(problem: Problem, value: float | None = None) -> Step:
    """`value` is the size of the optimum, if known. Otherwise it is guessed from the costs."""
    columns, rows, (least, most) = _scales(problem, value)
    divisor = float(_two(value or np.sqrt(least) * np.sqrt(most)))
    changes = {
        name: Expression(np.zeros(len(s)), {name: Diagonal(s)})
        for name, s in columns.items()
        if np.any(s != 1)
    }
    after = substituted(problem, changes)
    after = replace(
        after, objective=after.objective and after.objective.scaled(1 / divisor)
    ).including(
        *(
            replace(
                v, lower=v.lower / columns[name], upper=v.upper / columns[name], definition=None
            )
            for name, v in after.variables.items()
        ),
        *(replace(r, body=r.body.scaled(rows[name])) for name, r in after.rows.items()),
        *(
            replace(c, head=c.head.scaled(rows[name]), tail=c.tail.scaled(rows[name][c.owners]))
            for name, c in after.cones.items()
        ),
    )
    rows |= {name: np.append(rows[name], rows[name][c.owners]) for name, c in after.cones.items()}

    def back(answer: Answer) -> Answer:
        return replace(
            answer,
            x=_times(answer.x, columns),
            ray=_times(answer.ray, columns),
            duals=_times(answer.duals, rows, divisor),
            farkas=_times(answer.farkas, rows),
            bound=None if answer.bound is None else answer.bound * divisor,
        )

    def forward(start: Answer) -> Answer:
        return replace(start, x=_over(start.x, columns), duals=_over(start.duals, rows, divisor))

    summary = "scale the variables, rows and objective to sizes near 1"
    return Step("scale", summary, after, back, forward)


def cost_range(problem: Problem) -> tuple[float, float]:
    """What a step of 1 costs in the cheapest and in the dearest block of scaled variables."""
    return _scales(problem, None)[2]


def _scales(
    problem: Problem, value: float | None
) -> tuple[dict[str, Array], dict[str, Array], tuple[float, float]]:
    form = _Costs(problem)
    columns, rows = _equilibrate(problem, form.coupled)
    size = 1.0 if problem.has_integers else _two(_natural_size(problem, columns, rows, form))
    columns = {name: s * size for name, s in columns.items()}
    rows = {name: r / size for name, r in rows.items()}
    columns |= _restrained(problem, columns, form, value)
    levels = [level for level in form.levels(columns).values() if level] or [1.0]
    return columns, rows, (min(levels), max(levels))


def _over(point: Point | None, scales: Point, factor: float = 1.0) -> Point | None:
    return point and {name: values / scales[name] / factor for name, values in point.items()}


def _times(point: Point | None, scales: Point, factor: float = 1.0) -> Point | None:
    return point and {name: values * scales[name] * factor for name, values in point.items()}


def _two(size: Array | float) -> Array:
    """The nearest power of two, or 1 for a size of 0."""
    size = np.where(np.isfinite(size) & (np.asarray(size) > 0), size, 1.0)
    return np.exp2(np.clip(np.round(np.log2(size)), -480, 480))


def _typical(values: Array) -> float:
    """The median size, leaving out zeros and infinities. 0 if nothing is left."""
    sizes = np.abs(values)
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.median(sizes[:: 1 + len(sizes) // 2000])) if len(sizes) else 0.0


class _Costs:
    """The objective's slope and curvature in each variable."""

    def __init__(self, problem: Problem) -> None:
        places = layout({name: block.size for name, block in problem.variables.items()})
        if problem.objective is None or problem.height > 8 or problem.has_quadratic_rows:
            form = expand(problem.objective or Expression(np.zeros(1)), places)
        else:
            form = flatten(problem).objective  # which is kept, as a kernel is costly to expand
        diagonal = form.hessian.full_diagonal()
        self.slopes = {name: form.linear[place] for name, place in places.items()}
        self.curvatures = {name: diagonal[place] for name, place in places.items()}
        self.coupled = {
            name for name, place in places.items() if place.start in form.hessian.columns
        }

    def levels(self, columns: Point) -> dict[str, float]:
        """What a step of 1 in each block costs, once it is scaled."""
        return {
            name: max(_typical(self.slopes[name] * s), _typical(self.curvatures[name] * s * s))
            for name, s in columns.items()
        }


def _equilibrate(problem: Problem, coupled: set[str]) -> tuple[dict[str, Array], dict[str, Array]]:
    """The block that holds the most data sets the scale of its variables. Each later block is
    scaled to suit the variables that it shares with those before, and sets the rest's scale."""
    columns = {
        name: np.ones(block.size) for name, block in problem.variables.items() if block.integer
    }
    rows: dict[str, Array] = {}
    blocks = [(name, r.body, None, None) for name, r in problem.rows.items()]
    blocks = sorted(blocks, key=lambda block: -block[1].affine_part.coefficients)
    for place, (name, body, tail, owners) in enumerate(
        [*blocks, *((name, c.head, c.tail, c.owners) for name, c in problem.cones.items())]
    ):
        peaks = _peaks(body, columns) if place else np.zeros(body.size)
        if tail is not None and owners is not None:
            np.maximum.at(peaks, owners, _peaks(tail, columns))
        rows[name] = 1 / _two(peaks)
        for variable, block in body.linear.items():
            if variable not in columns:
                sizes = _sizes(block.scaled(rows[name]))
                if variable in coupled:
                    # One scale for all leaves a dense Hessian uncopied.
                    sizes = np.full(len(sizes), _typical(sizes))
                columns[variable] = 1 / _two(np.where(sizes > 0, sizes, _typical(sizes)))
    return {name: columns.get(name, np.ones(b.size)) for name, b in problem.variables.items()}, rows


def _sizes(block: Operator) -> Array:
    """The root mean square of each column's entries."""
    if block.is_dense:
        return np.sqrt(block.column_squares() / max(1, block.shape[0]))
    counts = block.mapped(lambda values: 1.0 * (values != 0)).tdot(np.ones(block.shape[0]))
    return np.sqrt(block.column_squares() / np.maximum(counts, 1))


def _peaks(body: Expression, columns: Point) -> Array:
    peaks = np.zeros(body.size)
    for name in body.linear.keys() & columns.keys():
        peaks = np.maximum(peaks, (body.linear[name] @ Diagonal(columns[name])).row_peak())
    return peaks


def _natural_size(problem: Problem, columns: Point, rows: Point, form: _Costs) -> float:
    """How large the equilibrated variables will be: as the constants are, or else as far as their
    bounds allow and their curvature rewards."""
    constants = [r.body.constant * rows[name] for name, r in problem.rows.items()]
    constants += [c.head.constant * rows[name] for name, c in problem.cones.items()]
    if size := _typical(np.concatenate([np.zeros(0), *constants])):
        return size

    def typical(values: Point, power: int) -> float:
        return _typical(
            np.concatenate([np.zeros(0), *(values[n] * s**power for n, s in columns.items())])
        )

    bounds = {
        name: np.where(np.isfinite(v.upper), v.upper, v.lower)
        for name, v in problem.variables.items()
    }
    slope, curvature = typical(form.slopes, 1), typical(form.curvatures, 2)
    sizes = [typical(bounds, -1), slope / curvature if curvature else 0]
    return min((size for size in sizes if size), default=1.0)


def _restrained(
    problem: Problem, columns: Point, form: _Costs, value: float | None
) -> dict[str, Array]:
    """Smaller scales for shared variables whose curvature will not let them move a row by 1.

    A feature with next to no spread would otherwise be blown up, and its curvature with it.
    """
    levels, smaller = form.levels(columns), {}
    shared = {
        name
        for rows in problem.rows.values()
        for name, block in rows.body.linear.items()
        if block.as_diagonal() is None
    }
    for name in shared - form.coupled:
        if not problem.variables[name].integer and form.curvatures[name].any():
            worth = value or min(level for level in levels.values() if level)
            excess = np.abs(form.curvatures[name]) * columns[name] ** 2 / worth
            smaller[name] = columns[name] / _two(np.sqrt(np.maximum(excess, 1)))
    return smaller
