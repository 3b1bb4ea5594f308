"""What every backend is: a declaration of what it can solve, and one function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from svmdsl.problem import Answer, Feature, Problem


@dataclass(frozen=True)
class Settings:
    time_limit: float | None = None
    """Seconds for this call, building the solver's model included."""
    options: Mapping[str, str | float | bool] = field(default_factory=dict)
    """The solver's own options."""
    verbose: bool = False
    """Let the solver's log through to standard error."""


class Backend(ABC):
    """A solver. Making one imports nothing heavy."""

    name: str
    classes: tuple[frozenset[Feature], ...]
    """It takes a problem whose features are all within one of these sets."""
    gives_duals: bool
    install: str
    """How to get it."""

    @abstractmethod
    def version(self) -> str | None:
        """The installed version, or None."""

    def load(self) -> None:  # noqa: B027
        """Import what the solver needs, so that a solve's clock need not count it."""

    @abstractmethod
    def solve(self, problem: Problem, settings: Settings) -> Answer:
        """The solver's claim, unchecked. The problem has no strict rows.

        A solver that fails or runs out of time gives `unsolved` with a reason, and with its last
        point and duals if it has them. Only a bad option raises, and Ctrl-C.
        """

    def takes(self, features: frozenset[Feature]) -> bool:
        return any(features <= each for each in self.classes)
