"""A task may be a path of several trials."""

import pytest

import svmdsl
from svmdsl.options import DataOptions
from svmdsl.study import design, local
from svmdsl.study.folds import CrossValidation
from svmdsl.study.splits import read_splits
from svmdsl.study.tasks import Schedule

VALUES = {"C": (0.1, 1.0, 10.0)}


def test_a_path_gives_the_rows_of_its_trials_one_by_one():
    model = svmdsl.load("soft_margin")
    cv = CrossValidation(2, 0)
    (splits,) = read_splits([model.request], "overlapping", None, DataOptions(), cv).values()
    path = tuple(design.trials(model, splits.train, ["auto"], VALUES, {}, timed=False))
    schedule = Schedule(dict.fromkeys(path, splits), [path])
    assert len(schedule.waiting()) == 3
    local.serially(schedule)
    alone = svmdsl.compare(model, "overlapping", VALUES, cv=2)
    assert not schedule.waiting()
    for row, expected in zip(schedule.rows(), alone, strict=True):
        assert row.result.objective == pytest.approx(expected.objective) and row.cv == expected.cv
