import math

from svmdsl.problem.deadline import NEVER, Deadline


def test_no_limit():
    assert Deadline.after(None) == NEVER
    assert (NEVER.left, NEVER.limit, NEVER.passed) == (math.inf, None, False)


def test_a_part_never_outlasts_the_whole():
    whole = Deadline.after(100)
    assert whole.within(1000) == whole
    assert whole.within(10).left <= 10 < whole.left


def test_once_passed_nothing_is_left():
    past = Deadline.after(-1)
    assert (past.left, past.limit, past.passed) == (0, 0, True)
    assert not past.extended(100).passed
