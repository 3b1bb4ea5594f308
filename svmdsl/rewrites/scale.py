"""Scaling variables, rows and the objective by powers of two, which changes no digit.

After: x = s·x′, each row times its r, and the objective over κ. So a multiplier is κ·r times the
new one. The aim is that coefficients, constants, and the optimal point and value are all near 1,
where solvers' absolute tolerances mean what they should.

A bound that then lies beyond `FAR` is left out. That is a relaxation, so its proofs hold, and a
point or a ray that passes such a bound fails the last check, which is on the model as written.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Answer, Cones, Expression, Point, Problem, Rows, Variables
from svmdsl.problem.flat import end_to_end
from svmdsl.problem.operators import Array, Diagonal, Operator
from svmdsl.problem.quadratic import expand
from svmdsl.problem.sizes import power_of_two, typical
from svmdsl.rewrites.step import Step, restoring, substituted

FAR = 1e15
"""Beside a number this large, rounding loses one that is near 1."""


@dataclass(frozen=True, eq=False)
class Scales:
    """The factors for a problem's variables, rows and objective."""

    columns: Point
    rows: Point
    """A block of cones has the scales of its heads and then those of its tails."""
    objective: float
    costs: tuple[float, float]
    """What a step of 1 costs in the cheapest and in the dearest block of scaled variables."""
    far: float
    """The least bound that lies beyond `FAR` once it is scaled, or infinity."""


def scale(problem: Problem, scales: Scales | None = None) -> Step:
    scales = scales or equilibrate(problem)
    columns, rows, divisor = scales.columns, scales.rows, scales.objective
    resized = {name: s for name, s in columns.items() if np.any(s != 1)}
    changes = {n: Expression(np.zeros(len(s)), {n: Diagonal(s)}) for n, s in resized.items()}
    after = substituted(problem, changes)
    blocks: list[Variables | Rows | Cones] = []
    for name, v in after.variables.items():
        lower = np.where(v.lower > -FAR * columns[name], v.lower / columns[name], -np.inf)
        upper = np.where(v.upper < FAR * columns[name], v.upper / columns[name], np.inf)
        blocks.append(replace(v, lower=lower, upper=upper, definition=None))
    blocks += [replace(r, body=r.body.scaled(rows[name])) for name, r in after.rows.items()]
    for name, c in after.cones.items():
        heads, tails = np.split(rows[name], [c.size])
        blocks.append(replace(c, head=c.head.scaled(heads), tail=c.tail.scaled(tails)))
    objective = after.objective and after.objective.scaled(1 / divisor)
    after = replace(after, objective=objective).including(*blocks)

    def times(y: Point, factor: float = 1.0) -> Point:
        return {name: values * rows[name] * factor for name, values in y.items()}

    def back(answer: Answer) -> Answer:
        answer = restoring(changes, duals=lambda y: times(y, divisor), farkas=times)(answer)
        return answer if answer.bound is None else replace(answer, bound=answer.bound * divisor)

    def forward(guess: Point) -> Point:
        return {name: guess[name] / s for name, s in columns.items() if name in guess}

    summary = "scale the variables, rows and objective to sizes near 1"
    return Step("scale", summary, after, back, forward=forward)


def equilibrate(problem: Problem, value: float | None = None, stretch: float = 1.0) -> Scales:
    """Return the scales that bring the problem's numbers near 1. `value` is the size of the
    optimum, which is guessed from the costs if it is not known. `stretch` is how many times larger
    the variables are than the problem's numbers suggest."""
    form = _Costs(problem)
    columns, rows = _balanced(problem, form.coupled)
    size = 1.0
    if not problem.has_integers:
        size = float(power_of_two(stretch * _natural_size(problem, columns, rows, form)))
    if problem.cones:
        columns, rows = _balanced(problem, form.coupled, size)
    degrees = {name: _degree(each.body) for name, each in problem.rows.items()}
    columns = {name: s * size for name, s in columns.items()}
    rows = {name: r / np.float64(size) ** degrees.get(name, 1) for name, r in rows.items()}
    columns |= _restrained(problem, columns, form, value)
    levels = [level for level in form.levels(columns).values() if level] or [1.0]
    least, most = min(levels), max(levels)
    objective = float(power_of_two(value or np.sqrt(least) * np.sqrt(most)))
    blocks = problem.variables.values()
    reach = end_to_end(side / columns[v.name] for v in blocks for side in (v.upper, -v.lower))
    far = float(reach.min(where=reach >= FAR, initial=np.inf))
    return Scales(columns, rows, objective, (least, most), far)


