"""A checked model, and the facts about it that every fit needs. Each is worked out once."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmdsl import kernels
from svmdsl.compiler import Inputs, bind
from svmdsl.data import Dataset, Request
from svmdsl.data.parts import REST, only_rows, part
from svmdsl.data.weights import SAMPLE_WEIGHT, declares_weights, total_weights
from svmdsl.diagnostics import ModelWarning, UndeclaredClasses, warnings_for
from svmdsl.errors import SvmError
from svmdsl.fitting.class_parameters import class_parameters
from svmdsl.fitting.weights import weight_names
from svmdsl.language import Program, tree
from svmdsl.language.uses import uses
from svmdsl.language.weighting import with_weights
from svmdsl.options import check_landmarks, check_seed
from svmdsl.problem import Array
from svmdsl.results.named_metrics import check_metric
from svmdsl.results.request import request_of, scored_as, task_on
from svmdsl.results.solution import Outcome
from svmdsl.risk.reading.model import RiskForm
from svmdsl.wording import count, titled


@dataclass(frozen=True, repr=False)
class Specification:
    """The base of `Model`: a program with its name, and what fitting needs to know of it."""

    program: Program
    name: str
    kernel: str | None = None
    """The name of the kernel that the model was given, if it was given one."""
    weight: str | None = None
    """The name of the data that holds the rows' weights, if the model was given those."""
    is_restricted: bool = False
    """Whether a kernel's unknown vectors are kept in the span of the data's landmarks."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone, so that a solve does not change a model's pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def title(self) -> str:
        return titled(self.name, self.kernel)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.program.all(tree.Param))

    @cached_property
    def scores(self) -> tuple[str, ...]:
        """The names of the model's own figures of merit."""
        return tuple(each.name for each in self.program.all(tree.Score))

    @cached_property
    def request(self) -> Request:
        """What the model asks of its data."""
        return request_of(self.program)

    @cached_property
    def doubts(self) -> list[ModelWarning]:
        """What is valid in the model, but surely not meant."""
        return warnings_for(self.program)

    def warnings_on(self, dataset: Dataset) -> tuple[str, ...]:
        """List the warnings that `check` gives, and one for a regression on just two values."""
        program, name = self.program, self.program.target or ""
        warnings, labels = [each.brief for each in self.doubts], dataset.arrays.get(name, ())
        # A model with a score of its own, such as a ranking, may well have two grades.
        if program.task == "regression" and not self.scores:
            is_told = any(isinstance(each, UndeclaredClasses) for each in self.doubts)
            if not is_told and len(labels) > 2 and len(np.unique(labels)) == 2:
                warnings.append(
                    f"`{name}` has only two values, but the model is a regression; if they are "
                    f"classes, declare data {name}[{program.symbols[name].axes[0]}] in {{-1, 1}}"
                )
        return tuple(warnings)

    @cached_property
    def plain(self) -> Program:
        """The program that is solved, in which a kernel's vectors have become coefficients."""
        write = kernels.landmark_form if self.is_restricted else kernels.representer_form
        return write(self.program)

    @cached_property
    def restricted(self) -> Self:
        """The model restricted to landmarks. One that cannot have them is refused."""
        model = replace(self, is_restricted=True)
        _ = model.plain
        return model

    def on_landmarks(
        self, dataset: Dataset, params: Mapping[str, float], most: int | None, seed: int
    ) -> tuple[Self, Dataset]:
        """Return the restricted model, and the data with so many landmarks drawn from the rows that
        each kernel maps. With None for `most`, both are returned as they are."""
        if most is None:
            return self, dataset
        check_landmarks(most)
        check_seed(seed)
        model, arrays, drawn = self.restricted, self.bind(dataset, params).arrays, {}
        for name in (each.name for each in self.plain.all(tree.Points)):
            order = np.random.RandomState(seed).permutation(arrays[name].shape[0])
            drawn[name] = arrays[name][np.sort(order[:most])]
        return model, replace(dataset, landmarks=drawn)

    @cached_property
    def _weight_names(self) -> set[str]:
        forms = self.risk_forms if self.request.per_row else ()
        return {name for form in forms for name in weight_names(form.as_written, self.plain)}

    def row_weights(self, dataset: Dataset) -> Array | None:
        """Return the weight that the model gives each row's loss, if the data holds any."""
        given = [dataset.arrays[name] for name in sorted(self._weight_names & {*dataset.arrays})]
        given += [] if dataset.weights is None else [dataset.weights]
        weights = np.prod(given, axis=0)
        return weights if given and weights.min() >= 0 else None

    @cached_property
    def _with_weights(self) -> Self:
        if self.weight or declares_weights(self.request):
            return replace(self, weight=self.weight or SAMPLE_WEIGHT)
        program, name = with_weights(self.program)
        return replace(self, program=program, weight=name)

    def weighted(
        self, dataset: Dataset, params: Mapping[str, float]
    ) -> tuple[Self, Dataset, Mapping[str, float]]:
        """Return the model, data and parameters in which any weights of rows and classes take
        effect. Rows of weight 0 are left out, but a kernel's defaults are those of all the rows."""
        if (weights := total_weights(dataset)) is None:
            return self, dataset, params
        model, params = self._with_weights, self.with_shared_defaults(dataset, params)
        dataset = replace(dataset, weights=weights, class_weight=None)
        # New rows of a Gram matrix have a column for every training row.
        if not (weights.all() or self.request.takes_gram):
            gone = int(np.sum(weights == 0))
            notes = *dataset.notes, f"left out {count(gone, 'row')} with a weight of 0"
            dataset = replace(only_rows(dataset, weights > 0), notes=notes)
        return model, dataset, params

    def check_for_pairs(self, dataset: Dataset, params: Mapping[str, float]) -> None:
        """Refuse values that favour the class +1 or -1, which is another class in each pair."""
        sides = {n: side for n, side in self.program.once(class_parameters).items() if n in params}
        positive, negative = ([params[n] for n in sides if sides[n] == side] for side in (1, -1))
        if Counter(positive) != Counter(negative):
            name, classes = next(iter(sides)), dataset.schema.classes
            raise SvmError(
                f"{name} is for the class {sides[name]:+}, and that names none of the "
                f"{len(classes)} classes of {dataset.name}: it is another class in each pair",
                help=f"make one class +1 with --positive {classes[0]}, or keep two with --classes",
            )

    @cached_property
    def risk_forms(self) -> tuple[RiskForm, ...]:
        """Each of the model's problems as a penalty plus a loss, as far as it is one."""
        return tuple(RiskForm(self.plain, stage) for stage in range(len(self.plain.stages)))

    @cached_property
    def last_optimum(self) -> dict[bytes, Outcome]:
        """How the last solve that `fix` was compared with ended, by its pickled inputs. A line that
        is dragged is compared with one optimum again and again."""
        return {}

    def bind(self, dataset: Dataset, params: Mapping[str, float] | None = None) -> Inputs:
        """Give the model its data and parameters. Data that is solved in parts is bound as its
        first class against the rest."""
        dataset = part(dataset, REST, 1) if dataset.schema.is_split else dataset
        schema = dataset.schema
        classes = len(schema.coding.values) if schema.coding else 0
        arrays = {**schema.shaped(dataset.arrays), **dataset.landmarks}
        if self.weight and dataset.weights is not None:
            arrays[self.weight] = dataset.weights * arrays.get(self.weight, 1)
        return bind(self.plain, arrays, params or {}, classes, schema.lengths)

    def check_metric(self, name: str, dataset: Dataset, test: Dataset | None = None) -> None:
        """Refuse a metric that no fit to this data could have."""
        schema = dataset.schema
        if name in self.scores and schema.is_split:
            raise SvmError(
                f"the score {name} is for two classes, and there are {len(schema.classes)}",
                help="choose two with --classes or --positive",
            )
        task = scored_as(task_on(self.program, schema), test)
        check_metric(name, task, len(schema.classes), self.scores)

    def with_shared_defaults(
        self, dataset: Dataset, params: Mapping[str, float]
    ) -> Mapping[str, float]:
        """Add to the parameters the defaults that all solves on parts of this data must share."""
        if not (names := self._shared_parameters - params.keys()):
            return params
        found = self.bind(dataset, params).params
        return {**params, **{name: found[name] for name in names}}

    @cached_property
    def _shared_parameters(self) -> set[str]:
        """The parameters whose defaults are worked out once, from all the rows: the decision's own,
        such as a kernel's width, unless they depend on the labels."""
        program = self.plain
        if program.decision is None:
            return set()
        solved = {name for name in program.shapes if not program.symbols[name].is_known}
        of_labels = {program.target}
        for param in program.all(tree.Param):
            if uses(program, param.default) & of_labels:
                of_labels.add(param.name)
        return (uses(program, program.decision, given=solved) & {*self.parameters}) - of_labels
