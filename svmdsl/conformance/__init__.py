"""The suite that every solver must pass: small models with known answers, which cases.toml holds.
Each goes to the solver as it is compiled, with no rewrite, scaling or check to hide a fault."""

from __future__ import annotations

import itertools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import numpy as np

from svmdsl.backends import Backend, Settings, find
from svmdsl.errors import SvmError
from svmdsl.model import parse
from svmdsl.problem import Answer, Array, Problem, features, flatten
from svmdsl.problem.feature import SEARCHED

SECONDS = 30
"""Ample for any case: it only ends a solver that would never stop."""


@dataclass(frozen=True, eq=False)
class Case:
    """One model for one solver. Calling a case raises AssertionError if the solver falls short."""

    backend: Backend
    name: str
    problem: Problem
    expected: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.backend.name}-{self.name}"

    def __call__(self) -> None:
        if options := self.expected.get("refused_options"):
            with np.testing.assert_raises_regex(SvmError, next(iter(options))):
                self.backend.solve(self.problem, Settings(SECONDS, options))
            return
        starts = [None, *map(self._start, self.expected.get("starts", ()))]
        for scale, start in itertools.product(self.expected.get("scales", [1]), starts):
            objective = self.problem.objective and self.problem.objective.scaled(scale)
            problem = replace(self.problem, objective=objective)
            answer = self.backend.solve(problem, Settings(SECONDS), start)
            statuses = self.expected.get("status", ["optimal"])
            assert answer.status in statuses, f"it says {answer.status}: {answer.reason}"
            for field in ("x", "ray"):
                self._check_values(field, getattr(answer, field))
            if "objective" in self.expected:
                self._check_optimum(answer, scale)
            if answer.farkas is not None and not problem.has_integers:
                y = _unit(flatten(problem).join_duals(answer.farkas))
                self._check_multipliers(y, np.zeros(problem.width))
                assert y @ flatten(problem).constant < 0, "its multipliers prove no contradiction"

    def _start(self, value: float) -> Answer:
        x, y = (
            {name: np.full(block.size, value) for name, block in blocks.items()}
            for blocks in (self.problem.variables, self.problem.rows)
        )
        return Answer("unsolved", x, y)

    def _check_values(self, field: str, found: Any, scale: float = 1) -> None:
        if found is not None:
            for name, right in self.expected.get(field, {}).items():
                values = _unit(found[name]) if field == "ray" else found[name] / scale
                _close(values, right, f"{field}: {name}")

    def _check_optimum(self, answer: Answer, scale: float) -> None:
        problem, x = self.problem, answer.x
        assert x is not None, f"it gives no point: {answer.reason}"
        least = self.expected["objective"] * (-1 if problem.maximize else 1)
        _close(problem.cost(x), least, "the minimum", relative=2e-7, absolute=1e-9)
        if features(problem).keys() & SEARCHED:
            _close((answer.bound or 0) / scale, least, "the bound", relative=2e-7, absolute=0)
        elif self.backend.gives_duals and (problem.rows or problem.cones):
            assert answer.duals is not None, "it gives no multipliers"
            self._check_values("duals", answer.duals, scale)
            flat = flatten(problem)
            gradient = flat.objective.gradient(flat.join_point(x))
            self._check_multipliers(flat.join_duals(answer.duals) / scale, gradient)

    def _check_multipliers(self, y: Array, gradient: Array) -> None:
        """Check that the multipliers have the right signs, and balance the gradient on every
        variable with no bound."""
        flat = flatten(self.problem)
        free = np.isinf(flat.lower) & np.isinf(flat.upper)
        _close(y, flat.into_dual(y), "the signs of the multipliers")
        # On a cone's curved boundary, an interior method settles the direction last.
        relative = 1e-5 if flat.cones else 1e-6
        _close(flat.matrix.tdot(y)[free], gradient[free], "the weighted sum of the rows", relative)


def cases(solver: str) -> list[Case]:
    """Return the cases of the classes that the installed solver of that name takes."""
    backend = find(solver)
    table = tomllib.loads(resources.files(__name__).joinpath("cases.toml").read_text("utf-8"))
    every = [Case(backend, name, parse(row["model"]).compile(), row) for name, row in table.items()]
    taken = (case for case in every if backend.takes(frozenset(features(case.problem))))
    return [case for case in taken if not backend.needs]


def _unit(vector: Array) -> Array:
    return vector / np.abs(vector).max()


def _close(
    found: Any, right: Any, what: str, relative: float = 1e-6, absolute: float = 1e-7
) -> None:
    np.testing.assert_allclose(found, right, relative, absolute, equal_nan=False, err_msg=what)
