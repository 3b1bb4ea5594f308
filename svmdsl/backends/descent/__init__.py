"""svmdsl's own solver for a ridge penalty plus row losses on sparse data.

Coordinate descent on the dual reads each row where it lies, and never forms a matrix. Where the
columns are few, Newton's method ends the job.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from svmdsl import progress
from svmdsl.backends import child
from svmdsl.backends.base import QP, Backend, Settings
from svmdsl.backends.descent.form import Iterate, RidgeForm
from svmdsl.backends.descent.reading import read
from svmdsl.backends.external import package_version
from svmdsl.backends.options import set_attributes
from svmdsl.backends.suitability import ON_REQUEST, Shape, Suitability
from svmdsl.problem import Answer, Array, Problem
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.form import Form
from svmdsl.problem.tolerances import RELATIVE

LARGE, WIDE = 200_000, 1000
"""With fewer sparse entries than the first, and fewer rows or columns than the second, another
solver is done before Numba has loaded."""

NEWTON_WIDTH, BLAS_SPEED, LEAST_PASSES = 4000, 20, 0.5
"""Up to this width Newton's method takes over, once coordinate descent has made the least passes
and read width³ / BLAS_SPEED more entries, which takes as long as a few factorisations."""


@dataclass
class Options:
    tolerance: float = 1e-9
    """For the relative gap. Being far below the certifier's, it settles the support rows."""
    max_passes: int = 5000
    """The work of coordinate descent, in passes over the data."""


class Descent(Backend):
    name = "descent"
    classes = (QP,)
    speciality = "QP of squared weights and a loss for each row"
    gives_duals = takes_start = closes_gap = True
    install = "pip install numba"
    form = Form.PLAIN

    def version(self) -> str | None:
        return package_version("numba") and package_version("svmdsl")

    def refusal(self, problem: Problem) -> str | None:
        if read(problem):
            return None
        return (
            "descent needs an objective that is a sum of squared weights plus a piecewise-linear "
            "or squared loss of each row's score, with no budget on the losses"
        )

    def suitability(self, shape: Shape) -> Suitability:
        blocks = [b for rows in shape.problem.rows.values() for b in rows.body.linear.values()]
        data = max(blocks, key=lambda block: block.stored, default=None)
        if data is None or data.is_dense or data.stored <= 2 * max(data.shape):
            return ON_REQUEST
        if (data.stored < LARGE and min(data.shape) < WIDE) or not read(shape.problem):
            return ON_REQUEST
        return Suitability(1.0, "this is a ridge penalty plus row losses on large, sparse data")

    def load(self, problem: Problem, settings: Settings) -> None:
        with child.IMPORTING:
            import_module("svmdsl.backends.descent.loops")

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        options = Options()
        set_attributes(
            self.name, options, settings.options, lambda: min(vars(options).values()) > 0
        )
        if (reading := read(problem)) is None:
            return Answer("unsolved", reason=self.refusal(problem))
        self.load(problem, settings)
        deadline = Deadline.after(settings.time_limit)
        with np.errstate(all="ignore"):
            form = reading.form()
            best, gap = _best(form, reading.start(form, start), options, deadline, settings.verbose)
            last = reading.answer(form, best)
        if gap <= max(RELATIVE, options.tolerance):
            return replace(last, status="optimal")
        ending = "reached the time limit" if deadline.passed else "stopped with its gap still open"
        return replace(last, reason=f"descent {ending}")


def _best(
    form: RidgeForm, at: Iterate, options: Options, deadline: Deadline, verbose: bool
) -> tuple[Iterate, float]:
    """The iterate with the least gap, and that gap."""
    best, least = at, np.inf
    for method, at, e in _iterates(form, at, options, deadline):  # noqa: B020
        value, gap = form.row_gap(at, e)
        progress.report(f"{method}, gap {abs(gap / (value or 1)):.0e}")
        if verbose:
            print(f"{method}  objective {value:+.10e}  gap {gap:.1e}", file=sys.stderr, flush=True)
        if not np.isfinite(gap):
            break
        # The whole gap takes another pass over the data, so it waits until it may be small.
        if gap <= RELATIVE * abs(value):
            at = form.balanced(at)
            if (gap := form.gap(at, e)) < least:
                best, least = at, gap
        elif least == np.inf:
            best = at
        if least <= options.tolerance or deadline.passed:
            break
    return (best if least < np.inf else form.balanced(best)), least


def _iterates(
    form: RidgeForm, at: Iterate, options: Options, deadline: Deadline
) -> Iterator[tuple[str, Iterate, Array]]:
    from svmdsl.backends.descent.coordinates import descend
    from svmdsl.backends.descent.proximal import refine

    narrow, passes = form.width <= NEWTON_WIDTH, float(options.max_passes)
    if narrow:
        passes = min(passes, LEAST_PASSES + form.width**3 / BLAS_SPEED / (form.matrix.nnz + 1))
    for at, e in descend(form, at, passes):  # noqa: B020
        yield "coordinate descent", at, e
    with suppress(np.linalg.LinAlgError):
        if narrow:
            yield from (("Newton's method", *each) for each in refine(form, at, deadline))
