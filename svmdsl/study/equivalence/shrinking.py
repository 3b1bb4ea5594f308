"""From any input on which two models differ to one that a person can check by hand."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from svmdsl.data import Request
from svmdsl.data.arrays import cut
from svmdsl.problem import Array
from svmdsl.study.domains import significant
from svmdsl.study.equivalence.instances import Instance

MOST_TRIES = 25
"""In one round, each kind of change is tried at most this many times."""
FEWEST_ROWS = 2
SPANS = (1, 2, 4, 9, 20, 50)


def shrink(instance: Instance, request: Request, differs: Callable[[Instance], bool]) -> Instance:
    """Take each simpler instance on which the models still differ: first with fewer rows and
    features, then with rounder data, then with rounder parameters, and all that twice."""
    tried = {_key(instance)}
    for simpler in (_smaller, _rounder_data, _rounder_params) * 2:
        options = simpler(instance, request)
        for _ in range(MOST_TRIES):
            if (option := next((e for e in options if _key(e) not in tried), None)) is None:
                break
            tried.add(_key(option))
            if differs(option):
                instance, options = option, simpler(option, request)
    return instance


def _smaller(instance: Instance, request: Request) -> Iterator[Instance]:
    """Leave out parts of each axis, the largest parts first."""
    arrays = instance.arrays
    axes = {wanted.name: wanted.declared_axes for wanted in request.arrays if wanted.name in arrays}
    lengths = {a: n for name in axes for a, n in zip(axes[name], arrays[name].shape, strict=True)}
    for axis, length in reversed(lengths.items()):
        fewest = FEWEST_ROWS if axis == request.row_axis else 1
        for kept in _subsets(length, fewest) if isinstance(axis, str) else ():
            less = {name: cut(arrays[name], axes[name], {axis: kept}) for name in axes}
            yield replace(instance, arrays=less)


def _rounder_data(instance: Instance, request: Request) -> Iterator[Instance]:
    for name, values in instance.arrays.items():
        is_matrix = request.matrix is not None and name == request.matrix.name
        for rounder in _rounder(values, movable=is_matrix and not request.takes_gram):
            if _complexity(rounder) < _complexity(values):
                yield replace(instance, arrays={**instance.arrays, name: rounder + 0.0})


def _rounder_params(instance: Instance, _: Request) -> Iterator[Instance]:
    for name, value in instance.params.items():
        power = 10.0 ** round(np.log10(abs(value) or 1))
        for number in (1.0, power, significant(value, 1)):
            if _complexity(np.array(number)) < _complexity(np.array(value)):
                yield replace(instance, params={**instance.params, name: number})


def _subsets(length: int, fewest: int) -> Iterator[Array]:
    places = np.arange(length)
    for gone in sorted({length // 2, length // 4, length // 8, 1} - {0}, reverse=True):
        if length - gone >= fewest:
            yield from (np.delete(places, places[k : k + gone]) for k in range(0, length, gone))


def _rounder(values: Array, movable: bool) -> Iterator[Array]:
    """Round an array: to small whole numbers of the same pattern, if it may be moved, and then to
    fewer digits."""
    spread = np.ptp(values) or np.abs(values).max() or 1
    for span in SPANS if movable else ():
        pattern = np.round((values - values.min(axis=0)) * span / spread)
        yield pattern
        yield pattern + np.sign(values.mean(axis=0)) * (span + 1)
    first = -int(np.floor(np.log10(spread)))
    for decimals in range(first, first + 4):
        yield np.round(values - movable * values.min(axis=0), decimals)
        yield np.round(values, decimals)


def _complexity(values: Array) -> tuple[int, float]:
    """Count the characters that it takes to write the values, and then how far they are from 1."""
    written = sum(len(f"{value + 0.0:.15g}") for value in values.flat)
    return written, float(np.abs(values - 1).sum())


def _key(instance: Instance) -> tuple[object, ...]:
    return *((a.shape, a.tobytes()) for a in instance.arrays.values()), *instance.params.values()
