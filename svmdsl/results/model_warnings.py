"""What a solve says of a model that may not be what was meant."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning, RootCause, UndeclaredClasses
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree

ZERO = 1e-9
"""An objective this small is 0, beside the margin of 1 that such models ask for."""


def told(found: Sequence[ModelWarning], program: Program, data: Dataset) -> tuple[str, ...]:
    """The warnings that `check` gives, and that which only the data can."""
    warnings = [each.brief for each in found]
    labels = data.arrays.get(program.target or "")
    # A model with a score of its own, such as a ranking, may well have two grades.
    if program.task == "regression" and labels is not None and not program.all(tree.Score):
        is_told = any(isinstance(each, UndeclaredClasses) for each in found)
        if not is_told and len(labels) > 2 and len(np.unique(labels)) == 2:
            name = program.target
            warnings.append(
                f"`{name}` has only two values, but the model is a regression; if they are "
                f"classes, declare data {name}[{program.symbols[name or ''].axes[0]}] in {{-1, 1}}"
            )
    return tuple(warnings)


def no_value(name: str, error: SvmError) -> str:
    return f"{name} has no value: {error.message}" + (f" ({error.span})" if error.span else "")


def root_cause(found: Sequence[ModelWarning]) -> str | None:
    return next((each.message for each in found if isinstance(each, RootCause)), None)


def constant_decision(found: Sequence[ModelWarning], objective: float | None, status: str) -> str:
    warning = "the decision is the same for every row, so there is no hyperplane and no margin"
    if cause := root_cause(found):
        return f"{warning}: {cause}"
    if objective is None or abs(objective) <= ZERO:
        return f"{warning}: the model is met at no cost without the features"
    if status == "optimal":
        return f"{warning}: at these parameters, using the features costs more than it gains"
    return warning
