"""What a user should know about a model's kernel, from a few of its rows."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.whitening import as_gram
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.problem import Answer, Problem
from svmdsl.problem.operators import Gram

SAMPLE = 32
"""How many rows are compared with all the others."""

FAINT = 1e-3
"""A fit can hardly use kernel values, or differences of them, below this share of the diagonal."""

LEAST_ROWS = 10
"""Fewer rows than this say nothing about a kernel's width."""

NARROW = (
    "the kernel is nearly the identity matrix, so the fit memorises its rows and says little of "
    "new ones: widen it with a smaller gamma, or standardize the data"
)
WIDE = (
    "the kernel is nearly the same for every pair of rows, so the fit can hardly tell them apart: "
    "narrow it with a larger gamma, or standardize the data"
)

_WIDTHS: WeakKeyDictionary[Gram, str | None] = WeakKeyDictionary()
"""The warning for each kernel, which is kept since the fits of a sweep share their kernel."""


def width_warnings(grams: Sequence[Gram]) -> list[str]:
    """Warn if all the kernels are too narrow, or all too wide. In a mix of widths, some may be."""
    _WIDTHS.update({g: _width(g) for g in set(grams) if not (g.is_linear or g in _WIDTHS)})
    widths = {_WIDTHS[gram] for gram in grams if not gram.is_linear}
    return list(filter(None, widths)) if len(widths) == 1 else []


def landmark_grams(inputs: Inputs) -> list[Gram]:
    """List the matrix of each kernel that has landmarks, on those."""
    kernels = (inputs.evaluator().known(e.kernel) for e in inputs.program.all(tree.Whitening))
    return list(filter(None, map(as_gram, kernels)))


def kernel_warnings(problem: Problem, answer: Answer) -> list[str]:
    """Warn of a compiled problem's kernels: their width, and any that is not semidefinite."""
    grams = [gram.squared for gram in problem.grams if gram.shape[0] == gram.shape[1]]
    warnings = width_warnings(grams)
    if answer.bound_source != "checked":
        products = (each for e in problem.expressions() for each in e.products)
        forms = (g for p in products if not p.is_squares for g in (*p.left.grams, *p.right.grams))
        with suppress(SvmError):
            if found := next((g for g in forms if g in grams and not g.is_semidefinite), None):
                warnings.append(
                    f"the kernel{f' ({found.span})' if found.span else ''} is not semidefinite on "
                    "these rows, so the model is not convex and no bound on it can be checked"
                )
    return warnings


def _width(gram: Gram) -> str | None:
    """Return `WIDE` or `NARROW` if either is true of the kernel."""
    if gram.shape[0] < LEAST_ROWS or not gram.is_symmetric or not np.all(gram.diagonal > 0):
        return None
    rows = np.arange(0, gram.shape[0], 1 + gram.shape[0] // SAMPLE)
    tile = gram.tile(rows, slice(None))
    if np.ptp(tile) < FAINT * tile.max():
        return WIDE
    tile[np.arange(len(rows)), rows] = 0
    nearest = np.maximum(tile.max(axis=1), -tile.min(axis=1)) / gram.diagonal[rows]
    return NARROW if np.median(nearest) < FAINT else None
