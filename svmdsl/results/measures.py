"""Working out the figures of a `Fit` from a predictor and its training rows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.kernels import NORMAL
from svmdsl.problem import Array
from svmdsl.problem.tolerances import RELATIVE
from svmdsl.results.decisions import sample
from svmdsl.results.edges import Edges, Scored
from svmdsl.results.fit import Fit, scored
from svmdsl.results.predictor import Predictor
from svmdsl.results.solution import Solution
from svmdsl.results.values import plain


@dataclass(frozen=True, eq=False)
class Measures:
    predictor: Predictor
    shaping: Sequence[Solution]
    """The solutions that the decision is made from. There are none if the model has no rows."""
    last: Solution

    def fit(self, test: Dataset | None) -> Fit:
        plane, schema = self.predictor.affine, self.last.data.schema
        w, b = (plane.weights, plain(plane.offset)) if plane else (None, None)
        if not self.shaping or schema.request.matrix is None:
            return Fit(w, b)
        fit = Fit(
            w,
            b,
            margin=self._margin,
            inverse_norm=lambda: self._inverse_norm,
            constant=lambda: self._constant,
            support=lambda: self._numbered(self._support),
            schema=schema,
            edges=self._edges,
            doubtful=lambda: self._numbered(self._doubtful()),
        )
        return scored(fit, self.predictor, self.last.inputs.arrays, test, lambda: self._decisions)

    @cached_property
    def _points(self) -> Any:
        return self.predictor.points(self.last.inputs.arrays)

    @property
    def _truth(self) -> Array | None:
        return self.last.inputs.arrays.get(self.predictor.program.target or "")

    @cached_property
    def _decisions(self) -> Array | None:
        """The decision for each training row. None if some row has none, which its score tells."""
        with suppress(SvmError), self.last.reading():
            predictor = self.predictor
            known = None if predictor.affine else self.last.training_decisions()
            return predictor.on(self._points) if known is None else predictor.rounded(known)
        return None

    @cached_property
    def _constant(self) -> bool:
        """A few rows are nearly always enough to show that the decision varies."""
        with suppress(SvmError):
            if not self._is_level(self.predictor.on(sample(self._points))):
                return False
        return self._decisions is not None and self._is_level(self._decisions)

    def _is_level(self, decisions: Array) -> bool:
        """Whether these are equal, beside their size and what the model compares them with."""
        spread = np.ptp(decisions, axis=0).max()
        if self.predictor.task == "regression":
            return bool(spread == 0)
        size = max(np.abs(decisions).max(), self.shaping[-1].decision_scale())
        return bool(spread <= RELATIVE / 100 * size)

    @cached_property
    def _inverse_norm(self) -> float | None:
        """With a kernel, the normal's length is that in its feature space."""
        predictor, request = self.predictor, self.last.data.schema.request
        # Rows of kernel values are no points, so nothing is a distance among them.
        if predictor.task != "binary" or self._truth is None or request.takes_gram:
            return None
        length = np.linalg.norm(predictor.affine.weights) if predictor.affine else None
        if NORMAL in predictor.program.symbols:
            with self.last.reading():
                length = max(self.last.values.variables.get(NORMAL, 0.0), 0.0) ** 0.5
        return 1 / float(length) if length and not self._constant else None

    def _margin(self) -> float | None:
        decisions, truth = self._decisions, self._truth
        if decisions is None or truth is None or self._inverse_norm is None:
            return None
        return float(np.min((truth * decisions)[truth != 0])) * self._inverse_norm

    @cached_property
    def _support(self) -> Array | None:
        found = [places for each in self.shaping if (places := each.support()) is not None]
        return reduce(np.union1d, found) if found else None

    def _edges(self) -> Edges | None:
        task, decisions, truth = self.predictor.task, self._decisions, self._truth
        if decisions is None or truth is None or truth.shape != decisions.shape[:1]:
            return None
        is_position = task == "multiclass" and decisions.ndim == 1
        if len(self.shaping) > 1 or is_position or (task != "regression" and self._constant):
            return None
        with self.last.reading():
            return self.shaping[0].edges(Scored(task, decisions, truth), self._support)

    def _doubtful(self) -> Array | None:
        decisions, truth = self._decisions, self._truth
        if decisions is None or truth is None or truth.shape != decisions.shape:
            return None
        unclear = (truth * decisions <= RELATIVE * np.abs(decisions).max()) & (truth != 0)
        return np.flatnonzero(unclear) if self.predictor.task == "binary" else None

    def _numbered(self, places: Array | None) -> Array | None:
        return None if places is None else self.last.data.numbered(places)
