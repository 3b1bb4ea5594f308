"""`Model`, which joins the stages."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from svmdsl import backends, catalog, kernels, language, solving
from svmdsl import data as datasets
from svmdsl.backends import Settings
from svmdsl.compiler import Inputs, bind, compile_problem
from svmdsl.data import DataOptions, Dataset, Request
from svmdsl.data.notes import Note
from svmdsl.data.parts import REST, part
from svmdsl.diagnostics import ModelWarning, warnings_for
from svmdsl.errors import SvmError
from svmdsl.language import tree
from svmdsl.language.stages import depends_on_earlier
from svmdsl.problem import Problem
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import sharing_grams
from svmdsl.problem.threads import threads_for
from svmdsl.results import Result, build_result, centre
from svmdsl.results.model_warnings import told
from svmdsl.results.named_metrics import check_metric, listed_metrics, needs_probabilities
from svmdsl.results.objective import with_outer
from svmdsl.results.parts import shared_parameters, solve_in_parts
from svmdsl.results.probabilities import check_probabilities, with_probabilities
from svmdsl.results.request import request_of, task_on
from svmdsl.results.stages import SolvedStage
from svmdsl.rewrites import strict
from svmdsl.wording import count, suggest, titled

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel

    from svmdsl.duality import Derivation
    from svmdsl.report.plans import Explanation, Export

NO_TIME = 1e-9
"""The limit for a problem that those before it left no time."""


def load(model: str | os.PathLike[str] | Model) -> Model:
    """The model in a file, or the shipped model of that name."""
    if isinstance(model, Model):
        return model
    return Model(catalog.find(model), PurePath(model).name.removesuffix(catalog.SUFFIX))


def parse(text: str, name: str = "model") -> Model:
    """The model in a string."""
    return Model(language.parse(text, f"<{name}>"), name)


def data_options(given: Mapping[str, Any]) -> DataOptions:
    """The keyword arguments that say how to read data."""
    known = [field.name for field in fields(DataOptions)]
    for name in given:
        if name not in known:
            raise SvmError(f"there is no option {name}", help=suggest(name, known, "data options"))
    return DataOptions(**given)


@dataclass(frozen=True, repr=False)
class Model:
    """A checked model. `data` is a mapping of arrays, a data frame, a path or a sample's name, and
    further keyword arguments are the fields of `DataOptions`."""

    program: language.Program
    name: str
    kernel: str | None = None
    """The name that `with_kernel` was given."""

    def __repr__(self) -> str:
        return f"<Model {self.title}>"

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has worked out, so that a solve does not change its pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def title(self) -> str:
        return titled(self.name, self.kernel)

    def _repr_latex_(self) -> str:
        from svmdsl.language import latex

        return latex.for_notebook(self.program)

    def latex(self) -> str:
        """The model as a LaTeX display, which needs the packages amsmath and amssymb."""
        from svmdsl.language import latex

        return latex.for_paper(self.program)

    @property
    def source(self) -> str:
        return self.program.source.text

    @property
    def description(self) -> str:
        return self.program.description

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.program.all(tree.Param))

    @property
    def request(self) -> Request:
        """What the model asks of its data."""
        return request_of(self.program)

    def with_kernel(self, kernel: str | None) -> Model:
        """The model in the feature space of "rbf", "poly" or "laplace", with their parameters.
        "linear" and None leave it as it is."""
        if kernel is None:
            return self
        return Model(kernels.with_kernel(self.program, kernel), self.name, kernel)

    def dual(self, greek: bool = False) -> Model:
        """The Lagrangian dual, as a model that takes the same data and parameters. Its multipliers
        are named after their constraints, or with `greek` by the letters of `derivation`."""
        from svmdsl import duality

        program = duality.dual(self.program, self.title, greek)
        return Model(program, f"dual of {self.name}", self.kernel)

    def derivation(self) -> Derivation:
        """The steps from the model to its dual. `print` it, or take its `latex()`."""
        from svmdsl import duality

        return duality.derivation(self.program, self.title)

    def prepare(self, data: Any = None, **options: Any) -> Dataset:
        """The data as this model takes it. Data that is already prepared is left as it is."""
        if isinstance(data, Dataset):
            return data
        chosen = data_options(options)
        return datasets.prepare(datasets.read(data, chosen), self.request, chosen)

    @cached_property
    def _plain(self) -> language.Program:
        return kernels.representer_form(self.program)

    def bind(self, dataset: Dataset, params: Mapping[str, float] | None = None) -> Inputs:
        """Data that is solved in parts is bound as its first class against the rest."""
        dataset = part(dataset, REST, 1) if dataset.schema.is_split else dataset
        schema = dataset.schema
        return bind(
            self._plain,
            schema.shaped(dataset.arrays),
            params or {},
            len(schema.classes),
            schema.lengths,
        )

    def compile(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        *,
        stage: int | None = None,
        **options: Any,
    ) -> Problem:
        """The model and data in array form, before any rewrite. Of several problems, `stage` says
        which, from 1."""
        total = len(self.program.stages)
        if stage not in (*range(1, total + 1), *[None] * (total == 1)):
            raise SvmError(
                f"{self.name} has {count(total, 'problem')}", help=f"give stage=1 to {total}"
            )
        return compile_problem(
            self._inputs(self.prepare(data, **options), params, (stage or 1) - 1)
        )

    def to_pyomo(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        *,
        stage: int | None = None,
        **options: Any,
    ) -> ConcreteModel:
        """A Pyomo model with the user's names. Only strict rows, which it lacks, are rewritten."""
        from svmdsl.backends.emitter import emit

        problem = self.compile(data, params, stage=stage, **options)
        step = strict(problem)
        return emit(step.problem if step else problem).model

    def explain(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        **options: Any,
    ) -> Explanation:
        """How a solve would start. Without the data that it needs, what the text alone says."""
        from svmdsl.report import plans

        if data is None and not data_options(options).arrays:
            outline = plans.without_data(self.title, self.program)
            if outline.needs:
                if solver.lower() != "auto":
                    backends.find(solver)
                self._check_declared(params or {})
                return outline
        dataset = self.prepare(data, **options)
        bound = dataset
        if dataset.schema.is_split:
            params, bound = self._with_shared_defaults(dataset, params or {}), part(dataset, 1, 2)
            first = " and ".join(bound.schema.classes)
            note = Note(f"each pair of classes is solved by itself; this is the plan for {first}")
            dataset = replace(dataset, remarks=(*dataset.remarks, note))
        inputs = self.bind(bound, params)
        found = [
            None
            if depends_on_earlier(self.program, stage)
            else solving.plan(compile_problem(replace(inputs, stage=stage)), solver)
            for stage in range(len(self.program.stages))
        ]
        return plans.explained(self.title, self.program, inputs.params, dataset, found)

    def _check_declared(self, params: Mapping[str, float]) -> None:
        for name in params:
            if name not in self.parameters:
                raise SvmError(
                    f"{self.name} has no parameter {name}",
                    help=suggest(name, self.parameters, "parameters"),
                )

    def export(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        **options: Any,
    ) -> Export:
        """Write a .lp, .mps or .nl file of the model as rewritten, but not centred or scaled.
        A second problem goes to NAME-2.lp, and so on."""
        from svmdsl.backends import export
        from svmdsl.report import plans

        export.check_format(path)
        dataset = self.prepare(data, **options)
        parts, total = [], len(self.program.stages)
        for stage in range(total):
            inputs = self._inputs(dataset, params, stage, solver)
            chain = solving.plan(compile_problem(inputs), solver).first.lifted
            title = f"problem {stage + 1} of {self.title}" if total > 1 else self.title
            notes = plans.export_notes(title, inputs.params, chain)
            if inputs.solved:
                notes += ("What the problems before it found is written in as numbers.",)
            parts.append((chain.problem, notes))
        read = filter(None, (self.program.source.path, *dataset.paths))
        files, notes = export.write_each(parts, path, list(read))
        return plans.Export(files, dataset, notes)

    def solve(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        *,
        test: Any = None,
        solver_options: Mapping[str, str | float | bool] | None = None,
        verbose: bool = False,
        metrics: str | Iterable[str] = (),
        multiclass: str = "ovo",
        probability: bool = False,
        seed: int = 0,
        brief: bool = False,
        **options: Any,
    ) -> Result:
        """Solve, and check the answer. `test` is further data to score the fit on, and `metrics`
        are names of scikit-learn's scorers or of the model's scores. A two-class model takes more
        classes by each pair ("ovo") or each against the rest ("ovr"). With `probability`, it learns
        probabilities on folds that `seed` shuffles. The time limit is for all of that together.
        A `brief` result, as for a fold, may lack all but its status, warnings and test scores."""
        if time_limit is not None and not time_limit > 0:
            raise SvmError(f"the time limit must be above 0 seconds, and it is {time_limit}")
        dataset = self.prepare(data, **options)
        if test is not None and not isinstance(test, Dataset):
            test = dataset.schema.transform(test)
        metrics = listed_metrics(metrics)
        for name in metrics:
            self.check_metric(name, dataset)
        if multiclass not in ("ovo", "ovr"):
            fix = "it is ovo for one against one, or ovr for one against the rest"
            raise SvmError(f"there is no multiclass scheme {multiclass}", help=fix)
        if probability := probability or needs_probabilities(metrics, self._scores):
            check_probabilities(self.program.task, dataset, seed)
        if probability or dataset.schema.is_split:
            params = self._with_shared_defaults(dataset, params or {})
        settings = Settings(time_limit, solver_options or {}, verbose)
        fitter = _Fitter(self, params, solver, settings, multiclass)
        known = tuple(name for name in metrics if not needs_probabilities([name], self._scores))
        result = fitter.fit(dataset, test, known, brief and not probability)
        if probability:
            result = with_probabilities(result, fitter.fit, seed, metrics)
        return replace(result, warnings=self.warnings_on(dataset) + result.warnings)

    @cached_property
    def _doubts(self) -> list[ModelWarning]:
        return warnings_for(self.program)

    def warnings_on(self, dataset: Dataset) -> tuple[str, ...]:
        """What is valid in the model but surely not meant. Each result's warnings begin so."""
        return told(self._doubts, self.program, dataset)

    @property
    def _scores(self) -> list[str]:
        return [each.name for each in self.program.all(tree.Score)]

    def check_metric(self, name: str, dataset: Dataset) -> None:
        """Refuse a metric that no fit to this data could have."""
        schema = dataset.schema
        if name in self._scores and schema.is_split:
            raise SvmError(
                f"the score {name} is for two classes, and there are {len(schema.classes)}",
                help="choose two with --classes or --positive",
            )
        check_metric(name, task_on(self.program, schema), len(schema.classes), self._scores)

    def _with_shared_defaults(
        self, dataset: Dataset, params: Mapping[str, float]
    ) -> Mapping[str, float]:
        """For several solves on parts of this data, which must have one kernel."""
        if not (names := shared_parameters(self._plain) - params.keys()):
            return params
        found = self.bind(dataset, params).params
        return {**params, **{name: found[name] for name in names}}

    def _solved(
        self,
        dataset: Dataset,
        params: Mapping[str, float] | None,
        solver: str,
        settings: Settings,
        most: int,
    ) -> list[SolvedStage]:
        """The first `most` problems, or up to one that is not solved. They share the time limit."""
        stages: list[SolvedStage] = []
        while len(stages) < most and all(each.solved for each in stages):
            started = time.perf_counter()
            with threads_for(_entries(dataset)):
                inputs = stages[-1].next_inputs() if stages else self.bind(dataset, params)
                problem = compile_problem(inputs)
                if centred := centre(inputs, problem, dataset):
                    problem = centred.problem
            seconds = {"compile": time.perf_counter() - started}
            outcome = solving.solve(problem, solver, settings)
            seconds |= {"solve": outcome.solve_seconds, "certify": outcome.certify_seconds}
            found = with_outer(outcome.answer, problem), outcome.solver, outcome.violation
            stages.append(SolvedStage(inputs, problem, centred, *found, seconds))
            if settings.time_limit is not None:
                left = settings.time_limit - outcome.solve_seconds - outcome.certify_seconds
                settings = replace(settings, time_limit=max(left, NO_TIME))
        return stages

    def _inputs(
        self, dataset: Dataset, params: Mapping[str, float] | None, stage: int, solver: str = "auto"
    ) -> Inputs:
        """For one problem, from 0. Those before it are solved only if it depends on them."""
        if dataset.schema.is_split:
            names = dataset.schema.classes
            raise SvmError(
                f"{dataset.name} has {len(names)} classes, which make a problem for each pair",
                help=f"set one against the rest with --positive {names[0]}, "
                f"or keep two with --classes {names[0]},{names[1]}",
            )
        if not depends_on_earlier(self.program, stage):
            return replace(self.bind(dataset, params), stage=stage)
        last = self._solved(dataset, params, solver, Settings(), stage)[-1]
        if not last.solved:
            raise SvmError(
                f"problem {stage + 1} depends on the solution of problem {last.inputs.stage + 1}, "
                f"which is {last.answer.status}",
                help=last.answer.reason,
            )
        return last.next_inputs()


