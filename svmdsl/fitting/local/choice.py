"""The ways in which one problem that is not convex can be solved."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

from svmdsl import solving
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.compiler.evaluator import TOP
from svmdsl.compiler.pieces import Measured
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting.stage import NotConvex, Stage
from svmdsl.language import tree as t
from svmdsl.normal import as_array, terms, trees
from svmdsl.normal.steps import Step, StepExpander
from svmdsl.normal.terms import Sum
from svmdsl.problem import Feature, Problem, features
from svmdsl.problem.choices import choices
from svmdsl.risk.solving import METHODS

FEW_CHOICES, FEW_UNKNOWNS = 40, 20
"""A search is expected to finish in seconds with up to so many choices of a piece, or so many
unknowns in quadratics and norms that are not convex."""


class _Measuring(StepExpander):
    """An expander that settles signs and convexity by the data and the params."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs.program, Measured(inputs.evaluator(), TOP))
        self.inputs = inputs

    def is_convex(self, form: Sum) -> bool:
        program, sides = self.inputs.program, (as_array(form, (), self.pieces), t.Number(0.0))
        row = t.Constraint(None, sides, ("<=",), trees.loops(terms.free_indices(form)), None)
        alone = replace(program, statements=(*program.stages[self.inputs.stage].variables, row))
        with suppress(SvmError):
            problem = compile_problem(replace(self.inputs, program=alone, stage=0))
            return Feature.NONCONVEX not in features(problem)
        return False


@dataclass(frozen=True, eq=False)
class Choice:
    """A problem's convex step if it has one, and its compiled form if a search can take it."""

    stage: Stage
    step: Step | None
    problem: Problem | None

    @staticmethod
    def of(stage: Stage, found: NotConvex) -> Choice:
        """Derive the step. The compiler's refusal is raised if there is neither way."""
        inputs, step = stage.inputs, None
        with suppress(SvmError):
            step = Step(inputs.program, inputs.stage, _Measuring(inputs))
        if not (step and step.is_usable) or (found.problem and _has_integers(found.problem)):
            step = None
        if found.refusal and (step is None or stage.solver.lower() == "branch"):
            raise found.refusal from None
        return Choice(stage, step, found.problem)

    @property
    def is_automatic(self) -> bool:
        return self.stage.solver.lower() == "auto"

    @property
    def is_asked(self) -> bool:
        """Whether the solver that was named can do the search. Any other takes the steps."""
        if self.problem and not self.is_automatic and self.stage.solver.lower() not in METHODS:
            with suppress(Refusal):
                plan = solving.plan(self.problem, self.stage.solver)
                return bool((plan.first, *plan.later)[-1].candidates)
        return False

    @property
    def is_affordable(self) -> bool:
        """Whether `auto` expects a search to finish in seconds."""
        if not (self.problem and self.is_automatic):
            return False
        count = sum(each.size for each in choices(self.problem))
        curved = [e.tail.names for e in self.problem.cones.values() if e.exact]
        curved += [own.names for each in self.problem.expressions() for own in each.products]
        width = sum(self.problem.variables[name].size for name in set().union(*curved))
        is_quadratic = count <= FEW_CHOICES and Feature.NONCONVEX in features(self.problem)
        return count <= FEW_CHOICES and not (is_quadratic and width > FEW_UNKNOWNS)


def _has_integers(problem: Problem) -> bool:
    return any(each.integer for each in problem.variables.values())
