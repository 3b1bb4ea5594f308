"""Parameter values, solvers, angles and failed runs."""

import csv
import io
import math

import numpy as np
import pytest
from pytest import approx

import svmdsl
from svmdsl.problem import Answer
from svmdsl.report import records
from tests.samples import LI_HANG, clouds
from tests.solving.solvers import replace

TURNED = svmdsl.parse(
    "data X[n, d]\ndata y[n] in {-1, 1}\nparam slope = 0\nparam lift = 0\n"
    "var s >= 1\nminimize s\ndecision(x[d]) = s * (x[1] + slope * x[2] + lift)\n",
    "turned",
)
# Its loss has the wrong sign for `abs` when k is negative.
SIGNED = "param k = 1\nvar u in [-1, 2]\nminimize sqrt(k) * abs(u) + u / 2\n"


def words(comparison):
    return " ".join(comparison.table().split())


def test_a_parameter_is_swept_in_the_models_that_declare_it():
    found = svmdsl.compare(
        ["hard_margin", "soft_margin"], LI_HANG, {"C": [0.1, 1, 1.0]}, ["highs", "PIQP", "piqp"]
    )
    stems = ["hard_margin", "soft_margin C=0.1", "soft_margin C=1"]
    assert found.names == tuple(f"{s} on {solver}" for s in stems for solver in ("highs", "piqp"))
    # With both multipliers at their cap C, w = C (2, 2), and the dual's value is 2C - 4C².
    assert [r.objective for r in found] == approx(np.repeat([0.5**0.5, 0.16, 0.25], 2))


def test_every_combination_of_values_is_run():
    found = svmdsl.compare(TURNED, LI_HANG, {"slope": np.array([1, 2]), "lift": range(3)})
    assert [tuple(r.params.values()) for r in found] == [(s, k) for s in (1, 2) for k in range(3)]
    assert found.names[1] == "turned slope=1 lift=1"


@pytest.mark.parametrize("slopes", [[0, 1], [0, 1, -(3**0.5)], list(range(12))])
def test_angles(slopes):
    found = svmdsl.compare(TURNED, LI_HANG, {"slope": slopes})
    turns = [math.degrees(math.atan(slope)) for slope in slopes]
    for k, turn in enumerate(turns):
        assert found.angle(k, 1) == approx(abs(turn - 45), abs=1e-9)
        assert records.of_study(found.study)[k]["angles"][0] == approx(abs(turn), abs=1e-9)
        assert k == 0 or f"{abs(turn):.1f}°" in found.table()


def test_parallel_hyperplanes_are_not_the_same():
    found = svmdsl.compare(TURNED, LI_HANG, {"lift": [-2, -2.5]})
    assert len(found.hyperplanes) == 2 and "parallel, but not the same" in words(found)


def test_a_run_with_no_hyperplane_has_no_angle():
    assert svmdsl.compare(["kernel_rbf", "soft_margin"], LI_HANG).angle(0, 1) is None


def test_solvers_that_agree():
    found = svmdsl.compare("soft_margin", LI_HANG, solvers=["highs", "clarabel"])
    assert found.disagreements == () and "The solvers agree" in words(found)


def test_agreement_is_claimed_only_where_two_solvers_answered():
    found = svmdsl.compare(["soft_margin", "robust"], LI_HANG, solvers=["highs", "clarabel"])
    assert "The solvers agree on soft_margin." in words(found)


def test_an_optimum_of_zero_is_no_disagreement():
    exact = {"X": [[0.0], [1], [2]], "y": [1.0, 3, 5]}
    found = svmdsl.compare("least_squares", exact, solvers=["highs", "piqp", "clarabel"])
    assert all(result.solved for result in found) and found.disagreements == ()


def test_solvers_that_differ_in_status(monkeypatch):
    replace(monkeypatch, "piqp", solve=lambda *_: Answer("unsolved", reason="it broke down"))
    found = svmdsl.compare("soft_margin", LI_HANG, solvers=["highs", "piqp", "clarabel"])
    assert found.disagreements == (
        "The solvers differ on soft_margin: it is optimal on highs, clarabel; unsolved on piqp.",
    )


def test_solvers_that_find_different_points_of_a_feasible_set():
    """The simplex method ends at a vertex, and an interior-point method inside."""
    found = svmdsl.compare("feasibility", "separable", solvers=["highs", "clarabel"])
    assert "different hyperplanes, each of them feasible" in found.disagreements[0]


