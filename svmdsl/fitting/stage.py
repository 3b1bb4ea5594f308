"""Solving one of a model's problems. Every fit comes through here, and its road is chosen here.

A model in risk form goes to svmdsl's own methods. Any other model takes the general road: it is
compiled to a `Problem` for a backend. So does a single small solve, a solve with a backend that is
named, and a risk whose gap will not close.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from svmdsl import backends, solving
from svmdsl.backends import Backend, Settings
from svmdsl.backends.options import read_options
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.compiled import CompiledSolution, named_variables, with_outer
from svmdsl.fitting.empty_columns import UsedColumns
from svmdsl.fitting.in_risk_form import PreparedRisk, RiskSolution
from svmdsl.fitting.origin import Origin
from svmdsl.problem import Answer, Array, Feature, Problem, Status, features
from svmdsl.problem.choices import choices
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.solution import Solution, entries
from svmdsl.risk import ties
from svmdsl.risk.gap import Certificate
from svmdsl.risk.losses import Hinge
from svmdsl.risk.methods import backend
from svmdsl.risk.methods.job import Infeasible, Job, NoOptimum
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.instance import Optimum
from svmdsl.risk.reading.model import RiskForm
from svmdsl.risk.risk import Cost, Risk
from svmdsl.risk.solving import METHODS, PROXIMAL, SHARP, Method, Start
from svmdsl.solving.attempt import NO_OPTIMUM
from svmdsl.solving.solve import NEEDS_SEARCH

FEW_ROWS, FEW_ENTRIES = 200, 10_000
"""A linear or quadratic programme is small if it has no more rows and entries than these."""

MANY_ROWS, ROWS_PER_VARIABLE = 800, 20
"""A backend that is named gets a working set of rows, if there are at least MANY_ROWS, and at least
ROWS_PER_VARIABLE for each variable."""

POLISHED = 1e-9
"""A backend's answer is finished by Newton's method unless its gap is this share of the penalty."""

ROUNDINGS = 10
"""A gap within so many times the rounding is as small as a kernel's coefficients can make it."""

AT_ROUNDING = "rounding keeps the gap open"
NEARLY_ZERO = "the weights are so near 0 that rounding hides the optimum"

NO_TIME = 1e-9
"""The time limit of a solve for which earlier ones left no time."""


Seconds = dict[str, float]


