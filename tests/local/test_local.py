"""Local solves: their answers, their failures, and how they are shown."""

import json
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.linalg import eigh
from sklearn.svm import SVC

import svmdsl
from svmdsl.diagnostics import analyse
from svmdsl.errors import Source
from svmdsl.report import records
from svmdsl.report.result import describe
from svmdsl.sklearn import SvmClassifier
from tests.samples import clouds

HEAD = """
data X[n, d]
data y[n] in {-1, 1}
var w[d]
var b
let miss = max(0, 1 - y * (X @ w + b))
decision(x[d]) = w @ x + b
"""
RAMP = svmdsl.parse(HEAD + "minimize 1/2 * norm(w)^2 + sum(min(2, miss))", "ramp")


@pytest.fixture(scope="module")
def noisy():
    data = clouds(0, n=90, d=3, apart=3)
    data["y"][np.argsort(data["X"][:, 0])[:8]] *= -1
    return data


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_the_ramp_is_the_svm_of_the_rows_that_it_keeps(noisy, kernel):
    X, y = noisy["X"], noisy["y"]
    result = RAMP.with_kernel(kernel).solve(noisy, {"gamma": 0.02} if kernel else {})
    kept = y * result.decision_function(X) > -1
    assert result.status == "local" and 0 < np.sum(~kept) < 20
    peer = SVC(kernel=kernel or "linear", gamma=0.02, tol=1e-9).fit(X[kept], y[kept])
    assert result.decision_function(X) == approx(peer.decision_function(X), abs=2e-3)
    assert result.fit.support.tolist() == sorted(np.flatnonzero(kept)[peer.support_] + 1)


def test_sparse_data_gives_the_same_point(noisy):
    held = RAMP.solve({**noisy, "X": sparse.csr_array(noisy["X"])})
    assert held["w"] == approx(RAMP.solve(noisy)["w"], abs=1e-5)


def test_a_bounded_hinge_resists_wrong_labels():
    study = svmdsl.compare(["soft_margin", "bounded_hinge"], "mislabelled", test="clean")
    plain, bounded = study
    assert (plain.status, bounded.status) == ("optimal", "local")
    assert bounded.fit.test_accuracy > plain.fit.test_accuracy + 0.05
    assert "bounded_hinge is local" in study.table()


def test_a_ratio_of_quadratics_reaches_the_least_eigenvalue():
    A, B = np.random.default_rng(0).normal(size=(2, 12, 3))
    text = "data A[n, d]\ndata B[n, d]\nvar w[d]\nminimize norm(A @ w)^2 / norm(B @ w)^2"
    result = svmdsl.parse(text).solve({"A": A, "B": B}, solver="clarabel")
    assert result.status == "local"
    assert result.objective == approx(eigh(A.T @ A, B.T @ B)[0][0], rel=1e-5)


def test_one_square_under_two_filters_has_a_tangent_for_each(noisy):
    sums = [f"sum((w @ X[i] + b)^2 for i in n if y[i] == {label})" for label in (1, -1)]
    result = svmdsl.parse(HEAD + "minimize {} / {}".format(*sums)).solve(noisy)
    rows = np.column_stack([noisy["X"], np.ones(90)])
    A, B = (rows[noisy["y"] == label] for label in (1, -1))
    assert result.objective == approx(eigh(A.T @ A, B.T @ B)[0][0], rel=1e-5)


@pytest.mark.parametrize(
    "row", ["norm(x) >= 2", "norm(x) == 2", "x @ x == 4", "exp(x @ x) >= exp(4)"]
)
def test_the_nearest_point_of_a_sphere(row):
    text = f"data p[2] = [0.3, 0.4]\nvar x[2]\nminimize norm(x - p)^2\nsubject to\nfar: {row}"
    result = svmdsl.parse(text).solve(solver="clarabel")
    assert result.status == "local" and result.violation < 1e-4
    assert result["x"] == approx([1.2, 1.6], abs=2e-3)
    assert result.objective == approx(1.5**2, rel=1e-5)
    if row == "norm(x) >= 2":
        assert result.duals["far"] == approx(2 * 1.5, rel=1e-3)


