"""`--kernel`, on each command that takes it."""

import highspy
import numpy as np
import pytest

# Exclusive or. By symmetry each row has the weight 1 / (1 - e^(-4γ))², and b is 0.
XOR = {"xor.csv": "x1,x2,y\n0,,a\n1,1,a\n-1,-1,a\n1,-1,b\n-1,1,b\n"}
DATA = "--data xor.csv --drop-missing"
WEIGHT = (1 - np.exp(-2)) ** -2


def test_solve_save_and_predict(run):
    found = run(f"solve hard_margin --kernel rbf {DATA} --json --save xor.fit", XOR).json
    assert (found["model"], found["kernel"], found["params"]) == (
        "hard_margin",
        "rbf",
        {"gamma": 0.5},
    )
    assert found["variables"]["w"] == pytest.approx(WEIGHT * np.array([-1, -1, 1, 1]))
    assert found["norms"] == {"w": pytest.approx(2 * WEIGHT**0.5)}
    assert found["fit"]["margin"] == pytest.approx(0.5 / WEIGHT**0.5)
    predicted = run(f"predict xor.fit {DATA} --json").json
    assert (predicted["kernel"], predicted["prediction"]) == ("rbf", [None, *"aabb"])


def test_the_weights_go_by_the_rows_of_the_file(run):
    words = run(f"solve hard_margin --kernel rbf {DATA}", XOR).words
    assert f"norms in the feature space w {2 * WEIGHT**0.5:.6g}" in words
    assert f"weights on the mapped rows w 4 entries: [2]={-WEIGHT:.6g}, " in words


def test_compare(run):
    line = f"compare hard_margin --kernel linear,rbf --set gamma=0.5,1 {DATA}"
    rows = run(f"{line} --json", XOR).json
    assert [(row["name"], row["kernel"], row["status"]) for row in rows] == [
        ("hard_margin (linear)", "linear", "infeasible"),
        ("hard_margin (rbf) gamma=0.5", "rbf", "optimal"),
        ("hard_margin (rbf) gamma=1", "rbf", "optimal"),
    ]
    assert "model kernel gamma" in run(line).words
    assert "kernel" not in run(f"compare hard_margin {DATA}").words


def test_the_printed_model_is_the_one_that_is_solved(run):
    printed = run("models hard_margin --kernel rbf").out
    found = run(f"solve mine.svm {DATA} --json", {**XOR, "mine.svm": printed}).json
    assert (found["kernel"], found["objective"]) == (None, pytest.approx(2 * WEIGHT**0.5))


def test_explain_and_export(run):
    assert run("explain hard_margin --kernel poly --json").json["variables"] == ["w[φ]", "b"]
    assert run(f"export hard_margin --kernel rbf {DATA} -o xor.lp", XOR).code == 0
    highs = highspy.Highs()
    highs.silent()
    highs.readModel("xor.lp")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(2 * WEIGHT, rel=1e-5)


def test_a_model_that_looks_at_single_features_is_refused(run):
    ran = run("solve l1_norm --kernel rbf --data rings")
    assert ran.code == 2 and "l1_norm.svm:14:11" in ran.err and "1-norm" in ran.err
