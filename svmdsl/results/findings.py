"""From the solutions of a model's problems to a `Result`, whose parts are worked out when read."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from svmdsl.compiler.solved import points_of
from svmdsl.data import Dataset
from svmdsl.diagnostics import ModelWarning, RootCause
from svmdsl.errors import SvmError
from svmdsl.kernels import NORMAL, squared_norm
from svmdsl.language import tree
from svmdsl.language.uses import decision_uses
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE, ROUNDING
from svmdsl.results.band import Edges, edges_of
from svmdsl.results.conflict import explain_conflict
from svmdsl.results.decisions import Formula, Hyperplane, sample
from svmdsl.results.degenerate import (
    check_planes,
    constant_for_noise,
    rounding_between_classes,
    rounding_on_boundary,
)
from svmdsl.results.fit import Fit, no_value
from svmdsl.results.named_metrics import with_unasked
from svmdsl.results.predictor import Predictor
from svmdsl.results.result import Result, StageResult
from svmdsl.results.scoring import Scorer
from svmdsl.results.solution import Outcome, Solution, plain, total_seconds
from svmdsl.risk.margins import support

ZERO = 1e-9
"""An objective this small is 0, beside the margin of 1 that such models ask for."""


@dataclass(eq=False)
class Findings:
    """The parts of a result, from the solution of each problem that was run. All but the last of
    those are solved."""

    solutions: Sequence[Solution]
    test: Dataset | None
    model: str
    kernel: str | None
    metrics: tuple[str, ...]
    doubts: Sequence[ModelWarning]
    """The warnings about the model, which may explain its result."""

    def __post_init__(self) -> None:
        self.last = last = self.solutions[-1]
        self.program, self.schema = last.inputs.program, last.data.schema
        self.written = self.program.written or self.program
        self.task, self.truth = self.program.task, last.inputs.arrays.get(self.program.target or "")
        self.cause = next((e.message for e in self.doubts if isinstance(e, RootCause)), None)
        self._failure: SvmError | None = None
        """Why the decision has no value. It is set when `_predictor` is first read."""

    def result(self) -> Result:
        """Return the result, whose lazy parts call back to these findings."""
        last, lazy = self.last, self._lazy(fit_warnings=lambda: (*self.last.warnings(),))
        parts = {name: getattr(last, name) for name in Outcome.__dataclass_fields__}
        if last.status == "infeasible":
            found = explain_conflict(last.proof, last.inputs, last.data, self.cause, last.reason)
            parts["conflict"], parts["overlap"], parts["reason"] = found
        if len(self.program.stages) > 1:
            parts |= self._of_stages(parts["reason"])
        if last.has_point and last.status == "unbounded":
            variables = last.read(lambda: self._as_written(last.values.solved))
            parts |= {"variables": variables, "ray": last.ray}
        elif last.has_point:
            lazy = self._lazy(
                variables=lambda: self._as_written(last.values.variables),
                norms=self._norms,
                duals=lambda: last.values.known.duals,
                predictor=lambda: self._predictor,
                fit=self._fit,
                fit_warnings=self._fit_warnings,
                let_warnings=self._let_warnings,
            )
        parts |= {"kernel": self.kernel, "test": self.test, "metrics": self.metrics}
        return Result(self.model, self.written, last.inputs.params, **parts, **lazy)

    def _lazy(self, **parts: Callable[[], Any]) -> dict[str, Any]:
        """Make each of these functions one that a `Lazy` field may call after the solve."""
        return {name: partial(self.last.read, each) for name, each in parts.items()}

    def _of_stages(self, reason: str | None) -> dict[str, Any]:
        """Return the parts of a result that tell of all its problems. `reason` is the last's."""
        solutions, last = self.solutions, self.last
        place = f"problem {len(solutions)} of {len(self.program.stages)}"
        worst = max(each.violation or 0.0 for each in solutions)
        is_local = last.solved and any(each.status == "local" for each in solutions)
        return {
            "status": "local" if is_local else last.status,
            "reason": reason if last.solved else f"{place}: {reason or f'it is {last.status}'}",
            "violation": None if last.violation is None else worst,
            "seconds": total_seconds(solutions),
            "stages": tuple(
                StageResult(s.status, s.objective, s.bound, s.solver) for s in solutions
            ),
        }

    def _as_written(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out the values that a kernel's form in coefficients adds."""
        return {name: value for name, value in named.items() if name in self.written.symbols}

    def _norms(self) -> dict[str, Any]:
        named = self.last.values.variables
        return {
            n: plain(np.sqrt(named[squared_norm(n)])) for n in named if squared_norm(n) in named
        }

    def _let_warnings(self) -> tuple[str, ...]:
        last, symbols = self.last, self.written.symbols
        if not last.solved or all(symbols[let.name].is_known for let in self.written.all(tree.Let)):
            return ()
        failures = last.values.failures if last.values.variables else {}
        return tuple(no_value(name, error) for name, error in self._as_written(failures).items())

    def _fit_warnings(self) -> tuple[str, ...]:
        warnings = self.last.warnings()
        if self._predictor is None and self._failure and self.last.solved:
            warnings.append(no_value("decision", self._failure) + "; nothing can be predicted")
        if self._predictor and self._points is not None and self._constant:
            same = "the decision is the same for every row, so there is no hyperplane and no margin"
            warnings.append(f"{same}: {why}" if (why := self._why_constant()) else same)
        return tuple(warnings)

    def _why_constant(self) -> str | None:
        """Give the likely cause of a decision that is the same for every row."""
        if self.cause:
            return self.cause
        if abs(self.last.objective or 0) <= ZERO and (self.last.violation or 0) <= RELATIVE:
            return "the model is met at no cost without the features"
        if self.last.status == "optimal":
            return "at these parameters, using the features costs more than it gains"
        return None

    def _fit(self) -> Fit | None:
        if self._predictor is None:
            return None
        fit = Fit.of(self._predictor)
        if self._points is None:
            return fit
        lazy = self._lazy(
            margin=self._margin,
            inverse_norm=lambda: self._inverse_norm,
            constant=lambda: self._constant,
            support=self._support,
            edges=self._edges,
            doubtful=self._doubtful,
        )
        decisions = partial(self.last.read, lambda: self._decisions)
        return fit.with_parts(**lazy).scored(
            self._predictor, self.last.inputs.arrays, self.test, decisions
        )

    @cached_property
    def _points(self) -> Any:
        """The training rows as the decision takes them, or None if the model has no such rows."""
        has_rows = self.last.data.row_axis and self.schema.request.matrix
        return points_of(self.program, self.last.inputs.arrays) if has_rows else None

    @cached_property
    def _shaping(self) -> Sequence[Solution]:
        """The solutions whose variables or duals the decision names."""
        needed, found = decision_uses(self.program), []
        for solution, stage in zip(self.solutions, self.program.stages, strict=False):
            own = {var.name for var in stage.variables} | {f"dual({c})" for c in stage.constraints}
            if own & needed:
                found.append(solution)
        return found or [self.last]

    @cached_property
    def _predictor(self) -> Predictor | None:
        """The predictor. None if the decision has no value, or some problem was not reached."""
        last, program, inputs = self.last, self.program, self.last.inputs
        if program.decision is None or len(self.solutions) < len(program.stages):
            return None
        try:
            decision, rounding = self._decision, 0.0
            if self._points is not None and self.task == "outlier":
                rounding = rounding_on_boundary(decision, last, self._points)
            elif self._points is not None and self.task != "regression" and not self._varies:
                level = constant_for_noise(decision, self._probed, last, self._points)
                decision = level or decision
            if self._points is not None and self.task in ("binary", "multilabel"):
                rounding = rounding_between_classes(self._probed)
            elif self._points is not None and self.task == "multiclass" and self._probed.ndim > 1:
                rounding = rounding_between_classes(np.abs(self._probed).max(axis=1))
            scorer = Scorer.of(last.values, last.data.arrays) if program.all(tree.Score) else None
        except SvmError as error:
            self._failure = error.with_traceback(None)
            return None
        known = self.model, program, inputs.params, inputs.lengths, self.schema, decision, rounding
        metrics = with_unasked(self.metrics, self.schema)
        return Predictor(*known, scorer, metrics, kernel=self.kernel)

    @cached_property
    def _decision(self) -> Hyperplane | Formula:
        """The decision, which keeps no training row that has no weight in it."""
        values, points = self.last.values, self._points
        if points is not None:
            check_planes(self.last, points)
            if isinstance(values.decision, Formula):
                return values.decision.pruned(values.for_decision.solved, sample(points))
        return values.decision

    @cached_property
    def _probed(self) -> Array:
        """The decision on a few training rows, which nearly always show that it varies."""
        return self._decision.on(sample(self._points))

    @cached_property
    def _varies(self) -> bool:
        """Whether the decision is known to vary, so that it needs no test for noise."""
        return self.last.solved and self.last.plainly_varies()

    @cached_property
    def _decisions(self) -> Array | None:
        """The decision for each training row. None if some row has none; the scores say why."""
        predictor = cast(Predictor, self._predictor)
        with suppress(SvmError):
            if self.last.grams and self.last.data.features and not predictor.affine:
                # Asked for whole and unpruned, the kernel finds the certificate's own product.
                formula = cast(Formula, self.last.values.decision)
                return predictor.rounded(formula.on(self._points, whole=True))
            return predictor.on(self._points)
        return None

    @cached_property
    def _constant(self) -> bool:
        """Whether the decision is the same for every training row. A few rows may disprove it."""
        predictor = cast(Predictor, self._predictor)
        if self._varies:
            return False
        with suppress(SvmError):
            is_kept = predictor.decision is self._decision
            if is_kept and not self._is_level(predictor.rounded(self._probed)):
                return False
        return self._decisions is not None and self._is_level(self._decisions)

    def _is_level(self, decisions: Array) -> bool:
        """Whether the decisions are equal, beside their size and what they are compared with."""
        spread = np.ptp(decisions, axis=0).max()
        if self.task == "regression":
            return bool(spread == 0)
        size = max(np.abs(decisions).max(), self._shaping[-1].decision_scale())
        return bool(spread <= RELATIVE / 100 * size)

    @cached_property
    def _inverse_norm(self) -> float | None:
        """1/‖w‖, with the norm taken in the kernel's feature space if there is one. A model that
        is given a Gram matrix has none, since that matrix's rows are not points."""
        if self.task != "binary" or self.truth is None or self.schema.request.takes_gram:
            return None
        length = 0.0
        if NORMAL in self.program.symbols:
            length = max(self.last.values.variables.get(NORMAL, 0.0), 0.0) ** 0.5
        elif isinstance(self._decision, Hyperplane):
            length = float(np.linalg.norm(self._decision.weights))
        return 1 / length if length and not self._constant else None

    def _margin(self) -> float | None:
        """Return the worst signed distance of a labelled training row from the boundary."""
        decisions, truth = self._decisions, self.truth
        if decisions is None or truth is None or self._inverse_norm is None:
            return None
        least = float(np.min((truth * decisions)[truth != 0]))
        return least * self._inverse_norm if abs(least) > ROUNDING * abs(decisions).mean() else 0.0

    def _support(self) -> Array | None:
        rows = support([margin for each in self._shaping for margin in each.margins])
        return None if rows is None else self.last.data.numbered(rows)

    def _edges(self) -> Edges | None:
        """Find the margin lines, if a single problem shapes a decision that varies."""
        task, decisions, truth = self.task or "", self._decisions, self.truth
        if decisions is None or truth is None or truth.shape != decisions.shape[:1]:
            return None
        is_position = task == "multiclass" and decisions.ndim == 1
        if len(self._shaping) > 1 or is_position or (task != "regression" and self._constant):
            return None
        margins, weights = self._shaping[0].margins, self._shaping[0].data.weights
        if (found := edges_of(margins, task, decisions, truth)) or weights is None:
            return found
        # In a dual, each row's score has its weight as a factor.
        plain = [replace(e, scores=e.scores / weights[e.rows[0]]) for e in margins if e.rows]
        return edges_of(plain, task, decisions, truth)

    def _doubtful(self) -> Array | None:
        """Number the training rows that are not clearly on their own class's side."""
        decisions, truth = self._decisions, self.truth
        if decisions is None or truth is None or truth.shape != decisions.shape:
            return None
        unclear = (truth * decisions <= RELATIVE * np.abs(decisions).max()) & (truth != 0)
        return self.last.data.numbered(np.flatnonzero(unclear)) if self.task == "binary" else None
