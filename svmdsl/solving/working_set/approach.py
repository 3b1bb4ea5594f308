"""Getting near the optimum with few passes over the data.

Most Newton steps are taken on samples, each an eighth of the next. A sample's optimum is near
enough that, on the next, only the groups near a kink can change pieces, so only they are used.
"""

from __future__ import annotations

import math

import numpy as np

from svmdsl import progress
from svmdsl.problem import Array, Flat, Point, flatten
from svmdsl.solving.threads import threads_for
from svmdsl.solving.working_set.families import Split, leads, nearest
from svmdsl.solving.working_set.reduction import Fold, top_piece
from svmdsl.solving.working_set.smoothing import Loss, descend

GROWTH = 8
PASSES = 4


def approach(split: Split, x: Point, duals: Point | None, deadline: float) -> list[Array]:
    """Each family's needs at a better point for the shared variables than x."""
    flat = flatten(split.rest)
    y = np.zeros(len(flat.constant)) if duals is None else flat.join_duals(duals)
    return _improved(split, flat, flat.join_point(x), y, deadline, True)[2]


def _improved(
    split: Split, flat: Flat, u: Array, y: Array, deadline: float, last: bool
) -> tuple[Array, Array, list[Array]]:
    families, bands = split.families, [split.band(family) for family in split.families]
    shared = split.shared
    smallest = min(family.size for family in families) // GROWTH
    if coarser := smallest >= max(2500, 40 * shared):
        sample = split.sample(family.size // GROWTH for family in families)
        u, y, _ = _improved(sample, flat, u, y, deadline, False)
    progress.report(f"nearing the optimum on {sum(family.size for family in families):,} rows")
    needs = [family.needs(flat.point(u)) for family in families]
    for attempt in range(PASSES):
        folds: list[Fold | None] = [None] * len(families)
        losses = []
        for place, (family, band, table) in enumerate(zip(families, bands, needs, strict=True)):
            feeling = family.size / (12 if coarser else 4)
            if coarser and smallest >= 200 * shared and not family.squared and attempt < PASSES - 1:
                count = family.size * min(8 * math.sqrt(shared / smallest), 1) / 3 * 2**attempt
                folds[place] = Fold.of(family, nearest(leads(table), int(count)), table)
                feeling = count / 4 if not attempt else band
            losses.append(
                Loss(family, flat, table, band // (3 if last else 1), feeling, folds[place])
            )
        with threads_for(max(loss.family.size for loss in losses) * split.rest.width):
            u, y = descend(flat, losses, u, y, deadline)
        if not any(folds):
            return u, y, [loss.needs for loss in losses]
        needs = [family.needs(flat.point(u)) for family in families]
        if all(
            _strays(fold, table) <= band / 30
            for fold, table, band in zip(folds, needs, bands, strict=True)
        ):
            break
    return u, y, needs


def _strays(fold: Fold | None, needs: Array) -> int:
    """How many folded groups have changed pieces after all."""
    return (
        0
        if fold is None
        else int(np.count_nonzero((top_piece(needs)[0] != fold.top) & (fold.mix > 0)))
    )
