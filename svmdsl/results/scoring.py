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
    """Works out a model's `score` statements on any rows."""

    fixed: Inputs
    """All that the scores name, except for the arrays over the rows."""
    read: tuple[str, ...]
    """The arrays over the rows that training was given. New rows must have them too: if a default
    stood in, rows with no queries would pass for one query."""

    @staticmethod
    def of(values: Values, given: Iterable[str]) -> Scorer:
        """Make the scorer for a solve's values. `given` names the data that the solve had."""
        known = replace(values.known, solved=values.variables)
        by_row, needed = score_needs(known.program)
        fixed = narrowed(known, needed, known.evaluator())
        return Scorer(fixed, tuple(sorted(by_row.intersection(given))))

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.fixed.program.all(tree.Score)]

    def on(
        self, decisions: Array, rows: Mapping[str, Any], decide: Callable[[Any], Array]
    ) -> tuple[dict[str, float | None], list[str]]:
        """Return each score on these rows, and a sentence for each that has no value."""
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
        """Add these rows to the fixed inputs. An axis of categories that no fixed array lies on,
        such as that of queries, gets just the categories of these rows."""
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
