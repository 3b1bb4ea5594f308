"""Fits with landmarks against scikit-learn's Nystroem on the same rows, and CVXPY."""

import json

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.svm import SVC, SVR

import svmdsl
from svmdsl.cli.app import run
from svmdsl.compiler import whitening
from svmdsl.data.parts import only_rows
from svmdsl.errors import SvmError
from svmdsl.fitting import FitOptions, Fitter
from svmdsl.report.result import describe
from svmdsl.sklearn import SvmClassifier, SvmRegressor

N, M, GAMMA = 60, 12, 0.4
random = np.random.default_rng(3)
X, NEW = random.normal(size=(N, 3)), random.normal(size=(9, 3))
VALUES = X[:, 0] * X[:, 1] + random.normal(size=N) / 4
Y, THREE = np.where(VALUES > 0, 1, -1), np.digitize(VALUES, [-0.3, 0.3])
DATA, PARAMS = {"X": X, "y": Y}, {"C": 2, "gamma": GAMMA}
MODEL = svmdsl.load("soft_margin").with_kernel("rbf")
HEAD = f"""
data X[n, d]
data y[n] in {{-1, 1}}
kernel φ(p[d]) @ φ(q[d]) = exp(-{GAMMA} * norm(p - q)^2)
var w[φ]
var b
decision(x[d]) = w @ φ(x) + b
"""
HINGES = "sum(max(0, 1 - y[i] * (w @ φ(X[i]) + b)) for i in n)"


def nystroem(rows, seed=0, most=M, kernel="rbf", **more):
    found = Nystroem(kernel, gamma=GAMMA, n_components=most, random_state=seed, **more)
    return found.fit(rows).transform


def soft_margin(features, y, weights=1.0):
    """Return the optimum on these features at C = 2, with its weights and intercept."""
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    losses = cp.multiply(weights, cp.pos(1 - cp.multiply(y, features @ w + b)))
    best = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * cp.sum(losses))).solve(cp.CLARABEL)
    return best, w.value, b.value


def agrees(result, mapped, rows=X, y=Y, weights=1.0):
    best, w, b = soft_margin(mapped(rows), y, weights)
    assert (result.status, result.bound_source) == ("optimal", "checked")
    assert result.objective == pytest.approx(best, rel=2e-6)
    assert result.decision_function(NEW) == pytest.approx(mapped(NEW) @ w + b, abs=1e-3)
    assert result.fit.inverse_norm == pytest.approx(1 / np.linalg.norm(w), rel=1e-3)


@pytest.mark.parametrize("solver", ["auto", "newton", "descent", "smo", "clarabel", "highs"])
def test_any_solver_finds_the_restricted_optimum(solver):
    result = MODEL.solve(DATA, PARAMS, solver, landmarks=M, seed=5)
    agrees(result, nystroem(X, 5))
    assert result.landmarks == M and result.variables.keys() == {"w", "b", "t"}
    landmarks = X[np.sort(np.random.RandomState(5).permutation(N)[:M])]
    by_hand = rbf_kernel(NEW, landmarks, gamma=GAMMA) @ result["w"] + result["b"]
    assert result.decision_function(NEW) == pytest.approx(by_hand)


@pytest.mark.parametrize(("ours", "theirs"), [("poly", "poly"), ("laplace", "laplacian")])
def test_other_kernels_on_sparse_rows(ours, theirs):
    model = svmdsl.load("soft_margin").with_kernel(ours)
    more = {"degree": 2, "coef0": 1} if ours == "poly" else {}
    result = model.solve({"X": sparse.csr_array(X), "y": Y}, PARAMS | more, landmarks=8)
    agrees(result, nystroem(X, 0, 8, theirs, **more))


@pytest.mark.parametrize("most", [N, 500])
def test_as_many_landmarks_as_rows_give_the_unrestricted_optimum(most):
    result = MODEL.solve(DATA, PARAMS, landmarks=most)
    peer = SVC(C=2, gamma=GAMMA, tol=1e-9).fit(X, Y)
    assert result.landmarks == N
    assert result.decision_function(NEW) == pytest.approx(peer.decision_function(NEW), abs=1e-4)
    assert result.fit.support.tolist() == sorted(peer.support_ + 1)


@pytest.mark.parametrize("apart", [0, 1e-9, 1e-5])
@pytest.mark.parametrize("solver", ["newton", "clarabel"])
def test_landmarks_that_repeat_or_nearly_do(apart, solver):
    rows, y = np.vstack([X, X + apart * X[::-1]]), np.tile(Y, 2)
    result = MODEL.solve({"X": rows, "y": y}, PARAMS, solver, landmarks=2 * N)
    peer = SVC(C=2, gamma=GAMMA, tol=1e-9).fit(rows, y)
    assert result.status == "optimal"
    assert result.decision_function(NEW) == pytest.approx(peer.decision_function(NEW), abs=1e-3)


def test_weights_and_rows_of_no_weight():
    weights = np.arange(N) % 3
    result, kept = MODEL.solve(DATA, PARAMS, landmarks=M, weights=weights), weights > 0
    agrees(result, nystroem(X[kept]), X[kept], Y[kept], weights[kept])


