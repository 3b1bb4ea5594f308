"""Solving a risk again without one row's losses, on the same features and the same kernel."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions
from svmdsl.fitting.in_risk_form import RiskSolution
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.risk.methods.job import Infeasible, Job, NoOptimum
from svmdsl.risk.methods.smo import HELD_AT_ONCE
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.risk import Cost, Risk
from svmdsl.risk.solving import METHODS, Start
from svmdsl.risk.ties import is_untied

_FAILURES = Infeasible, NoOptimum, NotRisk, SvmError, TimeoutError, np.linalg.LinAlgError


@dataclass(frozen=True, eq=False)
class RowRisk:
    """The solved risk of a separable model, in which every score belongs to one row."""

    solution: RiskSolution
    start: Start
    owners: list[Array]
    """For each cost, the position of each score's row."""
    time_limit: float | None

    @staticmethod
    def of(solution: RiskSolution, options: FitOptions) -> RowRisk | None:
        """Read the scores' rows from the margins. None unless those have just the risk's scores, in
        order, and one of svmdsl's methods solved it with its own settings and the data as given."""
        prepared, start, margins = solution.in_risk_form, solution.next_start, solution.margins
        is_plain = solution.solver in METHODS and not (options.solver_options or options.verbose)
        if not (is_plain and isinstance(start, Start) and prepared.model.inputs is solution.inputs):
            return None
        risk = prepared.instance.risk
        image = solution.read(lambda: risk.image(start.iterate.x))
        scores = [cost.scores(image) for cost in risk.costs]
        ours, theirs = np.concatenate(scores), np.concatenate([each.scores for each in margins])
        if any(each.rows[1:] for each in margins) or ours.shape != theirs.shape:
            return None
        rows = np.concatenate([each.rows[0] for each in margins])
        owners = np.split(rows, np.cumsum([*map(len, scores[:-1])], dtype=int))
        is_alike = np.allclose(ours, theirs, atol=1e-6 * np.abs(ours).max())
        return RowRisk(solution, start, owners, options.time_limit) if is_alike else None

    @cached_property
    def _risk(self) -> Risk:
        """The risk as the methods take it, with a kernel that keeps its rows for the next solve."""
        risk = self.solution.in_risk_form.solver.whole
        if not risk.kernel:
            return risk
        gram = risk.kernel.gram.holding_rows(HELD_AT_ONCE)
        return replace(risk, kernel=replace(risk.kernel, gram=gram))

    def decision_without(self, row: int, point: Any) -> Array | None:
        """Give the decision at the point of the row at this position, from the fit without that
        row. None unless that fit's optimum is certified and has no tie."""
        with suppress(*_FAILURES):
            return self.solution.read(lambda: self._decision(row, point))
        return None

    def _decision(self, row: int, point: Any) -> Array | None:
        if (optimum := self._optimum([each != row for each in self.owners])) is None:
            return None
        model = self.solution.in_risk_form.model
        found, instance = model.form.expansion, model.instance
        arrays, features = model.inputs.arrays, self.solution.data.features or ""
        if found and found.kernel and arrays[found.matrix] is arrays[features]:
            # The certificate has just worked out the kernel's product with the coefficients.
            offset = found.coefficients(model.variables(optimum))[1]
            assert isinstance(instance, PrimalInstance)
            columns = instance.layout.columns(found.name)
            return self._risk.image(optimum.x)[columns][row : row + 1] + offset
        return replace(self.solution, optimum=optimum).values.decision.on(point)

    def _optimum(self, kept: list[Array]) -> Optimum | None:
        """Solve with only the marked scores of each cost. The others get multipliers of 0."""
        whole, method, first = self.solution, METHODS[self.solution.solver], self.start.iterate
        solver, places = copy(whole.in_risk_form.solver), [*map(np.flatnonzero, kept)]
        risk = replace(self._risk, costs=tuple(map(Cost.take, self._risk.costs, places)))
        solver.risks, solver.whole = [risk], risk
        pairs = zip(first.multipliers or (), places, strict=True)
        given = [None if u is None else u[own] for u, own in pairs]
        sizes = [cost.loss.slope_size for cost in risk.costs]
        start = Start(replace(first, multipliers=given), sizes, 0.0)
        job = Job(method.tolerance, Deadline.after(self.time_limit))
        optimum, found = solver.solve(method, start, job)
        if not found.meets() or (risk.free.any() and not is_untied(risk, found.multipliers)):
            return None
        multipliers = [np.zeros(len(each)) for each in kept]
        for every, own, u in zip(multipliers, places, found.multipliers, strict=True):
            every[own] = u
        optimum = replace(optimum, multipliers=multipliers)
        whole.in_risk_form.model.check(optimum)
        return optimum
