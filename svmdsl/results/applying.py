"""Applying a predictor to a user's rows, which are read in blocks if they do not fit in memory."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svmdsl import progress
from svmdsl.data.blocks import Passes, Source, opened
from svmdsl.data.blocks.passes import added
from svmdsl.data.joining import numbers, renumbered
from svmdsl.data.unseen import Unseen, kept_cells, label_codes, read_unseen
from svmdsl.errors import SvmError
from svmdsl.problem import Array
from svmdsl.results.block_scores import Scored
from svmdsl.results.metrics import Scores
from svmdsl.wording import Counted, added_up, suggest

if TYPE_CHECKING:
    from svmdsl.results.predictor import Predictor

_READING = ("header", "encoding", "sheet", "columns", "arrays", "memory")
_APPLYING = ("label", "drop_missing", "positive", "keep")


@dataclass(frozen=True, eq=False)
class Predictions:
    """What `Predictor.apply` finds. Of the data's `size` rows, those that were predicted have their
    numbers, from 1, in `rows`."""

    data: str
    size: int
    rows: Array = field(repr=False)
    predictions: Array = field(repr=False)
    decisions: Array = field(repr=False)
    scores: Scores | None = None
    """The scores on the rows that have a label that the fit knows, if there are any."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    probabilities: Array | None = field(default=None, repr=False)
    kept: Mapping[str, list[str]] = field(default_factory=dict, repr=False)
    """The cells of the columns that `keep` names, for all `size` rows."""


class Reading:
    """Rows to predict, with the `given` options. `further` names options that are allowed beside
    those that say how to read a file."""

    def __init__(
        self, predictor: Predictor, data: Any, given: Mapping[str, Any], *further: str
    ) -> None:
        known, trained, given = (*_READING, *further), predictor.schema.options, dict(given)
        if name := next((name for name in given if name not in known), None):
            raise SvmError(f"there is no option {name} here", help=suggest(name, known, "options"))
        passes = Passes(given.pop("memory", None))
        given["columns"] = {**trained.columns, **(given.get("columns") or {})}
        options = replace(trained, label=None, drop_missing=False, arrays={})
        self.predictor, self.options = predictor, replace(options, **given)
        if (
            (matrix := predictor.schema.request.matrix)
            and (isinstance(data, np.memmap) or hasattr(data, "chunks"))
            and data.ndim > 1
        ):
            data = {matrix.name: data}  # A bare array that is not in memory may need blocks too.
        self.source = opened(data, self.options, passes)

    def blocks(self) -> Iterator[tuple[Any, int]]:
        """Give each block, and the number of the last row in its file that came before it."""
        if not isinstance(source := self.source, Source):
            yield source, 0
            return
        file, before, done = None, 0, 0
        for piece, block in source.blocks():
            progress.report("predicting", min(done / source.size, 1))
            before, file = before if piece.name == file else 0, piece.name
            yield block, before
            before, done = int(numbers(block)[-1]), done + len(numbers(block))

    def decided(self, block: Any) -> tuple[Unseen, Array]:
        """Read a block's rows, and work out the decision for each."""
        predictor = self.predictor
        rows = read_unseen(predictor.schema, predictor.width, block, self.options)
        with np.errstate(over="ignore", invalid="ignore"):
            decisions = _on_any(predictor.on, predictor.points(rows.arrays))
        if not (finite := np.isfinite(decisions)).all():
            raise SvmError(
                f"{rows.name}: the decision for row {rows.rows[np.nonzero(~finite)[0][0]]} "
                "is too large for a floating-point number",
                help="check that row's values",
            )
        return rows, decisions


def _on_any(function: Callable[[Any], Array], points: Any) -> Array:
    """Apply a predictor's function to the points, of which a block may have none left."""
    return function(points) if points.shape[0] else function(np.zeros((1, points.shape[1])))[:0]


def every_row(
    predictor: Predictor, data: Any, given: Mapping[str, Any]
) -> Iterator[tuple[Unseen, Array]]:
    """Read and decide the rows for a method that returns an array, so none may be left out."""
    reading, told = Reading(predictor, data, given), list[str]()
    for block, before in reading.blocks():
        rows, decisions = reading.decided(block)
        if before + len(rows.rows) < rows.last:  # An array cannot show that a row was left out.
            gap = before + np.argmax(rows.rows - before != np.arange(len(rows.rows)) + 1) + 1
            raise SvmError(
                f"{rows.name}: row {gap} has no values, so it can have no prediction",
                help="delete that row, or use svmdsl predict, which gives it empty cells",
            )
        told += rows.warnings
        yield rows, decisions
    for warning in added_up(told) if isinstance(reading.source, Source) else told:
        warnings.warn(warning, stacklevel=4)