def test_pairs_share_their_landmarks_and_are_saved(tmp_path):
    result = MODEL.solve({"X": X, "y": THREE}, PARAMS, landmarks=M, probability=True)
    for pair, (low, high) in zip(result.pairs, [(0, 1), (0, 2), (1, 2)], strict=True):
        own = np.isin(THREE, [low, high])
        agrees(pair, nystroem(X), X[own], np.where(THREE[own] == high, 1, -1))
    result.save(tmp_path / "a.fit")
    saved = svmdsl.load_fit(tmp_path / "a.fit")
    assert saved.predict_proba(NEW) == pytest.approx(result.predict_proba(NEW))
    assert saved.predict(NEW).tolist() == result.predict(NEW).tolist()


def test_a_fold_of_the_probabilities_draws_from_its_own_rows():
    options, solutions = FitOptions(probability=True, landmarks=M), {}
    Fitter(MODEL, PARAMS, "auto", options, solutions=solutions).fit(MODEL.prepare(DATA))
    assert len(solutions) == 6
    for each in solutions.values():
        best = soft_margin(nystroem(rows := each.data.arrays["X"])(rows), each.data.arrays["y"])[0]
        assert each.objective == pytest.approx(best, rel=2e-6)


def test_exported_fits(tmp_path):
    import onnxruntime

    result = MODEL.solve(DATA, PARAMS, landmarks=M)
    _, w, b = soft_margin(nystroem(X)(X), Y)
    result.export(tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    (given,) = session.get_inputs()
    rows = NEW.astype(float if "double" in given.type else np.float32)
    (found,) = session.run(["decision"], {given.name: rows})
    assert found.ravel() == pytest.approx(nystroem(X)(NEW) @ w + b, abs=1e-3)
    result.export(tmp_path / "a.model")
    assert f"total_sv {M}\n" in (tmp_path / "a.model").read_text()


@pytest.mark.parametrize("splitter", [KFold(3), LeaveOneOut()])
def test_a_fold_draws_from_its_own_training_rows(splitter):
    rows, y = X[:24], Y[:24]
    (found,) = svmdsl.compare(MODEL, {"X": rows, "y": y}, PARAMS, cv=splitter, landmarks=6)
    for fold, (train, test) in list(zip(found.cv.folds, splitter.split(rows), strict=True))[::2]:
        mapped = nystroem(rows[train], most=6)
        _, w, b = soft_margin(mapped(rows[train]), y[train])
        assert fold.held_out.decisions == pytest.approx(mapped(rows[test]) @ w + b, abs=1e-3)


@pytest.mark.parametrize("penalty", ["norm(w - mean(φ(X[i]) for i in n))^2", "norm(w)", "w @ w"])
def test_a_model_with_its_own_kernel(penalty):
    F, w, b = nystroem(X)(X), cp.Variable(M), cp.Variable()
    rest = rbf_kernel(X, gamma=GAMMA).mean() - F.mean(axis=0) @ F.mean(axis=0)
    same = {"norm(w)": cp.norm(w), "w @ w": cp.sum_squares(w)}
    term = same.get(penalty, cp.sum_squares(w - F.mean(axis=0)) + rest)
    goal = term + cp.sum(cp.pos(1 - cp.multiply(Y, F @ w + b)))
    result = svmdsl.parse(f"{HEAD}minimize {penalty} + {HINGES}").solve(DATA, landmarks=M)
    assert result.objective == pytest.approx(cp.Problem(cp.Minimize(goal)).solve(), rel=1e-5)


def test_the_smallest_ball_by_a_method_of_our_own():
    F, c, radius = nystroem(X)(X), cp.Variable(M), cp.Variable()
    outside = cp.pos(1 - 2 * F @ c + cp.sum_squares(c) - radius)
    best = cp.Problem(cp.Minimize(radius + cp.sum(outside) / (0.1 * N))).solve(cp.CLARABEL)
    model = svmdsl.load("svdd").with_kernel("rbf")
    result = model.solve({"X": X}, {"gamma": GAMMA}, "newton", landmarks=M)
    assert (result.solver, result.objective) == ("newton", pytest.approx(best, rel=1e-6))


def test_a_general_solver_takes_landmarks_that_are_all_the_rows():
    random, model = np.random.default_rng(0), svmdsl.load("twin").with_kernel("rbf")
    rows = random.normal(size=(40, 3))
    data = {"X": rows, "y": np.sign(rows[:, 0] * rows[:, 1] + 0.3 * random.normal(size=40))}
    result = model.solve(data, solver="clarabel", landmarks=40)
    assert result.objective == pytest.approx(model.solve(data).objective, rel=1e-6)


def test_a_ball_for_each_class():
    text = """
        data X[n, d]
        data y[n] in k
        kernel φ(p[d]) @ φ(q[d]) = exp(-0.4 * norm(p - q)^2)
        var c[k, φ]
        var R2[k]
        minimize sum(R2)
        subject to
          inside: norm(φ(X[i]) - c[y[i]])^2 <= R2[y[i]]  for i in n"""
    F, c, best = nystroem(X, most=40)(X), cp.Variable(40), 0
    for side in (-1, 1):
        radius = cp.sum_squares(c) + cp.max(1 - 2 * F[side == Y] @ c)
        best += cp.Problem(cp.Minimize(radius)).solve(cp.CLARABEL)
    result = svmdsl.parse(text).solve(DATA, landmarks=40)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=2e-6))