class _Costs:
    """The objective's slope and curvature in each variable."""

    def __init__(self, problem: Problem) -> None:
        places = problem.columns()
        form = expand(problem.objective or Expression(np.zeros(1)), places)
        diagonal = form.hessian.full_diagonal()
        self.slopes = {name: form.linear[place] for name, place in places.items()}
        self.curvatures = {name: diagonal[place] for name, place in places.items()}
        self.coupled = {name for name, at in places.items() if at.start in form.hessian.columns}

    def levels(self, columns: Point) -> dict[str, float]:
        """Return the cost of a step of 1 in each block of scaled variables."""
        return {
            name: max(typical(self.slopes[name] * s), typical(self.curvatures[name] * s * s))
            for name, s in columns.items()
        }

    def rewarded_size(self, columns: Point) -> float:
        """Return the size of the scaled variables at which the objective's curvature balances its
        slope, or 0 if it has no curvature.

        With a diagonal Hessian, the steepest slope is set against the least curvature.
        """
        slopes = np.abs(end_to_end(self.slopes[name] * s for name, s in columns.items()))
        curvatures = end_to_end(self.curvatures[name] * s * s for name, s in columns.items())
        if not curvatures.any():
            return 0.0
        if self.coupled:
            return typical(slopes) / typical(curvatures)
        return float(slopes.max() / np.abs(curvatures[curvatures != 0]).min())


