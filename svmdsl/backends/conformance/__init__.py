"""What every solver must do, as cases that any test runner can call:

@pytest.mark.parametrize("case", conformance.cases("osqp"), ids=str)
def test_conformance(case):
    case()
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from svmdsl.backends import Backend, find
from svmdsl.backends.conformance.requirements import REQUIREMENTS


@dataclass(frozen=True)
class Case:
    """Calling it raises AssertionError if the solver falls short."""

    backend: Backend
    check: Callable[[Backend], None]

    def __call__(self) -> None:
        self.check(self.backend)

    def __str__(self) -> str:
        return f"{self.backend.name}-{self.check.__name__}"


def cases(solver: str) -> list[Case]:
    """Those for the classes that the installed solver of that name declares."""
    backend = find(solver)
    return [Case(backend, check) for kind, check in REQUIREMENTS if backend.takes(kind)]
