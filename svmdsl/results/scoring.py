"""A model's own figures of merit, for a live result and a saved fit alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.scores import ScoreEvaluator
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.checking.scores import score_needs
from svmdsl.problem import Array
from svmdsl.results.decisions import decision_of, narrowed
from svmdsl.results.solution import Values


@dataclass(frozen=True, eq=False)
class Scorer:
    """`fixed` holds all that the scores name but the rows. `read` is the data that training was
    given: a default stands in for none of it, or rows with no queries would pass for one query."""

    fixed: Inputs
    read: tuple[str, ...]

    @staticmethod
    def of(values: Values, given: Iterable[str]) -> Scorer:
        """The scorer for a solve's values. `given` are the names of the data that it was given."""
        known = replace(values.known, solved=values.variables)
        by_row, needed = score_needs(known.program)
        fixed = narrowed(known, needed, known.evaluator())
        return Scorer(fixed, tuple(sorted(by_row.intersection(given))))

    def on(
        self, decisions: Array, rows: Mapping[str, Any], decide: Callable[[Any], Array]
    ) -> tuple[dict[str, float | None], list[str]]:
        """Each score on these arrays over the rows, and a sentence for each that has no value."""
        evaluator = ScoreEvaluator(self._with(rows, len(decisions)), decisions, decide, self.read)
        found: dict[str, float | None] = {}
        reasons = []
        for score in self.fixed.program.all(tree.Score):
            try:
                with np.errstate(all="ignore"):
                    found[score.name] = value = evaluator.score(score)
                if not math.isfinite(value):
                    raise SvmError(f"it comes to {value}")
            except SvmError as error:
                found[score.name] = None
                reasons.append(f"the score {score.name} has no value: {error.message}")
        return found, reasons

    def _with(self, rows: Mapping[str, Any], count: int) -> Inputs:
        """The fixed inputs with these rows. An axis of categories that nothing fixed lies on, such
        as queries, has just the categories of these rows."""
        fixed, program = self.fixed, self.fixed.program
        by_row, _ = score_needs(program)
        arrays = {name: each for name, each in rows.items() if name in by_row}
        lengths = {**fixed.lengths, str(program.row_axis): count}
        taken = {a for name in (*fixed.arrays, *fixed.solved) for a in program.shapes[name]}
        taken |= {a for name in fixed.duals for a in program.constraints[name].axes or ()}
        taken |= {each.symbol.positions or "" for each in decision_of(program).further}
        for axis in set(program.category_axes.values()) - taken:
            if names := [n for n in arrays if program.category_axes.get(n) == axis]:
                present = np.unique([arrays[name] for name in names])
                arrays |= {name: np.searchsorted(present, arrays[name]) + 1.0 for name in names}
                lengths[axis] = len(present)
        if (matrix := program.matrix) and matrix.name in arrays and len(matrix.axes) > 2:
            shape = [a if isinstance(a, int) else lengths[str(a)] for a in matrix.axes[1:]]
            arrays[matrix.name] = np.reshape(arrays[matrix.name], (count, *shape))
        return replace(fixed, arrays={**fixed.arrays, **arrays}, lengths=lengths)
