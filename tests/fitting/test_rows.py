"""The table by row, against figures that are worked out by hand or by scikit-learn."""

import pickle

import numpy as np
import pytest
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl.report.rows import row_table

LINE = {"X": [[-3], [-1], [1], [3], [0.5], [-0.5], [-2]], "y": [-1, -1, 1, 1, 1, 1, 1]}
HEAD = "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nvar b\n"
TAIL = "\ndecision(x[d]) = w @ x + b"
BY_MAX = "minimize w @ w / 2 + sum(max(0, 1 - y[i] * (w @ X[i] + b)) for i in n)"


def column(result, name):
    return [getattr(row, name) for row in result.rows]


def blobs(size=30):
    y = np.repeat([-1, 1], size // 2)
    return {"X": np.random.default_rng(3).normal(size=(size, 2)) + 0.8 * y[:, None], "y": y}


@pytest.mark.parametrize("solver", ["auto", "newton"])
@pytest.mark.parametrize("model", ["soft_margin", "soft_margin_dual", HEAD + BY_MAX + TAIL])
def test_every_spelling_has_the_rows_of_libsvm(model, solver):
    data = blobs()
    result = (svmdsl.parse if "\n" in model else svmdsl.load)(model).solve(data, solver=solver)
    peer = SVC(kernel="linear", tol=1e-10).fit(data["X"], data["y"])
    alpha, levels = np.zeros(30), data["y"] * peer.decision_function(data["X"])
    alpha[peer.support_] = abs(peer.dual_coef_[0])
    names = ["misclassified", "inside the margin", "on the margin", "beyond the margin"]
    assert column(result, "case") == [names[k] for k in np.digitize(levels, [0, 0.9999, 1.0001])]
    assert {*column(result, "case")} == {*names}
    assert column(result, "multiplier") == pytest.approx(alpha, abs=1e-4)
    assert column(result, "loss") == pytest.approx(np.maximum(0, 1 - levels), abs=1e-4)
    assert column(result, "label") == data["y"].tolist()


def test_a_hard_margin_says_that_its_multipliers_are_not_alpha():
    rows = svmdsl.load("hard_margin").solve({"X": [[0], [4], [9]], "y": ["a", "b", "b"]}).rows
    # ‖w‖ is 1/2 and α is 1/8, so the model's own are α / ‖w‖.
    assert [row.multiplier for row in rows] == pytest.approx([0.25, 0.25, 0])
    assert [row.label for row in rows] == ["a", "b", "b"]
    assert "not the textbook's α" in rows.note
    assert "α" not in svmdsl.load("soft_margin").solve(LINE).rows.note


def test_a_smooth_loss_has_no_margin():
    result = svmdsl.load("logistic").solve(LINE, {"C": 2})
    levels = np.multiply(LINE["y"], column(result, "decision"))
    assert column(result, "loss") == pytest.approx(np.log1p(np.exp(-levels)))
    assert column(result, "multiplier") == pytest.approx(2 / (1 + np.exp(levels)), abs=1e-5)
    assert {*column(result, "case")} == {"correct", "misclassified"}


def test_a_regression_has_a_tube():
    X = blobs()["X"]
    y = X @ [1, -1] + np.random.default_rng(0).normal(size=30) / 4
    result = svmdsl.load("svr").solve({"X": X, "y": y})
    peer = SVR(kernel="linear", tol=1e-10).fit(X, y)
    past = abs(y - peer.predict(X)) - 0.1
    names = ["inside the tube", "on the tube's edge", "outside the tube"]
    assert column(result, "case") == [names[k] for k in np.digitize(past, [-1e-4, 1e-4])]
    assert column(result, "loss") == pytest.approx(past.clip(0), abs=1e-4)


def test_one_class_multipliers_add_up_to_one():
    result = svmdsl.load("svdd").solve({"X": blobs()["X"]}, {"nu": 0.2})
    assert sum(column(result, "multiplier")) == pytest.approx(1, abs=1e-5)
    assert {*column(result, "case")} == {"inlier", "on the boundary", "outlier"}


def test_a_local_point_has_losses_and_no_multipliers():
    result = svmdsl.load("bounded_hinge").solve(blobs())
    assert min(column(result, "loss")) == pytest.approx(0, abs=1e-9)
    assert {*column(result, "multiplier")} == {None}


def test_several_classes_have_rows_in_each_pair():
    result = svmdsl.load("soft_margin").solve("iris")
    wrong = column(result, "case").count("misclassified")
    assert wrong == round(150 * (1 - result.fit.train_accuracy))
    assert result.pairs[-1].rows[0].row == 51


def test_a_result_with_no_fit_says_why_it_has_no_rows():
    table = row_table(svmdsl.load("hard_margin").solve(LINE))
    assert not table.cells and "no decision" in table.note


def test_rows_outlive_the_solve_only_if_they_were_asked_for():
    model = svmdsl.load("soft_margin")
    asked, unasked = model.solve(LINE, rows=True), model.solve(LINE)
    assert len(pickle.loads(pickle.dumps(asked)).rows) == 7
    assert "rows=True" in pickle.loads(pickle.dumps(unasked)).rows.note
    assert len(unasked.rows) == 7
    assert "inside the margin" in svmdsl.compare([model], blobs(), rows=True).table()
