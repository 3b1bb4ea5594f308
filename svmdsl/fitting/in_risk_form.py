"""A solution that one of svmdsl's own methods found, put in the model's terms on demand."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from svmdsl.fitting.kernel_warnings import landmark_grams, width_warnings
from svmdsl.kernels import squared_norm
from svmdsl.problem import Array
from svmdsl.problem.operators import Gram
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import sample
from svmdsl.results.solution import Solution, Values
from svmdsl.risk.margins import Margin
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.instance import Instance, Optimum
from svmdsl.risk.reading.model import Reformulated
from svmdsl.risk.solving import RiskSolver
from svmdsl.risk.ties import Tie, has_tied_weights, is_level_outwards, is_untied

NOTABLE = 1e-4
"""A tie is worth a warning if it moves the scores by this share of their constants."""


class PreparedRisk:
    """A problem in risk form with its data, ready for the methods."""

    def __init__(self, model: Reformulated) -> None:
        self.model, self.instance, self.solver = model, model.instance, RiskSolver(model.instance)


def in_middle(solver: RiskSolver, optimum: Optimum) -> tuple[Optimum, Sequence[Tie]]:
    """Return the optimum with any tied intercepts in the middle, and those ties. It stays where it
    is if the middle breaks something that the risk leaves out."""
    instance = solver.instance
    with suppress(NotRisk):
        if instance.limits or not is_untied(instance.risk, optimum.multipliers):
            x, ties = solver.middle(optimum.x)
            if ties:
                instance.check(moved := replace(optimum, x=x))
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
    if not instance.limits and is_level_outwards(instance.risk, x):
        warnings.append(
            "the optimum is not unique: nothing is charged for larger weights, so twice these "
            "are as good"
        )
    elif not instance.limits and has_tied_weights(instance.risk, x):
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

    @cached_property
    def middle(self) -> tuple[Optimum, Sequence[Tie]]:
        """The optimum with any tied intercepts in the middle, and those ties."""
        assert self.optimum is not None
        is_optimal, solver = self.status == "optimal", self.in_risk_form.solver
        return in_middle(solver, self.optimum) if is_optimal else (self.optimum, ())

    @cached_property
    def values(self) -> Values:
        optimum, model = self.middle[0], self.in_risk_form.model
        variables, found = model.variables(optimum), model.form.expansion
        if found and (norm := squared_norm(found.name)) in self.inputs.program.shapes:
            # The norm of the weights is at hand, and the evaluator would take long to find it.
            square = max(variables[found.name] @ self._image, 0.0)
            variables = ChainMap({norm: square}, variables)  # type: ignore[arg-type]
        duals = partial(model.duals, optimum) if self.status == "optimal" else dict
        return Values(self.inputs, variables, duals, model.instance.squared(optimum))

    @cached_property
    def margins(self) -> Sequence[Margin]:
        if self.status == "feasible":
            return ()
        optimum = self.middle[0]
        return self.in_risk_form.solver.margins(optimum.x, optimum.multipliers, optimum.price)

    @cached_property
    def _image(self) -> Array:
        """The weights that the decision names, or for a kernel, its product with them."""
        instance, found = self.in_risk_form.instance, self.in_risk_form.model.form.expansion
        assert isinstance(instance, PrimalInstance) and found
        return instance.risk.image(self.middle[0].x)[instance.layout.columns(found.name)]

    def plainly_varies(self) -> bool:
        model, costs = self.in_risk_form.model, self.in_risk_form.solver.whole.costs
        if not (found := model.form.expansion) or self.inputs is not model.inputs:
            return False
        points = self.inputs.arrays.get(self.data.features or "")
        if points is None or (found.kernel and self.inputs.arrays[found.matrix] is not points):
            return False
        values = self._image if found.kernel else sample(points) @ self._image
        scale = np.abs(max((each.offset for each in costs), key=len)).max()
        return bool(scale and np.ptp(values) > RELATIVE * max(np.abs(values).max(), scale))

    def warnings(self) -> list[str]:
        instance, form = self.in_risk_form.instance, self.in_risk_form.model.form
        kernel = instance.risk.kernel
        grams = [kernel.gram] if kernel and isinstance(kernel.gram, Gram) else []
        found = width_warnings(grams + landmark_grams(self.inputs))
        if self.status in ("optimal", "local") and not self.is_one_of_many:
            (optimum, ties), is_exact = self.middle, not form.is_reformulated
            found += tie_warnings(instance, optimum.x, ties, self.decision_scale(), is_exact)
        return found
