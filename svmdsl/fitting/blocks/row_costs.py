"""A model's risk on a block, and those of its costs that are sums over the rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.fitting.blocks.additive import is_over_rows
from svmdsl.fitting.specification import Specification
from svmdsl.problem import Array
from svmdsl.risk.reading.cells import NotRisk
from svmdsl.risk.reading.costs import CostInstance
from svmdsl.risk.reading.form import PrimalInstance
from svmdsl.risk.reading.model import Reformulated
from svmdsl.risk.risk import Cost

EXACT = 1e100
"""With this step, the envelope of a loss has the slopes of the loss itself."""


class RowCost(NamedTuple):
    """A cost that is a sum over the rows."""

    part: CostInstance
    cost: Cost
    rows: Array
    """The row of each score, or -1 for a score that is not of one row."""

    @staticmethod
    def all_of(instance: PrimalInstance) -> list[RowCost]:
        axis, found = instance.form.row_axis, []
        costs = [cost for risk in (instance.risk, *instance.limits) for cost in risk.costs]
        for part in (each for each in instance.parts if is_over_rows(each.form, axis)):
            own = [(cells.rows(axis) or [np.full(cells.size, -1)])[0] for _, cells in part.blocks]
            if part.place is not None:
                found.append(
                    RowCost(part, costs[part.place], np.concatenate(own)[part.weights != 0])
                )
            elif part.cost.loss.is_square:
                message = (
                    "a sum over the rows of the squares of variables cannot be taken in blocks"
                )
                raise SvmError(message, help="multiply by the number of rows instead")
            else:
                found.append(RowCost(part, part.cost, np.full(len(part.weights), -1)))
        return found

    @property
    def is_linear(self) -> bool:
        """Whether the cost is part of the risk's linear term."""
        return self.part.place is None

    @property
    def is_hard(self) -> bool:
        return self.cost.loss.is_kinked and self.cost.loss.slope_size == np.inf


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a block needs to bind the model, which is the same in every pass."""

    model: Specification
    params: Mapping[str, float]
    shared: Mapping[str, Any]
    """The model's arrays that are not over the rows."""

    def bound(self, data: Dataset) -> tuple[Reformulated, PrimalInstance]:
        """Return the model's risk on these rows, with its way back to the model and without."""
        model, own = self.model, replace(data, arrays={**data.arrays, **self.shared})
        try:
            found = model.risk_forms[0].bind(model.bind(own, self.params))
        except NotRisk as why:
            message = f"{model.title} cannot be solved in blocks of {data.name}: {why}"
            raise SvmError(message, help="raise --memory") from None
        assert isinstance(found.instance, PrimalInstance)
        return found, found.instance
