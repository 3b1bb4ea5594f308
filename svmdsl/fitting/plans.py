"""What a solve would do, and what an exported file holds, in plain words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import comb
from pathlib import Path

from svmdsl import solving
from svmdsl.data import Dataset
from svmdsl.data.parts import part
from svmdsl.data.reading import IN_MEMORY
from svmdsl.diagnostics.convexity import NonConvex, convexity_reports
from svmdsl.diagnostics.sketch import Sketch
from svmdsl.errors import SvmError
from svmdsl.fitting.local import text
from svmdsl.fitting.local.choice import Choice
from svmdsl.fitting.local.iteration import Steps
from svmdsl.fitting.specification import Specification
from svmdsl.fitting.stage import NotConvex, Stage
from svmdsl.language import Program, tree
from svmdsl.language.checking.stages import depends_on_earlier
from svmdsl.normal.steps import Step, StepExpander
from svmdsl.problem import Cones, Feature, Problem, Rows, class_name, features
from svmdsl.problem.choices import decided
from svmdsl.problem.deadline import NEVER
from svmdsl.rewrites import Chain, scale
from svmdsl.risk.solving import METHODS, Method
from svmdsl.solving import Route
from svmdsl.wording import count, joined

MONOTONE = "take a monotone function off the objective, and put it back on the optimum"
STEPS = "solve the step above again and again, until it offers no improvement: a local point"


@dataclass(frozen=True)
class Size:
    """A problem's class and size. A bound on a variable is not counted as a constraint."""

    kind: str
    variables: int
    integers: int
    constraints: int
    cones: int
    coefficients: int

    def __str__(self) -> str:
        integers = f" ({self.integers} integer)" if self.integers else ""
        parts = [
            count(self.variables, "variable") + integers,
            count(self.constraints, "constraint"),
        ]
        parts += [count(self.cones, "cone")] if self.cones else []
        return f"{self.kind} with {joined([*parts, count(self.coefficients, 'coefficient')])}"


@dataclass(frozen=True)
class Rewritten:
    """A rewrite that a solve would apply, and what it does in plain words."""

    name: str
    summary: str


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """How a solve would start. While `needs` names any data, the parts after it are empty."""

    model: str
    objective: str | None
    variables: tuple[str, ...]
    constraints: tuple[str, ...]
    needs: tuple[str, ...] = ()
    params: Mapping[str, float] = field(default_factory=dict)
    data: Dataset | None = None
    written: Size | None = None
    rewrites: tuple[Rewritten, ...] = ()
    solved: Size | None = None
    solver: str | None = None
    why: str | None = None
    fallbacks: tuple[str, ...] = ()
    """The solvers to try next, in order, if an answer fails its check."""
    otherwise: tuple[str, ...] = ()
    """The routes to try next, in order, if the rewritten problem settles nothing."""
    not_convex: tuple[str, ...] = ()
    """The parts of the problem that are not convex, each with its place."""
    step: tuple[str, ...] = ()
    """The lines of one convex step, as a model has them."""
    search: str | None = None
    """What follows the convex steps, if anything does."""
    then: tuple[Explanation, ...] = ()
    """The later problems. One that depends on an earlier solve has no plan yet."""

    def blocks(self) -> list[Iterator[tuple[str, str]]]:
        """Return the paragraphs of the explanation, each as terms and their texts."""
        if self.needs:
            later = (each._outline("then") for each in self.then)
            return [self._outline("model"), *later, self._plan()]
        later = (block for each in self.then for block in (each._outline("then"), each._plan()))
        return [self._outline("model"), self._plan(), *later]

    def __repr__(self) -> str:
        entries = (entry for block in self.blocks() for entry in block)
        return "\n".join(f"{term:<13}{said}" for term, said in entries)

    def _outline(self, heading: str) -> Iterator[tuple[str, str]]:
        """Yield the paragraph on what the model says."""
        yield heading, self.model
        if self.params:
            yield "parameters", _assignments(self.params)
        if self.data is not None and self.data.arrays:
            first, *rest = self.data.summary
            yield "data", first if self.data.name == IN_MEMORY else f"{self.data.name}: {first}"
            yield from (("", line) for line in rest)
            yield from (("note", note) for note in self.data.notes)
            yield from (("warning", warning) for warning in self.data.warnings)
        yield "variables", ", ".join(self.variables)
        yield "objective", self.objective or "none: any point that meets the constraints will do"
        yield "constraints", ", ".join(self.constraints) or "none"
        for title, lines in ("not convex", self.not_convex), ("each step", self.step):
            yield from (("" if k else title, line) for k, line in enumerate(lines))

    def _plan(self) -> Iterator[tuple[str, str]]:
        """Yield the paragraph on what a solve would do."""
        if self.needs:
            yield "needs", ", ".join(self.needs)
            yield "", "--data gives the rest: the class and size, the rewrites and the solver"
            return
        if self.written is None:
            yield "plan", "it is made once the problems above are solved, as it uses their values"
            return
        yield "as written", str(self.written)
        lines = [f"{k}. {r.name}: {r.summary}" for k, r in enumerate(self.rewrites, 1)]
        yield from (("" if k else "rewrites", line) for k, line in enumerate(lines or ["none"]))
        yield "as solved", str(self.solved)
        yield "solver", f"{self.solver}, because {self.why}" if self.solver else f"none: {self.why}"
        if self.solver:
            then = ", then ".join(self.fallbacks) or "no other solver is tried"
            yield "next", f"if its answer fails the check: {then}"
        if self.search:
            yield "afterwards", self.search
        if self.otherwise:
            yield "otherwise", f"if that settles nothing: {', then '.join(self.otherwise)}"


