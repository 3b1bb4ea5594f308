"""What a program asks of its data, whether it is to be solved or was saved."""

from typing import Literal

from svmdsl.data import Dataset, Request, Schema, Wanted
from svmdsl.data.outliers import IS_NORMAL
from svmdsl.language import Program, tree
from svmdsl.language.checking.ordering import orders_classes
from svmdsl.language.checking.scores import score_needs


def task_on(program: Program, schema: Schema) -> tree.Task | None:
    """Say what the program predicts on this data, which may have more classes than it declares."""
    return "multiclass" if program.task and schema.is_split else program.task


def scored_as(task: tree.Task | None, test: Dataset | None) -> tree.Task | None:
    """Name the task whose metrics apply. Labelled outliers and normal rows are two classes."""
    return "binary" if task == "outlier" and test and IS_NORMAL in test.arrays else task


def request_of(program: Program) -> Request:
    """List the arrays that the program takes, and say which are labels or are read to predict."""
    labels: Literal["binary", "classes", "values"] | None = None
    axes, matrix, unlabelled, wanted = program.category_axes, program.matrix, False, []
    for data in program.all(tree.Data):
        if data.name == program.target:
            domain = data.domain or tree.Domain(span=data.span)
            binary, unlabelled = domain.members == (-1, 1), domain.missing
            labels = "classes" if domain.classes else "binary" if binary else "values"
        lengths = tuple(a if isinstance(a, int) else str(a) for a in data.axes)
        each = Wanted(data.name, lengths, data.value is not None, axes.get(data.name))
        wanted.append(each.flattened() if data is matrix else each)
    further = program.decision.further if program.decision else ()
    arguments = tuple(each.name for each in further)
    scored = score_needs(program)[0] if program.all(tree.Score) else set()
    scored |= set(filter(None, [program.label_matrix]))
    scored -= {program.target, matrix and matrix.name, *arguments}
    target, ordered = program.target or program.label_matrix, orders_classes(program)
    return Request(
        tuple(wanted), target, labels, ordered, unlabelled, arguments, tuple(sorted(scored))
    )
