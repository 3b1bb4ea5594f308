"""Several fits of one model as one decision, with a column for each."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.direct import Expansion, Indirect, expanded_on
from svmdsl.compiler.evaluator import Evaluator
from svmdsl.compiler.known import Leaf
from svmdsl.compiler.labels import Label
from svmdsl.compiler.solved import decide
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language.uses import decision_uses
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.results.decisions import (
    DecisionFunction,
    Formula,
    Hyperplane,
    alike,
    decision_of,
    feature_spaces,
    shapes_of,
)
from svmdsl.shifted import stack_rows, unshifted

WEIGHTS = 1 << 23
"""Fits are evaluated together until their weights, made dense, number this many."""


@dataclass(frozen=True, eq=False)
class Separate:
    """The decisions of fits that can share nothing."""

    each: tuple[DecisionFunction, ...]

    def on(self, points: Any) -> Array:
        return np.column_stack([each.on(points) for each in self.each])


@dataclass(frozen=True, eq=False)
class Stacked:
    """One formula for all the fits, which holds each training row once, along `axis`.

    The arrays that are named in `own` have a first axis for the fit. A vector over the rows is
    then a sparse matrix, with 0 for a row that the fit lacks.
    """

    formula: Formula
    axis: str | None
    own: frozenset[str]
    count: int

    def on(self, points: Any) -> Array:
        rows = self.formula.inputs.lengths.get(self.axis or "", 1)
        return np.hstack([self.of_fits(fits, points) for fits in chunks(self.count, rows, WEIGHTS)])

    def of_fits(self, fits: slice, points: Any) -> Array:
        """Return some fits' decisions. The compiler takes the fit as one more loop, so each kernel
        value is worked out once."""
        own = {name: each[fits] for name, each in self.formula.named.items() if name in self.own}
        own = {name: a.toarray("F") if sparse.issparse(a) else a for name, a in own.items()}
        with suppress(Indirect):
            named = self.formula.inputs.named | {name: each.T for name, each in own.items()}
            if (found := expanded_on(self.formula.inputs.program, named, points)).ndim == 2:
                return found
        first = self.formula.changed({name: each[0] for name, each in own.items()}).inputs
        evaluator, fit = first.evaluator(), Label(fits.stop - fits.start)
        supply_stacked(evaluator, first.duals, own, fit)
        return decide(evaluator, decision_of(first.program), points, whole=True, also=(fit,))


def supply_stacked(
    evaluator: Evaluator, duals: Iterable[str], own: Mapping[str, Array], fit: Label
) -> None:
    """Give the evaluator the arrays that differ between fits, with `fit` along their first axis.
    `duals` names the constraints whose duals may be among them."""
    constraints = {f"dual({name})": name for name in duals}
    for name, array in own.items():
        known = evaluator.duals if name in constraints else evaluator.values
        key = constraints.get(name, name)
        axes = (known[key] if name in constraints else evaluator.named(name)).axes
        known[key] = Value.of(Leaf(array, (fit, *axes)), axes)


def side_by_side(
    decisions: Sequence[DecisionFunction], kinds: Array, probes: Any
) -> DecisionFunction:
    """Join the fits' decisions into one that has a column for each.

    `kinds` has a row for each fit, which marks that fit's classes. The fits do not share their
    training rows if that changes a decision at the probes, as it does in a mean over the rows.
    """
    planes = [each for each in decisions if isinstance(each, Hyperplane)]
    if len(planes) == len(decisions):
        weights, offsets = [each.weights for each in planes], [each.offset for each in planes]
        return Hyperplane(np.array(weights), np.array(offsets))
    formulas = [each for each in decisions if isinstance(each, Formula)]
    if len(formulas) == len(decisions) and (stacked := _stacked(formulas, kinds)):
        if (found := stacked.formula.inputs.program.once(Expansion.of)) and found.name:
            return stacked
        with suppress(SvmError):
            together = stacked.on(probes)
            sizes = [each.inputs.lengths.get(stacked.axis or "", 0) for each in formulas]
            tried = {0, len(formulas) - 1, int(np.argmin(sizes))}
            if all(alike(formulas[k].on(probes), together[:, k]) for k in tried):
                return stacked
    return Separate(tuple(decisions))


def _stacked(formulas: Sequence[Formula], kinds: Array) -> Stacked | None:
    """Stack the formulas. None unless they have the same parameters, and their arrays differ in
    shape only along one axis of rows, which comes first."""
    first, each = formulas[0].inputs, [formula.named for formula in formulas]
    program, lengths = first.program, {}
    shapes = {name: axes for name, axes in program.once(shapes_of).items() if name in each[0]}
    of_rows = {program.row_axis, *feature_spaces(program)}
    axis, *more = {str(a) for axes in shapes.values() for a in axes if a in of_rows} or [None]
    params = decision_uses(program, first.solved) & first.params.keys()
    if more or any(axis in axes[1:] for axes in shapes.values()):
        return None
    if any(f.inputs.params[name] != first.params[name] for f in formulas for name in params):
        return None
    found = {name: [fit[name] for fit in each] for name in shapes}
    own: dict[str, Any] = {}
    for name, arrays in found.items():
        if axis not in shapes[name] and any(array is not arrays[0] for array in arrays):
            if any(sparse.issparse(a) or np.shape(a) != np.shape(arrays[0]) for a in arrays):
                return None
            own[name] = np.array(arrays)
    pooled = {n: stack_rows(found[n]) for n, axes in shapes.items() if axis in axes and axes[1:]}
    if axis:
        sizes = [formula.inputs.lengths[axis] for formula in formulas]
        places, firsts = _pool(list(pooled.values()), sizes, kinds)
        pooled = {name: rows[firsts] for name, rows in pooled.items()}
        lengths[axis], starts = len(firsts), np.cumsum([0, *sizes])
        for name in (name for name, axes in shapes.items() if axes == (axis,)):
            entries = np.concatenate(found[name]), places.copy(), starts
            own[name] = sparse.csr_array(entries, shape=(len(each), len(firsts)))
    return Stacked(formulas[0].changed(pooled | own, lengths), axis, frozenset(own), len(each))


def _pool(matrices: Sequence[Any], sizes: Sequence[int], kinds: Array) -> tuple[Array, Array]:
    """Pool the fits' rows, which lie end to end in each matrix.

    Return each row's place in the pool, and the first row at each place. Equal rows of different
    fits share a place. The rows of a class are put together, so that a block of the pool has
    weight in few fits.
    """
    fits = np.repeat(np.arange(len(sizes)), sizes)
    known: dict[tuple[bytes, ...], int] = {}
    keys = zip(*map(_contents, matrices), strict=True) if matrices else [()] * len(fits)
    same = np.array([known.setdefault(key, len(known)) for key in keys])
    # Equal rows of one fit are told apart by how many such rows come before them.
    order = np.argsort(marks := fits * len(known) + same, kind="stable")
    same[order] += len(known) * (np.arange(len(fits)) - marks[order].searchsorted(marks[order]))
    _, firsts, places = np.unique(same, return_index=True, return_inverse=True)
    uses = [np.bincount(places, kind[fits]) for kind in kinds.T]
    order = np.argsort(np.argmax(uses, axis=0), kind="stable")
    return np.argsort(order)[places], firsts[order]


def _contents(rows: Any) -> list[bytes]:
    """Return a key for each row, which equal rows share."""
    (rows,), _ = unshifted(rows)
    if not sparse.issparse(rows):
        flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
        return flat.view(f"V{flat[0].nbytes}")[:, 0].tolist()
    spans = map(slice, rows.indptr, rows.indptr[1:])
    return [rows.indices[span].tobytes() + rows.data[span].tobytes() for span in spans]
