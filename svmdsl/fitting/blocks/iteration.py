"""Solving a risk on data in blocks, by working sets that fit in memory.

The usual methods solve the risk on a sample. A pass at that answer gives its gap on all the rows,
and the next working set: see `sums`. That is solved in turn, until the gap closes. Each pass leaves
about `sqrt(variables / rows held)` of the error. With kinks, the answer is exact as soon as all the
rows that cross one are held.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svmdsl.backends import Settings
from svmdsl.data import Dataset
from svmdsl.data.blocks import Blocks
from svmdsl.data.blocks.preparing import stacked
from svmdsl.errors import SvmError
from svmdsl.fitting.blocks.row_costs import Setup
from svmdsl.fitting.blocks.sampling import Sampling, chances_by_place
from svmdsl.fitting.blocks.sums import Point, Sums, of_block
from svmdsl.fitting.blocks.working_set import TOLERANCE, WorkingSet
from svmdsl.fitting.in_risk_form import RiskSolution
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.risk.gap import Certificate
from svmdsl.risk.methods.job import Job
from svmdsl.risk.reading.instance import Optimum

MOST_PASSES, PATIENCE = 100, 10
"""The solve gives up after so many passes, or so many in a row that make no progress."""

MOST_FAILURES = 5
"""It also gives up if so many working sets in a row have no optimum."""

LEAST_ROWS, ROWS_PER_VARIABLE = 1000, 20
"""A working set has at least so many rows, and so many for each variable, whatever the memory."""

ROWS_PER_CROSSING = 16
"""A piecewise linear risk needs only so many rows for each that crossed a kink in the last step."""

SHORTEST, MOST_RISE = 1e-4, 0.02
"""A step that raises the objective is cut to no less than the first share, so that it may raise the
objective by at most the second."""

MOST_STEPS = 8
"""So many of the steps that failed are remembered."""

ALWAYS_HELD = 100_000_000
"""A working set of up to so many bytes is allowed, since Python itself takes more."""

STALLED = "the gap stopped falling; a larger --memory holds more rows, and so takes better steps"


@dataclass(eq=False)
class Iteration:
    """One solve on data in blocks. Each row of the `sample` stands for so many `copies`, by its
    weight."""

    setup: Setup
    sample: Dataset
    copies: Array
    blocks: Blocks
    solver: str
    settings: Settings

    def __post_init__(self) -> None:
        self.seconds = dict.fromkeys(("compile", "solve", "certify"), 0.0)
        self.deadline = Deadline.after(self.settings.time_limit)
        self.failed: list[Array] = []
        """The steps that raised the objective. Each doubles the working set, if there is room."""
        self.passes, self.idle, self.best = 0, 0, (np.inf, np.inf)
        """`best` is the least objective and the least gap so far."""
        self.support: list[tuple[int, Array]] = []
        """The support rows of the answer, as `Sums` has them."""
        matrix = self.sample.arrays[self.sample.features or ""]
        squares = np.einsum("ij,ij->j", matrix, matrix) / len(matrix)
        self.inverse_squares = 1 / np.where(squares > 0, squares, 1e-12)

    def solve(self) -> RiskSolution:
        """Make passes until the answer is certified, or no more can be gained."""
        working, price, level = WorkingSet(self.setup, self.sample, self.copies), 0.0, np.inf
        failures = 0
        while True:
            found, failure = self._solved(working, price)
            if found.status == "infeasible":  # Some of the rows conflict, so all of them do.
                return found
            failures = failures + 1 if failure else 0
            if failure and (failures == MOST_FAILURES or not found.solved):
                return self._unsolved(found, f"on the rows that fit in memory, {failure}")
            optimum = found.middle[0]
            sums, proof = self._checked(working, found, optimum)
            is_worse = proof.is_feasible and level < proof.objective and not proof.meets()
            if is_worse and working.origin is not None:
                # The step went further than the working set could see. A parabola shortens it.
                gain, excess = max(level - optimum.value, 0), proof.objective - level
                share = min(gain / (2 * gain + excess), MOST_RISE * abs(level) / excess)
                x = working.origin + max(share, SHORTEST) * (optimum.x - working.origin)
                self.failed += working.steps(optimum.x)
                optimum = replace(optimum, x=x, multipliers=None)
                sums, proof = self._checked(working, found, optimum)
            if proof.meets():
                self.support = sums.support
                return self._certified(found, optimum, proof)
            if self._is_spent(proof):
                return self._unsolved(found, STALLED)
            is_level = proof.is_feasible and not working.plain[1:]
            level = proof.objective + TOLERANCE * abs(proof.objective) if is_level else np.inf
            del found, working  # The next working set needs their memory.
            rows, copies = stacked(self.sample, sums.working), np.concatenate(sums.copies)
            sums.working.clear()
            working, price = WorkingSet(self.setup, rows, copies, sums, optimum.x), optimum.price

    def _solved(self, working: WorkingSet, price: float) -> tuple[RiskSolution, str | None]:
        """Solve the working set. If it has no optimum, say why, and solve it with damping."""
        solve = partial(working.solved, self.solver, self.settings, self.deadline, self.seconds)
        if (found := solve(price)).solved or found.status == "infeasible":
            return found, None
        return solve(price, is_damped=True), found.reason or f"it is {found.status}"

    def _checked(
        self, working: WorkingSet, found: RiskSolution, optimum: Optimum
    ) -> tuple[Sums, Certificate]:
        """Make a pass at the answer, and return what it found and what that proves."""
        started, (objective, gap) = time.perf_counter(), self.best
        doing = "checking the fit"
        doing += f"; the gap is {gap / abs(objective):.0e}" if gap < abs(objective) else ""
        point = working.point(optimum)
        optimum = replace(optimum, multipliers=optimum.multipliers or found.middle[0].multipliers)
        # The numbers of the support rows are gathered if they take a small share of the memory.
        is_listed = self.blocks.source.passes.lists(self.blocks.size // 10)
        work = partial(of_block, self.setup, point, self._sampling(working, point), is_listed)
        sums = self.blocks.total(work, doing)
        assert sums is not None
        self.seconds["certify"] += time.perf_counter() - started
        if point.direction is None:
            proof = working.certificate(found, optimum, sums)
        else:
            proof = self._shared_out(
                working.relaxed(self.setup, sums, point.x), found, optimum, sums
            )
        Job(0.0, verbose=self.settings.verbose).report("all the rows", proof)
        return sums, proof

    def _shared_out(
        self, relaxed: WorkingSet, found: RiskSolution, optimum: Optimum, sums: Sums
    ) -> Certificate:
        """Return the certificate of a pass whose rule shared out the slopes on a kink. The rule is
        only rough, so if the answer may be right, a further solve lets the held rows make up the
        rest."""
        blank = [0 * cost.offset for risk in relaxed.plain for cost in risk.costs]
        proof = relaxed.certificate(found, replace(optimum, multipliers=blank), sums)
        if abs(proof.objective - optimum.value) > 10 * RELATIVE * abs(proof.objective):
            return proof
        found = self._solved(relaxed, optimum.price)[0]
        return (
            relaxed.certificate(found, replace(found.optimum, x=optimum.x), sums)
            if found.optimum
            else proof
        )

    def _is_spent(self, proof: Certificate) -> bool:
        """Count a pass that left the gap open, and say whether it is time to give up."""
        now = (proof.objective, proof.gap) if proof.is_feasible else (np.inf, np.inf)
        is_progress = now[1] < self.best[1] / 2 or now[0] < self.best[0] - 1e-4 * abs(now[0])
        self.passes, self.idle = self.passes + 1, 0 if is_progress else self.idle + 1
        self.best = min(now[0], self.best[0]), min(now[1], self.best[1])
        return self.deadline.passed or self.idle > PATIENCE or self.passes == MOST_PASSES

    def _sampling(self, working: WorkingSet, point: Point) -> Sampling:
        """Make the rule that draws the next working set. Its rows are shared among the classes,
        half by their sizes and half equally."""
        variables, crossings = len(point.x), working.crossings(point.x)
        source, sizes = self.blocks.source, self.blocks.sizes
        least = max(LEAST_ROWS, ROWS_PER_VARIABLE * variables)
        needed = min(least, sizes.sum()) * max(source.width, source.landmarks) * 8
        if needed > max(ALWAYS_HELD, source.passes.limit // 2):
            message = f"--memory is too small for the {variables:,} variables of this model"
            raise SvmError(message, help=f"give it at least {2 * needed / 1e9 + 0.05:.1f}GB")
        most = max(least, source.sample_rows)
        room = max(
            ALWAYS_HELD // 2 // (8 * max(source.width, source.landmarks)), 2 * source.sample_rows
        )
        least, most = (min(2 ** len(self.failed) * each, max(room, each)) for each in (least, most))
        shares = (sizes / sizes.sum() + 1 / np.count_nonzero(sizes)) / 2
        is_exact = not self.failed and all(risk.is_piecewise_linear for risk in working.plain)
        enough = np.clip(ROWS_PER_CROSSING * crossings, least, most) if is_exact else most
        steps = self.failed[-MOST_STEPS:] + working.steps(point.x)
        rule = Sampling(self.inverse_squares, point.near, most / sizes.sum(), steps)
        places = rule.places(working.data, working.copies, working.terms, point.x)[0]
        wanted = np.outer(shares, [enough, most / 2])
        return replace(rule, table=chances_by_place(places, working.copies, wanted, crossings))

    def _certified(self, found: RiskSolution, optimum: Optimum, proof: Certificate) -> RiskSolution:
        """Give the working set's answer the objective and the bound of all the rows."""
        optimum = replace(optimum, value=proof.objective, bound=proof.objective - proof.gap)
        objective, bound = found.in_risk_form.model.bounds(optimum)
        found = found.with_parts(
            optimum=optimum, middle=(optimum, found.middle[1]), next_start=None
        )
        return found.with_parts(objective=objective, bound=bound, violation=proof.violation)

    def _unsolved(self, found: RiskSolution, reason: str) -> RiskSolution:
        """Say why there is no answer. A working set's own figures would mislead, so none is
        kept."""
        reason = f"{found.solver} reached the time limit" if self.deadline.passed else reason
        empty = dict.fromkeys(
            ("objective", "bound", "bound_source", "violation", "ray", "next_start")
        )
        return found.with_parts(**empty, status="unsolved", reason=reason, has_point=False)
