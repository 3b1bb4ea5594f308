"""Best-first branch and bound.

A choice is a group of rows of which at least one must hold. A node enforces one row from some of
the groups, and may bound some integers. Its children split on a fractional integer, or else on the
group that the node's point misses by the most.

Both kinds of restriction are a lower bound on an optional row. Those rows are the choices' own, and
then x and -x for each integer.
"""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from svmdsl.backends.branch.relaxations import relaxation
from svmdsl.backends.external import Claim
from svmdsl.problem import Array, Point, Problem, Sparse, flatten
from svmdsl.problem.choices import choices, decided, options
from svmdsl.problem.cones.choice import smallest
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.flat import coefficients, end_to_end
from svmdsl.problem.squares import stacked

GAP = 1e-7
"""A node whose bound is within this share of the best point is closed."""
WHOLE = 1e-7
"""An integer variable may be this far from a whole number."""
ROUNDING_EVERY = 20
"""The number of nodes between attempts to round a node's point to a feasible one."""


@dataclass(frozen=True, order=True)
class _Node:
    """A subproblem that waits to be solved, with the bound that its parent proved."""

    bound: float
    height: int
    """The depth, negated, so that of two nodes with one bound the deeper comes first."""
    floors: tuple[tuple[int, float], ...] = field(default=(), compare=False)
    """Each optional row that is enforced, with its lower bound."""


class Search:
    """One search for the optimum of a problem with choices."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        found, self._convex = choices(problem), decided(problem, None)
        self._objective, self._deadline = flatten(self._convex).objective, deadline
        self._choices = [each.name for each in found]
        bodies = [options(each) for each in found]
        self._matrix = coefficients(bodies, problem.columns())
        self._constant = stacked(bodies).constant
        starts = np.cumsum([0, *(each.size for each in found)])
        self._groups = np.concatenate([c.owners + at for c, at in zip(found, starts, strict=False)])
        blocks = problem.variables.values()
        integer = np.repeat([b.integer for b in blocks], [b.size for b in blocks])
        self._integers = np.flatnonzero(integer)
        picks = Sparse.selecting(self._integers, problem.width).sparse()
        self._optional = sparse.vstack([self._matrix, picks, -picks], "csr")
        self._relaxed = relaxation(self._convex, self._optional, deadline)
        self._best, self._tried = math.inf, set[bytes]()
        self._least: Array | None = None

    def run(self, guess: Point) -> Claim:
        """Search until the gap closes or the time is up, and return the best point and bound. The
        choices and integers of a guess are tried first."""
        if guess:
            rows = np.flatnonzero(end_to_end(guess[name] for name in self._choices))
            blocks = self._convex.variables.values()
            self._descend(rows, end_to_end(guess[b.name] for b in blocks if b.integer))
        waiting, closed, count = [_Node(-math.inf, 0)], math.inf, 0
        while waiting and not self._is_closed(waiting[0].bound) and not self._deadline.passed:
            node = heapq.heappop(waiting)
            claim = self._relaxed(dict(node.floors))
            if claim.status == "infeasible":
                continue
            x, is_ray = np.nan_to_num(claim.x), claim.status == "unbounded"
            misses = -self._matrix @ x - (0 if is_ray else self._constant)
            gaps = np.maximum(misses[smallest(misses, self._groups)], 0)
            if claim.status == "optimal":
                node = replace(node, bound=max(node.bound, self._objective.value(x)))
                if not self._is_closed(node.bound):
                    if count % ROUNDING_EVERY == 0 or gaps.max() <= WHOLE:
                        self._descend(*self._rounded(x))
                    count += 1
            children = self._children(node, x, gaps, is_ray)
            if not children and is_ray:
                bare = replace(self._convex, objective=None)
                start = relaxation(bare, self._optional, self._deadline)(dict(node.floors))
                if start.status == "infeasible":
                    continue
                if start.status == "optimal":
                    return Claim("unbounded", x, origin=start.x)
            if not children and claim.status == "optimal":
                self._descend(*self._rounded(x))
            closed = closed if children else min(closed, node.bound)
            for child in children:
                heapq.heappush(waiting, child)
        bound = min(closed, self._best, *(each.bound for each in waiting[:1]))
        if bound == math.inf:
            return Claim("infeasible")
        failure = "time limit" if self._deadline.passed else "a node could not be solved"
        return Claim("optimal" if self._is_closed(bound) else failure, self._least, bound=bound)

    def _is_closed(self, bound: float) -> bool:
        """Return whether a node with this bound cannot improve on the best point."""
        best = self._best
        return best < math.inf and bound >= best - GAP * max(abs(best), 1e-3)

    def _children(self, node: _Node, x: Array, gaps: Array, is_ray: bool) -> list[_Node]:
        """Return the nodes into which this node splits. `gaps` has the amount by which x misses
        each group."""
        if self._is_closed(node.bound):
            return []
        whole, first = x[self._integers], len(self._groups)
        apart = abs(whole - whole.round()) * (not is_ray)
        made = [row for row, _ in node.floors if row < first]
        if apart.max(initial=0) > WHOLE:
            k = int(apart.argmax())
            splits = [(first + len(whole) + k, -np.floor(whole[k])), (first + k, np.ceil(whole[k]))]
        elif len(made) < len(gaps):
            gaps[self._groups[made]] = -1
            rows = np.flatnonzero(self._groups == gaps.argmax()).tolist()
            splits = [(row, -self._constant[row]) for row in rows]
        else:
            return []
        return [_Node(node.bound, node.height - 1, (*node.floors, each)) for each in splits]

    def _rounded(self, x: Array) -> tuple[Array, Array]:
        """Return the row of each group that holds best at x, and x's integers, rounded."""
        rows = smallest(-self._matrix @ x - self._constant, self._groups)
        return rows, x[self._integers].round() + 0.0

    def _descend(self, rows: Array, whole: Array) -> None:
        """Look for a better feasible point: solve with these rows and integers, and repeat while
        the answer changes the choices."""
        while not self._deadline.passed:
            if (key := rows.tobytes() + whole.tobytes()) in self._tried:
                return
            self._tried.add(key)
            floors = dict(zip(rows.tolist(), -self._constant[rows], strict=True))
            claim = self._relaxed(floors | dict(enumerate([*whole, *-whole], len(self._groups))))
            if claim.status != "optimal":
                return
            x = np.array(claim.x)
            if (value := self._objective.value(x)) < self._best:
                self._best, self._least = value, x
            rows, whole = self._rounded(x)