def _balanced(
    problem: Problem, coupled: set[str], size: float = 1.0
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return scales for the columns and the rows that bring the coefficients near 1.

    The block of rows that holds the most data sets the scale of its variables. Each later block is
    scaled to suit the variables that it shares with those before, and sets the scale of its other
    variables. `size` is how large the balanced variables will be.
    """
    columns = {name: np.ones(v.size) for name, v in problem.variables.items() if v.integer}
    rows: dict[str, Array] = {}

    def follow(body: Expression, factors: Array) -> None:
        for variable, block in body.linear.items():
            if variable not in columns:
                sizes = _sizes(block.scaled(factors))
                if variable in coupled:
                    # One scale for all leaves a dense Hessian uncopied.
                    sizes = np.full(len(sizes), typical(sizes))
                elif problem.variables[variable].orthonormal and problem.cones:
                    # A direction that the rows barely see would otherwise swamp its norm's cone.
                    sizes = np.full(len(sizes), sizes.max())
                columns[variable] = 1 / power_of_two(np.where(sizes > 0, sizes, typical(sizes)))

    for place, each in enumerate(_in_order(problem)):
        if isinstance(each, Rows):
            peaks = _peaks(each.body, columns) if place else np.zeros(each.size)
            rows[each.name] = 1 / power_of_two(peaks)
            follow(each.body, rows[each.name])
            continue
        peaks = np.append(_peaks(each.head, columns), _peaks(each.tail, columns))
        if each.kind.has_unit:
            constants = np.append(each.head.constant, each.tail.constant)
            peaks = np.maximum(peaks, np.abs(constants) / size)
        rows[each.name] = 1 / each.kind.units(peaks, each.owners)
        follow(each.head, rows[each.name][: each.size])
        follow(each.tail, rows[each.name][each.size :])
    return {name: columns.get(name, np.ones(b.size)) for name, b in problem.variables.items()}, rows


def _in_order(problem: Problem) -> list[Rows | Cones]:
    """Return the rows and cones in the order in which they are scaled, with the most data first. A
    row on a norm alone comes after the norm's cone, which says how large the norm is."""
    rows, cones = problem.rows.values(), problem.cones.values()
    norms = {each.defines for each in cones} - {None}
    late = [r for r in rows if r.defines in norms or (r.body.linear and r.body.names <= norms)]
    sizes: dict[Rows | Cones, int] = {
        **{r: r.body.affine_part.coefficients for r in rows if r not in late},
        **{c: c.head.coefficients + c.tail.coefficients for c in cones},
    }
    # A norm follows the rows too, unless it is the block that holds the most data.
    most = max(sizes.values(), default=0)
    after = [each for each in cones if not each.kind.has_unit and sizes[each] < most]
    first = sorted((each for each in sizes if each not in after), key=lambda each: -sizes[each])
    return [*first, *after, *late]


def _degree(body: Expression) -> int:
    """Return 2 for a row such as `w @ w == 1`, which grows as the square of its variables, and 1
    for any other."""
    return 2 if body.products and not body.linear else 1


def _sizes(block: Operator) -> Array:
    """Return the root mean square of each column's entries."""
    if block.is_dense:
        return np.sqrt(block.column_squares() / max(1, block.shape[0]))
    counts = block.mapped(np.sign).column_squares()
    return np.sqrt(block.column_squares() / np.maximum(counts, 1))


def _peaks(body: Expression, columns: Point) -> Array:
    """Return each row's largest coefficient on the variables that have a scale already."""
    peaks = np.zeros(body.size)
    for name in body.linear.keys() & columns.keys():
        peaks = np.maximum(peaks, (body.linear[name] @ Diagonal(columns[name])).row_peak())
    for each in body.products if _degree(body) == 2 else ():
        terms = _peaks(each.left, columns) * _peaks(each.right, columns)
        peaks = np.maximum(peaks, (each.weights @ Diagonal(terms)).row_peak())
    return peaks


def _natural_size(problem: Problem, columns: Point, rows: Point, form: _Costs) -> float:
    """Estimate how large the balanced variables will be at the optimum. That is the size of the
    constants, or with none, of the bounds or of `rewarded_size`. It is raised if a constant would
    otherwise lie beyond `FAR`."""
    bodies = {name: r.body for name, r in problem.rows.items()}
    norms = [cones for cones in problem.cones.values() if not cones.kind.has_unit]
    bodies |= {cones.name: cones.head for cones in norms}
    constants = end_to_end(
        np.abs(body.constant * rows[name][: body.size]) ** (1 / _degree(body))
        for name, body in bodies.items()
    )
    if not constants.any():
        constants = end_to_end(c.tail.constant * rows[c.name][c.size :] for c in norms)
    blocks = problem.variables.values()
    bounds = (np.where(np.isfinite(v.upper), v.upper, v.lower) / columns[v.name] for v in blocks)
    sizes = [typical(end_to_end(bounds)), form.rewarded_size(columns)]
    size = typical(constants) or min(filter(None, sizes), default=1.0)
    nearest = (np.clip(0, v.lower, v.upper) / columns[v.name] for v in blocks)
    return max(size, np.abs(end_to_end([constants, *nearest])).max(initial=0) / FAR)


def _restrained(
    problem: Problem, columns: Point, form: _Costs, value: float | None
) -> dict[str, Array]:
    """Return smaller scales for the variables that many rows share, where their curvature keeps
    them too small to move a row by 1.

    A feature with next to no spread would otherwise be magnified, and its curvature with it.
    """
    levels, smaller = form.levels(columns), {}
    bodies = [rows.body for rows in problem.rows.values()]
    bodies += [cones.tail for cones in problem.cones.values() if cones.kind.has_unit]
    blocks = (pair for body in bodies for pair in body.linear.items())
    shared = {name for name, block in blocks if not isinstance(block, Diagonal)}
    for name in shared - form.coupled:
        if not problem.variables[name].integer and form.curvatures[name].any():
            worth = value or min(level for level in levels.values() if level)
            excess = np.abs(form.curvatures[name]) * columns[name] ** 2 / worth
            smaller[name] = columns[name] / power_of_two(np.sqrt(np.maximum(excess, 1)))
    return smaller
