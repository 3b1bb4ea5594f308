"""Paths: trials that differ in one parameter, in its order, so that each starts from the last."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from svmdsl.language import Program, tree
from svmdsl.language.uses import is_known, uses
from svmdsl.study.trials import ModelTrial, Trial

T = TypeVar("T", bound=Trial)


def is_worth_holding(path: Sequence[Trial]) -> bool:
    """Whether enough of its fits have the same kernels to repay storing them."""
    first, last = path[0], path[-1]
    if len(path) < 3 or not (isinstance(first, ModelTrial) and isinstance(last, ModelTrial)):
        return False
    varied = {name for name, value in first.swept.items() if value != last.swept[name]}
    return varied.isdisjoint(_in_functions(first.model.program))


def paths_of(trials: Iterable[T]) -> list[tuple[T, ...]]:
    """Arrange trials that are on the same data into paths."""
    groups: dict[object, list[T]] = {}
    for trial in trials:
        swept = isinstance(trial, ModelTrial) and trial.swept and not trial.match
        key = (id(trial.model), trial.solver) if isinstance(trial, ModelTrial) and swept else trial
        groups.setdefault(key, []).append(trial)
    return [path for group in groups.values() for path in _along_one_parameter(group)]


def _along_one_parameter(trials: list[T]) -> list[tuple[T, ...]]:
    """Paths along the parameter with most values, preferring one that no kernel depends on."""
    sweep = {trial: trial.swept for trial in trials if isinstance(trial, ModelTrial)}
    first = trials[0]
    if len(trials) == 1 or not isinstance(first, ModelTrial):
        return [tuple(trials)]
    costly = _in_functions(first.model.program)
    along = max(first.swept, key=lambda n: (n not in costly, len({v[n] for v in sweep.values()})))
    paths: dict[tuple[float, ...], list[T]] = {}
    for trial, values in sweep.items():
        paths.setdefault(tuple(v for name, v in values.items() if name != along), []).append(trial)
    order: dict[Trial, float] = {trial: values[along] for trial, values in sweep.items()}
    return [tuple(sorted(path, key=order.__getitem__)) for path in paths.values()]


def _in_functions(program: Program) -> set[str]:
    """The names that go into a kernel, or a function or matrix that is known before the solve."""
    lets = [let for let in program.all(tree.Let) if is_known(let)]
    matrices = [let for let in lets if len(program.symbols[let.name].axes) > 1]
    nodes = [*program.all(tree.Kernel), *filter(is_known, program.all(tree.Function)), *matrices]
    return {name for node in nodes for name in uses(program, node)}
