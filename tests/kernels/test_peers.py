"""Primal models with a kernel against LIBSVM, through scikit-learn, and published values."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC, SVR, NuSVC, OneClassSVM

import svmdsl

ONE_CLASS = """
data X[n, d]
param nu = 0.5
var w[d]
var rho
var t[n] >= 0
minimize 1/2 * norm(w)^2 - nu * n * rho + sum(t)
subject to
  inside: w @ X[i] >= rho - t[i]  for i in n
decision(x[d]) = w @ x - rho
"""
BALL = """
data X[n, d]
param nu = 0.5
var c[d]
var R2
var t[n] >= 0
minimize R2 + sum(t) / (nu * n)
subject to
  inside: norm(X[i] - c)^2 <= R2 + t[i]  for i in n
decision(x[d]) = R2 - norm(x - c)^2
"""
random = np.random.default_rng(0)
X, NEW = 2 * random.normal(size=(70, 3)), 2 * random.normal(size=(20, 3))
Y = np.where(np.sum(X**2, axis=1) + 3 * random.normal(size=70) > 10, 1, -1)
DATA = {"X": X, "y": Y}
GAMMA = 1 / (3 * X.var())
TIGHT = {"tol": 1e-9}


def solved(model, kernel="rbf", data=DATA, **params):
    model = svmdsl.parse(model) if "\n" in model else svmdsl.load(model)
    result = model.with_kernel(kernel).solve(data, params)
    assert (result.status, result.bound_source) == ("optimal", "checked"), result.reason
    return result


def close(values, expected, tolerance=1e-4):
    np.testing.assert_allclose(values, expected, atol=tolerance)


@pytest.mark.parametrize("model", ["soft_margin", "soft_margin_dual"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplace"])
def test_svc(model, kernel):
    svc = SVC(kernel=laplacian_kernel if kernel == "laplace" else kernel, **TIGHT).fit(X, Y)
    result = solved(model, kernel)
    close(result.decision_function(NEW), svc.decision_function(NEW))
    assert list(result.fit.support - 1) == sorted(svc.support_)
    weights = np.zeros(len(X))
    weights[svc.support_] = svc.dual_coef_[0]
    close(result["w"], weights, 1e-3)
    norm = np.sqrt(weights @ (svc.decision_function(X) - svc.intercept_))
    close([result.norms["w"], 1 / result.fit.inverse_norm], norm)
    close(result.fit.margin, np.min(Y * svc.decision_function(X)) / norm)
    close(result.fit.half_width, 1 / norm)


@pytest.mark.parametrize("model", ["hard_margin", "max_margin", "nearest_hulls"])
def test_hard_margins(model):
    svc = SVC(C=1e8, gamma=1, **TIGHT).fit(X, Y)
    result = solved(model, gamma=1)
    margin = np.abs(svc.dual_coef_).sum() ** -0.5
    close(result.fit.margin, margin, 1e-5)
    distances = result.decision_function(NEW) * result.fit.inverse_norm
    close(distances, svc.decision_function(NEW) * margin)
    assert list(result.fit.support - 1) == sorted(svc.support_)


@pytest.mark.parametrize("model", ["soft_margin_budget", "max_margin_budget"])
def test_a_budget_of_the_slack_that_svc_uses_gives_its_boundary(model):
    svc = SVC(**TIGHT).fit(X, Y)
    budget = np.maximum(0, 1 - Y * svc.decision_function(X)).sum()
    result = solved(model, budget=budget)
    scale = result.variables.get("M", 1)
    close(result.decision_function(NEW) / scale, svc.decision_function(NEW), 1e-3)


def test_nu_svc():
    result, peer = solved("nu_svm"), NuSVC(**TIGHT).fit(X, Y)
    close(result.decision_function(NEW) / result["rho"], peer.decision_function(NEW))


def test_svr():
    target = np.sin(X[:, 0]) + X[:, 1] / 3
    result, peer = solved("svr", data={"X": X, "y": target}), SVR(**TIGHT).fit(X, target)
    close(result.predict(NEW), peer.predict(NEW))
    assert list(result.fit.support - 1) == sorted(peer.support_)


def test_one_class_and_the_ball_that_it_is_for_a_gaussian_kernel():
    peer = OneClassSVM(nu=0.31, **TIGHT).fit(X)
    plane, ball = (solved(model, data={"X": X}, nu=0.31) for model in (ONE_CLASS, BALL))
    close(plane.decision_function(NEW), peer.decision_function(NEW))
    close(ball.decision_function(NEW), 2 / (0.31 * len(X)) * peer.decision_function(NEW))
    for result in (plane, ball):
        assert list(result.fit.support - 1) == sorted(peer.support_)


def test_a_ball_holds_its_centres_norm_once():
    problem = svmdsl.parse(BALL).with_kernel("rbf").compile({"X": X})
    assert [rows.size for rows in problem.rows.values() if rows.body.products] == [1]


@pytest.mark.parametrize("model", ["soft_margin", "soft_margin_dual"])
def test_data_far_from_zero(model):
    result = solved(model, data={"X": X + 1e6, "y": Y})
    assert result.params["gamma"] == pytest.approx(GAMMA)
    close(result.decision_function(NEW + 1e6), SVC(**TIGHT).fit(X, Y).decision_function(NEW))


def test_sparse_rows():
    rows, new = (sparse.csr_matrix(np.where(np.abs(each) > 1, each, 0)) for each in (X, NEW))
    result = solved("soft_margin", data={"X": rows, "y": Y})
    close(result.decision_function(new), SVC(**TIGHT).fit(rows, Y).decision_function(new))


@pytest.mark.parametrize("solver", ["highs", "clarabel", "piqp"])
def test_any_solver(solver):
    result = svmdsl.load("soft_margin").with_kernel("rbf").solve(DATA, solver=solver)
    assert result.status == "optimal"
    close(result.decision_function(NEW), SVC(**TIGHT).fit(X, Y).decision_function(NEW))


@pytest.mark.parametrize("model", ["soft_margin", "soft_margin_dual", "nearest_hulls", BALL])
def test_a_saved_fit_holds_only_its_support_rows(model, tmp_path):
    result = solved(model, data={"X": X} if model is BALL else DATA)
    result.save(tmp_path / "fit")
    saved = svmdsl.load_fit(tmp_path / "fit")
    close(saved.decision_function(NEW), result.decision_function(NEW), 1e-12)
    (held,) = saved.decision.inputs.arrays.values()
    assert len(held) < len(X) and np.array_equal(held, X[result.fit.support - 1])


def test_the_margin_is_in_the_feature_space_even_where_the_boundary_is_flat():
    wide, plain = (
        solved("soft_margin", "poly", degree=1, gamma=4),
        solved("soft_margin", "linear", C=4),
    )
    close(wide.fit.w, plain.fit.w)
    close(wide.fit.margin, 2 * plain.fit.margin)


def test_the_weights_give_the_vector():
    result = solved("crammer_singer")
    close(rbf_kernel(NEW, X, GAMMA) @ result["W"].T, result.decision_function(NEW), 1e-6)
    gram = result["W"] @ rbf_kernel(X, X, GAMMA) @ result["W"].T
    close(result.norms["W"] ** 2, np.diag(gram), 1e-6)


@pytest.mark.parametrize(
    ("name", "gamma", "objective", "b"),
    [("heart_scale", 1 / 13, 100.877286, -0.424632), ("a1a", 1 / 119, 673.031415, -0.628337)],
)
def test_libsvms_published_runs(public, name, gamma, objective, b):
    result = solved("soft_margin", data=public / name, gamma=gamma)
    assert result.objective == pytest.approx(objective, rel=1e-6)
    assert result["b"] == pytest.approx(b, abs=2e-3)
    if name == "heart_scale":
        assert len(result.fit.support) == 132
    else:
        assert np.trace(result.fitted().apply(public / "a1a.t").scores.confusion) == 25875


@pytest.mark.parametrize(
    ("kernel", "params", "error"), [("poly", {"degree": 4, "coef0": 1}, 0.18), ("rbf", {}, 0.16)]
)
def test_the_mixture_of_the_elements_of_statistical_learning(public, kernel, params, error):
    result = solved("soft_margin", kernel, public / "mixture.txt", gamma=1, **params)
    assert result.fit.train_accuracy == pytest.approx(1 - error)


def test_two_problems_and_a_score(tmp_path):
    text = svmdsl.load("soft_margin").source.replace(
        "decision(x[d]) = w @ x + b",
        """
        then
        var v[d]
        minimize norm(v)^2 - 6 * v @ w
        decision(x[d]) = v @ x + 3 * b
        score worst = min(y[i] * decision(X[i]) for i in n)""",
    )
    result, svc = solved(text), SVC(**TIGHT).fit(X, Y)
    result.save(tmp_path / "fit")
    close(
        svmdsl.load_fit(tmp_path / "fit").decision_function(NEW),
        3 * svc.decision_function(NEW),
        1e-3,
    )
    close(result.fit.train.metrics["worst"], 3 * np.min(Y * svc.decision_function(X)), 1e-3)
    close(result.norms["v"], 3 * result.norms["w"])
