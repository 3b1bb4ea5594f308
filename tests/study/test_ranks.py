"""Ranks over several data sets, against tests that are worked by hand."""

import math

import pytest

import svmdsl
from svmdsl import SvmError
from svmdsl.study.criterion import ACCURACY, RMSE
from svmdsl.study.ranks import Ranking, holm


def ranking(rows, criterion=ACCURACY):
    scores = {f"data {k}": dict(zip("abc", row, strict=False)) for k, row in enumerate(rows)}
    return Ranking(criterion, scores, tuple("abc"[: len(rows[0])]))


def steady(count):
    return [[0.9, 0.8 - k / 100, 0.6 - k / 50] for k in range(count)]


def test_one_order_on_every_data_set():
    found = ranking(steady(8))
    assert found.mean_ranks == {"a": 1, "b": 2, "c": 3}
    # Friedman's statistic is N (k - 1) = 16, and with two degrees of freedom p = exp(-16 / 2).
    assert found.friedman == pytest.approx(math.exp(-8))
    # Two of the 2^8 patterns of signs are as extreme, and there are three pairs.
    assert list(found.wilcoxon.values()) == pytest.approx([3 * 2 / 2**8] * 3)
    assert found.in_order("c", "a") == ("a", "c")


def test_a_smaller_error_ranks_first_and_ties_share_their_places():
    found = ranking([[3, 1, 1], [0.1 + 0.2, 0.3, 0.2]], RMSE)
    assert found.mean_ranks == {"a": 2.75, "b": 2, "c": 1.25}


def test_the_fewest_data_sets_that_can_tell():
    assert ranking(steady(7)).needed == 7
    assert max(ranking(steady(7)).wilcoxon.values()) < 0.05
    assert min(ranking(steady(6)).wilcoxon.values()) > 0.05
    assert ranking(steady(4)).friedman is None


def test_methods_that_always_tie_do_not_differ():
    found = ranking([[0.5, 0.5, 0.5]] * 6)
    assert (found.friedman, set(found.wilcoxon.values())) == (1, {1})


def test_a_data_set_with_a_missing_score_does_not_count():
    assert ranking([[0.9, 0.8], [None, 1.0]]).mean_ranks == {"a": 1, "b": 2}


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_each_cell_is_the_score_on_that_data_set_alone():
    models, names = ["soft_margin", "l1_norm"], ["overlapping", "rings"]
    study = svmdsl.compare(models, names, cv=2)
    for name in names:
        alone = {run.model: run.cv.accuracy.mean for run in svmdsl.compare(models, name, cv=2)}
        assert study.ranking.scores[name] == alone
    assert "too few data sets to tell" in " ".join(study.table().split())
    with pytest.raises(SvmError, match="each data set has its own best"):
        _ = study.best


def test_training_scores_are_not_ranked():
    study = svmdsl.compare(["soft_margin", "l1_norm"], ["overlapping", "rings"])
    assert study.ranking is None and "mean rank" not in study.table()