@dataclass(eq=False)
class NotConvex(Exception):
    """A problem needs a search, or the compiler refuses it, perhaps because it is not convex."""

    problem: Problem | None = None
    refusal: SvmError | None = None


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
    fits: float = 1
    """About how many fits the whole job makes."""
    may_search: bool = False
    """Whether a problem that is not convex is given to a search. If not, `NotConvex` is raised."""
    guess: Mapping[str, Any] | None = None
    """A good point from which such a search begins."""

    def compiled(self) -> Problem:
        """Compile the problem, or raise `NotConvex` if steps may be the better way to solve it."""
        try:
            with threads_for(entries(self.data)):
                problem = compile_problem(self.inputs)
        except SvmError as error:
            raise error if self.may_search else NotConvex(refusal=error) from None
        if self.may_search or self.prepared or not _needs_search(problem):
            return problem
        raise NotConvex(problem)

    @cached_property
    def prepared(self) -> PreparedRisk | None:
        """The problem in risk form, if it has one with this data."""
        with suppress(NotRisk), np.errstate(all="ignore"):
            return PreparedRisk(self.form.bind(self.inputs))
        return None

    @property
    def about(self) -> dict[str, Any]:
        """The fields of a `Solution` that are the same on either road."""
        return {"inputs": self.inputs, "data": self.data, "is_one_of_many": self.many}

    def methods(self) -> list[Method]:
        """Return the methods to try before the general road, in order."""
        name, prepared = self.solver.lower(), self.prepared
        if prepared is None or not (risk := prepared.solver.whole).costs:
            return []
        if name in METHODS:
            return [METHODS[backends.find(name).name]] if METHODS[name].takes(risk) else []
        main = max(risk.costs, key=lambda cost: cost.design.stored)
        is_tall = len(main.offset) >= max(MANY_ROWS, ROWS_PER_VARIABLE * risk.width)
        if name != "auto":
            return self._on_working_set(backends.find(name), risk) if is_tall else []
        if self.settings.options or (not self.many and self._is_small(risk, main)):
            return []
        if not is_tall and prepared.solver.is_outrun():
            return []
        slopes = (cost.loss.slope_size for cost in risk.costs)
        is_fit = self.form.has_objective and (risk.ridge.any() or any(e < np.inf for e in slopes))
        methods = prepared.solver.methods(self.many, self.fits)
        return methods if is_tall or is_fit or PROXIMAL in methods else []

    def _is_small(self, risk: Risk, main: Cost) -> bool:
        """Whether the risk, whose largest cost is `main`, is a small LP or QP."""
        rows = self.inputs.lengths.get(self.data.row_axis or "", len(main.offset))
        stored = max(main.design.stored, risk.width)
        if risk.kernel:
            stored = risk.kernel.gram.shape[0] ** 2
        # The compiler writes Huber's function as a cone, which HiGHS does not take.
        is_qp = risk.is_piecewise_quadratic and not any(map(_is_huber, risk.costs))
        return rows <= FEW_ROWS and stored <= FEW_ENTRIES and is_qp

    def _on_working_set(self, named: Backend, risk: Risk) -> list[Method]:
        """Return the method that gives this backend a working set of rows, if it can take one."""
        needs = frozenset(() if risk.is_linear else {Feature.QUADRATIC})
        if not (backend.takes(risk) and named.takes(needs) and self.form.has_objective):
            return []
        minimise = partial(backend.minimise, self._by_backend)
        return [Method(named.name, minimise, backend.takes, 1e-6, "it was asked for")]

    def settings_until(self, deadline: Deadline) -> Settings:
        """Return the settings with the time that is left as their limit."""
        limit = None if deadline.limit is None else max(deadline.limit, NO_TIME)
        return replace(self.settings, time_limit=limit)

    def _by_backend(self, problem: Problem, deadline: Deadline) -> Answer:
        return solving.solve(problem, self.solver, self.settings_until(deadline)).answer

    def job(self, method: Method, deadline: Deadline) -> Job:
        """Return the method's settings, with any solver options that the user gave."""
        job = Job(method.tolerance, deadline, self.settings.verbose)
        if method.name not in METHODS or not self.settings.options:
            return job
        known = {"tolerance": job.tolerance}
        if method.name == "descent":
            known["max_passes"] = job.max_passes

        def is_valid(key: str, value: float) -> bool:
            return 0 < value < (1 if key == "tolerance" else np.inf)

        return replace(job, **read_options(method.name, known, self.settings.options, is_valid))


def _needs_search(problem: Problem) -> bool:
    """Whether the problem is not convex, even after the rewrites."""
    if choices(problem):
        return True
    is_doubtful = Feature.NONCONVEX in features(problem)
    return is_doubtful and Feature.NONCONVEX in solving.plan(problem, "auto").first.features


def _is_huber(cost: Cost) -> bool:
    loss = cost.loss
    return isinstance(loss, Hinge) and not loss.is_kinked and bool(np.isfinite(loss.upper).any())


def solve_stage(stage: Stage, start: object = None) -> Solution:
    """Solve the stage. `start` is the `next_start` of a similar fit, which may have taken the other
    road. A start can save time, and the answer is checked just as it is without one."""
    started, deadline = time.perf_counter(), Deadline.after(stage.settings.time_limit)
    try:
        with sharing_grams() as grams, np.errstate(all="ignore"):
            if columns := UsedColumns.of(stage.form.problem, stage.inputs, stage.data):
                one, two = (replace(stage, inputs=columns.inputs(empty)) for empty in (1, 2))
                if one.prepared and two.prepared:
                    narrow = solve_stage(one, start)
                    if whole := columns.widened(narrow, one.prepared, two.prepared):
                        return whole
                    stage = replace(stage, settings=stage.settings_until(deadline))
            origin = Origin.of(stage.form.problem, stage.inputs, stage.data)
            own = replace(stage, inputs=origin.inputs()) if origin else stage
            with threads_for(entries(stage.data)):
                methods = own.methods()
            seconds = {"compile": time.perf_counter() - started, "solve": 0.0, "certify": 0.0}
            found = _solved(own, methods, start, seconds).with_parts(grams=tuple(grams))
            return origin.moved_back(found, stage.prepared) if origin else found
    except MemoryError:
        raise SvmError("solving this needs more memory than the machine has free") from None


