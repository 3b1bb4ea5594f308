"""The shell commands that give what the page shows, from the files that it offers."""

import shlex
from collections.abc import Sequence

from svmdsl import catalog
from svmdsl.web.formulations import Formulation
from svmdsl.web.points import Points


def compare(formulations: Sequence[Formulation], points: Points, *more: str) -> list[str]:
    """Write one command, or several if the formulations' settings cannot all be said in one."""
    groups: list[list[Formulation]] = []
    for each in formulations:
        if group := next((g for g in groups if all(_agree(each, other) for other in g)), None):
            group.append(each)
        else:
            groups.append([each])
    return [command("compare", group, points, *more) for group in groups]


def command(verb: str, group: Sequence[Formulation], points: Points, *more: str) -> str:
    """Write a command for some formulations that have the same settings."""
    first, words = group[0], ["svmdsl", verb, *map(_file, group)]
    points = points.given_to(first.model)
    words += ["--data", points.name] if points.name else []
    words += [f"--label={points.label}"] * (points.label is not None)
    words += ["--standardize"] * points.standardize
    words += ["--kernel", first.kernel] if first.kernel else []
    words += ["--solver", first.solver] * (first.solver != "auto")
    for name, value in {k: v for each in group for k, v in each.values.items()}.items():
        words += ["--set", f"{name}={value}"]
    return shlex.join([*words, *more])


def dual(formulation: Formulation) -> str:
    kernel = ["--kernel", formulation.kernel] if formulation.kernel else []
    return shlex.join(["svmdsl", "dual", _file(formulation), *kernel, "--steps"])


def same(formulations: Sequence[Formulation]) -> list[str]:
    """Write `svmdsl same`. It takes no kernel, so a model that has one is first written out."""
    lines, files = [], []
    for each in formulations:
        files.append(f"{each.name}.{each.kernel}.svm" if each.kernel else _file(each))
        if each.kernel:
            words = ["svmdsl", "models", _file(each), "--kernel", each.kernel]
            lines.append(f"{shlex.join(words)} > {shlex.quote(files[-1])}")
    return [*lines, shlex.join(["svmdsl", "same", *files])]


def _file(formulation: Formulation) -> str:
    """Name a formulation's file. A shipped model that has not been changed needs none."""
    name = formulation.name
    is_shipped = catalog.shipped_texts().get(name) == formulation.text
    return name if is_shipped else f"{name}.svm"


def _agree(first: Formulation, second: Formulation) -> bool:
    """Whether one command can run both. `--set` goes to every model that has the parameter, and a
    column that one model reads as a vector is no feature for the others."""
    shared = {*first.model.parameters} & {*second.model.parameters}

    def settings(each: Formulation) -> tuple[object, ...]:
        values = {name: each.values.get(name) for name in shared}
        return (
            each.kernel,
            each.solver,
            values,
            each.model.request.per_row,
            not each.model.request.arrays,
        )

    return settings(first) == settings(second)