@dataclass(frozen=True)
class Export:
    """The files that `Model.export` wrote, and the data that went into them."""

    files: tuple[Path, ...]
    data: Dataset = field(repr=False)
    notes: tuple[str, ...]
    """Sentences on what the files hold. The model's file has them as a comment."""


def without_data(name: str, program: Program) -> Explanation:
    """Explain a model from its text alone."""
    wanted = (data for data in program.all(tree.Data) if data.value is None)
    first, *later = _outlines(name, program)
    if any(isinstance(each, NonConvex) for each in convexity_reports(Sketch(program))):
        first, *later = (_with_step(e, program, place) for place, e in enumerate([first, *later]))
    return replace(first, needs=tuple(map(_declared, wanted)), then=tuple(later))


def explained(
    model: Specification, data: Dataset, params: Mapping[str, float], solver: str
) -> Explanation:
    """Explain how each problem would be solved, unless it needs an earlier solve."""
    own, fits = data, 1
    if many := data.schema.is_split:
        params, own = model.with_shared_defaults(data, params), part(data, 1, 2)
        pair, fits = " and ".join(own.schema.classes), comb(len(data.schema.classes), 2)
        note = f"each pair of classes is solved by itself; this is the plan for {pair}"
        data = replace(data, notes=(*data.notes, note))
    inputs, found = model.bind(own, params), list(_outlines(model.title, model.program))
    for place, form in enumerate(model.risk_forms):
        if not depends_on_earlier(model.program, place):
            stage = Stage(form, replace(inputs, stage=place), own, solver, many=many, fits=fits)
            found[place] = _planned(found[place], stage)
    return replace(found[0], params=inputs.params, data=data, then=tuple(found[1:]))


def _with_step(
    outline: Explanation, program: Program, stage: int, step: Step | None = None
) -> Explanation:
    """Add to the outline where the problem is not convex, and its step. With no data, or with a
    kernel, that is derived from the model as it is written."""
    with suppress(SvmError):
        if step is None or program.written:
            program = program.written or program
            step = Step(program, stage, StepExpander(program))
        return replace(outline, not_convex=text.places(step), step=text.lines(step))
    return outline


def _by_steps(outline: Explanation, choice: Choice, step: Step) -> Explanation:
    """Add to the outline what would be done with a problem that is not convex."""
    stage, problem = choice.stage, choice.problem
    outline = _with_step(outline, stage.inputs.program, stage.inputs.stage, step)
    if choice.is_asked:
        return _planned(outline, replace(stage, may_search=True))
    steps = Steps(stage, step, NEVER)
    origin = steps.origin()
    first = steps.first_arrays(origin, 1.0, True) or steps.first_arrays(1 + origin, 1.0, False)
    found = _planned(outline, steps.given(first or {}, 1.0))
    assert found.written
    search = "a search for the true optimum, from the local point" if choice.is_affordable else None
    return replace(
        found,
        written=_written(problem) if problem else replace(found.written, kind="non-convex NLP"),
        rewrites=(Rewritten("convex steps", STEPS), *found.rewrites),
        search=search,
    )


def _written(problem: Problem) -> Size:
    """Measure a problem by the model's own variables and constraints."""
    blocks: list[Rows | Cones] = [*problem.rows.values(), *problem.cones.values()]
    return replace(
        _size(problem, features(problem)),
        variables=sum(block.size for block in problem.variables.values() if not block.helper),
        constraints=sum(each.size for each in blocks if each.constraint),
        cones=0,
    )


