"""Our own branch and bound on the pieces of `min`, `max` and `abs`. It needs no bound on anything:
a choice that is not yet made is simply left out."""

from __future__ import annotations

from svmdsl.backends.base import SDP
from svmdsl.backends.branch.search import Search
from svmdsl.backends.external import Claim, External, Request
from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Feature, Problem
from svmdsl.problem.choices import choices

FEW = 25
"""With more choices than this, the cuts and heuristics of SCIP repay its slower start."""


class Branch(External):
    """The solver for problems with choices, which runs a `Search`."""

    name = title = "branch"
    package = "svmdsl"
    classes = (SDP | {Feature.INTEGERS, Feature.CHOICES},)
    gives_duals = False
    modules = ("highspy", "clarabel")

    def takes(self, features: frozenset[Feature]) -> bool:
        return Feature.CHOICES in features and super().takes(features)

    def suitability(self, shape: Shape) -> Suitability:
        few = sum(each.size for each in choices(shape.problem)) <= FEW
        return Suitability(0.5 if few else 0.1, "it branches on the pieces, and needs no bounds")

    def run(self, problem: Problem, request: Request) -> Claim:
        return Search(problem, request.deadline).run(request.guess)
