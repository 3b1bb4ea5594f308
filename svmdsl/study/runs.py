"""The rows of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from svmdsl.language import tree
from svmdsl.results import Result, Scores, Validation
from svmdsl.results.validation import HeldOut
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
    """A row of a study: one model, with one value of each parameter, on one solver.

    A baseline is a run too. Its result has only scores and times, and the program of the model
    whose data it took.
    """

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
    baseline: str | None = None
    """If the run is a baseline, what it does, as the end of a sentence."""
    tested: HeldOut | None = None
    """What a baseline gave for the test rows. A model has its predictor for that."""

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
        if self.baseline:
            return "baseline"
        return "refused" if self.result.refused else self.result.status

    @property
    def task(self) -> tree.Task | None:
        return self.result.task

    @property
    def own_scores(self) -> tuple[str, ...]:
        """The names of the model's own scores, unless it is a baseline or was fitted by pairs."""
        has_none = self.baseline or self.result.data.schema.is_split
        return () if has_none else tuple(each.name for each in self.result.program.all(tree.Score))

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that the run was asked for, or else its own scores. The first one ranks."""
        return self.result.metrics or self.own_scores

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


def on_dataset(label: str, dataset: str | None) -> str:
    """Put the name of a row's data set, if it has one, before its label."""
    return label if dataset is None else f"{dataset}: {label}"


def stem_of(
    model: str, swept: Mapping[str, float], texts: Mapping[str, Mapping[float, str]]
) -> str:
    """Name a run by its model and its swept values. For each parameter, `texts` has the
    `short_numbers` of all its values, which keep the names of a sweep apart."""
    return " ".join([model, *(f"{name}={texts[name][value]}" for name, value in swept.items())])
