"""All the solves that make one result from data in blocks, and the pass that measures each fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from svmdsl import backends
from svmdsl.backends import Settings
from svmdsl.data import Dataset
from svmdsl.data.blocks import Blocks
from svmdsl.data.blocks.folds import Holding, fitted_rows, kept_rows
from svmdsl.data.blocks.preparing import counted, drawn_first
from svmdsl.data.parts import REST, part
from svmdsl.data.weights import (
    SAMPLE_WEIGHT,
    by_class,
    class_factors,
    class_places,
    declares_weights,
)
from svmdsl.errors import Refusal, SvmError
from svmdsl.fitting.blocks.additive import Model, additive, reads_rows
from svmdsl.fitting.blocks.iteration import LEAST_ROWS, Iteration
from svmdsl.fitting.blocks.row_costs import Setup
from svmdsl.fitting.fitter import FitOptions, Fitter
from svmdsl.fitting.folds import PROBABILITY_FOLDS
from svmdsl.fitting.pairs import solve_in_parts
from svmdsl.fitting.probabilities import check_probabilities, with_probabilities
from svmdsl.fitting.stage import NO_TIME
from svmdsl.language import tree
from svmdsl.language.uses import uses
from svmdsl.problem import Array
from svmdsl.problem.deadline import Deadline
from svmdsl.problem.operators import sharing_grams
from svmdsl.results import Fit, Predictor, Result
from svmdsl.results.block_scores import Scored, scores_of
from svmdsl.results.findings import Findings
from svmdsl.results.named_metrics import needs_probabilities
from svmdsl.results.rows import Rows
from svmdsl.risk.solving import METHODS
from svmdsl.wording import count, joined


def checked_for_blocks(model: Model, solver: str, options: FitOptions, source: str) -> Model:
    """Return the model as it is solved in blocks. One that cannot be, with these options, is
    refused before any of the data that `source` names is read."""
    for name in (name for name in ("exact", "rows", "fix") if getattr(options, name)):
        raise needs_all_rows(f"--{name}", source)
    if solver.lower() not in ("auto", *METHODS):
        why = needs_all_rows(f"--solver {backends.find(solver).name}", source)
        raise Refusal(why.message, help=why.help)
    return additive(model, options.landmarks, source)


def needs_all_rows(option: str, source: str) -> SvmError:
    message = f"{option} needs all the rows at once, and {source} does not fit in memory"
    return SvmError(message, help="leave that out, or raise --memory")


class BlockFitter(Fitter):
    """A fitter for a `Dataset` that has `blocks`."""

    def fit(
        self, data: Dataset, test: Dataset | None = None, groups: Array | None = None
    ) -> Result:
        model, options = self.model, self.options
        self.model = checked_for_blocks(model, self.solver, options, data.name)
        self.deadline = Deadline.after(options.time_limit)
        if data.schema.is_split and options.multiclass == "ovo":
            model.check_for_pairs(data, self.params)
        if probability := options.probability or needs_probabilities(options.metrics, model.scores):
            check_probabilities(model.program.task, data)
        # The fit must not depend on the size of the sample, which follows the memory that is free.
        few = drawn_first(data, max(LEAST_ROWS // 2, 10 * (options.landmarks or 0)))
        self.params = model.with_shared_defaults(few, self.params)
        few = model.on_landmarks(few, self.params, options.landmarks, options.seed)[1]
        data = replace(data, landmarks=few.landmarks)
        result = self._weighted(data, test, options.metrics)
        if probability:
            result = self._with_probabilities(result, data)
        about = {"landmarks": data.landmark_count, "model_warnings": model.warnings_on(data)}
        result = result.with_parts(rows=Rows(note="There is no table of rows for data in blocks."))
        return result.with_parts(**about, fit_notes=tuple(self._notes(data)))

    def to_keep(self, result: Result) -> Result:
        return result.settled()

    def _weighted(self, data: Dataset, test: Dataset | None, metrics: tuple[str, ...]) -> Result:
        """Fit the model with each row's whole weight, and by pairs of classes if need be."""
        blocks = _blocks(data)
        if not blocks.totals.any():
            raise SvmError(f"every row of {data.name} has a weight of zero")
        factors = class_factors(data, blocks.sizes, blocks.totals)
        is_declared, sizes = declares_weights(data.schema.request), blocks.sizes * (factors > 0)
        step = partial(_with_weights, factors, is_declared)
        blocks = _with_counts(
            blocks.then(step), sizes, sizes if is_declared else blocks.totals * factors
        )
        if gone := data.size - blocks.size:
            note = f"left out {count(gone, 'row')} with a weight of 0"
            data = replace(data, notes=(*data.notes, note))
        whole, sample = replace(data, blocks=blocks), step(replace(data, blocks=None))
        if not data.schema.is_split:
            return self._solved(whole, sample, test, metrics)

        def fit_part(_: Dataset, sides: tuple[int, int]) -> Result:
            counts = (_of_part(each, *sides) for each in (blocks.sizes, blocks.totals))
            rows, some = _part(*sides, sample), blocks.then(partial(_part, *sides))
            parts.append(replace(rows, blocks=_with_counts(some, *counts)))
            return self._solved(parts[-1], rows, None, (), is_one_of_many=True)

        parts: list[Dataset] = []
        found = solve_in_parts(fit_part, sample, test, self.options.multiclass, metrics)
        pairs = tuple(
            e.with_parts(data=own) for e, own in zip(found.pairs or (), parts, strict=True)
        )
        return _scored(found.with_parts(data=whole, pairs=pairs))

    def _solved(
        self,
        data: Dataset,
        sample: Dataset,
        test: Dataset | None,
        metrics: tuple[str, ...],
        is_one_of_many: bool = False,
    ) -> Result:
        """Solve one problem on the data's blocks. The sample is weighted so that each class
        has the total weight that it has in all the blocks."""
        model, options, blocks = self.model, self.options, _blocks(data)
        totals = np.maximum(by_class(sample, sample.weights), 1e-300)
        copies = (blocks.totals / totals)[class_places(sample)]
        sample = replace(sample, weights=sample.weights * copies)
        inputs, program = model.bind(sample, self.params), model.plain
        own = (e for e in program.all(tree.Data) if not isinstance(e, tree.Points | tree.Whitened))
        shared = {e.name: inputs.arrays[e.name] for e in own if program.row_axis not in e.axes}
        setup = Setup(model, inputs.params, shared)
        limit = max(self.deadline.left, NO_TIME) if self.deadline and options.time_limit else None
        settings = Settings(limit, options.solver_options or {}, options.verbose)
        with sharing_grams(), np.errstate(all="ignore"):
            iteration = Iteration(setup, sample, copies, blocks, self.solver.lower(), settings)
            solution, marks = iteration.solve(), iteration.support
        solution = solution.with_parts(is_one_of_many=is_one_of_many or self.many)
        found = Findings([solution], test, model.name, model.kernel, metrics, model.doubts).result()

        def of_no_row(values: Mapping[str, Any], form: str) -> dict[str, Any]:
            return {
                n: each for n, each in values.items() if not reads_rows(program, form.format(n))
            }

        return found.with_parts(
            data=data,
            variables=lambda: of_no_row(found.variables, "{}"),
            duals=lambda: of_no_row(found.duals, "dual({})"),
            let_warnings=(),
            fit=lambda: found.fit and _measured(found.fit, found.fitted(), blocks, marks),
        )

    def _with_probabilities(self, result: Result, data: Dataset) -> Result:
        """Fit each fold in blocks, and learn the probabilities from the sample's held-out rows."""
        folds = Holding.at_random(PROBABILITY_FOLDS, self.options.seed)
        numbers, blocks = data.numbered(np.arange(len(class_places(data)))), _blocks(data)

        def fit_fold(_: Dataset, number: int) -> Result:
            rest = blocks.then(partial(fitted_rows, folds[number - 1]))
            return self._weighted(counted(replace(data, blocks=rest)), None, ())

        held = [np.flatnonzero(each.holds(numbers)) for each in folds]
        in_memory = result.with_parts(data=replace(data, blocks=None))
        found = with_probabilities(in_memory, fit_fold, held, self.model.row_weights(data))
        found = found.with_parts(data=result.data)
        return _scored(found) if needs_probabilities(result.metrics) else found

    def _notes(self, data: Dataset) -> Iterator[str]:
        """Say what the result lacks, and what rests on the sample alone."""
        program = self.model.plain
        exact = {self.model.weight, program.target if data.schema.classes else None}
        by_row = {name for name, axes in program.shapes.items() if program.row_axis in axes}
        unset = (each for each in program.all(tree.Param) if each.name not in self.given)
        if names := [each.name for each in unset if (uses(program, each) & by_row) - exact]:
            yield f"the default of {joined(names)} comes from a sample of the rows"
        declared = [each.name for each in program.all(tree.Var) if each.name in by_row]
        if declared:
            yield f"the values of {joined(declared)} are not kept, since there is one for each row"