class Application:
    """A predictor's work on some rows. Iterating gives the `Predictions` of each block, and after
    that, the attributes tell of all the rows."""

    def __init__(self, predictor: Predictor, data: Any, given: Mapping[str, Any]) -> None:
        self.predictor, self.reading = predictor, Reading(predictor, data, given, *_APPLYING)
        source = self.reading.source
        self.paths: tuple[str, ...] = getattr(getattr(source, "rest", source), "paths", ())
        self.data, self.size, self.predicted = "", 0, 0
        self.scores: Scores | None = None
        self.notes: tuple[str, ...] = ()
        self.warnings: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Predictions]:
        predictor, reading, source = self.predictor, self.reading, self.reading.source
        scored, reasons, unlikely, keep = None, tuple[str, ...](), 0, reading.options.keep
        for block, before in reading.blocks():
            rows, decisions = reading.decided(block)
            labelled, notes = _labelled(predictor, rows, decisions)
            with np.errstate(over="ignore", invalid="ignore"):
                if labelled and isinstance(source, Source):
                    own = Scored.of(predictor, *labelled, source.passes.lists(source.size))
                    scored = added(scored, own)
                elif labelled:
                    self.scores, told = predictor.scores(*labelled)
                    reasons = tuple(told)
            chances, size = None, rows.last - before
            if predictor.calibration:
                chances = _on_any(predictor.probabilities, predictor.points(rows.arrays))
                unlikely += predictor.count_unlikely(decisions, chances)
            block = renumbered(block, numbers(block) - before) if before else block
            kept = kept_cells(block, keep, size) if keep else {}
            self.data, self.size = rows.name, self.size + size
            self.predicted += len(decisions)
            self.notes += (*rows.notes, *notes)
            self.warnings += rows.warnings
            found = rows.rows - before, predictor.labels(decisions), decisions
            yield Predictions(rows.name, size, *found, probabilities=chances, kept=kept)
        if isinstance(source, Source):
            self.data = source.rest.name
            self.notes, self.warnings = added_up(self.notes), added_up(self.warnings)
            self.scores, reasons = scored.combined(predictor) if scored else (None, ())
        self.notes += (*reasons, *predictor.unlikely_note(unlikely, self.predicted))
        if (got := self.scores) and got == Scores(got.rows, metrics=dict.fromkeys(got.metrics)):
            self.scores = None

    def whole(self) -> Predictions:
        """Gather the predictions for all the rows."""
        first, *_ = parts = list(self)
        befores = np.cumsum([0, *(each.size for each in parts)])
        rows = np.concatenate([e.rows + before for e, before in zip(parts, befores, strict=False)])
        names = [
            n for n in ("predictions", "decisions", "probabilities") if vars(first)[n] is not None
        ]
        arrays: dict[str, Any] = {
            n: np.concatenate([vars(each)[n] for each in parts]) for n in names
        }
        kept = {name: [cell for each in parts for cell in each.kept[name]] for name in first.kept}
        told = {"scores": self.scores, "notes": self.notes, "warnings": self.warnings}
        return Predictions(self.data, self.size, rows, **arrays, **told, kept=kept)  # type: ignore[arg-type]


def _labelled(
    predictor: Predictor, rows: Unseen, decisions: Array
) -> tuple[tuple[Array, dict[str, Any]] | None, list[str]]:
    """Give the decisions and the arrays of those rows that have a known label and all that the
    scores read, if there are any. Also give notes on the rest."""
    request, scorable = predictor.schema.request, rows.scorable or rows
    arrays, notes = dict(scorable.arrays), list[str]()
    kept = np.isin(rows.rows, rows.rows if scorable.rows is None else scorable.rows)
    if not kept.all():
        lacks = f" with no {' or no '.join(request.scored)}"
        notes.append(Counted.of("did not score ", (~kept).sum(), "row", lacks))
    if request.label and rows.label is not None:
        truth, more = label_codes(rows.label, predictor.coding, predictor.schema.options.classes)
        arrays = predictor.of_rows(arrays, ~np.isnan(truth[kept]))
        kept, notes = kept & ~np.isnan(truth), notes + more
        arrays[request.label.name] = truth[kept]
    is_unlabelled = request.target and request.target not in arrays and not predictor.scorer
    return None if is_unlabelled or not kept.any() else (decisions[kept], arrays), notes