def test_a_held_fit_is_compared_with_the_optimum_on_its_own_landmarks():
    for most in (5, M):
        result = MODEL.solve(DATA, PARAMS, landmarks=most, fix={"b": 1})
        best = soft_margin(nystroem(X, most=most)(X), Y)[0]
        assert result.fixed.optimum == pytest.approx(best, rel=2e-6)


def test_no_fractions_are_claimed():
    model, data = svmdsl.load("soft_margin").with_kernel("poly"), {"X": X[:9].round(), "y": Y[:9]}
    result = model.solve(data, {"gamma": 1}, landmarks=3, exact=True)
    assert "landmarks" in result.exact.reason


@pytest.mark.parametrize("solver", ["newton", "clarabel"])
def test_a_narrow_kernel_is_warned_of(solver):
    (warning,) = MODEL.solve(DATA, {"gamma": 99}, solver, landmarks=M).fit_warnings[:1]
    assert "nearly the identity" in warning


def test_estimators():
    for ours, peer, y in [
        (SvmClassifier, SVC(C=2, kernel="linear", tol=1e-9), THREE),
        (SvmRegressor, SVR(C=2, kernel="linear", tol=1e-9), VALUES),
    ]:
        fitted = ours(kernel="rbf", landmarks=M, random_state=4, **PARAMS).fit(X, y)
        expected = peer.fit(nystroem(X, 4)(X), y).predict(nystroem(X, 4)(NEW))
        assert fitted.predict(NEW) == pytest.approx(expected, abs=1e-3)
        assert fitted.intercept_ == pytest.approx(peer.intercept_, abs=1e-3)
        assert not hasattr(fitted, "dual_coef_")


def test_other_rows_have_the_same_variables_and_are_not_whitened(monkeypatch):
    model, data = MODEL.on_landmarks(MODEL.prepare(DATA), PARAMS, M, 0)

    def design(rows):
        inputs = model.bind(only_rows(data, rows), PARAMS)
        risk = model.risk_forms[0].bind(inputs).instance.risk
        assert risk.kernel is None and risk.width == data.landmark_count + 1
        return risk.costs[0].design

    whole, odd = design(np.ones(N, bool)).dense(), np.arange(N) % 2 == 1
    monkeypatch.delattr(whitening, "is_semidefinite_matrix")
    monkeypatch.delattr(whitening.Whitened, "formed")
    x, u = np.linspace(-1, 1, M + 1), np.linspace(0, 1, N // 2)
    assert design(odd).dot(x) == pytest.approx(whole[odd] @ x)
    assert design(odd).transposed_dot(u) == pytest.approx(u @ whole[odd])
    assert design(odd).take(np.arange(3)).dot(x) == pytest.approx(whole[odd][:3] @ x)


def test_every_report_says_that_the_model_is_restricted(capsys, tmp_path):
    said = f"the optimum is that of the model restricted to {M} landmarks"
    result = MODEL.solve(DATA, landmarks=M)
    assert said in describe(result) and "landmark" not in describe(MODEL.solve(DATA))
    assert said in str(MODEL.explain(DATA, landmarks=M))
    MODEL.export(tmp_path / "a.lp", DATA, landmarks=M)
    assert f"{M} landmarks" in (tmp_path / "a.lp").read_text()
    both = svmdsl.compare("soft_margin", DATA, kernels=["linear", "rbf"], landmarks=M)
    assert f"{said} (for soft_margin (rbf))" in both.table(200)
    run(f"solve soft_margin --kernel rbf --data iris --landmarks {M} --json".split())
    assert json.loads(capsys.readouterr().out)["landmarks"] == M


@pytest.mark.parametrize(
    ("model", "most", "why"),
    [
        (svmdsl.load("soft_margin"), M, "model has none"),
        (svmdsl.load("kernel_rbf"), M, "a dual cannot"),
        (svmdsl.load("soft_margin").with_kernel("precomputed"), M, "precomputed"),
        (svmdsl.load("soft_margin_dual").with_kernel("rbf"), M, "model has none"),
        (svmdsl.parse(f"{HEAD}minimize norm(w - φ(X[1])) + {HINGES}"), M, "not in it"),
        (svmdsl.parse(f"{HEAD.replace('-0', '0')}minimize w @ w + {HINGES}"), M, "semidefinite"),
        *((MODEL, most, "whole number from 1") for most in (0, -1, 2.5, "9", True, 10**9)),
    ],
)
def test_refusals(model, most, why):
    data = {"X": X @ X.T, "y": Y} if model.request.takes_gram else DATA
    for attempt in (model.solve, model.explain):
        with pytest.raises(SvmError, match=why):
            attempt(data, landmarks=most)
    if why != "semidefinite":
        with pytest.raises(SvmError, match=why):
            svmdsl.compare(model, data, landmarks=most)