def _solved(stage: Stage, methods: list[Method], start: object, seconds: Seconds) -> Solution:
    """Return the answer of the first method that settles the stage, or else of the general road."""
    settings, is_named = stage.settings, stage.solver.lower() in METHODS
    deadline = Deadline.after(settings.time_limit)
    warm = start if isinstance(start, Start) else None
    for method in methods:
        loading = time.perf_counter()
        if method.load():
            deadline = deadline.extended(time.perf_counter() - loading)
            found = _by_method(stage, method, warm, deadline, seconds)
            is_settled = found.status != "unsolved" or found.reason in (NO_OPTIMUM, NEARLY_ZERO)
            if is_settled or is_named or deadline.passed:
                return found
            settings = stage.settings_until(deadline)
            if found.reason == AT_ROUNDING:
                break
    general = _by_compiling(stage, settings, start if isinstance(start, Answer) else None, seconds)
    return _finished(stage, general, deadline) if general.in_risk_form else general


def _by_compiling(
    stage: Stage, settings: Settings, start: Answer | None, spent: Seconds
) -> CompiledSolution:
    """Solve the stage by the general road. `spent` is the time that each step has taken already."""
    started, form = time.perf_counter(), stage.form
    problem = stage.compiled()
    seconds = {"compile": time.perf_counter() - started}
    settings = replace(settings, may_search=stage.may_search)
    outcome = solving.solve(problem, stage.solver, settings, start, stage.guess)
    if outcome.answer.reason == NEEDS_SEARCH:
        raise NotConvex(problem)
    seconds |= {"solve": outcome.solve_seconds, "certify": outcome.certify_seconds}
    answer, objective = with_outer(outcome.answer, problem), None
    x, farkas = None if answer.status == "infeasible" else answer.x, answer.farkas or {}
    if problem.objective and x is not None and answer.status != "unbounded":
        objective = problem.reported(problem.cost(x))[0] + 0.0
    bound = np.inf if answer.bound is None else problem.reported(answer.bound)[0] + 0.0
    proof = [(e.constraint, e.grid, y) for e, y in problem.by_constraint(farkas)]
    # A norm or a margin of 0 is beyond the risk form's reformulations.
    is_mapped = not form.is_reformulated or (objective or 0) > 0 or form.squared
    is_risk = answer.status == "optimal" and is_mapped and (answer.duals or not problem.rows)
    return CompiledSolution(
        **stage.about,
        status=answer.status,
        solver=outcome.solver,
        seconds={step: spent[step] + seconds[step] for step in seconds},
        reason=answer.reason,
        objective=objective,
        bound=bound if np.isfinite(bound) else None,
        bound_source=answer.bound_source,
        violation=outcome.violation,
        has_point=x is not None,
        proof=None if answer.farkas is None else proof,
        ray=named_variables(answer.ray, problem) if answer.ray else None,
        next_start=outcome.start if answer.status == "optimal" else None,
        problem=problem,
        answer=answer,
        form=form,
        in_risk_form=stage.prepared if is_risk else None,
    )


def _by_method(
    stage: Stage, method: Method, start: Start | None, deadline: Deadline, seconds: Seconds
) -> RiskSolution:
    """Solve the stage by one method. If a warm start leads to no optimum, a cold one is tried."""
    prepared, form, started = stage.prepared, stage.form, time.perf_counter() - seconds["solve"]
    assert prepared is not None
    model, solver, risk = prepared.model, prepared.solver, prepared.solver.whole
    is_dual = model.instance.is_dual
    # A linear programme often has many answers, and a start would pick one.
    if start and risk.is_piecewise_linear and (risk.free & risk.weights).any():
        start = None
    about = {**stage.about, "solver": method.name, "seconds": seconds, "in_risk_form": prepared}
    unsolved = partial(RiskSolution, **about, status="unsolved")
    proved = partial(unsolved, bound_source="checked")
    is_relaxed = model.instance.limits or model.instance.needs_check
    ray = None if is_relaxed or is_dual or form.is_reformulated else ties.ray(risk)
    if ray is not None:
        origin, rates = Optimum(0 * ray, None, 0, 0), _rates(prepared, ray)
        return proved(status="unbounded", optimum=origin, has_point=True, ray=rates)
    failure = "stopped with its gap still open"
    try:
        points = risk.kernel.gram.shape[0] if risk.kernel else 0
        with threads_for(sum(cost.design.work for cost in risk.costs) + points**2):
            optimum, found = solver.solve(method, start, stage.job(method, deadline))
        objective, bound = model.bounds(optimum)
        point = partial(unsolved if bound is None else proved, objective=objective, bound=bound)
        point = partial(point, violation=found.violation, optimum=optimum, has_point=True)
        if found.meets():
            model.check(optimum)
            status: Status = "optimal" if form.has_objective else "feasible"
            return point(status=status, next_start=partial(solver.start, optimum, start))
        if not deadline.passed and (reason := _rounding_limit(risk, found)):
            return unsolved(reason=reason)
        if start and not deadline.passed:
            return _by_method(stage, method, None, deadline, seconds)
        is_usable = found.is_feasible and (found.is_balanced or not is_dual)
        if deadline.passed and is_usable and np.isfinite(found.objective):
            model.check(optimum)
            unsolved = point
    except Infeasible as proof:
        if not (is_dual or (form.divided and not form.has_positive_margin)):
            rows = [(e.relation.name, e.grid, e.values) for e in model.conflict(proof.multipliers)]
            return proved(status="infeasible", proof=rows)
    except NoOptimum:
        if not model.instance.needs_check:
            return unsolved(reason=NO_OPTIMUM)
    except NotRisk as why:
        failure = f"cannot solve it: {why}"
    except (TimeoutError, np.linalg.LinAlgError):
        pass
    finally:
        seconds["solve"] = time.perf_counter() - started
    failure = "reached the time limit" if deadline.passed else failure
    return unsolved(reason=f"{method.name} {failure}")


