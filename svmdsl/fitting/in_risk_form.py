"""A solution that one of svmdsl's own methods found, told in the model's terms when it is asked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.fitting.kernel_warnings import width_warnings
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.results.conflict import Conflict, explain_conflict
from svmdsl.results.decisions import Formula
from svmdsl.results.solution import Solution, Values, plain
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.instance import Instance, Optimum
from svmdsl.risk.reading.model import Reformulated
from svmdsl.risk.solving import Solver, Start
from svmdsl.risk.ties import Tie, has_tied_weights

NOTABLE = 1e-4
"""A tie is worth a warning if it moves the scores by this share of their constants."""


class Reading:
    """A problem in risk form with its data, ready for the methods."""

    def __init__(self, model: Reformulated) -> None:
        self.model, self.instance, self.solver = model, model.instance, Solver(model.instance)


def tie_warnings(
    instance: Instance, x: Array, ties: Sequence[Tie], scale: float, is_exact: bool
) -> list[str]:
    """Warnings that the optimum x is not unique. With `is_exact`, x is in the model's units."""
    warnings = []
    for tie in (each for each in ties if each.reach > NOTABLE * scale):
        place, *others = np.flatnonzero(tie.direction)
        which = "the intercept may lie anywhere in an interval"
        if is_exact and not others and (name := instance.name_of(int(place))):
            reach = tie.reach * abs(tie.direction[place])
            low, high = np.round([x[place] - reach, x[place] + reach], 6 - int(np.log10(reach)))
            which = f"{name} may be anywhere in [{low + 0.0:.6g}, {high + 0.0:.6g}]"
        warnings.append(f"the optimum is not unique: {which}, and the middle is given")
    if not instance.limits and has_tied_weights(instance.risk, x):
        warnings.append(
            "the optimum is not unique: other weights fit the rows exactly as well, as when "
            "a feature repeats others, so another solver may give other weights"
        )
    return list(dict.fromkeys(warnings))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelSolution(Solution):
    """What both roads do with the kernels that a solve used, which remember their last products."""

    grams: Sequence[Gram] = ()
    is_one_of_many: bool = False
    """Whether it is a fold, a pair or the like, of whose ties a user would not want to be told."""

    def training_decisions(self) -> Array | None:
        """A kernel's decisions, asked for in the way that finds the certificate's own product."""
        decision = self.values.decision
        if self.grams and self.data.features and isinstance(decision, Formula):
            return decision.on(points_of(self.inputs.program, self.inputs.arrays), whole=True)
        return None

    def restated(self, values: Values) -> Self:
        """This solution for other inputs, with these values. Its margins and ties stay."""
        _ = self.margins
        other = copy(self)
        own = {name: values.solved[name] for name in self.variables}
        vars(other).update(inputs=values.inputs, values=values, variables=own, duals=values.duals)
        return other

    @contextmanager
    def reading(self) -> Iterator[None]:
        with super().reading(), sharing_grams(self.grams), np.errstate(all="ignore"):
            yield


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RiskSolution(KernelSolution):
    in_risk_form: Reading
    optimum: Optimum | None = None
    proof: list[Array] | None = None
    """For `infeasible`: the multipliers that add the constraints up to a contradiction."""
    direction: Array | None = None
    """For `unbounded`: the direction in the risk's variables along which it falls."""
    next_start: Start | None = None

    @property
    def has_point(self) -> bool:
        return self.optimum is not None

    @cached_property
    def middle(self) -> tuple[Optimum, Sequence[Tie]]:
        """The optimum with any tied intercepts in the middle, and those ties."""
        assert self.optimum is not None
        if self.status != "optimal":
            return self.optimum, ()
        with self.reading():
            x, ties = self.in_risk_form.solver.middle(self.optimum.x)
        return replace(self.optimum, x=x), ties

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        with self.reading():
            return self.in_risk_form.model.variables(self.middle[0])

    @cached_property
    def duals(self) -> Mapping[str, Any]:
        if self.status != "optimal":
            return {}
        with self.reading():
            found = self.in_risk_form.model.duals(self.middle[0])
        return {name: plain(value) for name, value in found.items()}

    @cached_property
    def values(self) -> Values:
        squared = self.in_risk_form.instance.squared(self.middle[0])
        return Values(self.inputs, self.variables, self.duals, squared)

    @cached_property
    def margins(self) -> Sequence[Margin]:
        if self.status == "feasible":
            return ()
        optimum = self.middle[0]
        with self.reading():
            return self.in_risk_form.solver.margins(optimum.x, optimum.multipliers)

    def ray(self) -> Mapping[str, Any] | None:
        """Far along the direction, every slack moves in a straight line."""
        if self.direction is None:
            return None
        far = 2.0 ** np.ceil(np.log2(1 + 1e3 * self.decision_scale()))
        points = (Optimum(k * far * self.direction, None, 0, 0) for k in (1, 2))
        first, second = map(self.in_risk_form.instance.variables, points)
        return {name: (second[name] - first[name]) / far for name in first}

    def conflict(self, cause: str | None) -> Conflict:
        assert self.proof is not None
        blocks = self.in_risk_form.model.conflict(self.proof)
        proof = ((each.relation.name, each.grid, each.values) for each in blocks)
        return explain_conflict(proof, self.inputs, self.data, cause)

    def warnings(self) -> list[str]:
        instance, form = self.in_risk_form.instance, self.in_risk_form.model.form
        kernel = instance.risk.kernel
        found = width_warnings([kernel.gram] if kernel and isinstance(kernel.gram, Gram) else [])
        if self.status == "optimal" and not self.is_one_of_many:
            (optimum, ties), is_exact = self.middle, not form.is_reformulated
            found += tie_warnings(instance, optimum.x, ties, self.decision_scale(), is_exact)
        return found

    def start(self) -> object:
        return self.next_start
