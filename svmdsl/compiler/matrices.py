"""Matrices of blocks, the test that a matrix is symmetric, and functions of whole known arrays."""

import math

import numpy as np

from svmdsl.atoms import Atom
from svmdsl.compiler.helpers import Helpers
from svmdsl.compiler.known import WINDOW, Leaf, windows
from svmdsl.compiler.labels import Label, Labels, common_label, shape_of, union, volume
from svmdsl.compiler.lowering import lower
from svmdsl.compiler.rearranging import joined
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError
from svmdsl.problem import Array, Expression
from svmdsl.problem.limits import reserve

SKEW = 1e-10
"""An entry may differ from its mirror image by this share of the matrix's largest, as rounding can
make it do."""


def blocks(*items: Value) -> Value:
    """Return the square matrix that has these blocks, row by row."""
    count = math.isqrt(len(items))
    cells = {divmod(place, count): item for place, item in enumerate(items)}
    wide = {side for at, item in cells.items() if len(item.axes) > 1 for side in at}
    uses: list[Labels] = [() if side in wide else (Label(1),) for side in range(count)]
    for at, item in cells.items():
        for side, label in zip((e for e in at if e in wide), item.axes, strict=False):
            uses[side] += (label,)
    down, across = ([common_label(each) for each in uses] for _ in range(2))
    rows, whole = [], Label(sum(shape_of(across)))
    for r in range(count):
        parts = []
        for c in range(count):
            own = (down[r],) * (r in wide) + (across[c],) * (c in wide)
            parts.append(Value((across[c], down[r]), cells[r, c].over(own).terms))
        rows.append(Value((down[r], whole), joined(parts).over((whole, down[r])).terms))
    return joined(rows)


def symmetric(matrix: Value, loops: Labels, helpers: Helpers, user: str) -> Expression:
    """Return a square matrix's entries for each value of the loops, or refuse it unless it is
    affine and symmetric at every value of the unknowns. The message says that `user` needs that."""
    side = common_label(matrix.axes).size
    body = lower(matrix, loops + matrix.axes).simplified()
    for name, meaning in reversed(helpers.stand_ins.items()):
        body = body.substituted({name: meaning})
    if body.products or any(map(helpers.has, body.names)):
        fix = "give the curved part a var of its own, or write it with blocks as a Schur complement"
        raise SvmError(f"{user} needs a matrix that is linear in the unknowns", help=fix)
    shape, random = (volume(loops), side, side), np.random.default_rng(0)
    probes = [body.constant]
    for name, block in body.linear.items():
        point = random.uniform(1, 2, block.shape[1])
        if name in helpers.symmetric:
            point = point + point.reshape(math.isqrt(len(point)), -1).T.ravel()
        probes.append(block.dot(point))
    if not all(_is_symmetric(each.reshape(shape)) for each in probes):
        fix = "declare an unknown one as in var P[d, d] symmetric, or write (A + A.T) / 2"
        raise SvmError(f"{user} needs a symmetric matrix, and this is not one", help=fix)
    return (body + body.take(np.arange(body.size).reshape(shape).mT.ravel())).scaled(0.5)


def _is_symmetric(matrices: Array) -> bool:
    """Whether each of these matrices equals its transpose, but for rounding. An entry that is not
    finite is left for a later check."""
    largest = abs(matrices).max(axis=(1, 2), keepdims=True, initial=0)
    return not np.any(abs(matrices - matrices.mT) > SKEW * largest)


def of_whole(atom: Atom, array: Value, *numbers: Value) -> Value:
    """Compute the atom on a known vector or matrix, for a few values of the enclosing loops at a
    time. So a vector for each row, such as its distances to the others, is never held for all."""
    if len(array.axes) == 2:
        common_label(array.axes)
    loops = union(array.loops, *(each.loops for each in numbers))
    axes = () if atom.reduces else array.axes
    reserve(max(volume(loops + axes), volume(array.axes)))
    result = np.empty(shape_of(loops + axes))
    for window in windows(loops, max(1, WINDOW // max(1, volume(array.axes)))):
        place = tuple(window[label] for label in loops)
        size = tuple(cut.stop - cut.start for cut in place)
        parts = (
            np.broadcast_to(each.known.in_window(loops + each.axes, window), size + each.shape)
            for each in (array, *numbers)
        )
        result[place] = atom.value(*parts)
    if np.isnan(result).any():
        raise SvmError(atom.undefined)
    return Value.of(Leaf(result, loops + axes), axes)
