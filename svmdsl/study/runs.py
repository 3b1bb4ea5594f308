"""The rows of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from svmdsl.data import Dataset
from svmdsl.language import tree
from svmdsl.language.tree import Task
from svmdsl.results import Result, Scores, Validation
from svmdsl.study.functions import TOLERANCE


@dataclass(frozen=True)
class Match:
    """The nearest that a model came to the fit of the run `target`."""

    target: str
    among_several: bool
    parameter: str | None
    distance: float | None
    """The largest difference between the two functions, as a share of their typical size. None if
    the model gave no function that could be compared."""

    @property
    def found(self) -> bool:
        return self.distance is not None and self.distance <= TOLERANCE


@dataclass(frozen=True)
class Limit:
    """A run has no fit because of this parameter, and the fits begin at `value`."""

    parameter: str
    value: float
    below: bool
    """Whether the values below `value` are those that give no fit."""


@dataclass(frozen=True, eq=False)
class Run:
    """One model, with one value of each parameter, on one solver."""

    label: str
    """The run's model and swept values, then its solver if there are several."""
    result: Result
    solver: str
    """The solver as it was asked for. The result names the solver that answered."""
    swept: Mapping[str, float]
    """The run's values of the parameters that were given several."""
    predict_seconds: float | None = None
    """The time to predict the test rows if there are any, and otherwise the training rows."""
    match: Match | None = None
    dataset: str | None = None
    """The name of the run's data set, in a study of several."""
    limit: Limit | None = None
    tuned: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The values from which an inner cross-validation chose."""

    @property
    def name(self) -> str:
        return on_dataset(self.label, self.dataset)

    @property
    def stem(self) -> str:
        """The run's name without its solver."""
        return self.name.removesuffix(f" on {self.solver}")

    @property
    def varied(self) -> tuple[str, ...]:
        """The parameters that are swept or tuned, or that a search chose."""
        searched = self.match.parameter if self.match else None
        return (*self.swept, *self.tuned, *filter(None, [searched]))

    @property
    def status(self) -> str:
        return "refused" if self.result.refused else self.result.status

    @property
    def task(self) -> Task | None:
        return self.result.task

    @property
    def metrics(self) -> tuple[str, ...]:
        """The named metrics that the run was asked for, or else the model's own. The first
        ranks."""
        scores = () if self.result.data.schema.is_split else self.result.program.all(tree.Score)
        return self.result.metrics or tuple(each.name for each in scores)

    @property
    def train(self) -> Scores | None:
        return self.result.fit.train if self.result.fit else None

    @property
    def test(self) -> Scores | None:
        return self.result.fit.test if self.result.fit else None

    @property
    def cv(self) -> Validation | None:
        return self.result.cv

    @property
    def fit_seconds(self) -> float | None:
        return sum(self.result.seconds.values()) or None


@dataclass(frozen=True, eq=False)
class Baseline:
    """A predictor from scikit-learn, fitted and scored on the rows and folds of the models."""

    label: str
    task: Task
    method: str
    """What the baseline does, as the end of a sentence."""
    params: Mapping[str, float]
    data: Dataset
    notes: tuple[str, ...]
    """What was left out of the training data and the test data."""
    cv: Validation | None
    train: Scores | None = None
    test: Scores | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    reason: str | None = None
    """Why the baseline has no scores."""
    metrics: tuple[str, ...] = ()
    dataset: str | None = None
    status = "baseline"
    solver = "scikit-learn"

    @property
    def model(self) -> str:
        return self.label

    @property
    def name(self) -> str:
        return on_dataset(self.label, self.dataset)


Row: TypeAlias = Run | Baseline


def result_of(row: Row) -> Result | Baseline:
    """Give what holds a row's `model`, `solver`, `params`, `data`, `notes` and `reason`."""
    return row.result if isinstance(row, Run) else row


def on_dataset(label: str, dataset: str | None) -> str:
    """Put the name of a row's data set, if it has one, before its label."""
    return label if dataset is None else f"{dataset}: {label}"


def stem_of(
    model: str, swept: Mapping[str, float], texts: Mapping[str, Mapping[float, str]]
) -> str:
    """Name a run by its model and its swept values. For each parameter, `texts` has the
    `short_numbers` of all its values, which keep the names of a sweep apart."""
    return " ".join([model, *(f"{name}={texts[name][value]}" for name, value in swept.items())])