def test_a_value_that_fails_is_a_row():
    found = svmdsl.compare(svmdsl.parse(SIGNED), params={"k": [-1, 1]})
    assert [result.status for result in found] == ["unsolved", "optimal"]
    assert "<model>:3:" in found[0].reason and found[1].objective == approx(0, abs=1e-9)


def test_a_model_that_always_fails_is_an_error():
    with pytest.raises(svmdsl.SvmError) as raised:
        svmdsl.compare(svmdsl.parse(SIGNED), params={"k": [-1, -2]})
    assert raised.value.span.line == 3


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"params": {"C": []}}, "no values"),
        ({"params": {"C": [1, "x"]}}, "must be a number"),
        ({"params": {"C": [1, -1]}}, "outside its domain"),
        ({"params": {"C": range(1, 10**12)}}, "limit of 10,000 runs"),
        ({"cv": 1}, "at least 2"),
        ({"cv": 2.5}, "at least 2"),
        ({"cv": 3}, "largest class of the data has only 2 rows"),
        ({"seed": -1}, "whole number from 0"),
        ({"jobs": 0}, "number of processes"),
        ({"jobs": 2, "cluster": "tcp://127.0.0.1:8786"}, "keep one"),
        ({"baselines": ["kn"]}, "did you mean 'knn'"),
    ],
)
def test_bad_input(more, said):
    with pytest.raises(svmdsl.SvmError, match=said):
        svmdsl.compare("soft_margin", LI_HANG, **more)


def test_a_full_table_fits_eighty_columns():
    data = clouds(0)
    found = svmdsl.compare(
        ["soft_margin_budget", "kernel_rbf"],
        data,
        {"C": [0.001, 1000], "gamma": [0.125, 2]},
        ["auto", "clarabel"],
        test=data,
        cv=2,
        baselines=["knn", "majority"],
    )
    lines = found.table().splitlines()
    assert max(map(len, lines)) <= 80
    assert (
        sum(line.split()[:3] == ["kernel_rbf", "1000", "2"] for line in lines) == 2 * 3
    )  # solvers, grids


def test_the_frame_and_the_csv_hold_the_same_unrounded_figures(tmp_path):
    named = svmdsl.parse(svmdsl.load("soft_margin").source, "=1+1")
    found = svmdsl.compare(named, LI_HANG, {"C": [0.1, 1]}, baselines="majority")
    frame = found.to_frame()
    assert frame["model"].tolist() == ["=1+1", "=1+1", "majority"]
    assert frame["C"][:2].tolist() == [0.1, 1]
    assert frame["objective"][:2].tolist() == approx([0.16, 0.25])
    assert (frame["margin"][1], frame["train_accuracy"][2]) == approx((2**0.5, 2 / 3))
    found.to_csv(tmp_path / "runs.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "runs.csv").read_text("utf-8-sig"))))
    assert list(rows[0]) == list(frame.columns)
    assert [row["model"] for row in rows] == ["'=1+1", "'=1+1", "majority"]
    assert float(rows[1]["margin"]) == frame["margin"][1] and rows[2]["margin"] == ""


def test_a_parameter_named_like_a_column_keeps_its_own():
    model = svmdsl.parse("param objective = 3\nvar u >= objective\nminimize 2 * u\n")
    (row,) = model.solve().to_frame().to_dict("records")
    assert (row["param objective"], row["objective"]) == approx((3, 6))


def test_a_sweep_may_put_the_weight_of_a_square_at_zero():
    """On the rows -1 and 1 the fit is w = 1, which costs w² / 2 at one end and |w| at the other."""
    found = svmdsl.compare("elastic_net", {"X": [[-1], [1]], "y": [-1, 1]}, {"l1_ratio": [0, 1]})
    assert [result.objective for result in found] == approx([0.5, 1])


def test_a_slack_that_is_capped_at_zero_still_has_a_fit():
    """On the rows -1 and 1, the objective is w / 2 + w² / 4 + 2 - 2w, which is least at w = 3."""
    capped = svmdsl.parse(svmdsl.load("elastic_net").source.replace("t[n] >= 0", "t[n] <= 0"))
    (found,) = svmdsl.compare(capped, {"X": [[-1], [1]], "y": [-1, 1]})
    assert (found.objective, *found.fit.w) == approx((-0.25, 3))
