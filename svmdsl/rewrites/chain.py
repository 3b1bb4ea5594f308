"""Rewrites applied one after another, with the way back through them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from svmdsl.problem import Answer, Point, Problem
from svmdsl.rewrites.step import Rewrite, Step


@dataclass(frozen=True)
class Chain:
    """A problem, and the rewrites that have been applied to it so far."""

    original: Problem
    steps: tuple[Step, ...] = ()

    @property
    def problem(self) -> Problem:
        """The problem after the last step."""
        return self.steps[-1].problem if self.steps else self.original

    def then(self, *rewrites: Rewrite) -> Chain:
        """Return the chain extended by each of these rewrites that applies, once."""
        chain = self
        for rewrite in rewrites:
            if step := rewrite(chain.problem):
                chain = replace(chain, steps=(*chain.steps, step))
        return chain

    def exhausting(self, rewrites: Sequence[Rewrite]) -> Chain:
        """Return the chain extended by the first of these rewrites that applies, again and again,
        until none does."""
        chain = self
        while step := next(filter(None, (each(chain.problem) for each in rewrites)), None):
            chain = replace(chain, steps=(*chain.steps, step))
        return chain

    def back(self, answer: Answer) -> Answer:
        """Convert an answer to the last problem into an answer to the original."""
        befores = (self.original, *(step.problem for step in self.steps))
        for before, step in reversed(list(zip(befores, self.steps, strict=False))):
            answer = _restricted(step.back(answer), before)
        return answer


def _restricted(answer: Answer, problem: Problem) -> Answer:
    """Return the answer without the blocks that the problem does not have."""

    def only(point: Point | None, names: Iterable[str]) -> Point | None:
        return point and {name: point[name] for name in names if name in point}

    x, ray = (only(part, problem.variables) for part in (answer.x, answer.ray))
    constraints = [*problem.rows, *problem.cones]
    duals, farkas = (only(part, constraints) for part in (answer.duals, answer.farkas))
    return replace(answer, x=x, ray=ray, duals=duals, farkas=farkas)
