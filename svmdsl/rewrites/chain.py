"""Rewrites applied one after another, with the maps through them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from svmdsl.problem import Answer, Array, Point, Problem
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
        for step in reversed(self.steps):
            answer = step.back(answer)
        return answer

    def forward(self, start: Answer | None) -> Answer | None:
        """A start for the original problem, as one for the rewritten problem."""
        start = _fitted(start, self.original)
        for step in self.steps:
            start = start and _fitted(step.forward(start), step.problem)
        return start


def _fitted(start: Answer | None, problem: Problem) -> Answer | None:
    """With a value for every variable or for none, and a dual for every constraint or for none.

    A start is only a hint, so what does not fit is dropped, and is no error.
    """
    if start is None:
        return None
    widths = {name: block.size for name, block in problem.variables.items()}
    heights = {name: rows.size for name, rows in problem.rows.items()}
    heights |= {name: cones.size + cones.tail.size for name, cones in problem.cones.items()}
    x, duals = _usable(start.x, widths), _usable(start.duals, heights)
    if len(x) < len(widths) and not duals:
        return None
    return Answer(
        "unsolved",
        x if len(x) == len(widths) else None,
        {name: duals.get(name, np.zeros(size)) for name, size in heights.items()}
        if duals
        else None,
    )


def _usable(point: Point | None, sizes: dict[str, int]) -> dict[str, Array]:
    return {
        name: point[name]
        for name, size in sizes.items()
        if point and name in point and len(point[name]) == size and np.isfinite(point[name]).all()
    }
