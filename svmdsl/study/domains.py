"""The values that a parameter may take, laid along a line on which equal steps matter equally."""

import math
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.inputs import bounds, in_domain
from svmdsl.compiler.known import evaluate
from svmdsl.language import tree


@dataclass(frozen=True)
class ParameterRange:
    """A parameter's domain, with its bounds and its default worked out for some data."""

    domain: tree.Domain
    lower: float
    upper: float
    default: float

    @staticmethod
    def of(param: tree.Param, inputs: Inputs) -> "ParameterRange":
        """Work out a parameter's range. `inputs` holds at least what is declared above the
        parameter."""
        evaluator, domain = inputs.evaluator(), param.domain or tree.Domain(span=param.span)
        lower, upper = map(float, bounds(domain, (), evaluator))
        default = float(evaluate(evaluator.known(param.default).known, ()))
        return ParameterRange(domain, lower, upper, default)

    def at(self, place: float) -> float:
        """Give the value at a place on the line. The default lies at 0, unless it is an end. Each
        step of 1 takes the value ten times as far from a bound, or ten times as near."""
        lower, upper, default = self.lower, self.upper, self.default
        if math.isinf(lower) and math.isinf(upper):
            return default + (abs(default) or 1) * math.sinh(place * math.log(10))
        if math.isinf(upper):
            return lower + (default - lower or 1) * 10**place
        if math.isinf(lower):
            return upper - (upper - default or 1) / 10**place
        odds = (default - lower) / (upper - default) if lower < default < upper else 1
        return lower + (upper - lower) / (1 + 10**-place / odds)

    def holds(self, value: float) -> bool:
        number, lower, upper = map(np.array, (value, self.lower, self.upper))
        return math.isfinite(value) and bool(in_domain(number, lower, upper, self.domain, {}))


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
