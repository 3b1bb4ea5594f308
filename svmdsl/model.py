"""`Model`: all that a user can do with a checked model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import cache, cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from svmdsl import backends, catalog, kernels, language, solving
from svmdsl import data as datasets
from svmdsl.compiler import Inputs, compile_problem
from svmdsl.data import DataOptions, Dataset, blocks
from svmdsl.data.groups import Groups, set_aside
from svmdsl.data.labels import choosing_two
from svmdsl.errors import SvmError, no_parameter
from svmdsl.fitting import FitOptions, Fitter, Specification, plans
from svmdsl.fitting.blocks.fitter import BlockFitter, checked_for_blocks, needs_all_rows
from svmdsl.fitting.fitter import copied, next_inputs
from svmdsl.language.checking.stages import depends_on_earlier
from svmdsl.options import check_landmarks
from svmdsl.problem import Problem
from svmdsl.results import Result
from svmdsl.results.named_metrics import listed_metrics
from svmdsl.rewrites import strict
from svmdsl.wording import count, restricted_to, suggest

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel

    from svmdsl.duality import Derivation


def load(model: str | os.PathLike[str] | Model) -> Model:
    """Load the model in a file, or the shipped model of that name."""
    if isinstance(model, Model):
        return model
    return Model(catalog.find(model), PurePath(model).name.removesuffix(catalog.SUFFIX))


def parse(text: str, name: str = "model") -> Model:
    """Parse the model in a string. Messages call it by `name`."""
    return Model(language.parse(text, f"<{name}>"), name)


def data_options(given: Mapping[str, Any]) -> DataOptions:
    """Make `DataOptions` of keyword arguments, and refuse an unknown one with a suggestion."""
    known = [field.name for field in fields(DataOptions) if field.name != "keep"]
    for name in given:
        if name not in known:
            raise SvmError(f"there is no option {name}", help=suggest(name, known, "data options"))
    return DataOptions(**given)


class Model(Specification):
    """A checked model. `data` is a mapping of arrays, a data frame, a path or a sample's name, and
    further keyword arguments are the fields of `DataOptions`."""

    def __repr__(self) -> str:
        return f"<Model {self.title}>"

    def _repr_latex_(self) -> str:
        from svmdsl.language.printing import latex

        return latex.for_notebook(self.program)

    def latex(self) -> str:
        """Typeset the model as a LaTeX display, which needs the packages amsmath and amssymb."""
        from svmdsl.language.printing import latex

        return latex.for_paper(self.program)

    @property
    def source(self) -> str:
        return self.program.source.text

    @property
    def description(self) -> str:
        return self.program.description

    def with_kernel(self, kernel: str | None) -> Model:
        """Return the model with the kernel "rbf", "poly", "laplace" or "precomputed", and that
        kernel's parameters. "linear" and None leave the model as it is."""
        return self if kernel is None else self._in_feature_space(kernel)

    @cached_property
    def _in_feature_space(self) -> Callable[[str], Model]:
        """The function that makes the model for a kernel. It makes each only once."""
        program, name = self.program, self.name
        return cache(lambda kernel: Model(kernels.with_kernel(program, kernel), name, kernel))

    def dual(self, greek: bool = False) -> Model:
        """Derive the Lagrangian dual, as a model that takes the same data and parameters. Its
        multipliers are named after their constraints, or with `greek` as in `derivation`."""
        from svmdsl import duality

        program = duality.dual(self.program, self.title, greek)
        return Model(program, f"dual of {self.name}", self.kernel)

    def derivation(self) -> Derivation:
        """Return the steps from the model to its dual. `print` them, or take their `latex()`."""
        from svmdsl import duality

        return duality.derivation(self.program, self.title)

    def prepare(self, data: Any = None, **options: Any) -> Dataset:
        """Read the data and bind it to this model. A `Dataset` is returned as it is."""
        if isinstance(data, Dataset) and data.blocks:
            raise needs_all_rows("this", data.name)
        if isinstance(data, Dataset):
            return data
        return copied(datasets.prepare(data, self.request, data_options(options)))

    def compile(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        *,
        stage: int | None = None,
        **options: Any,
    ) -> Problem:
        """Compile the model and data to array form, before any rewrite. If the model has several
        problems, `stage` says which, from 1."""
        total = len(self.program.stages)
        if stage not in (*range(1, total + 1), *[None] * (total == 1)):
            fix = f"give stage=1 to {total}"
            raise SvmError(f"{self.name} has {count(total, 'problem')}", help=fix)
        model, dataset, params = self.weighted(self.prepare(data, **options), params or {})
        return compile_problem(model._inputs(dataset, params, (stage or 1) - 1))

    def to_pyomo(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        *,
        stage: int | None = None,
        **options: Any,
    ) -> ConcreteModel:
        """Build a Pyomo model with the user's names. Only strict inequalities are rewritten, since
        Pyomo has none."""
        from svmdsl.backends.emitter import emit

        problem = self.compile(data, params, stage=stage, **options)
        step = strict(problem)
        return emit(step.problem if step else problem).model

    def explain(
        self,
        data: Any = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        *,
        landmarks: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> plans.Explanation:
        """Describe how a solve would start. Without the data that the model needs, describe only
        what its text says."""
        if data is None and not data_options(options).arrays:
            outline = plans.without_data(self.title, self.program)
            if outline.needs:
                if solver.lower() != "auto":
                    backends.find(solver)
                if landmarks is not None:
                    check_landmarks(landmarks)
                    _ = self.restricted
                if unknown := [name for name in params or () if name not in self.parameters]:
                    raise no_parameter(self.name, unknown[0], self.parameters)
                return outline
        posed = self._posed(self.prepare(data, **options), params, landmarks, seed)
        return plans.explained(*posed, solver)

    def export(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        params: Mapping[str, float] | None = None,
        solver: str = "auto",
        *,
        landmarks: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> plans.Export:
        """Write a .lp, .mps or .nl file of the model as rewritten, but not centred or scaled.
        A second problem goes to NAME-2.lp, and so on."""
        from svmdsl.backends import export

        export.check_format(path)
        dataset = self.prepare(data, **options)
        model, posed, params = self._posed(dataset, params, landmarks, seed)
        parts, total = [], len(self.program.stages)
        for stage in range(total):
            inputs = model._inputs(posed, params, stage, solver)
            chain = solving.plan(compile_problem(inputs), solver).first.lifted
            title = f"problem {stage + 1} of {self.title}" if total > 1 else self.title
            if posed.landmarks:
                title += f" on {posed.landmark_count} landmarks, in whitened variables"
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
        starts: int = 1,
        landmarks: int | None = None,
        groups: Any = None,
        exact: bool = False,
        rows: bool = False,
        fix: Mapping[str, Any] | None = None,
        memory: int | str | None = None,
        jobs: int | None = None,
        cluster: Any = None,
        **options: Any,
    ) -> Result:
        """Solve, and check the answer. `test` is further data to score the fit on, and `metrics`
        are names of scikit-learn's scorers or of the model's scores. A two-class model takes more
        classes by each pair ("ovo") or each against the rest ("ovr"). With `probability`, it learns
        probabilities on folds that `seed` shuffles, and that part no `groups`: a column, or a
        value for each row. A model that is not convex is solved from so many `starts`, of which all
        but the first are drawn by `seed`. The time limit is for all of that together.

        With `landmarks`, a kernel model is solved in the span of so many training rows, which
        `seed` draws. The optimum is then that of the restricted model.

        Data that needs more than `memory`, such as "2GB", is read in blocks: by so many `jobs` on
        this machine, or by the workers of a Dask `cluster`.

        With `exact`, `result.exact` has the optimum in fractions. With `rows`, reports show
        `result.rows`. `fix` holds variables at the values given, as in `{"w": [1, "1/2"]}`, and
        `result.fixed` compares that with the optimum."""
        metrics = listed_metrics(metrics)
        usual = time_limit, solver_options, verbose, metrics, multiclass, probability, seed, starts
        how = FitOptions(*usual, exact=exact, rows=rows, fix=fix, landmarks=landmarks)
        reading, passes = data_options(options), blocks.Passes(memory, jobs, cluster)
        data, test = blocks.opened_both(data, test, reading, passes, landmarks)
        if isinstance(data, blocks.Source):
            checked_for_blocks(self, solver, how, data.rest.name)
        dataset, groups = self._grouped(data, groups, reading)
        if test is not None and not isinstance(test, Dataset):
            test = copied(blocks.transformed(dataset.schema, test))
        if (jobs or cluster) and not passes.made:
            unused = f"{'--jobs' if jobs else '--cluster'} had no effect: the data fits in memory"
            dataset = replace(dataset, notes=(*dataset.notes, unused))
        for name in metrics:
            self.check_metric(name, dataset, test)
        fitter = (BlockFitter if dataset.blocks else Fitter)(self, params or {}, solver, how)
        return fitter.to_keep(fitter.fit(dataset, test, groups))

    def _grouped(self, data: Any, groups: Any, options: DataOptions) -> tuple[Dataset, Any]:
        """Prepare the data with any column of `groups` left out, and number each row's group."""
        if isinstance(data, Dataset):
            return data, None if groups is None else Groups.given(groups).of(data)
        if groups is not None:
            if isinstance(data, blocks.Source):
                raise needs_all_rows("--groups", data.rest.name)
            declared = [each.name for each in self.request.arrays]
            groups, data, options = set_aside(
                groups, datasets.read(data, options), options, declared
            )
        dataset = copied(blocks.scaled(blocks.unscaled(data, self.request, options, spare=False)))
        return dataset, groups and groups.of(dataset)

    def _posed(
        self, dataset: Dataset, params: Mapping[str, float] | None, landmarks: int | None, seed: int
    ) -> tuple[Model, Dataset, Mapping[str, float]]:
        """Return the model, data and parameters that a solve would use, with any weights and
        landmarks. A note on the data tells of those."""
        model, dataset, params = self.weighted(dataset, params or {})
        model, dataset = model.on_landmarks(dataset, params, landmarks, seed)
        if drawn := dataset.landmark_count:
            dataset = replace(dataset, notes=(*dataset.notes, restricted_to(drawn)))
        return model, dataset, params

    def _inputs(
        self, dataset: Dataset, params: Mapping[str, float], stage: int, solver: str = "auto"
    ) -> Inputs:
        """Bind the problem at `stage`, from 0. Any earlier problems that it needs are solved."""
        if dataset.schema.is_split:
            names = dataset.schema.classes
            message = f"{dataset.name} has {len(names)} classes, which make a problem for each pair"
            raise SvmError(message, help=choosing_two(names))
        if not depends_on_earlier(self.program, stage):
            return replace(self.bind(dataset, params), stage=stage)
        last = Fitter(self, params, solver).solve_stages(dataset, stage)[-1]
        if not last.solved:
            raise SvmError(
                f"problem {stage + 1} depends on the solution of problem {last.inputs.stage + 1}, "
                f"which is {last.status}",
                help=last.reason,
            )
        return next_inputs(last)
