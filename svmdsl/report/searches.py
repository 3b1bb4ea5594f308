"""Sentences on what the searches along a parameter found."""

from collections.abc import Iterator

from svmdsl.report.text import number
from svmdsl.study import Run, Study
from svmdsl.study.grouping import tagged
from svmdsl.study.runs import Limit
from svmdsl.wording import joined


def matches(study: Study) -> Iterator[str]:
    for run in {run.stem: run for run in study.runs}.values():
        if (match := run.match) is None:
            continue
        model, name, target = run.result.title, match.parameter, match.target
        value = f"{name}={number(run.result.params[name])}" if name else ""
        if match.distance is None:
            yield f"{model} gives no fit that can be matched to that of {target}."
        elif match.found:
            yield f"{model} gives the fit of {target}{f' at {value}' * bool(name)}."
        else:
            gap = f"its decisions are up to {number(100 * match.distance, 2)}% of their size away"
            if name:
                none = f"No value of {name} gives {model} the fit of {target}."
                yield f"{none} At the nearest, {value}, {gap}."
            else:
                yield f"{model} has no parameter to match {target} with, and {gap}."


def cause(run: Run) -> str | None:
    """Why a run has no fit, where a parameter is to blame."""
    if (limit := run.limit) is None:
        return None
    name, size = limit.parameter, "small" if limit.below else "large"
    given, side = number(run.result.params[name]), "above" if limit.below else "below"
    return f"{name}={given} is too {size}: there is a fit only {side} about {number(limit.value)}"


def limits(study: Study) -> Iterator[str]:
    """Give one sentence for all the runs whose fits end at one value."""

    def ending(run: Run) -> list[tuple[Limit, str]]:
        return [(run.limit, "degenerate" if run.result.solved else run.status)] if run.limit else []

    for (limit, state), runs in tagged(study.runs, ending).items():
        who = study.briefly(runs)
        closest = min(runs, key=lambda run: abs(run.result.params[limit.parameter] - limit.value))
        yield f"{joined(who)} {'is' if len(who) == 1 else 'are'} {state}, as {cause(closest)}."
