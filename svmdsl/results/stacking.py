"""Several fits of one model as one decision, with a column for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.known import Leaf
from svmdsl.compiler.labels import Label
from svmdsl.compiler.solved import decide, solved_evaluator
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.problem.operators import chunks
from svmdsl.results.decisions import DecisionFunction, Formula, Hyperplane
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
        """The compiler takes the fit as one more loop, so each kernel value is worked out once."""
        arrays, program = named_arrays(self.formula), self.formula.inputs.program
        own, lengths = {name: arrays[name][fits] for name in self.own}, self.formula.inputs.lengths
        if self.axis and (by_row := [each for each in own.values() if sparse.issparse(each)]):
            used = np.unique(np.concatenate([each.indices for each in by_row]))
            if 0 < len(used) < lengths[self.axis]:
                shapes, lengths = _shapes(program), {**lengths, self.axis: len(used)}
                pooled = (n for n in arrays.keys() - own if shapes[n][:1] == (self.axis,))
                arrays |= {name: arrays[name][used] for name in pooled}
                own |= {name: a[:, used] for name, a in own.items() if sparse.issparse(a)}
        own = {name: a.toarray("F") if sparse.issparse(a) else a for name, a in own.items()}
        first = _with(self.formula, arrays | {name: a[0] for name, a in own.items()}, lengths)
        evaluator = solved_evaluator(first.inputs, first.values, first.duals)
        fit = Label(fits.stop - fits.start)
        constraints = {_dual(name): name for name in first.duals}
        for name, array in own.items():
            known = evaluator.duals if name in constraints else evaluator.values
            key = constraints.get(name, name)
            known[key] = Value.of(Leaf(array, (fit, *known[key].axes)), known[key].axes)
        assert program.decision is not None
        return decide(evaluator, program.decision, points, whole=True, also=(fit,))


def side_by_side(
    decisions: Sequence[DecisionFunction], kinds: Array, probes: Any
) -> Hyperplane | Stacked | Separate:
    """`kinds` has a row for each fit, which marks the classes in it. Rows are shared only if that
    changes nothing at the probes, as it would in a mean over the rows."""
    planes = [each for each in decisions if isinstance(each, Hyperplane)]
    if len(planes) == len(decisions):
        return Hyperplane(
            np.array([p.weights for p in planes]), np.array([p.offset for p in planes])
        )
    formulas = [each for each in decisions if isinstance(each, Formula)]
    if len(formulas) == len(decisions) and (stacked := _stacked(formulas, kinds)):
        with suppress(SvmError):
            together = stacked.on(probes)
            sizes = [each.inputs.lengths.get(stacked.axis or "", 0) for each in formulas]
            tried = {0, len(formulas) - 1, int(np.argmin(sizes))}
            if all(_alike(together[:, k], formulas[k].on(probes)) for k in tried):
                return stacked
    return Separate(tuple(decisions))


def _dual(constraint: str) -> str:
    """The name of a constraint's dual among a formula's arrays, which no variable can have."""
    return f"dual({constraint})"


def named_arrays(formula: Formula) -> dict[str, Any]:
    duals = {_dual(name): each for name, each in formula.duals.items()}
    return {**formula.inputs.arrays, **formula.values, **duals}


def _with(formula: Formula, arrays: Mapping[str, Any], lengths: Mapping[str, int]) -> Formula:
    data = {name: arrays[name] for name in formula.inputs.arrays}
    return Formula(
        replace(formula.inputs, arrays=data, lengths=lengths),
        {name: arrays[name] for name in formula.values},
        {name: arrays[_dual(name)] for name in formula.duals},
    )


def _shapes(program: Program) -> dict[str, tuple[tree.Axis, ...]]:
    duals = {_dual(name): each.axes or () for name, each in program.constraints.items()}
    return {**program.shapes, **duals}


def _alike(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() <= 1e-9 * np.abs(second).max())


def _stacked(formulas: Sequence[Formula], kinds: Array) -> Stacked | None:
    first, each = formulas[0], [named_arrays(formula) for formula in formulas]
    program, lengths = first.inputs.program, dict(first.inputs.lengths)
    assert program.decision is not None
    shapes = {name: axes for name, axes in _shapes(program).items() if name in each[0]}
    spaces = {kernel.name for kernel in (program.written or program).all(tree.Kernel)}
    axis, *more = {a for s in shapes.values() for a in s} & {program.row_axis, *spaces} or [None]
    params = uses(program, program.decision, given=first.values) & first.inputs.params.keys()
    if more or any(axis in axes[1:] for axes in shapes.values()):
        return None
    if any(f.inputs.params[name] != first.inputs.params[name] for f in formulas for name in params):
        return None
    arrays, own = {}, set()
    for name in (name for name, axes in shapes.items() if axis not in axes):
        found = [fit[name] for fit in each]
        if all(array is found[0] for array in found):
            arrays[name] = found[0]
        elif any(sparse.issparse(a) or np.shape(a) != np.shape(found[0]) for a in found):
            return None
        else:
            arrays[name] = np.array(found)
            own.add(name)
    if isinstance(axis, str):
        matrices = [name for name, axes in shapes.items() if axis in axes and axes[1:]]
        sizes = [formula.inputs.lengths[axis] for formula in formulas]
        pooled = {name: stack_rows([fit[name] for fit in each]) for name in matrices}
        places, firsts = _pool(list(pooled.values()), sizes, kinds)
        arrays |= {name: rows[firsts] for name, rows in pooled.items()}
        lengths[axis], starts = len(firsts), np.cumsum([0, *sizes])
        for name in (name for name, axes in shapes.items() if axes == (axis,)):
            entries = np.concatenate([fit[name] for fit in each]), places.copy(), starts
            arrays[name] = sparse.csr_array(entries, shape=(len(each), len(firsts)))
            own.add(name)
    name_of_axis = axis if isinstance(axis, str) else None
    return Stacked(_with(first, arrays, lengths), name_of_axis, frozenset(own), len(each))


def _pool(matrices: Sequence[Any], sizes: Sequence[int], kinds: Array) -> tuple[Array, Array]:
    """Pool the fits' rows, end to end. It gives each row's place, and a row for each place.

    Equal rows of different fits are one. Rows of a class come together, so that a block of them has
    weight in few fits."""
    fits = np.repeat(np.arange(len(sizes)), sizes)
    seen: Counter[tuple[Any, ...]] = Counter()
    known: dict[tuple[Any, ...], int] = {}
    found = []
    for key in zip(fits.tolist(), *map(_contents, matrices), strict=True):
        seen[key] += 1
        found.append(known.setdefault((seen[key], key[1:]), len(known)))
    places = np.array(found)
    uses = sparse.csr_array((np.ones(len(fits)), (places, fits)), shape=(len(known), len(sizes)))
    order = np.argsort((uses @ kinds).argmax(axis=1), kind="stable")
    return np.argsort(order)[places], np.unique(places, return_index=True)[1][order]


def _contents(rows: Any) -> list[bytes]:
    (rows,), _ = unshifted(rows)
    if not sparse.issparse(rows):
        return [row.tobytes() for row in rows]
    spans = map(slice, rows.indptr, rows.indptr[1:])
    return [rows.indices[span].tobytes() + rows.data[span].tobytes() for span in spans]