def test_a_corner_of_a_subtracted_size_is_no_local_point():
    result = svmdsl.parse("var x in [-1, 3]\nminimize x^2 - abs(x)").solve(solver="clarabel")
    assert (result.status, result.objective) == ("local", approx(-0.25))


def test_a_maximum_and_weights_of_both_signs():
    text = "data c[2] = [1, -1]\nvar x[2] in [-1, 2]\nmaximize c @ exp(x) - norm(x)^2 / 10"
    result = svmdsl.parse(text).solve()
    assert result.status == "local" and result["x"] == approx([2, -1], abs=1e-5)
    assert list(result.local.objectives) == sorted(result.local.objectives)


def test_a_function_keeps_its_domain():
    result = svmdsl.parse("var x\nminimize sqrt(x + 1) + x / 10").solve()
    assert result.status == "local" and result["x"] == approx(-1, abs=1e-6)


def test_leaving_out_the_worst_rows():
    text = "data v[m] = [1, 2, 3, 40]\nvar c\nminimize sum((v - c)^2) - sum_largest((v - c)^2, 1)"
    result = svmdsl.parse(text).solve()
    assert (result.status, result["c"], result.objective) == (
        "local",
        approx(2, abs=1e-3),
        approx(2),
    )


def test_with_no_objective_the_answer_is_feasible():
    result = svmdsl.parse("var x\nsubject to\ntanh(x) >= 0.9").solve()
    assert result.status == "feasible" and np.tanh(result["x"]) >= 0.9 - 1e-6


def test_slices_and_an_exponent_that_is_a_param():
    text = "data v[m] = [0, 0.1, 5, 5.1]\nparam p = 0.5\nvar u[m]\n"
    result = svmdsl.parse(
        text + "minimize norm(u - v)^2 + sum(abs(u[2..m] - u[1..m - 1])^p)"
    ).solve()
    u = result["u"]
    assert result.status == "local" and u[[0, 2]] == approx(u[[1, 3]], abs=1e-6)
    assert 2 * (u[0] + u[1] - 0.1) == approx(0.5 / np.sqrt(u[2] - u[1]), rel=1e-3)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("var x\nminimize x^2\nsubject to\ntanh(x) >= 2", "no point that meets the constraints"),
        ("var x >= 0\nminimize -exp(x)  - x", "unbounded"),
        ("var x[2]\nminimize sum(log(abs(x)))", "no value"),
    ],
)
def test_steps_that_fail_say_why(text, reason):
    result = svmdsl.parse(text).solve()
    assert result.status == "unsolved" and reason in result.reason


def test_convex_constraints_that_conflict_are_proved_to(noisy):
    text = HEAD + "minimize sum(sqrt(abs(w)))\nsubject to\ny * (X @ w + b) >= 1"
    result = svmdsl.parse(text).solve(noisy)
    assert result.status == "infeasible" and result.overlap is not None


def test_the_time_limit_ends_the_steps(noisy):
    result = svmdsl.load("bounded_hinge").solve(noisy, time_limit=1e-6)
    assert result.status == "unsolved" and "time limit" in result.reason


@pytest.mark.slow
def test_starts_are_seeded_and_counted():
    # The least of this function is near -1.3, and from 0 it falls towards 1.
    model = svmdsl.parse("var x\nminimize (x - 1)^2 / 5 + 2 * tanh(4 * (x + 0.9))")
    one, many, again = (model.solve(starts=starts, seed=1) for starts in (1, 40, 40))
    assert one["x"] > 0 and many["x"] == approx(-1.3, abs=0.1)
    assert many.local.distinct == 2 and many.local.reached == again.local.reached
    assert "40, which reached 2 distinct values" in describe(many)
    with pytest.raises(svmdsl.SvmError, match="--starts is a whole number"):
        model.solve(starts=0)


def test_local_never_passes_for_optimal(tmp_path):
    result = svmdsl.load("bounded_hinge").solve("iris", probability=True)
    assert {result.status, *(each.status for each in result.pairs)} == {"local"}
    record = json.loads(json.dumps(records.of_result(result)))
    assert (record["status"], record["bound"]) == ("local", None)
    assert "optimal" not in describe(result) + result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).status == "local"
    result.save(tmp_path / "iris.fit")
    saved = svmdsl.load_fit(tmp_path / "iris.fit")
    assert saved.predict_proba("iris") == approx(result.predict_proba("iris"))
    (run,) = svmdsl.compare("bounded_hinge", "mislabelled", cv=3)
    assert {fold.status for fold in run.cv.folds} == {"local"}


