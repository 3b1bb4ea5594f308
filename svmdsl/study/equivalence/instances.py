"""Random data and parameters that meet a model's declarations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from svmdsl.compiler import Inputs
from svmdsl.compiler.inputs import bounds, default_of
from svmdsl.compiler.labels import shape_of
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.study.domains import ParameterRange, significant


@dataclass(frozen=True, eq=False)
class Instance:
    """Arrays and parameters, by the reference's names."""

    arrays: Mapping[str, Array]
    params: Mapping[str, float]


def draw(model: Model, written: frozenset[str], random: np.random.Generator) -> Instance:
    """The data named in `written` keeps the value that the model gives it."""
    program, lengths = model.program.written or model.program, _lengths(model, written, random)
    arrays = _rows(model, lengths, random)
    params: dict[str, float] = {}
    for each in program.statements:
        known = Inputs(program, arrays, params, lengths)
        if isinstance(each, tree.Param):
            params[each.name] = _value(ParameterRange.of(each, known), random)
        elif isinstance(each, tree.Data) and each.name in written and each.value:
            arrays[each.name] = default_of(each, known.evaluator())
        elif isinstance(each, tree.Data):
            shape = shape_of(known.evaluator().labels(each.axes))
            values = arrays[each.name] if each.name in arrays else _array(each, shape, random)
            arrays[each.name] = _within(values, each, known, random)
    return Instance({name: a for name, a in arrays.items() if name not in written}, params)


def _lengths(model: Model, written: frozenset[str], random: np.random.Generator) -> dict[str, int]:
    request = model.request
    lengths = {axis: int(random.integers(2, 4)) for axis in model.program.axes}
    if request.matrix and (axis := request.matrix.axes[1]) in lengths:
        lengths[str(axis)] = int(random.choice([1, 2, 2, 3]))
    if isinstance(request.row_axis, str):
        lengths[request.row_axis] = int(random.integers(6, 25))
    for data in model.program.all(tree.Data):
        value = data.value if data.name in written else None
        for name in map(str, data.axes):
            if isinstance(value, tree.ListOf):
                lengths[name], value = len(value.items), value.items[0]
    return lengths


def _rows(
    model: Model, lengths: Mapping[str, int], random: np.random.Generator
) -> dict[str, Array]:
    """The features and the labels: clouds that may overlap, of any balance, place and scale."""
    request, program = model.request, model.program
    if request.matrix is None:
        return {}
    size, *shape = (lengths[a] if isinstance(a, str) else a for a in request.matrix.declared_axes)
    width = 2 if request.takes_gram else math.prod(shape)
    count = lengths[program.class_axis] if program.class_axis else 2
    classes = random.choice(count, size, p=random.dirichlet([random.choice([1, 20])] * count))
    classes[random.permutation(size)[:count]] = range(count)
    centres = random.standard_normal((count, width))
    centres *= random.choice([0.5, 2, 4, 6, 10]) / np.linalg.norm(centres[0] - centres[1])
    points = centres[classes] + random.standard_normal((size, width))
    # An outlier lies beyond another class. Slips in ranges miss the first row or the last.
    outlier = random.choice([0, size - 1, int(random.integers(size))])
    target = points @ random.standard_normal(width) + random.normal(0, 0.5, size) + random.normal()
    if random.random() < 0.5:
        own, other = centres[classes[outlier]], centres[classes[outlier] - 1]
        points[outlier] += (other - own) * random.uniform(1, 3)
    points += (random.random() < 0.5) * random.normal(0, 6, width)
    points *= random.choice([0.01, 0.1, 1, 1, 1, 10, 100])
    points = points @ points.T if request.takes_gram else points.reshape(size, *shape)
    arrays = {request.matrix.name: points}
    if request.label and request.label.axes == request.matrix.axes[:1]:
        labels = {"binary": 2.0 * classes - 1, "classes": classes + 1.0}
        arrays[request.label.name] = labels.get(request.labels or "", target)
    return arrays


def _array(data: tree.Data, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Mostly what a weight, a cost or a covariance would be, though the model may not say so."""
    if len(shape) == 2 and data.axes[0] == data.axes[1]:
        factor = random.standard_normal(shape)
        return factor @ factor.T
    return random.lognormal(0, 0.7, shape) if random.random() < 0.7 else random.normal(0, 2, shape)


def _within(values: Array, data: tree.Data, known: Inputs, random: np.random.Generator) -> Array:
    """Each entry outside the domain is replaced by one inside."""
    if (domain := data.domain) is None:
        return values
    if domain.members or domain.classes:
        members = domain.members or np.arange(known.lengths[domain.classes or ""]) + 1.0
        if np.isin(values, members).all():
            return values
        return random.permutation(np.resize(members, values.size)).reshape(values.shape)
    evaluator = known.evaluator()
    lower, upper = bounds(domain, evaluator.labels(data.axes), evaluator)
    with np.errstate(invalid="ignore"):
        between = lower + (upper - lower) * random.random(values.shape)
    beyond = np.where(np.isinf(upper), lower + np.abs(values), upper - np.abs(values))
    inside = np.where(np.isfinite(between), between, beyond)
    values = np.where((lower < values) & (values < upper), values, inside)
    return np.round(values) if domain.integer else values


def _value(allowed: ParameterRange, random: np.random.Generator) -> float:
    """Mostly within a hundredfold of the default, and at times a closed end of the domain."""
    if allowed.domain.members:
        return float(random.choice(allowed.domain.members))
    if allowed.domain.integer:
        value = round(allowed.default) + float(random.integers(-2, 3))
    elif random.random() < 0.1:
        value = float(random.choice([allowed.lower, allowed.upper]))
    else:
        bounded = math.isfinite(allowed.lower) != math.isfinite(allowed.upper)
        value = significant(allowed.at(random.uniform(-1, 1) * (2 if bounded else 1)), 2)
    return value if allowed.holds(value) else allowed.default
