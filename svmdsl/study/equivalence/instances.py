"""Random data and parameters that meet a model's declarations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from svmdsl.compiler import Inputs
from svmdsl.compiler.inputs import bounds, default_of
from svmdsl.compiler.labels import shape_of
from svmdsl.language import tree
from svmdsl.model import Model
from svmdsl.problem import Array
from svmdsl.study.domains import ParameterRange, significant
from svmdsl.study.equivalence.aims import LONGEST, Aim

MOST_CLASSES = 50
"""No axis but those of the features is stretched past this length."""


@dataclass(frozen=True, eq=False)
class Instance:
    """Arrays and parameters, by the reference's names."""

    arrays: Mapping[str, Array]
    params: Mapping[str, float]


def draw(
    model: Model, written: frozenset[str], random: Generator, aim: Aim | None = None
) -> Instance:
    """Draw an instance, stretched as any aim says. The data that is named in `written` keeps the
    value that the model gives it."""
    size = 1.0
    if aim:
        size = max(aim.number, 1 / aim.number) * random.uniform(1.5, 4 if aim.lengthens else 10)
    program, lengths = model.program.written or model.program, _lengths(model, random, aim, size)
    for data in (each for each in program.all(tree.Data) if each.name in written):
        value = data.value
        for name in map(str, data.axes):
            if isinstance(value, tree.ListOf):
                lengths[name], value = len(value.items), value.items[0]
    arrays, params = _rows(model, lengths, random, aim, size), dict[str, float]()
    # An aim moves one parameter, since another may spoil the fit, or else (None) all of them.
    moving = (*model.parameters, None)[random.integers(len(model.parameters) + 1)] if aim else None
    for each in program.statements:
        known = Inputs(program, arrays, params, lengths)
        if isinstance(each, tree.Param):
            moves = moving in (each.name, None)
            allowed = ParameterRange.of(each, known)
            params[each.name] = _value(allowed, random, aim if moves else None, size)
        elif isinstance(each, tree.Data) and each.name in written and each.value:
            arrays[each.name] = default_of(each, known.evaluator())
        elif isinstance(each, tree.Data):
            if each.name not in arrays:
                shape = shape_of(known.evaluator().labels(each.axes))
                arrays[each.name] = _array(each, shape, random) * size ** (aim.others if aim else 0)
            arrays[each.name] = _within(arrays[each.name], each, known, random)
    return Instance({name: a for name, a in arrays.items() if name not in written}, params)


def _lengths(model: Model, random: Generator, aim: Aim | None, size: float) -> dict[str, int]:
    request = model.request
    rows, features = request.row_axis, request.matrix and request.matrix.axes[1]
    lengths = {axis: int(random.integers(2, 4)) for axis in model.program.axes}
    if features in lengths:
        lengths[str(features)] = int(random.choice([1, 2, 2, 3]))
    if aim and aim.lengthens == "columns":
        for axis in (each for each in lengths if each == features or aim.number < MOST_CLASSES):
            lengths[axis] = int(aim.number + random.integers(1, 4))
    if isinstance(rows, str):
        lengths[rows] = int(random.integers(6, 25))
        if aim and aim.lengthens == "rows":
            # It takes many rows to hold the boundary against a far outlier.
            more = size * random.choice([3, 3, size]) if aim.outlier else aim.number
            lengths[rows] += int(min(more, LONGEST))
        if (classes := lengths.get(model.program.class_axis or "", 0)) > 3:
            lengths[rows] += 2 * classes
    return lengths


def _rows(
    model: Model, lengths: Mapping[str, int], random: Generator, aim: Aim | None, far: float
) -> dict[str, Array]:
    """Draw the features and the labels: clouds that may overlap, of any balance, place and scale.
    An aim sets their place and scale, in powers of `far`."""
    request, program = model.request, model.program
    if request.matrix is None:
        return {}
    size, *shape = (lengths[a] if isinstance(a, str) else a for a in request.matrix.declared_axes)
    width = 2 if request.takes_gram else math.prod(shape)
    count = lengths[program.class_axis] if program.class_axis else 2
    balance = random.choice([20] if aim else [1, 20])
    classes = random.choice(count, size, p=random.dirichlet([balance] * count))
    classes[random.permutation(size)[:count]] = range(count)
    centres = random.standard_normal((count, width))
    apart = random.choice(([6, 10] if aim.outlier else [2, 2, 4]) if aim else [0.5, 2, 4, 6, 10])
    centres *= apart / np.linalg.norm(centres[0] - centres[1])
    points = centres[classes] + random.standard_normal((size, width))
    # An outlier lies beyond another class. Slips in ranges miss the first row or the last.
    outlier = random.choice([0, size - 1, int(random.integers(size))])
    target = points @ random.standard_normal(width) + random.normal(0, 0.5, size) + random.normal()
    across = centres[classes[outlier] - 1] - centres[classes[outlier]]
    if aim is None:
        if random.random() < 0.5:
            points[outlier] += across * random.uniform(1, 3)
        points += (random.random() < 0.5) * random.normal(0, 6, width)
        points *= random.choice([0.01, 0.1, 1, 1, 1, 10, 100])
    else:
        points[outlier] += across * (far / 2 if aim.outlier else random.random())
        points += across * (far**aim.shift - 1) * random.choice([-1, 1])
        points, target = points * far**aim.scale, target * far**aim.others
    points = points @ points.T if request.takes_gram else points.reshape(size, *shape)
    arrays = {request.matrix.name: points}
    if request.label and request.label.axes == request.matrix.axes[:1]:
        labels = {"binary": 2.0 * classes - 1, "classes": classes + 1.0}
        arrays[request.label.name] = labels.get(request.labels or "", target)
    return arrays


def _array(data: tree.Data, shape: tuple[int, ...], random: Generator) -> Array:
    """Draw further data, mostly as a weight, a cost or a covariance would be, though the model may
    not say that it is one."""
    if len(shape) == 2 and data.axes[0] == data.axes[1]:
        factor = random.standard_normal(shape)
        return factor @ factor.T
    return random.lognormal(0, 0.7, shape) if random.random() < 0.7 else random.normal(0, 2, shape)


def _within(values: Array, data: tree.Data, known: Inputs, random: Generator) -> Array:
    """Replace each entry that is outside the domain by one inside."""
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


def _value(allowed: ParameterRange, random: Generator, aim: Aim | None, size: float) -> float:
    """Draw a parameter: mostly within a hundredfold of its default, and at times at a closed end of
    its domain. An aim moves it from near its default, or puts it at or beside the aim's number."""
    if allowed.domain.members:
        return float(random.choice(allowed.domain.members))
    if aim and aim.sets_param:
        value = significant(aim.number * random.choice([1 / 4, 2 / 3, 1, 3 / 2, 4]), 6)
    elif aim:
        # A parameter between two bounds is a share, and does not go with the data's scale.
        power = aim.params * math.isinf(allowed.upper - allowed.lower)
        value = significant(allowed.at(random.uniform(-0.5, 1) + power * np.log10(size)), 2)
    elif allowed.domain.integer:
        value = round(allowed.default) + float(random.integers(-2, 3))
    elif random.random() < 0.1:
        value = float(random.choice([allowed.lower, allowed.upper]))
    else:
        bounded = math.isfinite(allowed.lower) != math.isfinite(allowed.upper)
        value = significant(allowed.at(random.uniform(-1, 1) * (2 if bounded else 1)), 2)
    value = float(np.round(value)) if allowed.domain.integer else value
    return value if allowed.holds(value) else allowed.default
