"""Solving one of a model's problems. Every fit comes through here, and its road is chosen here.

A model in risk form goes to svmdsl's own methods. Any other model takes the general road: it is
compiled to a `Problem` for a backend. So does a single small solve, a solve with a backend that is
named, and a risk whose gap will not close.
"""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmdsl import backends, solving
from svmdsl.backends import Settings
from svmdsl.backends.options import read_options
from svmdsl.compiler import Inputs
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.compiled import CompiledSolution, solve_compiled
from svmdsl.fitting.empty_columns import UsedColumns
from svmdsl.fitting.in_risk_form import KernelSolution, Reading, RiskSolution
from svmdsl.fitting.origin import Origin
from svmdsl.problem import Answer, Feature, Problem, Status
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.results.solution import entries
from svmdsl.risk import ties
from svmdsl.risk.losses import Norm
from svmdsl.risk.methods import backend
from svmdsl.risk.methods.job import Infeasible, Job, NoOptimum
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.reading.model import RiskForm
from svmdsl.risk.solving import METHODS, Method, Start
from svmdsl.solving.attempt import NO_OPTIMUM

FEW_ROWS, FEW_ENTRIES = 200, 10_000
"""A linear or quadratic programme is small if it has no more rows and entries than these."""

MANY_ROWS, ROWS_PER_VARIABLE = 800, 20
"""A backend that is named gets a working set of rows, if there are so many, and so many for each
variable."""

POLISHED = 1e-9
"""A backend's answer is finished by Newton's method unless its gap is this share of the penalty."""

NO_TIME = 1e-9
"""The limit for a solve that those before it left no time."""


@dataclass(frozen=True, eq=False)
class Stage:
    """The problem `inputs.stage`, whose arrays are those of `data`, and how to solve it."""

    form: RiskForm
    inputs: Inputs
    data: Dataset
    solver: str = "auto"
    settings: Settings = Settings()
    many: bool = False
    """Whether this is one of many fits, so that the cost of setting each one up matters."""

    @cached_property
    def reading(self) -> Reading | None:
        """The problem in risk form, if it has one with this data."""
        with suppress(NotRisk), np.errstate(all="ignore"):
            return Reading(self.form.bind(self.inputs))
        return None

    def methods(self) -> list[Method]:
        """The methods to try before the general road, in order."""
        name, reading = self.solver.lower(), self.reading
        if reading is None or not (risk := reading.solver.whole).costs:
            return []
        if name in METHODS:
            return [METHODS[backends.find(name).name]] if METHODS[name].takes(risk) else []
        main = max(risk.costs, key=lambda cost: cost.design.stored)
        height, stored = len(main.offset), main.design.stored
        is_tall = height >= max(MANY_ROWS, ROWS_PER_VARIABLE * risk.width)
        if name != "auto":
            named, needs = (
                backends.find(name),
                frozenset(
                    {Feature.QUADRATIC}
                    if risk.ridge.any() or not all(c.loss.is_kinked for c in risk.costs)
                    else ()
                ),
            )
            is_taken = (
                is_tall and backend.takes(risk) and named.takes(needs) and self.form.has_objective
            )
            method = partial(backend.minimise, self._by_backend)
            return (
                [Method(named.name, method, backend.takes, 1e-6, "it was asked for")]
                if is_taken
                else []
            )
        has_loss = any(
            np.isfinite(cost.loss.slope_size) and not risk.is_penalty(cost) for cost in risk.costs
        )
        if is_tall and isinstance(main.loss, Norm):
            return []  # The general road shortens the norm of many rows to that of a few.
        if not is_tall and not (self.form.has_objective and (has_loss or risk.ridge.any())):
            return []
        stored = risk.kernel.gram.shape[0] ** 2 if risk.kernel else max(stored, risk.width)
        rows = self.inputs.lengths.get(self.data.row_axis or "", height)
        is_small = rows <= FEW_ROWS and stored <= FEW_ENTRIES and risk.is_piecewise_quadratic
        return (
            []
            if (is_small and not self.many) or self.settings.options
            else reading.solver.methods(self.many)
        )

    def settings_until(self, deadline: Deadline) -> Settings:
        limit = None if deadline.limit is None else max(deadline.limit, NO_TIME)
        return replace(self.settings, time_limit=limit)

    def _by_backend(self, problem: Problem, deadline: Deadline) -> Answer:
        return solving.solve(problem, self.solver, self.settings_until(deadline)).answer

    def job(self, method: Method, deadline: Deadline) -> Job:
        job = Job(method.tolerance, deadline, self.settings.verbose)
        if method.name not in METHODS:
            return job
        known = {"tolerance": job.tolerance} | (
            {"max_passes": job.max_passes} if method.name == "descent" else {}
        )
        options = read_options(
            method.name,
            known,
            self.settings.options,
            lambda key, value: 0 < value < (1 if key == "tolerance" else np.inf),
        )
        return replace(job, **options)


def solve_stage(stage: Stage, start: object = None) -> KernelSolution:
    """Solve the stage. `start` is from `Solution.start` of a like fit, which may have taken the
    other road. It can save time, and it proves nothing."""
    started, deadline = time.perf_counter(), Deadline.after(stage.settings.time_limit)
    try:
        with sharing_grams() as grams, threads_for(entries(stage.data)), np.errstate(all="ignore"):
            if columns := UsedColumns.of(stage.form.problem, stage.inputs, stage.data):
                one, two = (replace(stage, inputs=columns.inputs(empty)) for empty in (1, 2))
                if one.reading and two.reading:
                    narrow = solve_stage(one, start)
                    if whole := columns.widened(narrow, one.reading, two.reading):
                        return whole
                    stage = replace(stage, settings=stage.settings_until(deadline))
            origin = Origin.of(stage.form.problem, stage.inputs, stage.data)
            own = replace(stage, inputs=origin.inputs()) if origin else stage
            methods = own.methods()
            seconds = {"compile": time.perf_counter() - started, "solve": 0.0, "certify": 0.0}
            found = replace(_solved(own, methods, start, seconds), grams=tuple(grams))
            return origin.moved_back(found, stage.reading) if origin else found
    except MemoryError:
        raise SvmError("solving this needs more memory than the machine has free") from None