def _blocks(data: Dataset) -> Blocks:
    assert data.blocks is not None
    return data.blocks


def _with_counts(blocks: Blocks, sizes: Array, totals: Array) -> Blocks:
    return replace(blocks, size=int(sizes.sum()), sizes=sizes, totals=totals)


def _of_part(counts: Array, negative: int, positive: int) -> Array:
    """Give a part's counts at its `class_places`, from those of all the classes."""
    own = counts[positive - 1]
    others = counts[:-1].sum() - own if negative == REST else counts[negative - 1]
    return np.array([others, own, counts[-1]])


def _with_weights(factors: Array, is_declared: bool, data: Dataset) -> Dataset:
    """Give each row its own weight times that of its class, and leave out those of weight 0. A
    model that declares `sample_weight` gets the weights there."""
    weights = factors[class_places(data)] * (1.0 if data.weights is None else data.weights)
    arrays, is_kept = dict(data.arrays), weights > 0
    if is_declared:
        arrays[SAMPLE_WEIGHT] = weights * arrays.get(SAMPLE_WEIGHT, 1)
        weights = np.ones(len(weights))
    return kept_rows(replace(data, arrays=arrays, weights=weights, class_weight=None), is_kept)


def _part(negative: int, positive: int, data: Dataset) -> Dataset:
    """Give a part's rows. It keeps every category, so that all blocks have the same variables."""
    found = part(replace(data, schema=replace(data.schema, categories={})), negative, positive)
    return replace(found, schema=replace(found.schema, categories=data.schema.categories))


