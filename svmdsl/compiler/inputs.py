"""Giving a program its data and parameters, and checking them against what it declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
from scipy import sparse

from svmdsl.compiler.arithmetic import EVERYTHING, Selection, aligned
from svmdsl.compiler.evaluator import Evaluator, array_value
from svmdsl.compiler.known import ONE, Leaf, evaluate, located, windows
from svmdsl.compiler.labels import Labels, shape_of
from svmdsl.compiler.numerals import as_number
from svmdsl.compiler.values import Value
from svmdsl.compiler.whitening import Whitened, kernel_values, whitening_of
from svmdsl.errors import SvmError, no_parameter
from svmdsl.language import tree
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
        self.supply(evaluator, {**self.solved, **(solved or {})})
        return evaluator

    @property
    def named(self) -> dict[str, Any]:
        """The lengths, data, parameters and solved values, by name."""
        return {**self.lengths, **self.arrays, **self.params, **self.solved}

    def supply(self, evaluator: Evaluator, solved: Mapping[str, Any]) -> None:
        """Give the evaluator these inputs, with `solved` for the solved values."""
        evaluator.lengths.update(self.lengths)
        evaluator.given = frozenset(solved)
        evaluator.arrays.update({**self.arrays, **self.params, **solved})
        for name, array in self.duals.items():
            evaluator.duals[name] = array_value(array, (None,) * np.ndim(array))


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
    declared = [param.name for param in program.all(tree.Param)]
    for name in params:
        if name not in declared:
            raise no_parameter("the model", name, declared)
    evaluator, setters = Evaluator(program), dict[str, str]()
    bound, kinds = evaluator.arrays, (tree.Data, tree.Param)
    for each in [each for each in program.statements if isinstance(each, kinds)]:
        name, domain = each.name, each.domain
        with located(each.span):
            if isinstance(each, tree.Data):
                bound[name] = _array(each, arrays, evaluator)
                _set_lengths(each, bound[name].shape, evaluator, setters)
                if domain and (axis := domain.classes):
                    count = (name == program.target and classes) or (categories or {}).get(axis)
                    setters.setdefault(axis, name)
                    evaluator.lengths.setdefault(axis, count or int(bound[name].max()))
            elif name in params:
                bound[name] = as_number(name, params[name])
            else:
                bound[name] = float(_entries(each.default, (), evaluator))
            if domain and not _is_plainly_inside(bound[name], domain, evaluator.lengths):
                _check_domain(name, evaluator.named(name), domain, evaluator)
    numbers = {name: bound.pop(name) for name in declared}
    return Inputs(program, bound, numbers, evaluator.lengths)


def bounds(
    domain: tree.Domain, labels: Labels, evaluator: Evaluator, only: Selection = EVERYTHING
) -> tuple[Array, Array]:
    """Return the domain's lower and upper bound for each entry, or for each that is selected."""
    ends = ((domain.lower, -np.inf), (domain.upper, np.inf))
    low, high = (
        _entries(end, labels, evaluator, only) if end else default for end, default in ends
    )
    shape = shape_of(only.rows(labels))
    return np.broadcast_to(low, shape), np.broadcast_to(high, shape)


def _entries(
    node: tree.Expr, labels: Labels, evaluator: Evaluator, only: Selection = EVERYTHING
) -> Any:
    """Return a known value at each selected entry of these labels. A written number stays one
    number."""
    if isinstance(node, tree.Number):
        return node.value
    with located(node.span):
        value = aligned(Value.of(ONE, labels), evaluator.known(node))[1].over(labels)
        return evaluate(value.known.substituted(only.changes), only.rows(labels))


def _array(data: tree.Data, arrays: Mapping[str, Any], evaluator: Evaluator) -> Any:
    """Return the array for one `data` statement."""
    if isinstance(data, tree.Points):
        blocks = [_rows(block, evaluator) for block in data.blocks]
        return stack_rows(blocks) if len(blocks) > 1 else blocks[0]
    if isinstance(data, tree.Whitening) and data.name not in arrays:
        return whitening_of(kernel_values(evaluator.known(data.kernel)), data.span)
    if isinstance(data, tree.Whitened):
        kernel, whitening = evaluator.known(data.kernel), evaluator.arrays[data.by]
        return Whitened(partial(kernel_values, kernel), whitening, shape_of(kernel.axes))
    if isinstance(data, tree.Identity):
        return sparse.csr_array(sparse.identity(evaluator.length(data.axes[0])))
    given = arrays[data.name] if data.name in arrays else default_of(data, evaluator)
    return given if is_compressed(given) else np.asarray(given, dtype=float)


def default_of(data: tree.Data, evaluator: Evaluator) -> Array:
    """Return the value that the model itself gives this data."""
    if data.value is None:
        fix = "pass a file or sample with --data"
        raise SvmError(f"no data was given for {data.name}", help=fix)
    value = evaluator.known(data.value)
    return evaluate(value.known, value.axes or evaluator.labels(data.axes))


def _rows(block: tree.Expr, evaluator: Evaluator) -> Any:
    """Return the points as a matrix. A matrix that is held already is not copied."""
    if isinstance(block, tree.Name) and len(block.axes) == 2 and block.name in evaluator.arrays:
        return evaluator.arrays[block.name]
    known = (points := evaluator.known(block)).known
    if isinstance(known, Leaf) and known.indices == points.axes and len(points.axes) == 2:
        return known.array
    return evaluate(known, points.axes).reshape(-1, points.axes[-1].size)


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


def _is_plainly_inside(given: Any, domain: tree.Domain, lengths: Mapping[str, int]) -> bool:
    """Whether a number or a vector lies in a domain that has only written numbers for bounds."""
    lower, upper = domain.lower, domain.upper
    if not (isinstance(lower, tree.Number | None) and isinstance(upper, tree.Number | None)):
        return False
    if not isinstance(given, float | np.ndarray) or (numbers := np.float64(given)).ndim > 1:
        return False
    inside = in_domain(numbers, lower and lower.value, upper and upper.value, domain, lengths)
    return bool(inside.all() if numbers.ndim else inside)


def _check_domain(name: str, value: Value, domain: tree.Domain, evaluator: Evaluator) -> None:
    """Refuse an entry outside the domain. The entries are taken a window at a time, so that a
    sparse matrix is never whole in dense form."""
    ends: Any = [
        end and _entries(end, value.axes, evaluator) for end in (domain.lower, domain.upper)
    ]
    for window in windows(value.axes):
        box = tuple([window[label] for label in value.axes])
        lower, upper = (end[box] if isinstance(end, np.ndarray) else end for end in ends)
        numbers = value.known.in_window(value.axes, window)
        inside = in_domain(numbers, lower, upper, domain, evaluator.lengths)
        if not inside.all():
            place = np.unravel_index(np.argmin(inside), inside.shape)
            index = ", ".join(str(cut.start + at + 1) for cut, at in zip(box, place, strict=True))
            entry = f"{name}[{index}]" if index else name
            message = f"{entry} is {numbers[place]:.15g}, which is outside its domain"
            fix = f"give {name} a value that fits: {domain.span.text}"
            raise SvmError(message, domain.span, help=fix)


def in_domain(
    numbers: Any, lower: Any, upper: Any, domain: tree.Domain, lengths: Mapping[str, int]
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
        members = domain.members + (0,) * domain.missing
        inside &= reduce(or_, [numbers == each for each in members])
    return inside
