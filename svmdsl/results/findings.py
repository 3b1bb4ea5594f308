"""The parts of a result that follow from its variables, each worked out when it is asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning
from svmdsl.errors import SvmError
from svmdsl.kernels import NORMAL
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.band import Edges, edges_of
from svmdsl.results.decisions import Formula, Hyperplane, sample
from svmdsl.results.degenerate import check_planes, constant_for_noise, rounding_on_boundary
from svmdsl.results.feature_space import as_written, without_idle_points
from svmdsl.results.fit import Fit, scored
from svmdsl.results.model_warnings import constant_decision, no_value
from svmdsl.results.named_metrics import with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.scoring import Scorer
from svmdsl.results.solution import Solution
from svmdsl.results.values import plain
from svmdsl.risk.margins import support


@dataclass(frozen=True, eq=False)
class Findings:
    last: Solution
    solutions: Sequence[Solution]
    """The solution of each of the model's problems that was run."""
    model: str
    kernel: str | None
    metrics: tuple[str, ...]

    @cached_property
    def variables(self) -> Mapping[str, Any]:
        with self.last.reading():
            return self.last.values.variables

    @property
    def predictor(self) -> Predictor | None:
        return self._predictor if isinstance(self._predictor, Predictor) else None

    def fit(self, test: Dataset | None) -> Fit | None:
        if (predictor := self.predictor) is None:
            return None
        plane = predictor.affine
        w, b = (plane.weights, plain(plane.offset)) if plane else (None, None)
        if self._points is None:
            return Fit(w, b)
        fit = Fit(
            w,
            b,
            margin=self._margin,
            inverse_norm=lambda: self._inverse_norm,
            constant=lambda: self._constant,
            support=lambda: self._numbered(self._support),
            schema=self.last.data.schema,
            edges=self._edges,
            doubtful=lambda: self._numbered(self._doubtful()),
        )
        return scored(fit, predictor, self.last.inputs.arrays, test, lambda: self._decisions)

    def let_warnings(self) -> tuple[str, ...]:
        if not (self.last.solved and self.variables):
            return ()
        failures = as_written(self.last.values.failures, self.last.inputs.program)
        return tuple(no_value(name, error) for name, error in failures.items())

    def fit_warnings(self, doubts: Sequence[ModelWarning]) -> tuple[str, ...]:
        """`doubts` about the model may explain a constant decision."""
        last, warnings = self.last, self.last.warnings()
        if last.solved and isinstance(self._predictor, SvmError):
            warnings.append(no_value("decision", self._predictor) + "; nothing can be predicted")
        if self.predictor and self._points is not None and self._constant:
            warnings.append(constant_decision(doubts, last.objective, last.status))
        return tuple(warnings)

    @cached_property
    def _points(self) -> Any:
        """The training rows as the decision takes them, or None if the model has no such rows."""
        data, inputs = self.last.data, self.last.inputs
        has_rows = data.row_axis and data.schema.request.matrix
        return points_of(inputs.program, inputs.arrays) if has_rows else None

    @cached_property
    def _shaping(self) -> Sequence[Solution]:
        """The solutions that the decision is made from."""
        several = self.solutions if len(self.solutions) > 1 else []
        return [*filter(_shapes_decision, several)] or [self.last]

    @cached_property
    def _predictor(self) -> Predictor | SvmError | None:
        """The predictor, or why the decision has no value. None if there is no decision yet."""
        inputs, data, program = self.last.inputs, self.last.data, self.last.inputs.program
        if program.decision is None or inputs.stage + 1 < len(program.stages):
            return None
        try:
            with self.last.reading():
                decision, values = self._decision, self.last.values
                lengths = (
                    decision.inputs.lengths if isinstance(decision, Formula) else inputs.lengths
                )
                rounding, scorer = 0.0, None
                if self._points is not None and program.task == "outlier":
                    rounding = rounding_on_boundary(decision, self._points, program)
                    rounding += max((each.accuracy for each in self.last.margins), default=0.0)
                elif self._points is not None and program.task != "regression":
                    flat = constant_for_noise(decision, self._probed, self.last, self._points)
                    decision = flat or decision
                if program.all(tree.Score):
                    scorer = Scorer.of(inputs, values.variables, values.duals, data.arrays)
        except SvmError as error:
            return error.with_traceback(None)
        known = self.model, program, inputs.params, lengths, data.schema, decision, rounding, scorer
        return Predictor(*known, with_unasked(self.metrics, data.schema), kernel=self.kernel)

    @cached_property
    def _decision(self) -> Hyperplane | Formula:
        """The decision, which keeps no training row that has no weight in it."""
        if self._points is not None:
            check_planes(self.last, self._points)
        decision = self.last.values.decision
        assert decision is not None
        if self._points is None or not isinstance(decision, Formula):
            return decision
        decision = without_idle_points(decision, probes := sample(self._points))
        places = reduce(np.union1d, (each.weighted_rows() for each in self._shaping))
        axis = self.last.data.row_axis or ""
        return decision.on_rows(axis, places, probes) if len(places) else decision

    @cached_property
    def _probed(self) -> Array:
        """The decision on a few training rows, which is nearly always enough to show it varies."""
        return self._decision.on(sample(self._points))

    @property
    def _truth(self) -> Array | None:
        return self.last.inputs.arrays.get(self.last.inputs.program.target or "")

    @property
    def _task(self) -> str:
        return self.last.inputs.program.task or ""

    @cached_property
    def _decisions(self) -> Array | None:
        """The decision for each training row. None if some row has none, which its score tells."""
        predictor = self.predictor
        assert predictor is not None
        with suppress(SvmError), self.last.reading():
            known = None if predictor.affine else self.last.training_decisions()
            return predictor.on(self._points) if known is None else predictor.rounded(known)
        return None

    @cached_property
    def _constant(self) -> bool:
        predictor = self.predictor
        assert predictor is not None
        with suppress(SvmError):
            if predictor.decision is self._decision and not self._is_level(
                predictor.rounded(self._probed)
            ):
                return False
        return self._decisions is not None and self._is_level(self._decisions)

    def _is_level(self, decisions: Array) -> bool:
        """Whether these are equal, beside their size and what the model compares them with."""
        spread = np.ptp(decisions, axis=0).max()
        if self._task == "regression":
            return bool(spread == 0)
        size = max(np.abs(decisions).max(), self._shaping[-1].decision_scale())
        return bool(spread <= RELATIVE / 100 * size)

    @cached_property
    def _inverse_norm(self) -> float | None:
        """With a kernel, the normal's length is that in its feature space."""
        # Rows of kernel values are no points, so nothing is a distance among them.
        if (
            self._task != "binary"
            or self._truth is None
            or self.last.data.schema.request.takes_gram
        ):
            return None
        length = (
            np.linalg.norm(self._decision.weights)
            if isinstance(self._decision, Hyperplane)
            else None
        )
        if NORMAL in self.last.inputs.program.symbols:
            length = max(self.variables.get(NORMAL, 0.0), 0.0) ** 0.5
        return 1 / float(length) if length and not self._constant else None

    def _margin(self) -> float | None:
        decisions, truth = self._decisions, self._truth
        if decisions is None or truth is None or self._inverse_norm is None:
            return None
        return float(np.min((truth * decisions)[truth != 0])) * self._inverse_norm

    @cached_property
    def _support(self) -> Array | None:
        found = [places for each in self._shaping if (places := support(each.margins)) is not None]
        return reduce(np.union1d, found) if found else None

    def _edges(self) -> Edges | None:
        task, decisions, truth = self._task, self._decisions, self._truth
        if decisions is None or truth is None or truth.shape != decisions.shape[:1]:
            return None
        is_position = task == "multiclass" and decisions.ndim == 1
        if len(self._shaping) > 1 or is_position or (task != "regression" and self._constant):
            return None
        with self.last.reading():
            return edges_of(self._shaping[0].margins, task, decisions, truth)

    def _doubtful(self) -> Array | None:
        decisions, truth = self._decisions, self._truth
        if decisions is None or truth is None or truth.shape != decisions.shape:
            return None
        unclear = (truth * decisions <= RELATIVE * np.abs(decisions).max()) & (truth != 0)
        return np.flatnonzero(unclear) if self._task == "binary" else None

    def _numbered(self, places: Array | None) -> Array | None:
        return None if places is None else self.last.data.numbered(places)


def _shapes_decision(solution: Solution) -> bool:
    """Whether the decision names one of this problem's variables or duals."""
    program = solution.inputs.program
    stage = program.stages[solution.inputs.stage]
    own = {var.name for var in stage.variables} | {f"dual({c})" for c in stage.constraints}
    return program.decision is not None and not own.isdisjoint(uses(program, program.decision))