def _planned(outline: Explanation, stage: Stage) -> Explanation:
    """Add to the outline the problem's size, and what a solve would do with the problem."""
    try:
        problem = stage.compiled()
    except NotConvex as found:
        if step := (choice := Choice.of(stage, found)).step:
            return _by_steps(outline, choice, step)
        return _planned(outline, replace(stage, may_search=True))
    outline = replace(outline, written=_written(problem))
    if methods := stage.methods():
        return _in_risk_form(outline, stage, methods)
    plan = solving.plan(problem, stage.solver)
    route = plan.first
    solvers, final = [backend.name for backend, _ in route.candidates], route.centred.then(scale)
    steps = [Rewritten(step.name, step.summary) for step in final.steps]
    return replace(
        outline,
        rewrites=(Rewritten("monotone", MONOTONE), *steps) if problem.outer else tuple(steps),
        solved=_size(final.problem, route.features),
        solver=solvers[0] if solvers else None,
        why=route.why,
        fallbacks=tuple(solvers[1:]),
        otherwise=tuple(_other_route(each, route) for each in plan.later),
    )


def _in_risk_form(outline: Explanation, stage: Stage, methods: list[Method]) -> Explanation:
    """Add to the outline what these methods would do with the problem's risk form."""
    prepared, written = stage.prepared, outline.written
    assert prepared and written
    form, risk, is_named = stage.form, prepared.solver.whole, stage.solver.lower() != "auto"
    is_simplified = form.is_reformulated and risk.is_piecewise_quadratic
    kind = ("LP" if risk.is_linear else "QP") if is_simplified else written.kind
    scores = sum(len(cost.offset) for cost in risk.costs if not risk.is_penalty(cost))
    steps = {
        "unit norm": form.divided
        and "minimise the norm with a margin of 1, and scale the answer back",
        "squared variable": form.squared
        and "solve for the square of a variable that appears only so",
        "square": form.root and "minimise the square of the norm",
        "strict": form.is_strict and "ask for a margin of 1, and scale the answer into its bounds",
        "risk form": f"a penalty plus a loss of {count(scores, 'score')}, with no slacks",
        "centre": prepared.solver.centring and "take the features' centre into the intercept",
        "price": prepared.instance.limits
        and "search for the price at which its budget or ball binds",
        "working set": methods[0].name not in METHODS
        and "give the solver the rows near the margin",
    }
    return replace(
        outline,
        rewrites=tuple(Rewritten(name, said) for name, said in steps.items() if said),
        solved=Size(kind, risk.width, 0, 0, 0, sum(cost.design.stored for cost in risk.costs)),
        solver=methods[0].name,
        why="it was asked for" if is_named else methods[0].why,
        fallbacks=() if is_named else (*(each.name for each in methods[1:]), "a general solver"),
    )


def _outlines(name: str, program: Program) -> Iterator[Explanation]:
    """Yield what the text says of each problem."""
    for place, stage in enumerate(program.stages):
        goal = stage.objective
        yield Explanation(
            f"problem {place + 1} of {len(program.stages)}" if place else name,
            " ".join([goal.sense, *goal.value.span.text.split()]) if goal else None,
            tuple(map(_declared, stage.variables)),
            tuple(stage.constraints),
        )


def _other_route(route: Route, first: Route) -> str:
    """Describe a route that is tried if the `first` settles nothing."""
    if route.opening.steps:
        return route.opening.steps[0].summary
    return f"solve without the {first.opening.steps[0].name} rewrite"


def export_notes(name: str, params: Mapping[str, float], chain: Chain) -> tuple[str, ...]:
    """Say what an exported problem is, and how the rewrites part it from the model."""
    size = _size(chain.problem, features(chain.problem))
    given = f" ({_assignments(params)})" if params else ""
    notes = [f"This is {name}{given} as a solver takes it: {size}."]
    notes += [f"Rewritten ({step.name}): {step.summary}." for step in chain.steps]
    if chain.original.outer or any(step.changes_objective for step in chain.steps):
        notes.append("The objective is a rewritten one: its value is not the model's.")
    if not _own_bounds(chain.original) <= _own_bounds(chain.problem):
        fix = "scale them back as above to get the model's"
        notes.append(f"The variables are rewritten ones: {fix}.")
    return tuple(notes)


def _own_bounds(problem: Problem) -> set[tuple[str, bytes, bytes]]:
    """List the model's own variables with their bounds. A rewrite that keeps the meaning of the
    variables keeps all of these."""
    own = (block for block in problem.variables.values() if not block.helper)
    return {(block.name, block.lower.tobytes(), block.upper.tobytes()) for block in own}


def _size(problem: Problem, found: Iterable[Feature]) -> Size:
    """Measure a problem that has these features."""
    return Size(
        kind=class_name(frozenset(found)),
        variables=problem.width,
        integers=sum(block.size for block in problem.variables.values() if block.integer),
        constraints=problem.height,
        cones=sum(block.size for block in decided(problem, None).cones.values()),
        coefficients=int(problem.coefficients),
    )


def _declared(statement: tree.Var | tree.Data) -> str:
    axes = f"[{', '.join(map(str, statement.axes))}]" if statement.axes else ""
    return statement.name + axes


def _assignments(params: Mapping[str, float]) -> str:
    return ", ".join(f"{name}={value:.10g}" for name, value in params.items())
