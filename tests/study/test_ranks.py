"""Ranks over several data sets, against tests that are worked by hand."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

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


def test_four_equal_wins_and_ten_ties_get_the_exact_test():
    """Ties are left out, and 2 of the 2^4 patterns of signs are as extreme."""
    assert ranking([[0.9, 0.8]] * 4 + [[0.7, 0.7]] * 10).wilcoxon == {("a", "b"): 0.125}


@pytest.mark.parametrize("seed", range(10))
def test_wilcoxon_with_ties_counts_every_pattern_of_signs(seed):
    rows = np.random.default_rng(seed).integers(0, 5, (12, 2))
    lead = (rows[:, 0] - rows[:, 1])[rows[:, 0] != rows[:, 1]]
    ranks = stats.rankdata(abs(lead))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(lead)))) @ ranks
    found = ranking((rows / 10).tolist())
    assert found.wilcoxon["a", "b"] == pytest.approx(
        np.mean(abs(sums) >= abs(np.sign(lead) @ ranks))
    )


def test_wilcoxon_stays_exact_on_many_data_sets():
    rows = np.random.default_rng(0).random((60, 2))
    exact = stats.wilcoxon(*rows.T, method="exact").pvalue
    assert ranking(rows.tolist()).wilcoxon["a", "b"] == pytest.approx(exact)


def test_data_sets_that_tie_do_not_make_up_the_five_that_friedman_needs():
    """The chi-squared would give 0.0498, where a method wins three times with a chance of 1/9."""
    assert ranking([[0.9, 0.8, 0.8]] * 3 + [[0.7, 0.7, 0.7]] * 10).friedman is None
