"""A model that takes the reference's inputs, whatever it calls them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Fitter
from svmdsl.language import tree
from svmdsl.language.walk import literal, walk
from svmdsl.model import Model, parse
from svmdsl.normal.canonical import Canonical, canonical
from svmdsl.problem import Array
from svmdsl.results import Result
from svmdsl.study.equivalence.instances import Instance

SECONDS = 2.0
"""The time limit for one solve. A solve that needs more is no evidence."""

ONLY_LOCAL = "a model is not convex, and its local points show nothing about its optimum"

SLACK = 1e-4
"""How far a pinned function may be from its target, which is itself only a solver's answer."""

WORSE, NOISE = 1e-5, 1e-10
"""To count as worse, an objective must differ by the share `WORSE`, which is ten times the
certified gap, plus `NOISE` for rounding."""


@dataclass(frozen=True, eq=False)
class Formulation:
    """A model, with its inputs paired to those of the reference."""

    model: Model
    names: Mapping[str, str]
    """The model's own name for each of the reference's arrays and parameters that it has."""
    is_signed: bool = False
    """Whether the decision was written as a function that keeps the sign, which `model` lacks."""

    @staticmethod
    def of(model: Model, reference: Model) -> "Formulation":
        """Pair a model's inputs with the reference's: the features and the labels by their roles,
        and the rest by name, or else in order."""
        ours, theirs = model.request, reference.request
        roles = zip((theirs.matrix, theirs.label), (ours.matrix, ours.label), strict=True)
        names = {given.name: own.name for given, own in roles if given and own}
        names |= _paired([w.name for w in theirs.others], [w.name for w in ours.others])
        for wanted in ours.arrays:
            if not wanted.optional and wanted.name not in names.values():
                raise SvmError(f"it needs data for {wanted.name}, and {reference.name} has none")
        names |= _paired(reference.parameters, model.parameters)
        found = _signed(model.program) if reference.program.task in ("binary", "outlier") else None
        if found is None:
            return Formulation(model, names)
        whole, inner = found
        before, after = model.source[: whole.span.start], model.source[whole.span.end :]
        unwrapped = parse(f"{before}({inner.span.text}){after}", model.name)
        return replace(Formulation.of(unwrapped, reference), is_signed=True)

    @cached_property
    def form(self) -> Canonical | None:
        """The model's normal form, with the reference's names for its inputs. An input that the
        reference lacks gets a name that no model can have."""
        program, shared = self.model.program, {own: name for name, own in self.names.items()}
        inputs = (e.name for e in program.statements if isinstance(e, tree.Data | tree.Param))
        return canonical(program, {name: shared.get(name, f"own {name}") for name in inputs})

    def own(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {self.names[name]: value for name, value in values.items() if name in self.names}

    def solve(self, instance: Instance) -> Result:
        """Solve an instance. One that is left unsolved or local is no evidence, and raises an
        error."""
        result = _solve(self.model, self.own(instance.arrays) or None, self.own(instance.params))
        if result.status == "unsolved":
            raise SvmError(f"{result.model} is unsolved: {result.reason}")
        if result.status == "local":
            raise SvmError(ONLY_LOCAL)
        return result

    def rates(
        self, result: Result, points: Any, values: Array, unit: float | None
    ) -> Literal["optimal", "worse", "unknown", "unable"]:
        """Say whether another function is one of this model's optima, as `result` is.

        The model is solved again, with its decision at the points held to those values times
        `unit`, or with no unit to any multiple of them that is not negative. It is unable
        where the decision is made of multipliers, or could be no constraint's side.
        """
        if unit is None and not values.any():  # a multiple of the slack alone would hold nothing
            unit = 1.0
        stem = "pinned_"
        while stem in self.model.source:
            stem += "_"
        more = {f"{stem}points": points, f"{stem}values": values}
        data = replace(result.data, arrays={**result.data.arrays, **more})
        params = {**result.params, **({f"{stem}unit": unit} if unit else {})}
        try:
            held = _solve(_pinned(self, stem, unit is None), data, params)
        except SvmError:
            return "unable"
        if not held.solved or held.status == "local":
            return "worse" if held.status == "infeasible" else "unknown"
        if held.objective is None or result.objective is None:
            return "optimal"
        loss = abs(held.objective - result.objective)
        return "worse" if loss > WORSE * abs(result.objective) + NOISE else "optimal"


def _solve(model: Model, data: Any, params: Mapping[str, float]) -> Result:
    """Solve as one fit of many, which takes svmdsl's own methods wherever they apply."""
    return Fitter(model, params, "auto", FitOptions(SECONDS), many=True).fit(model.prepare(data))


@lru_cache(maxsize=4)
def _pinned(formulation: Formulation, stem: str, free: bool) -> Model:
    """Add to a model the constraint that its decision at some points is a unit times some values.
    The unit is a variable if it is `free`, or else a parameter. New names begin with `stem`."""
    program, source = formulation.model.program, formulation.model.source
    assert program.decision is not None
    span, axes = program.decision.span, program.decision.parameter.axes
    f, points, values, unit, m, i = (stem + e for e in ("f", "points", "values", "unit", "m", "i"))
    scores, classes = f"{f}({points}[{i}])", [program.class_axis] * (program.task == "multiclass")
    if classes:
        scores += f" - mean({scores})"
    lines = [
        f"{source[: span.start]}let {f}{source[span.start :].removeprefix('decision')}",
        f"data {points}[{', '.join(map(str, (m, *axes)))}]",
        f"data {values}[{', '.join(map(str, (m, *classes)))}]",
        f"var {unit} >= 0" if free else f"param {unit} = 1",
        *["subject to"] * (not program.all(tree.Constraint)),
        f"{unit} * ({values}[{i}] - {SLACK}) <= {scores} <= {unit} * ({values}[{i}] + {SLACK})"
        f" for {i} in {m}",
    ]
    return parse("\n".join(lines), formulation.model.name)


def _paired(given: Sequence[str], own: Sequence[str]) -> dict[str, str]:
    """Pair the names that both lists have, and then the rest in order if both have as many."""
    shared = {name: name for name in given if name in own}
    left, right = ([name for name in side if name not in shared] for side in (given, own))
    return shared | (dict(zip(left, right, strict=True)) if len(left) == len(right) else {})


def _signed(program: tree.Program) -> tuple[tree.Expr, tree.Expr] | None:
    """Find a part of a classifier's decision that can give way to its own argument with no change
    to any prediction, such as `sign(w @ x + b)`. Give the part, and the argument. Fits are compared
    by the values of their decisions, of which a sign leaves too little."""
    node = program.decision.body if program.decision else None
    calls = [each.symbol for each in walk(*program.statements) if isinstance(each, tree.Apply)]
    while True:
        match node:
            case tree.Apply(symbol=symbol) if calls.count(symbol) == 1:
                node = symbol.body
            case tree.Binary("*", factor, inner) | tree.Binary("*" | "/", inner, factor) if (
                literal(factor) is not None
            ):
                node = inner
            case tree.Call("sign" | "tanh", (inner,)) | tree.Binary("^", inner, tree.Number(3)):
                return node, inner
            case tree.Conditional(above, tree.Compare(">=" | ">", inner, tree.Number(0)), below):
                return (node, inner) if (literal(below) or 0) < 0 < (literal(above) or 0) else None
            case _:
                return None
