"""`Comparison`: a study as a sequence of results that can show itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from svmdsl import views
from svmdsl.errors import SvmError
from svmdsl.files import FilePath, write_text
from svmdsl.results import Result
from svmdsl.study.ranks import Ranking
from svmdsl.study.runs import Run
from svmdsl.study.study import Study
from svmdsl.wording import suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Sequence[Result]):
    """The results by model, then parameter value, then solver. Index it by place or by name."""

    study: Study

    def __len__(self) -> int:
        return len(self.study.runs)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return tuple(run.result for run in self.study.runs[key])
        return self._run(key).result

    def __contains__(self, key: object) -> bool:
        return any(key == run.name or key is run.result for run in self.study.runs)

    def __repr__(self) -> str:
        return self.table()

    @property
    def names(self) -> tuple[str, ...]:
        """Each run's name, such as `soft_margin C=10 on highs`. It holds only what varies."""
        return tuple(run.name for run in self.study.runs)

    @property
    def best(self) -> Result:
        """The fit, to all the rows, of the run with the best cross-validated score."""
        study = self.study
        if len(study.datasets) > 1:
            fix = "compare on one data set, or see `ranking`"
            raise SvmError("each data set has its own best run", help=fix)
        if study.winners:
            return study.winners[0].result
        if not study.cv and len(self) > 1:
            raise SvmError("the best run is chosen by cross-validation", help="give cv=5")
        if study.criterion is None and len(self) > 1:
            raise SvmError("the runs have no score in common", help="name one with metrics=")
        raise SvmError("no run is best, since none has a fit and a score on every fold")

    @property
    def ranking(self) -> Ranking | None:
        """The ranks over several data sets, by scores on rows that the fits did not see."""
        return self.study.ranked

    @property
    def baselines(self) -> Mapping[str, Run]:
        return {baseline.name: baseline for baseline in self.study.baselines}

    @property
    def hyperplanes(self) -> tuple[tuple[str, ...], ...]:
        """For each distinct hyperplane, the names of the runs that found it."""
        return tuple(tuple(run.name for run in group) for group in self.study.hyperplanes)

    def angle(self, first: str | int, second: str | int) -> float | None:
        """Give the degrees between two runs' hyperplanes, or None if they cannot be compared."""
        return self.study.angle(self._run(first), self._run(second))

    @property
    def disagreements(self) -> tuple[str, ...]:
        """A sentence for each model and value on which the solvers differ."""
        return tuple(self.study.disagreements.values())

    def table(self, width: int = 80) -> str:
        return views.provided().table(self.study, width)

    def to_frame(self) -> DataFrame:
        """Give a pandas frame with a row for each run and baseline."""
        return views.provided().frame(self.study)

    def to_csv(self, path: FilePath) -> None:
        write_text(path, views.provided().csv(self.study), self._input_files())

    def to_predictions(self, path: FilePath) -> None:
        """Write each run's decision for each held-out row as CSV: of its folds, and of any test."""
        write_text(path, views.provided().held_out(self.study), self._input_files())

    def to_latex(self, path: FilePath) -> None:
        """Write the tables for a paper, which needs the package booktabs."""
        write_text(path, views.provided().latex(self.study), self._input_files())

    def to_html(self, path: FilePath, command: str | None = None) -> None:
        """Write one page that needs no other file. `command` is shown as what made it."""
        write_text(path, views.provided().page(self.study, command), self._input_files())

    def plot(
        self, path: FilePath | None = None, overlay: bool = False, chart: str | None = None
    ) -> Figure:
        """Draw a panel for each run, or with `overlay` all the fits on one pair of axes, or else
        the `chart` "weights", "roc" or "ranks". With a path, the picture is also written as PNG,
        SVG or PDF."""
        study = self.study if chart is None else replace(self.study, chart=chart)
        return views.provided().picture(study, overlay, path, self._input_files())

    def _repr_html_(self) -> str:
        return views.provided().fragment(self.study)

    def _input_files(self) -> set[str]:
        return {path for result in self for path in result.input_files}

    def _run(self, key: Any) -> Run:
        if not isinstance(key, str):
            return self.study.runs[key]
        if key not in self.names:
            raise SvmError(f"there is no run named {key}", help=suggest(key, self.names, "runs"))
        return self.study.runs[self.names.index(key)]