def test_an_estimator_says_that_it_is_local(noisy):
    estimator = SvmClassifier(RAMP).fit(noisy["X"], noisy["y"])
    assert estimator.result_.status == "local"
    assert estimator.coef_[0] == approx(RAMP.solve(noisy)["w"], abs=1e-4)


def test_a_later_problem_is_no_surer_than_an_earlier_one():
    text = "var x\nminimize x^2 - tanh(x)\nthen\nvar z\nminimize (z - x)^2 + 1"
    result = svmdsl.parse(text).solve()
    assert [result.status, *(each.status for each in result.stages)] == [
        "local",
        "local",
        "optimal",
    ]


def test_local_points_are_no_evidence_that_models_differ():
    other = svmdsl.parse(HEAD + "minimize 1/2 * norm(w)^2 + sum(2 * tanh(miss))")
    same = svmdsl.parse(HEAD + "minimize 1/2 * norm(w)^2 + sum(2 - 4 / (exp(2 * miss) + 1))")
    unsure, proved = svmdsl.same(other, [same, other], trials=2)
    assert (unsure.verdict, proved.verdict, proved.proved) == ("error", "same", True)


def test_check_and_explain_say_where_and_how(noisy):
    (note,) = analyse(Source("ramp", RAMP.source)).diagnostics
    assert (note.severity, note.span.text) == ("note", "min(2, miss)")
    for found in RAMP.explain(), RAMP.explain(noisy), RAMP.with_kernel("rbf").explain(noisy):
        assert found.not_convex[0].startswith("min(2, miss), on line")
        assert found.step[0].startswith("minimize 1/2 * norm(w)^2 + max(1 - y * (")
    assert RAMP.explain(noisy).search is None
    assert RAMP.explain(clouds(0, n=10)).search


def test_the_step_that_is_shown_is_a_model(noisy):
    result = RAMP.solve(noisy)
    step = svmdsl.parse(HEAD + "data slope[n]\n" + RAMP.explain().step[0])
    found = step.solve({**noisy, "slope": 1.0 * (result["miss"] < 2)})
    assert found.status == "optimal" and found["w"] == approx(result["w"], abs=1e-5)


@pytest.mark.parametrize("name", ["bounded_hinge", "truncated_pinball", "scad", "semi_supervised"])
def test_there_is_no_dual(name):
    with pytest.raises(svmdsl.SvmError):
        svmdsl.load(name).dual()


def test_rows_with_no_label_move_the_boundary_into_the_gap():
    random = np.random.default_rng(0)
    side = np.repeat([-1, 1], 30)
    X = np.column_stack([side + 0.1 * random.normal(size=60), 2 * random.normal(size=60)])
    X[0], X[-1], y = (-1, -1), (1, 1), np.full(60, np.nan)
    y[0], y[-1] = -1, 1
    result = svmdsl.load("semi_supervised").solve({"X": X, "y": y}, {"C": 10}, starts=5)
    assert result.status == "local" and np.array_equal(result.predict(X), side)
    assert SVC(kernel="linear").fit(X[[0, -1]], [-1, 1]).score(X, side) < 0.9


def test_scad_leaves_large_weights_unshrunk():
    data = clouds(1, n=80, d=2, apart=2)
    data["X"] /= 10
    scad = svmdsl.load("scad").solve(data, {"lambda": 0.01})
    plain = svmdsl.parse(HEAD + "minimize mean(miss)").solve(data)
    assert scad.objective == approx(plain.objective + 2 * 4.7 * 0.01**2 / 2, rel=1e-6)


def test_rows_with_no_weight_do_not_stop_far_features_from_being_centred():
    data = svmdsl.load("soft_margin").prepare("overlapping").arrays
    model = svmdsl.load("truncated_pinball")
    near, far = (model.solve({**data, "X": data["X"] + s}, solver="newton") for s in (0, 1e9))
    assert (far.status, far.objective) == ("local", approx(near.objective, rel=1e-6))
    assert list(far.fit.support) == list(near.fit.support)
