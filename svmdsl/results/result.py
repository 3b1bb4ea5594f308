"""All that a solve found, in the user's names."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from svmdsl import views
from svmdsl.data import Dataset
from svmdsl.errors import SvmError
from svmdsl.language import Program
from svmdsl.language.tree import Task
from svmdsl.problem import Array, Status
from svmdsl.results.conflict import Overlap
from svmdsl.results.exact import Exact
from svmdsl.results.fit import Fit
from svmdsl.results.fixed import Fixed
from svmdsl.results.lazy import Lazy
from svmdsl.results.predictor import Predictor
from svmdsl.results.request import task_on
from svmdsl.results.rows import Rows
from svmdsl.results.solution import Outcome
from svmdsl.results.validation import Validation
from svmdsl.wording import joined, suggest, titled

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_NOT_KEPT = Rows(note="This result did not keep its table of rows: solve with rows=True.")


@dataclass(frozen=True)
class StageResult:
    """How one of several problems ended."""

    status: Status
    objective: float | None
    bound: float | None
    solver: str


@dataclass(frozen=True, eq=False, repr=False)
class Result(Outcome):
    """What `Model.solve` returns.

    A part is None where it does not apply. A value is a float, or an array in its declared shape.
    The values, the predictor and the figures of the fit are worked out when they are first read.
    """

    model: str
    program: Program
    params: Mapping[str, float]
    kernel: str | None = None
    """The name of the kernel that the model was given, if it was given one."""
    landmarks: int | None = None
    """With `landmarks`: how many there are. The optimum is that of the model restricted to them."""
    test: Dataset | None = None
    model_warnings: tuple[str, ...] = ()
    """What is valid in the model, but surely not meant."""
    fit_warnings: Lazy[tuple[str, ...]] = Lazy(())
    """What makes the predictions of this fit doubtful."""
    fit_notes: Lazy[tuple[str, ...]] = Lazy(())
    """What a reader of the predictions should know, though nothing is wrong."""
    let_warnings: Lazy[tuple[str, ...]] = Lazy(())
    """Why any `let` has no value."""
    variables: Lazy[Mapping[str, Any]] = Lazy(dict)
    """The variables, then each `let` that depends on the solve."""
    norms: Lazy[Mapping[str, Any]] = Lazy(dict)
    """The norm in a kernel's feature space of each value that holds weights for its points."""
    duals: Lazy[Mapping[str, Any]] = Lazy(dict)
    conflict: Mapping[str, list[int]] | None = None
    overlap: Overlap | None = None
    ray: Mapping[str, Any] | None = None
    """For `unbounded`: a direction from `variables` in which the objective improves for ever."""
    fit: Lazy[Fit | None] = Lazy(None)
    predictor: Lazy[Predictor | None] = Lazy(None)
    stages: tuple[StageResult, ...] | None = None
    """With `then`: each problem that was run. The status and the objective are the last one's."""
    cv: Validation | None = None
    refused: bool = False
    """Whether this run of a comparison is `unsolved` because its solver does not take the model."""
    metrics: tuple[str, ...] = ()
    """The metrics that were asked for. Their values are in the scores of `fit` and `cv`."""
    pairs: Lazy[tuple[Result, ...] | None] = Lazy(None)
    """For a two-class model on more classes: the result for each pair of them, or for each against
    the rest, up to one that is unsolved. These have the variables."""
    rows: Lazy[Rows] = Lazy(Rows(note="There is no table of rows, since there is no fit."))
    """Each training row's decision, loss, multiplier and case."""
    shows_rows: bool = False
    """Whether the rows were asked for, so that reports show them and `settled` keeps them."""
    exact: Exact | None = None
    """With `exact`: the optimum in fractions, or the reason why there are none."""
    fixed: Fixed | None = None
    """With `fix`: what was held, and how that stands to the model's optimum."""

    def settled(self) -> Self:
        if not self.shows_rows and callable(vars(self)["rows"]):
            vars(self)["rows"] = _NOT_KEPT
        return super().settled()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle a settled copy, so that this result can still work its rows out."""
        return vars(self.with_parts().settled())

    @property
    def title(self) -> str:
        held = f" ({joined(self.fixed.values)} fixed)" if self.fixed else ""
        return titled(self.model, self.kernel) + held

    @property
    def task(self) -> Task | None:
        """What the model predicts, which for a two-class model depends on the data."""
        return task_on(self.program, self.data.schema)

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes' names, in the order of the scores. Of two, the last is +1."""
        return self.data.schema.classes

    @property
    def cannot_predict(self) -> bool:
        """Whether the model is solved and has a `decision`, and yet that has no value."""
        return self.solved and self.program.decision is not None and self.predictor is None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out of the training data, and of the test data, and then `fit_notes`."""
        return (*self.data.notes, *(self.test.notes if self.test else ()), *self.fit_notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        """All that looks wrong: in the model, in the data, and in what was found."""
        unscored = (*self.fit.unscored, *self.fit.untested) if self.fit else ()
        of_data = (*self.data.warnings, *(self.test.warnings if self.test else ()))
        of_fit = (*self.let_warnings, *self.fit_warnings, *unscored)
        why = self.exact and self.exact.reason
        inexact = [f"there is no answer in fractions: {why}"] if why else []
        return (*self.model_warnings, *of_data, *of_fit, *inexact)

    @property
    def input_files(self) -> tuple[str, ...]:
        """The paths of the model and the data, which a saved fit or a picture may not replace."""
        tests = self.test.paths if self.test else ()
        return tuple(filter(None, (self.program.source.path, *self.data.paths, *tests)))

    def __getitem__(self, name: str) -> Any:
        if name in self.variables:
            return self.variables[name]
        if self.pairs:
            message = f"there is a value of {name} for each of {len(self.pairs)} two-class fits"
            raise SvmError(message, help=f'take one, as in result.pairs[0]["{name}"]')
        if not self.variables:
            message = f"there is no value for {name}: the result is {self.status}"
            raise SvmError(message, help=self.reason)
        fix = suggest(name, self.variables, "values")
        raise SvmError(f"the result has no value named {name}", help=fix)

    def __contains__(self, name: object) -> bool:
        return name in self.variables

    def __repr__(self) -> str:
        objective = "" if self.objective is None else f", objective {self.objective:.6g}"
        return f"<Result of {self.title} on {self.solver}: {self.status}{objective}>"

    def decision_function(self, data: Any) -> Array:
        """Return the model's `decision` for each row of a matrix, a data frame or a file."""
        return self.fitted().decision_function(data)

    def predict(self, data: Any) -> Array:
        """Return the prediction for each row, in the training data's own labels."""
        return self.fitted().predict(data)

    def predict_proba(self, data: Any) -> Array:
        """Return each row's probability of each class. The solve must have `probability=True`."""
        return self.fitted().predict_proba(data)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Draw the fit. With a path, the picture is also written as PNG, SVG or PDF."""
        return views.provided().picture(self, False, path, self.input_files)

    def to_frame(self) -> DataFrame:
        """Return a frame of one row, with the columns of a comparison's frame."""
        return views.provided().frame(self)

    def _repr_html_(self) -> str:
        return views.provided().fragment(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the predictor, for `svmdsl.load_fit` and `svmdsl predict`."""
        from svmdsl.results import saving

        saving.save(self, path)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the fit for another program: as ONNX to a `.onnx` file, or for LIBSVM to a `.model`
        file."""
        from svmdsl.results.saving import exporting

        exporting.export(self.fitted(), path, self.input_files)

    def fitted(self) -> Predictor:
        """Return the predictor, or raise an error that says why there is none."""
        if self.program.decision is None:
            fix = "add a line such as decision(x[d]) = w @ x + b"
            raise SvmError(f"{self.model} has no decision, so it predicts nothing", help=fix)
        if self.predictor is None:
            why = self.reason or "; ".join(self.fit_warnings)
            if self.solved:
                raise SvmError(f"there is no fitted function: {why}")
            raise SvmError(f"there is no fitted function: the result is {self.status}", help=why)
        return self.predictor
