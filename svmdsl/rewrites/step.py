"""A rewrite that has been applied, with the way back from it, and a chain of such steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from svmdsl.problem import Answer, Expression, Point, Problem

LONG = 200
"""The rewrites that are only for speed leave shorter blocks as the user wrote them."""


Back: TypeAlias = Callable[[Answer], Answer]


@dataclass(frozen=True)
class Step:
    """One rewrite of one problem. `back` may leave in blocks that the problem before lacks, since
    `Chain` drops them."""

    name: str
    summary: str
    """What the rewrite did, in a line of plain words."""
    problem: Problem
    back: Back = lambda answer: answer
    """Gives `unsolved`, with the reason, where the answer does not settle the problem before."""
    changes_objective: bool = False
    forward: Callable[[Point], Point] = lambda guess: {}
    """Gives the new or changed blocks of a search's guess, as far as they are known."""


Rewrite: TypeAlias = Callable[[Problem], Step | None]
"""Gives None where it does not apply."""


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

    def forward(self, guess: Point) -> Point:
        """Convert a search's guess for the original problem into one for the last. A block of
        variables that a step replaces is left out, unless the step gives its new values."""
        before = self.original.variables
        for step in self.steps if guess else ():
            after = step.problem.variables
            kept = {name: guess[name] for name in guess if before.get(name) is after.get(name)}
            guess, before = {**kept, **step.forward(guess)}, after
        return guess

    def back(self, answer: Answer) -> Answer:
        """Convert an answer to the last problem into an answer to the original."""
        befores = [self.original, *(step.problem for step in self.steps)]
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


def substituted(problem: Problem, replacements: Mapping[str, Expression]) -> Problem:
    """Return the problem with blocks of variables replaced in every row, cone and the objective."""

    def changed(expression: Expression) -> Expression:
        if expression.names.isdisjoint(replacements):
            return expression
        return expression.substituted(replacements).simplified()

    return rewritten(problem, changed)


def rewritten(problem: Problem, changed: Callable[[Expression], Expression]) -> Problem:
    """Return the problem with a change made to every row, every cone and the objective. The
    helpers' definitions are left as they were."""
    return replace(problem, objective=problem.objective and changed(problem.objective)).including(
        *(replace(rows, body=changed(rows.body)) for rows in problem.rows.values()),
        *(replace(c, head=changed(c.head), tail=changed(c.tail)) for c in problem.cones.values()),
    )


def changing(**maps: Callable[[Point], Point]) -> Back:
    """Return a map back for answers. Each keyword names a part of an answer, and gives a function
    that returns its new or changed blocks."""

    def back(answer: Answer) -> Answer:
        parts = {key: part for key in maps if (part := getattr(answer, key)) is not None}
        changed: dict[str, Any] = {key: {**part, **maps[key](part)} for key, part in parts.items()}
        return replace(answer, **changed)

    return back


def restoring(old: Mapping[str, Expression], **maps: Callable[[Point], Point]) -> Back:
    """Return a map back as `changing` does, which also restores these old blocks of variables. Each
    is an affine function of the new variables."""
    return changing(
        x=lambda x: {name: each.value(x) for name, each in old.items()},
        ray=lambda ray: {name: each.change(ray) for name, each in old.items()},
        **maps,
    )
