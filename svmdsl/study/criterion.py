"""The one score by which runs are ranked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.results import Scores, Spread, Validation
from svmdsl.study.grouping import K
from svmdsl.study.runs import Run
from svmdsl.wording import listing

DIGITS = 12
"""Scores that agree to this many digits are tied. The later digits of a mean over folds depend on
the order of the folds."""


@dataclass(frozen=True)
class Criterion:
    """A score by its name, and whether larger or smaller is better."""

    name: str
    is_named: bool
    """Whether the score is an entry of `Scores.metrics`, and not a field of `Scores`."""
    sign: int = 1
    """The sign is -1 if smaller is better."""

    def of_scores(self, scores: Scores | None) -> float | None:
        if scores is None:
            return None
        return scores.metrics.get(self.name) if self.is_named else getattr(scores, self.name)

    def of_folds(self, cv: Validation | None) -> Spread | None:
        if cv is None:
            return None
        return cv.metrics.get(self.name) if self.is_named else cv.spread(self.name)

    def of_row(self, row: Run, part: str) -> float | None:
        """Give a row's score on "train", "test" or "cv". A run that is not solved has none on
        its training or test rows, even if it has a point."""
        if part == "cv":
            return getattr(self.of_folds(row.cv), "mean", None)
        return self.of_scores(getattr(row, part)) if row.result.solved else None

    def merit(self, score: float) -> float:
        """Turn a score into a number that is larger for a better one, and equal for tied ones."""
        return self.sign * float(f"{score:.{DIGITS}g}")

    def best(self, scores: Mapping[K, float | None]) -> list[K]:
        """List the keys that tie for the best score, in their order."""
        merits = {key: self.merit(score) for key, score in scores.items() if score is not None}
        top = max(merits.values(), default=None)
        return [key for key, merit in merits.items() if merit == top]


ACCURACY, RMSE = Criterion("accuracy", False), Criterion("rmse", False, -1)
_OF_TASK = {"binary": ACCURACY, "multiclass": ACCURACY, "multilabel": ACCURACY, "regression": RMSE}


def criterion_for(asked: Sequence[str], fits: Iterable[tuple[Model, Dataset]]) -> Criterion:
    """Choose the score that ranks: the first metric that was asked for; else a score that all the
    models have; else accuracy, or RMSE in a regression."""
    if asked:
        return Criterion(asked[0], True)
    offered = [(model, list(_offered(model, data))) for model, data in fits]
    offered = [(model, own) for model, own in offered if own]
    if not offered:
        raise SvmError(
            "there is nothing to rank by: that needs predictions of labels, or a score",
            help="give the model a decision and a target, or a line such as score NAME = ...",
        )
    for each in offered[0][1]:
        if all(each in own for _, own in offered):
            return each
    scores = dict.fromkeys(f"{model.title} has {own[0].name}" for model, own in offered)
    raise SvmError(
        f"the models have no score in common to rank by: {listing(scores)}",
        help="name one with --metric",
    )


def _offered(model: Model, data: Dataset) -> Iterable[Criterion]:
    if not data.schema.is_split:
        yield from (Criterion(each.name, True) for each in model.program.all(tree.Score))
    if model.program.target and model.program.task in _OF_TASK:
        yield _OF_TASK[model.program.task]
