"""The work of checking a model does not double with each let that uses the one above it twice."""

import sys

import pytest

from tests.diagnostics.models import changed, reports

ROWS = "let a0 = X @ w + b", "sum(a{})"
STEPS = [
    ("let a{i} = a{j} + a{j}", *ROWS),
    ("let a{i} = max(a{j}, 2 * a{j})", *ROWS),
    ("let a{i} = abs(a{j}) + abs(a{j} - 1)", *ROWS),
    ("let a{i} = log(1 + exp(a{j})) + exp(a{j})", *ROWS),
    ("let a{i} = a{j} if y > 0 else 2 * a{j}", *ROWS),
    ("let a{i} = [max(a{j}[i], a{j}[1]) for i in n]", *ROWS),
    ("let a{i} = a{j} + mean(a{j}[i] for i in n)", *ROWS),
    ("let f{i}(p) = max(f{j}(p), 2 * f{j}(p))", "let f0(p) = p", "f{}(b)"),
]


def nested(step, first, use, depth):
    lets = "\n".join([first, *(step.format(i=j + 1, j=j) for j in range(depth))])
    return changed("minimize", f"{lets}\nminimize {use.format(depth)} +")


def calls(text):
    """How many Python functions are called to check the text."""
    events, before = [], sys.getprofile()
    sys.setprofile(lambda _, event, __: events.append(event))
    try:
        assert not reports(text)
    finally:
        sys.setprofile(before)
    return events.count("call")


@pytest.mark.parametrize("step, first, use", STEPS)
def test_twice_the_depth_is_far_less_than_32_times_the_work(step, first, use):
    reports(nested(step, first, use, 1))  # The grammar is loaded once.
    assert calls(nested(step, first, use, 10)) < 6 * calls(nested(step, first, use, 5))


def test_a_mistake_at_the_bottom_is_still_found():
    (report,) = reports(nested(STEPS[1][0], "let a0 = -exp(X @ w)", "sum(a{})", 11))
    assert report.span.text == "exp(X @ w)" and "convex" in report.message
