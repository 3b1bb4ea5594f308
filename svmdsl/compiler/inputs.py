"""Giving a program its data and parameters, and checking them against what it declares."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned
from svmdsl.compiler.direct import Indirect
from svmdsl.compiler.evaluator import Evaluator
from svmdsl.compiler.known import ONE, Leaf, evaluate, located, windows
from svmdsl.compiler.labels import Label, Labels, shape_of
from svmdsl.compiler.numerals import as_number
from svmdsl.compiler.rearranging import scattered
from svmdsl.compiler.values import Value
from svmdsl.errors import SvmError, no_parameter
from svmdsl.language import tree
from svmdsl.language.walk import literal
from svmdsl.problem import Array
from svmdsl.shifted import is_compressed, stack_rows


@dataclass(frozen=True)
class Inputs:
    """Everything that is known before the solve."""

    program: tree.Program
    arrays: Mapping[str, Any]
    params: Mapping[str, float]
    lengths: Mapping[str, int]
    stage: int = 0
    """Which of the model's problems is to be solved, from 0."""
    solved: Mapping[str, Any] = field(default_factory=dict)
    """The variables of the earlier problems, by name."""
    duals: Mapping[str, Any] = field(default_factory=dict)
    """The duals of the earlier problems, by the names of their constraints."""

    def evaluator(self, solved: Mapping[str, Any] | None = None) -> Evaluator:
        """Return an evaluator that knows these inputs, and any further arrays by name."""
        evaluator = Evaluator(self.program)
        replace(self, solved={**self.solved, **(solved or {})}).supply(evaluator)
        return evaluator

    @property
    def named(self) -> dict[str, Any]:
        """The lengths, data, parameters and solved values, by name."""
        return {**self.lengths, **self.arrays, **self.params, **self.solved}

    def supply(self, evaluator: Evaluator) -> None:
        """Give the evaluator these inputs' lengths and values."""
        evaluator.lengths.update(self.lengths)
        evaluator.given = frozenset(self.solved)
        for name, array in {**self.arrays, **self.params, **self.solved}.items():
            evaluator.values[name] = array_value(array, self.program.shapes[name])
        for name, array in self.duals.items():
            evaluator.duals[name] = array_value(array, (None,) * np.ndim(array))


def array_value(array: Any, axes: tuple[tree.Axis | None, ...]) -> Value:
    """Return a dense, sparse or `Shifted` array as a known value on these axes."""
    array = array if is_compressed(array) else np.asarray(array, dtype=float)
    labels = tuple(
        Label(size, axis if isinstance(axis, str) else None)
        for size, axis in zip(array.shape, axes, strict=True)
    )
    if sparse.issparse(array) and len(labels) > 2:
        places = np.ravel_multi_index(array.coords, array.shape)
        return Value.of(scattered(array.data, places, labels), labels)
    return Value.of(Leaf(array, labels), labels)


def bind(
    program: tree.Program,
    arrays: Mapping[str, Any],
    params: Mapping[str, float],
    classes: int | None = None,
    categories: Mapping[str, int] | None = None,
) -> Inputs:
    """Give the program its arrays and parameters, fill in the defaults, and check each against its
    declaration.

    `classes` is the number of classes of the target, since the data may not show them all.
    `categories` gives the same count for other vectors, by the name of their axis.
    """
    _check_names(program, params)
    with suppress(Indirect):
        return _plainly_bound(program, arrays, params)
    evaluator = Evaluator(program)
    bound: dict[str, Any] = {}
    numbers: dict[str, float] = {}
    setters: dict[str, str] = {}
    for statement in program.statements:
        with located(statement.span):
            if isinstance(statement, tree.Data):
                array = bound[statement.name] = _array(statement, arrays, evaluator)
                _set_lengths(statement, array.shape, evaluator, setters)
                if statement.domain and statement.domain.classes:
                    axis = statement.domain.classes
                    count = classes if statement.name == program.target else None
                    count = count or (categories or {}).get(axis)
                    setters.setdefault(axis, statement.name)
                    evaluator.lengths.setdefault(axis, count or int(array.max()))
            elif isinstance(statement, tree.Param):
                array = numbers[statement.name] = _number(statement, params, evaluator)
            else:
                continue
            value = array_value(array, program.shapes[statement.name])
            evaluator.values[statement.name] = value
            if statement.domain:
                _check_domain(statement.name, value, statement.domain, evaluator)
    return Inputs(program, bound, numbers, evaluator.lengths)


def bounds(
    domain: tree.Domain, labels: Labels, evaluator: Evaluator, only: Selection = EVERYTHING
) -> tuple[Array, Array]:
    """Return the domain's lower and upper bound for each entry, or for each that is selected."""

    def side(bound: tree.Expr | None, default: float) -> Array:
        if bound is None:
            return np.broadcast_to(default, shape_of(only.rows(labels)))
        with located(bound.span):
            value = aligned(Value.of(ONE, labels), evaluator.known(bound))[1].over(labels)
            return evaluate(value.known.substituted(only.changes), only.rows(labels))

    return side(domain.lower, -np.inf), side(domain.upper, np.inf)


def _check_names(program: tree.Program, params: Mapping[str, float]) -> None:
    declared = [param.name for param in program.all(tree.Param)]
    for name in params:
        if name not in declared:
            raise no_parameter("the model", name, declared)


