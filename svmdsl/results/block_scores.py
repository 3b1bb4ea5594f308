"""Scoring a predictor on rows that come a block at a time.

Accuracy, the confusion matrix, the root mean square error and R² add up over blocks. Any other
metric is worked out from a list of all the rows' decisions, if the memory allows one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svmdsl.data import Dataset
from svmdsl.data.scaling import pooled
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.language.walk import unindexed, walk
from svmdsl.problem import Array
from svmdsl.results.metrics import Scores
from svmdsl.results.named_metrics import COUNTED, counted, needs_probabilities

if TYPE_CHECKING:
    from svmdsl.results.predictor import Predictor

UNLISTED = "it needs the decisions of all the rows at once, which takes more --memory"


class Scored(NamedTuple):
    """What some blocks add to a predictor's scores. Each list has an entry for each block."""

    scores: list[Scores]
    moments: list[tuple[float, float]]
    """The mean and the variance of a regression's target."""
    listed: list[dict[Any, Array]]
    """The arrays over the rows but for the features, the decisions by the key None, and any
    probabilities by the key True."""

    @staticmethod
    def of(
        predictor: Predictor, decisions: Array, rows: Mapping[str, Any], may_list: bool
    ) -> Scored:
        request, listed = predictor.schema.request, []
        found = replace(predictor, scorer=None, metrics=()).scores(decisions, rows)[0]
        truth = rows[request.target or ""] if found.rmse is not None else np.zeros(1)
        may_list &= not predictor.program.once(_scores_read_features)
        if may_list and (predictor.scorer or {*predictor.metrics} - {*COUNTED}):
            others = {*request.shared, request.matrix and request.matrix.name}
            own: dict[Any, Array] = {name: rows[name] for name in rows.keys() - others}
            if predictor.calibration and needs_probabilities(predictor.metrics):
                own[True] = predictor.probabilities(predictor.points(rows))
            listed = [{**own, None: decisions}]
        return Scored([found], [(truth.mean(), truth.var())], listed)

    def combined(self, predictor: Predictor) -> tuple[Scores, tuple[str, ...]]:
        """Return the scores on all the rows, and a sentence for each that has no value."""
        if self.listed:
            rows = {key: np.concatenate([e[key] for e in self.listed]) for key in self.listed[0]}
            decisions, chances = rows.pop(None), rows.pop(True, None)
            if matrix := predictor.schema.request.matrix:  # `decision(X)` needs only its shape.
                rows[matrix.name] = np.broadcast_to(np.nan, (len(decisions), predictor.width))
            found, reasons = predictor.scores(decisions, rows, chances=chances)
            return found, tuple(reasons)
        found = self._added()
        names = [*(predictor.scorer.names if predictor.scorer else ())]
        names += predictor.metrics if found.accuracy is not None or found.rmse is not None else ()
        metrics = {
            n: counted(n, found) if n in COUNTED and found.confusion else None for n in names
        }
        reasons = [f"{name} has no value: {UNLISTED}" for name in names if metrics[name] is None]
        return replace(found, metrics=metrics), tuple(reasons)

    def _added(self) -> Scores:
        """Add up the task's own scores. Blocks with no labels count only if none has any."""
        parts = [each for each in self.scores if each.accuracy is not None] or self.scores
        sizes = [each.rows for each in parts]

        def mean(name: str, power: int = 1) -> Any:
            values = [getattr(each, name) for each in parts]
            return None if None in values else float(np.average(np.power(values, power), 0, sizes))

        tables = [each.confusion for each in parts if each.confusion]
        confusion = tuple(map(tuple, np.sum(tables, axis=0).tolist())) if tables else None
        found = Scores(sum(sizes), mean("accuracy"), confusion, outlier_share=mean("outlier_share"))
        if confusion:
            return replace(found, accuracy=float(np.trace(confusion) / found.rows))
        if (error := mean("rmse", 2)) is None:
            return found
        spread = pooled(self.moments, sizes)[1]
        return replace(found, rmse=error**0.5, r2=float(1 - error / spread) if spread else None)


def _scores_read_features(program: tree.Program) -> bool:
    """Whether any of the model's scores reads the features, other than to decide their rows."""
    scores, name = program.all(tree.Score), program.matrix and program.matrix.name
    named = (
        program.symbols[each]
        for score in scores
        for each in uses(program, score) & {*program.symbols}
    )
    nodes = list(walk(*scores, *(each.body for each in named if each.body)))
    decided = [unindexed(each.arguments[0]) for each in nodes if isinstance(each, tree.Decided)]
    features = (each for each in nodes if isinstance(each, tree.Name) and each.name == name)
    return not all(any(each is own for own in decided) for each in features)


def scores_of(predictor: Predictor, data: Dataset) -> tuple[Scores | None, tuple[str, ...]]:
    """Score the predictor on data in blocks, in one pass."""
    assert data.blocks is not None
    work = partial(_of_block, predictor, data.blocks.source.passes.lists(data.size))
    found = data.blocks.total(work, "scoring the fit")
    return found.combined(predictor) if found else (None, ())


def _of_block(predictor: Predictor, may_list: bool, data: Dataset) -> Scored:
    return Scored.of(predictor, predictor.on(predictor.points(data.arrays)), data.arrays, may_list)