@dataclass
class _Fitter:
    """The solves that make one result. They share its time limit."""

    model: Model
    params: Mapping[str, float] | None
    solver: str
    settings: Settings
    multiclass: str
    deadline: Deadline | None = None
    """Set by the first solve, which may have had to load a solver."""

    def fit(
        self,
        data: Dataset,
        test: Dataset | None = None,
        metrics: tuple[str, ...] = (),
        brief: bool = False,
    ) -> Result:
        if data.schema.is_split:
            return solve_in_parts(self.fit, data, test, self.multiclass, metrics)
        model, settings, limit = self.model, self.settings, self.settings.time_limit
        if self.deadline:
            settings = replace(settings, time_limit=max(self.deadline.left, NO_TIME))
        with sharing_grams():
            total = len(model.program.stages)
            stages = model._solved(data, self.params, self.solver, settings, total)
            with threads_for(max(_entries(data), stages[-1].problem.coefficients)):
                result = build_result(
                    stages,
                    data,
                    test,
                    model=model.name,
                    kernel=model.kernel,
                    metrics=metrics,
                    doubts=model._doubts,
                    brief=brief,
                )
        if limit and not self.deadline:
            self.deadline = Deadline.after(limit - sum(result.seconds.values()))
        return result


def _entries(dataset: Dataset) -> int:
    return sum(array.size for array in dataset.arrays.values())