def _array(data: tree.Data, arrays: Mapping[str, Any], evaluator: Evaluator) -> Any:
    """Return the array for one `data` statement."""
    if isinstance(data, tree.Points):
        blocks = [_rows(evaluator.known(block)) for block in data.blocks]
        return stack_rows(blocks) if len(blocks) > 1 else blocks[0]
    if isinstance(data, tree.Identity):
        return sparse.csr_array(sparse.identity(evaluator.length(data.axes[0])))
    return arrays[data.name] if data.name in arrays else default_of(data, evaluator)


def default_of(data: tree.Data, evaluator: Evaluator) -> Array:
    """Return the value that the model itself gives this data."""
    if data.value is None:
        fix = "pass a file or sample with --data"
        raise SvmError(f"no data was given for {data.name}", help=fix)
    value = evaluator.known(data.value)
    if not value.axes:
        value = value.over(evaluator.labels(data.axes))
    return evaluate(value.known, value.axes)


def _rows(points: Value) -> Any:
    """Return the points as a matrix. A matrix that is held already is not copied."""
    known = points.known
    if isinstance(known, Leaf) and known.indices == points.axes and len(points.axes) == 2:
        return known.array
    return evaluate(known, points.axes).reshape(-1, points.axes[-1].size)


def _number(param: tree.Param, params: Mapping[str, float], evaluator: Evaluator) -> float:
    if param.name not in params:
        return float(evaluate(evaluator.known(param.default).known, ()))
    return as_number(param.name, params[param.name])


def _set_lengths(
    data: tree.Data, shape: tuple[int, ...], evaluator: Evaluator, setters: dict[str, str]
) -> None:
    """Check an array's shape against the lengths that are known, and record the new ones. `setters`
    names the data that set each length, for the error message."""
    name, lengths, rank = data.name, evaluator.lengths, len(data.axes)
    if len(shape) != rank:
        raise SvmError(f"{name} is declared with {rank} axes, and its data has shape {shape}")
    for axis, size in zip(data.axes, shape, strict=True):
        if not isinstance(axis, str):
            if (length := evaluator.length(axis)) != size:
                raise SvmError(f"{name} is declared with length {length}, and its data has {size}")
        elif (length := lengths.setdefault(axis, size)) != size:
            other = setters.get(axis, "the data before it")
            raise SvmError(f"{name} has {size} entries along {axis}, and {other} has {length}")
        else:
            setters.setdefault(axis, name)


def _plainly_bound(
    program: tree.Program, arrays: Mapping[str, Any], params: Mapping[str, float]
) -> Inputs:
    """Bind a program with no need of the evaluator: its arrays are all given, and its defaults and
    bounds are written numbers. Anything else, or anything amiss, raises `Indirect`."""
    bound, numbers, lengths = {}, {}, dict[Any, int]()
    for each in program.all(tree.Data):
        first, *more = each.blocks if isinstance(each, tree.Points) else [each]
        array = bound[each.name] = arrays.get(getattr(first, "name", ""))
        if more or type(array) is not np.ndarray or array.ndim != len(each.axes):
            raise Indirect
        for axis, size in zip(each.axes, array.shape, strict=True):
            if not isinstance(axis, str) or lengths.setdefault(axis, size) != size:
                raise Indirect
        _require_inside(array, each.domain)
    for param in program.all(tree.Param):
        number = params.get(param.name, getattr(param.default, "value", None))
        if not isinstance(number, float | int) or not abs(number) < 1e300:
            raise Indirect
        numbers[param.name] = float(number)
        _require_inside(np.float64(number), param.domain)
    return Inputs(program, bound, numbers, lengths)


def _require_inside(numbers: Any, domain: tree.Domain | None) -> None:
    """Raise `Indirect` unless the numbers lie in a domain whose bounds are written numbers."""
    if domain:
        lower, upper = (literal(end) if end else 0.0 for end in (domain.lower, domain.upper))
        if lower is None or upper is None or domain.classes or numbers.ndim > 1:
            raise Indirect
        if not in_domain(numbers, lower, upper, domain, {}).all():
            raise Indirect


def _check_domain(name: str, value: Value, domain: tree.Domain, evaluator: Evaluator) -> None:
    """Refuse an entry outside the domain. The entries are taken a window at a time, so that a
    sparse matrix is never whole in dense form."""
    lower, upper = bounds(domain, value.axes, evaluator)
    for window in windows(value.axes):
        box = tuple(window[label] for label in value.axes)
        numbers = value.known.in_window(value.axes, window)
        inside = in_domain(numbers, lower[box], upper[box], domain, evaluator.lengths)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), inside.shape)
            index = ", ".join(str(cut.start + at + 1) for cut, at in zip(box, place, strict=True))
            entry = f"{name}[{index}]" if index else name
            raise SvmError(
                f"{entry} is {numbers[place]:.15g}, which is outside its domain",
                domain.span,
                help=f"give {name} a value that fits: {domain.span.text}",
            )


def in_domain(
    numbers: Array, lower: Any, upper: Any, domain: tree.Domain, lengths: Mapping[str, int]
) -> Array:
    """Return whether each number lies in the domain, whose bounds are already evaluated."""
    inside: Any = np.ones(numbers.shape, dtype=bool) if numbers.ndim else np.True_
    if domain.lower is not None:
        inside &= numbers > lower if domain.lower_strict else numbers >= lower
    if domain.upper is not None:
        inside &= numbers < upper if domain.upper_strict else numbers <= upper
    if domain.integer or domain.classes:
        inside &= (numbers == np.round(numbers)) & np.isfinite(numbers)
    if domain.classes:
        inside &= (numbers >= 1) & (numbers <= lengths[domain.classes])
    if domain.members is not None:
        inside &= reduce(or_, (numbers == each for each in domain.members + (0,) * domain.missing))
    return inside