def _rates(prepared: PreparedRisk, ray: Array) -> dict[str, Any]:
    """Return each variable's rate of change along a direction in the risk's variables. It is
    measured far out, where every slack is past its kinks."""
    size = max(np.abs(cost.offset).max(initial=0) for cost in prepared.instance.risk.costs)
    far = 2.0 ** np.ceil(np.log2(1 + 1e3 * size))
    first, second = (
        prepared.instance.variables(Optimum(k * far * ray, None, 0, 0)) for k in (1, 2)
    )
    return {name: (second[name] - first[name]) / far for name in first}


def _rounding_limit(risk: Risk, found: Certificate) -> str | None:
    """Return why no other method is worth trying, if rounding stopped this one on a kernel.

    All the methods hold the weights as the same coefficients. The general road does not, and it
    writes a huge polynomial kernel as features. But on a large kernel it is slow, and it does no
    better where no score has a constant, so that the whole objective shrinks with the weights.
    Only an optimum of exactly 0 may then still be proved.
    """
    if not (risk.kernel and isinstance(gram := risk.kernel.gram, Gram)):
        return None
    if gram.features is not None:
        return AT_ROUNDING
    if not (found.is_feasible and found.gap <= ROUNDINGS * found.rounding < np.inf):
        return None
    if not risk.is_piecewise_quadratic or any(cost.offset.any() for cost in risk.costs):
        return AT_ROUNDING
    return NEARLY_ZERO if abs(found.objective) > 2 * found.gap and not gram.is_small else None


def _finished(stage: Stage, general: CompiledSolution, deadline: Deadline) -> Solution:
    """Return the backend's answer, polished by Newton's method if its gap does not bound the
    weights.

    The general road's gap is judged beside the objective. At a small C that is nearly all constant,
    and the decisions may still be noise.
    """
    prepared, optimum = stage.prepared, general.as_optimum
    assert prepared is not None and general.objective is not None and general.bound is not None
    risk = prepared.instance.risk
    penalty = float(risk.ridge * optimum.x @ risk.image(optimum.x)) / 2
    gap = abs(general.objective - general.bound) + np.finfo(float).eps * abs(general.objective)
    is_close = gap * abs(optimum.value) <= POLISHED * penalty * abs(general.objective)
    is_close |= gap > RELATIVE * abs(general.objective)  # The optimum is 0, and so is the penalty.
    if is_close or prepared.instance.limits or not (risk.costs and risk.ridge.any()):
        return general
    start = prepared.solver.start(optimum)
    start = replace(start, iterate=replace(start.iterate, sharpness=SHARP))
    quiet = replace(stage, settings=Settings())
    finished = _by_method(quiet, METHODS["newton"], start, deadline, dict(general.seconds))
    if finished.optimum and risk.kernel:
        # With a kernel of low rank and a large C, Newton's coefficients cancel and lose the norm.
        x = finished.optimum.x
        if np.finfo(float).eps * np.abs(risk.ridge * x) @ risk.kernel.magnitudes(x) > penalty / 1e3:
            return general
    return finished.with_parts(solver=general.solver) if finished.solved else general
