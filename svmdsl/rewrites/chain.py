"""Rewrites applied one after another, with the maps through them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Answer, Point, Problem
from svmdsl.rewrites.step import Rewrite, Step


@dataclass(frozen=True)
class Chain:
    original: Problem
    steps: tuple[Step, ...] = ()

    @staticmethod
    def through(problem: Problem, *rewrites: Rewrite) -> Chain:
        return Chain(problem).then(*rewrites)

    @property
    def problem(self) -> Problem:
        """As it is after the last step."""
        return self.steps[-1].problem if self.steps else self.original

    def then(self, *rewrites: Rewrite) -> Chain:
        """With each of these that applies, once."""
        chain = self
        for rewrite in rewrites:
            if step := rewrite(chain.problem):
                chain = replace(chain, steps=(*chain.steps, step))
        return chain

    def exhausting(self, rewrites: Sequence[Rewrite]) -> Chain:
        """With the first of these that applies, again and again, until none does."""
        chain = self
        while step := next(filter(None, (each(chain.problem) for each in rewrites)), None):
            chain = replace(chain, steps=(*chain.steps, step))
        return chain

    def back(self, answer: Answer) -> Answer:
        befores = (self.original, *(step.problem for step in self.steps))
        for before, step in reversed(list(zip(befores, self.steps, strict=False))):
            answer = _restricted(step.back(answer), before)
        return answer

    def forward(self, start: Answer | None) -> Answer | None:
        """A start for the original problem, as one for the rewritten problem. It is only a hint, so
        a point that does not fit is dropped, and duals that do not fit are 0."""
        if start is None:
            return None
        fitted = _fitted(start.x or {}, start.duals or {}, self.original)
        for step in self.steps:
            if fitted:
                x, y = step.forward(*fitted)
                fitted = _fitted({**fitted[0], **x}, {**fitted[1], **y}, step.problem)
        if not fitted:
            return None
        return Answer("unsolved", fitted[0], None if start.duals is None else fitted[1])


def _restricted(answer: Answer, problem: Problem) -> Answer:
    def only(point: Point | None, names: Iterable[str]) -> Point | None:
        return point and {name: point[name] for name in names if name in point}

    x, ray = (only(part, problem.variables) for part in (answer.x, answer.ray))
    constraints = [*problem.rows, *problem.cones]
    duals, farkas = (only(part, constraints) for part in (answer.duals, answer.farkas))
    return replace(answer, x=x, ray=ray, duals=duals, farkas=farkas)


def _fitted(x: Point, y: Point, problem: Problem) -> tuple[Point, Point] | None:
    def fits(point: Point, name: str, size: int) -> bool:
        return name in point and len(point[name]) == size and bool(np.isfinite(point[name]).all())

    if not all(fits(x, name, block.size) for name, block in problem.variables.items()):
        return None
    sizes = {name: rows.size for name, rows in problem.rows.items()}
    sizes |= {name: cones.size + cones.tail.size for name, cones in problem.cones.items()}
    duals = {name: y[name] if fits(y, name, n) else np.zeros(n) for name, n in sizes.items()}
    return {name: x[name] for name in problem.variables}, duals
