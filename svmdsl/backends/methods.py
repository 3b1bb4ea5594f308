"""The names of svmdsl's methods for a model in risk form, as the list of solvers shows them.

They work on the model itself and never on a compiled `Problem`. So a problem that reaches one here
is one that it does not take.
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec

from svmdsl.backends.base import NLP, QP, Backend, Settings
from svmdsl.backends.external import package_version
from svmdsl.problem import Answer, Feature, Problem


@dataclass(eq=False)
class RiskMethod(Backend):
    name: str
    classes: tuple[frozenset[Feature], ...]
    needs: str
    """What a model must be for it, as the end of the sentence "smo needs ..."."""
    speciality: str
    is_compiled: bool = True

    gives_duals = True
    install = "pip install numba"

    def version(self) -> str | None:
        return package_version("svmdsl") if not self.is_compiled or find_spec("numba") else None

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        return Answer("unsolved", reason=self.needs)


NEWTON = RiskMethod(
    "newton",
    (NLP,),
    "a convex model that is a penalty plus a loss for each row, with at most one budget or ball",
    "a penalty plus a loss for each row",
    is_compiled=False,
)
DESCENT = RiskMethod(
    "descent",
    (QP,),
    "an objective that is a sum of squared weights plus a piecewise-linear or squared loss of each "
    "row's score",
    "QP of squared weights and a loss for each row",
)
SMO = RiskMethod(
    "smo",
    (QP,),
    "a kernel model with a piecewise-linear or squared loss, that on plain features, or a dual: "
    "a QP with a full Hessian, bounds and a few rows",
    "QP with a kernel",
)