def _scored(result: Result) -> Result:
    """Score the result's predictor on all its training rows, when they are asked for."""
    scores = cache(lambda: scores_of(result.fitted(), result.data))
    parts = {"train": lambda: scores()[0], "unscored": lambda: scores()[1]}
    return result.with_parts(fit=lambda: result.fit and result.fit.with_parts(**parts))


class _Measures(NamedTuple):
    """What the pass that measures a fit adds up."""

    scored: Scored
    least: list[float]
    """The least of the label times the decision, in each block."""

    @staticmethod
    def of(predictor: Predictor, is_listed: bool, data: Dataset) -> _Measures:
        decisions, least = predictor.on(predictor.points(data.arrays)), []
        if predictor.task == "binary":
            truth = data.arrays[data.schema.request.target or ""]
            least = [float(np.min(truth * decisions, where=truth != 0, initial=np.inf))]
        return _Measures(Scored.of(predictor, decisions, data.arrays, is_listed), least)


def _measured(
    fit: Fit, predictor: Predictor, blocks: Blocks, marks: list[tuple[int, Array]]
) -> Fit:
    """Put the figures of all the rows in place of those of the last working set. The `marks` are of
    the support rows, as `Sums` has them."""
    work = partial(_Measures.of, predictor, blocks.source.passes.lists(blocks.size))
    measures: Any = cache(lambda: blocks.total(work, "scoring the fit"))
    scores = cache(lambda: measures().scored.combined(predictor))

    def margin() -> float | None:
        return fit.inverse_norm and min(measures().least) * fit.inverse_norm

    def support() -> Array | None:
        """The working set's multipliers may show support rows that the scores alone do not."""
        if not marks or fit.support is None:
            return None
        found = np.concatenate([first + np.flatnonzero(np.unpackbits(e)) for first, e in marks])
        return np.sort(np.append(found, fit.support[~np.isin(fit.support, found, kind="table")]))

    scored = {"train": lambda: scores()[0], "unscored": lambda: scores()[1]}
    return fit.with_parts(**scored, margin=margin, support=support, doubtful=None)
