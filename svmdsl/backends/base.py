"""The interface of a backend: a declaration of what it can solve, and one function."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata

from svmdsl.backends.suitability import Shape, Suitability
from svmdsl.problem import Answer, Feature, Point, Problem

LP: frozenset[Feature] = frozenset()
QP = LP | {Feature.QUADRATIC}
SOCP = QP | {Feature.CONES}
NLP = SOCP | {Feature.EXPONENTIAL, Feature.POWER}
"""The class of convex problems that have a formula for each constraint."""
SDP = NLP | {Feature.SEMIDEFINITE}
MILP, MIQP, MISOCP = (each | {Feature.INTEGERS} for each in (LP, QP, SOCP))


@dataclass(frozen=True)
class Settings:
    """The time limit, options and verbosity that the user asked for, and any guess."""

    time_limit: float | None = None
    """The seconds that this call may take, building the solver's model included."""
    options: Mapping[str, str | float | bool] = field(default_factory=dict)
    """The solver's own options."""
    verbose: bool = False
    """Let the solver's log through to standard error."""
    may_search: bool = True
    """Whether a search may follow a convex reformulation that settles nothing."""
    guess: Point = field(default_factory=dict)
    """A hint for a search's first incumbent, which `solving.solve` sets. Unless it is empty, it has
    every block of integers, and may have others. Under the name of each block of choices, it has 1
    for each row that is chosen and 0 for the rest."""


class Backend:
    """A solver, as it is listed and chosen. Making one imports nothing heavy."""

    name: str
    classes: tuple[frozenset[Feature], ...]
    """The solver takes a problem whose features are all within one of these sets."""
    package: str
    """The distribution whose version is the solver's."""
    score = 0.0
    """How well the solver suits every problem that it takes, unless `suitability` says more."""
    gives_duals = True
    takes_start = False
    """Whether the solver makes any use of a starting point."""
    speciality: str | None = None
    """A few words on the only problems that the solver takes, if it `needs` anything."""
    needs: str | None = None
    """What a model must be, as the end of the sentence "smo needs ...". A solver that needs
    anything works on the model itself, and takes no `Problem`."""

    @cached_property
    def install(self) -> str:
        """The advice on how to install the solver."""
        return f"pip install {self.package}"

    def version(self) -> str | None:
        """Return the installed version, or None."""
        return package_version(self.package)

    def load(self, problem: Problem, settings: Settings) -> None:
        """Import or start what this solve needs, so that the time limit need not count that."""

    def suitability(self, shape: Shape) -> Suitability:
        """Return how well the solver suits a problem that it takes."""
        return Suitability(self.score, shape.description)

    def solve(self, problem: Problem, settings: Settings, start: Answer | None = None) -> Answer:
        """Return the solver's claim, unchecked. The problem has no strict rows.

        The point and the duals of `start` are only a hint.

        A solver that fails, raises or runs out of time gives `unsolved` with a reason, and with its
        last point and duals if it has them. Only a bad option raises, and Ctrl-C.
        """
        raise NotImplementedError

    def takes(self, features: frozenset[Feature]) -> bool:
        """Return whether the solver takes a problem with these features."""
        return any(features <= each for each in self.classes)


@dataclass(eq=False)
class Unavailable(Backend):
    """A line in the list of solvers for one that cannot be used."""

    name: str
    classes: tuple[frozenset[Feature], ...]
    install: str

    def version(self) -> None:
        return None


@cache
def package_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