def _solved(
    stage: Stage, methods: list[Method], start: object, seconds: dict[str, float]
) -> RiskSolution | CompiledSolution:
    settings, is_named = stage.settings, stage.solver.lower() in METHODS
    deadline, last = Deadline.after(settings.time_limit), None
    for method in methods:
        loading = time.perf_counter()
        if method.load():
            deadline = deadline.extended(time.perf_counter() - loading)
            last = _by_method(
                stage, method, start if isinstance(start, Start) else None, deadline, seconds
            )
            if (
                last.status != "unsolved"
                or last.reason == NO_OPTIMUM
                or is_named
                or deadline.passed
            ):
                return last
    settings = settings if last is None else stage.settings_until(deadline)
    general = solve_compiled(stage.inputs, stage.data, stage.solver, settings, start, seconds)
    # A norm or a margin of 0 is beyond the risk form's reformulations.
    is_mapped = not stage.form.is_reformulated or (general.objective or 0) > 0 or stage.form.squared
    reading = (
        stage.reading
        if general.status == "optimal" and general.answer.duals and is_mapped
        else None
    )
    general = replace(general, form=stage.form, in_risk_form=reading, is_one_of_many=stage.many)
    return _finished(stage, general, deadline) if reading else general


def _by_method(
    stage: Stage, method: Method, start: Start | None, deadline: Deadline, seconds: dict[str, float]
) -> RiskSolution:
    reading, started = stage.reading, time.perf_counter()
    assert reading is not None
    model, solver, risk = reading.model, reading.solver, reading.solver.whole
    # A linear programme often has many answers, and a start would pick one.
    start = None if np.any(risk.free & risk.weights) and risk.is_piecewise_quadratic else start
    solution = partial(
        RiskSolution,
        inputs=stage.inputs,
        data=stage.data,
        solver=method.name,
        seconds=seconds,
        in_risk_form=reading,
        is_one_of_many=stage.many,
    )
    if (
        not (solver.risks[1:] or model.instance.is_dual or stage.form.is_reformulated)
        and (ray := ties.ray(risk)) is not None
    ):
        return solution(
            status="unbounded",
            bound_source="checked",
            optimum=Optimum(0 * ray, None, 0, 0),
            direction=ray,
        )
    failure = "stopped with its gap still open"
    try:
        optimum, found = solver.solve(method, start, stage.job(method, deadline))
        objective, bound = model.bounds(optimum)
        if found.meets():
            model.check(optimum)
            status: Status = "optimal" if stage.form.has_objective else "feasible"
            source = "checked" if stage.form.has_objective else None
            return solution(
                status=status,
                objective=objective,
                bound=bound,
                bound_source=source,
                violation=found.violation,
                optimum=optimum,
                next_start=solver.start(optimum, start),
            )
        if start and not deadline.passed:
            return _by_method(stage, method, None, deadline, seconds)
        if (
            deadline.passed
            and found.is_feasible
            and np.isfinite(found.objective)
            and (found.is_balanced or not model.instance.is_dual)
        ):
            model.check(optimum)
            return solution(
                status="unsolved",
                reason=f"{method.name} reached the time limit",
                objective=objective,
                bound=bound,
                bound_source="checked" if bound is not None else None,
                violation=found.violation,
                optimum=optimum,
            )
    except Infeasible as proof:
        if not (
            model.instance.is_dual or (stage.form.divided and not stage.form.has_positive_margin)
        ):
            return solution(status="infeasible", bound_source="checked", proof=proof.multipliers)
    except NoOptimum:
        return solution(status="unsolved", reason=NO_OPTIMUM)
    except NotRisk as why:
        failure = f"cannot solve it: {why}"
    except (TimeoutError, np.linalg.LinAlgError):
        pass
    finally:
        seconds["solve"] += time.perf_counter() - started
    return solution(
        status="unsolved",
        reason=f"{method.name} {'reached the time limit' if deadline.passed else failure}",
    )


def _finished(
    stage: Stage, general: CompiledSolution, deadline: Deadline
) -> RiskSolution | CompiledSolution:
    """The backend's answer, or Newton's from that point if the gap says too little of the weights.

    The general road's gap is judged beside the objective. At a small C that is nearly all
    constant, and the decisions may still be noise.
    """
    reading, optimum = stage.reading, general.as_optimum
    assert reading is not None and general.objective is not None and general.bound is not None
    risk = reading.instance.risk
    penalty = float(risk.ridge * optimum.x @ risk.image(optimum.x)) / 2
    gap = abs(general.objective - general.bound) + np.finfo(float).eps * abs(general.objective)
    if (
        not (risk.costs and risk.ridge.any())
        or reading.instance.limits
        or gap * abs(optimum.value) <= POLISHED * penalty * abs(general.objective)
    ):
        return general
    start = reading.solver.start(optimum)
    start = replace(start, iterate=replace(start.iterate, sharpness=1e3))
    method = METHODS["newton"]
    finished = _by_method(
        replace(stage, settings=Settings()), method, start, deadline, dict(general.seconds)
    )
    return replace(finished, solver=general.solver) if finished.solved else general
