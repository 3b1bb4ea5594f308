"""Scores in words, and the confusion matrix. `noun` is what to call a row that was scored."""

from collections.abc import Iterator, Mapping, Sequence

from svmdsl.language import Program, tree
from svmdsl.report.arrays import Part
from svmdsl.report.text import number, percent
from svmdsl.results import Result, Scores
from svmdsl.results.named_metrics import BALANCED
from svmdsl.wording import count

CLASSES = 15
"""The most classes for which a table has a column each."""

OUTLIER_CLASSES = "outlier", "normal"


_OF_ONE_CLASS = (
    *("f1", "precision", "recall", "jaccard", "average_precision"),
    *("positive_likelihood_ratio", "neg_negative_likelihood_ratio"),
)
"""The scorers of scikit-learn that, of two classes, score only the one that is +1."""


def scored_classes(program: Program, classes: Sequence[str]) -> dict[str, str]:
    """Map each metric that scores a single class of this model's data to the name of that class."""
    own = {each.name for each in program.all(tree.Score)}
    return {name: classes[1] for name in _OF_ONE_CLASS if name not in own and len(classes) == 2}


def entries(scores: Scores, noun: str, scored: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Give a term and a line for each score. `scored` comes from `scored_classes`."""
    rows = count(scores.rows, noun)
    for term, share in (("accuracy", scores.accuracy), ("outliers", scores.outlier_share)):
        if share is not None:
            yield term, f"{percent(share)} ({round(share * scores.rows)} of {rows})"
    if scores.rmse is not None:
        explained = "" if scores.r2 is None else f", with R² {number(scores.r2, 4)}"
        yield "RMSE", f"{number(scores.rmse)} on {rows}{explained}"
    for name, value in scores.metrics.items():
        if value is not None and name == BALANCED:
            yield "balanced", f"{percent(value)} (balanced accuracy on {rows})"
        elif value is not None and (name, value) != ("accuracy", scores.accuracy):
            whose = f", for class {scored[name]}" if name in scored else ""
            yield "score", f"{name} {number(value)} on {rows}{whose}"


def by_pairs(result: Result) -> bool:
    coding = result.pairs[0].data.schema.coding if result.pairs else None
    return bool(coding and not coding.rest)


def scheme(result: Result) -> str:
    """Say how a two-class model took more classes."""
    if by_pairs(result):
        return "one against one: a fit for each pair, and a vote"
    return "one against the rest: a fit for each, and the highest wins"


def confusion(scores: Scores | None, names: Sequence[str], noun: str) -> Part | None:
    if scores and scores.outlier_share is not None:
        names = OUTLIER_CLASSES
    if scores is None or scores.confusion is None or len(names) != len(scores.confusion):
        return None
    if len(names) > CLASSES:
        return Part(f"{noun}s by class", abridged=f"{len(names)} classes are too many to show")
    counts = zip(names, scores.confusion, strict=True)
    rows = [[name, *map(str, row)] for name, row in counts]
    title = f"{noun}s by true class (down) and predicted class (across)"
    return Part(title, rows=rows, heading=["", *names])
