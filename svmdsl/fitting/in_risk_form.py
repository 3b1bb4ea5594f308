"""A solution that one of svmdsl's own methods found, put in the model's terms on demand."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.fitting.kernel_warnings import width_warnings
from svmdsl.kernels import squared_norm
from svmdsl.language.uses import decision_uses
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram, sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.conflict import Conflict, explain_conflict
from svmdsl.results.decisions import NEGLIGIBLE, Formula, Hyperplane, sample
from svmdsl.results.solution import Solution, Values
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.instance import Instance, Optimum
from svmdsl.risk.reading.model import Reformulated
from svmdsl.risk.solving import RiskSolver
from svmdsl.risk.ties import Tie, has_tied_weights, is_untied

NOTABLE = 1e-4
"""A tie is worth a warning if it moves the scores by this share of their constants."""


class PreparedRisk:
    """A problem in risk form with its data, ready for the methods."""

    def __init__(self, model: Reformulated) -> None:
        self.model, self.instance, self.solver = model, model.instance, RiskSolver(model.instance)

    def middle(self, optimum: Optimum) -> tuple[Optimum, Sequence[Tie]]:
        """Return the optimum with any tied intercepts in the middle, and those ties. It stays where
        it is if the middle breaks something that the risk leaves out."""
        if not self.instance.limits and is_untied(self.instance.risk, optimum.multipliers):
            return optimum, ()
        x, ties = self.solver.middle(optimum.x)
        with suppress(NotRisk):
            if ties:
                self.instance.check(moved := replace(optimum, x=x))
                return moved, ties
        return optimum, ()


def tie_warnings(
    instance: Instance, x: Array, ties: Sequence[Tie], scale: float, is_exact: bool
) -> list[str]:
    """Return warnings that the optimum x is not unique. With `is_exact`, x is in the model's
    units."""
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
class RiskSolution(Solution):
    """A `Solution` that holds the risk's answer, and works the model's values out from that."""

    in_risk_form: PreparedRisk
    optimum: Optimum | None = None
    proof: list[Array] | None = None
    """For `infeasible`: the multipliers that add the constraints up to a contradiction."""
    direction: Array | None = None
    """For `unbounded`: the direction in the risk's variables along which it falls."""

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
            return self.in_risk_form.middle(self.optimum)

    @cached_property
    def values(self) -> Values:
        optimum, model = self.middle[0], self.in_risk_form.model
        with self.reading():
            variables = model.variables(optimum)
            name = model.form.expansion.name if model.form.expansion else ""
            if squared_norm(name) in self.inputs.program.shapes:
                # The norm of the weights is at hand, and the evaluator would take long to find it.
                square = max(variables[name] @ self._image(optimum.x, name), 0.0)
                variables = ChainMap({squared_norm(name): square}, variables)  # type: ignore[arg-type]
        duals = partial(_duals, model, optimum, self.grams) if self.status == "optimal" else dict
        return Values(self.inputs, variables, duals, model.instance.squared(optimum))

    @cached_property
    def margins(self) -> Sequence[Margin]:
        if self.status == "feasible":
            return ()
        optimum = self.middle[0]
        with self.reading():
            return self.in_risk_form.solver.margins(optimum.x, optimum.multipliers, optimum.price)

    def _image(self, x: Array, name: str) -> Array:
        """Return the kernel's product with the coefficients of this name."""
        instance = self.in_risk_form.instance
        assert isinstance(instance, PrimalInstance)
        return instance.risk.image(x)[instance.layout.columns(name)]

    def plain_decision(self, points: Any) -> tuple[Hyperplane | Formula, Array] | None:
        model, instance, inputs = self.in_risk_form.model, self.in_risk_form.instance, self.inputs
        if not (found := model.form.expansion) or inputs is not model.inputs or not self.solved:
            return None
        assert isinstance(instance, PrimalInstance)
        x, needed = self.middle[0].x + 0.0, decision_uses(inputs.program)
        solved = {n: np.array(each) for n, each in instance.layout.named(x).items() if n in needed}
        weights, offset = found.coefficients(solved)
        if not found.kernel:
            decision: Hyperplane | Formula = Hyperplane(weights, np.array(offset))
            values = decision.on(sample(points))
        else:
            kept, sizes = weights.nonzero()[0], np.abs(weights)
            is_clear = len(kept) and sizes[kept].min() > NEGLIGIBLE * sizes.max()
            if not is_clear or inputs.arrays[found.matrix] is not points:
                return None
            values = self._image(x, found.name) + offset
            lengths = {**inputs.lengths, str(inputs.program.shapes[found.name][0]): len(kept)}
            rows, solved[found.name] = {found.matrix: points[kept]}, weights[kept]
            decision = Formula(Inputs(inputs.program, rows, inputs.params, lengths, solved=solved))
        scale = np.abs(max((e.offset for e in self.in_risk_form.solver.whole.costs), key=len)).max()
        varies = scale and values.max() - values.min() > RELATIVE * max(np.abs(values).max(), scale)
        return (decision, values) if varies else None

    def ray(self) -> Mapping[str, Any] | None:
        """Return each variable's rate of change along the unbounded direction. It is measured far
        out, where every slack is past its kinks."""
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


def _duals(model: Reformulated, optimum: Optimum, grams: Sequence[Gram]) -> dict[str, Any]:
    with threads_for(0), sharing_grams(grams), np.errstate(all="ignore"):
        return model.duals(optimum)
