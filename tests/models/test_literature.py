"""Fifty formulations as their papers write them, kept with their data outside the project."""

import csv
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.svm import SVC, SVR, NuSVR, OneClassSVM

import svmdsl
from tests.models import references as r
from tests.models.references import hinge, ridge

pytestmark = pytest.mark.slow
TIGHT = {"tol": 1e-9}


def soft(D, extra=lambda w, b: 0, limits=lambda w, b: ()):
    return r.plane(D.X, D.y, lambda w, b, m: ridge(w) + hinge(m) + extra(w, b), limits)


def fitted(estimator, *arrays):
    estimator.fit(*arrays)
    return None, getattr(estimator, "decision_function", estimator.predict)


def svc(D, kernel):
    return fitted(SVC(kernel=kernel, gamma="auto", **TIGHT), D.X, D.y)


def expansion(D, cost):
    """`cost` takes the squared norm of a Gaussian kernel's function, and its values at the rows."""
    k, w, b = r.gaussian(1 / D.X.shape[1]), cp.Variable(len(D.y)), cp.Variable()
    F = r.root(k(D.X, D.X))
    value = r.solved(cost(cp.sum_squares(w), F @ w, b))
    return value, lambda P: k(P, D.X) @ np.linalg.lstsq(F.T, w.value, rcond=1e-7)[0] + b.value


def kernel_lssvm(D):
    return None, expansion(D, lambda size, f, b: size + cp.sum_squares(f + b - D.y))[1]


def kernel_quantile(D):
    def cost(size, f, b):
        return size / 2 + cp.sum(cp.maximum(0.9 * (D.y - f - b), 0.1 * (f + b - D.y)))

    value, decide = expansion(D, cost)
    return -value, decide


def laplacian(D):
    K, known = r.gaussian(1 / D.X.shape[1])(D.X, D.X), np.abs(D.y) == 1
    smooth = r.root(np.diag(K.sum(1)) - K).T / len(K)

    def cost(size, f, b):
        loss = hinge(cp.multiply(D.y[known], f[known] + b)) / known.sum()
        return loss + 0.01 * size + cp.sum_squares(smooth @ f)

    return expansion(D, cost)


def svdd_kernel(D):
    """With k(x, x) = 1, the ball is a one-class SVM whose weights add up to 1."""
    _, decide = fitted(OneClassSVM(gamma="auto", nu=20 / len(D.X), **TIGHT), D.X)
    return None, lambda P: decide(P) / 10


def spectrum(P, Q):
    words = [[tuple(row[s : s + 3]) for s in range(len(row) - 2)] for row in (*P, *Q)]
    counts = pd.get_dummies(pd.Series(words).explode()).groupby(level=0).sum().to_numpy(float)
    return counts[: len(P)] @ counts[len(P) :].T


def lpboost(D):
    def stumps(P):
        signs = np.sign(P[:, :, None] - [-0.5, 0, 0.5]).reshape(len(P), -1)
        return np.hstack([signs, -signs])

    a, rho = cp.Variable(stumps(D.X).shape[1], nonneg=True), cp.Variable()
    loss = cp.sum(cp.pos(rho - cp.multiply(D.y, stumps(D.X) @ a))) / (0.4 * len(D.y))
    return -r.solved(loss - rho, cp.sum(a) == 1), lambda P: stumps(P) @ a.value


def mpm(D):
    A, B, w = D.X[D.y > 0], D.X[D.y < 0], cp.Variable(D.X.shape[1])
    first, second = (cp.norm((P - P.mean(0)) @ w) / len(P) ** 0.5 for P in (A, B))
    value = r.solved(first + second, (A.mean(0) - B.mean(0)) @ w == 1)
    return value, lambda P: (P - A.mean(0)) @ w.value + first.value / value


def multilabel(D):
    W, b = cp.Variable((D.X.shape[1], D.Y.shape[1])), cp.Variable(D.Y.shape[1])
    i, p, q = np.nonzero(D.Y[:, :, None] > D.Y[:, None, :])
    S = D.X @ W
    losses = cp.pos(1 - S[i, p] + S[i, q] - b[p] + b[q])
    value = r.solved(ridge(W) + losses @ (1 / np.bincount(i)[i]), cp.sum(b) == 0)
    # No loss sees a shift of all the intercepts, so any is optimal.
    return value, lambda P: P @ W.value + b.value + D.ours["b"].mean()


def multitask(D):
    names = np.unique(D.task)

    def mapped(P, task):
        return np.hstack([P, *(P * (task == each)[:, None] * len(names) ** 0.5 for each in names)])

    w = cp.Variable(D.X.shape[1] * (1 + len(names)))
    value = r.solved(cp.sum_squares(w) + hinge(cp.multiply(D.y, mapped(D.X, D.task) @ w)))
    return value, lambda P: mapped(P, D.new["task"].to_numpy()) @ w.value


def smm(D):
    def cost(w, b, m):
        return ridge(w) + cp.normNuc(cp.reshape(w, D.X.shape[1:], order="C")) + hinge(m)

    value, decide = r.plane(D.X.reshape(len(D.X), -1), D.y, cost)
    return value, lambda P: decide(P.reshape(len(P), -1))


def svm_plus(D):
    v = cp.Variable(D.Z.shape[1])
    slack = D.Z @ v + cp.Variable()
    return r.plane(
        D.X,
        D.y,
        lambda w, b, m: ridge(w) + ridge(v) + cp.sum(slack),
        lambda w, b: [slack >= 0, cp.multiply(D.y, D.X @ w + b) >= 1 - slack],
    )


def knowledge(D):
    u = cp.Variable(len(D.h), nonneg=True)

    def cost(w, b, m):
        return cp.norm1(w) + hinge(m) + 10 * (cp.norm1(D.B.T @ u + w) + cp.pos(D.h @ u - b + 1))

    return r.plane(D.X, D.y, cost)


def nu_svr(D):
    return fitted(NuSVR(kernel="linear", **TIGHT), D.X, D.y)


def wasserstein(D):
    size = cp.Variable()
    return r.plane(
        D.X,
        D.y,
        lambda w, b, m: 0.05 * size + cp.mean(cp.maximum(0, 1 - m, 1 + m - size)),
        lambda w, b: [cp.norm(w) <= size],
    )


def chance(D):
    def cost(w, b, m):
        return ridge(w) + hinge(m - 2 * cp.norm(D.S @ cp.diag(w), axis=1))

    return r.plane(D.X, D.y, cost)


# A non-convex model is solved again with the choices that we made. That this reaches the known
# optimum shows that they are the best ones.


def transductive(D):
    sides = np.sign(D.U @ D.ours["w"] + D.ours["b"])
    return soft(D, lambda w, b: hinge(cp.multiply(sides, D.U @ w + b)) / 2)


def capped_l1(D):
    capped = np.abs(D.ours["w"]) > 0.3
    return r.plane(
        D.X, D.y, lambda w, b, m: hinge(m) + 10 * cp.abs(w) @ (1.0 - capped) + 3 * capped.sum()
    )


def mi_svm(D):
    bags, scores = [np.flatnonzero(D.bag == each) for each in np.unique(D.bag)], D.X @ D.ours["w"]
    bags = [rows[[scores[rows].argmax()]] if D.y[rows].max() > 0 else rows for rows in bags]
    return r.plane(D.X, D.y, lambda w, b, m: ridge(w) + sum(hinge(cp.min(m[e])) for e in bags))


def margins(cost):
    return lambda D: r.plane(D.X, D.y, cost)


REFERENCES = {
    "auc": lambda D: r.pairs(D.X, D.y[:, None] > D.y),
    "capped_l1": capped_l1,
    "chance": chance,
    "chi2": lambda D: svc(D, chi2_kernel),
    "dwd": lambda D: r.dwd(D.X, D.y),
    "elastic_net": lambda D: r.elastic_net(D.X, D.y),
    "exponential": margins(lambda w, b, m: ridge(w) + cp.sum(cp.exp(-m))),
    "fair": lambda D: soft(
        D, limits=lambda w, b: [cp.abs((D.z - D.z.mean()) @ D.X @ w) <= 0.01 * len(D.z)]
    ),
    "group_lasso": lambda D: r.group_lasso(D.X, D.y, D.group, lambda size: 5),
    "huber": lambda D: r.huber_hinge(D.X, D.y),
    "intersection": lambda D: svc(D, lambda P, Q: np.minimum(P[:, None], Q).sum(axis=2)),
    "kernel_lssvm": kernel_lssvm,
    "kernel_primal": lambda D: svc(D, "rbf"),
    "kernel_ridge": lambda D: fitted(KernelRidge(kernel="rbf"), D.X, D.y),
    "kernel_svr": lambda D: fitted(SVR(gamma="auto", **TIGHT), D.X, D.y),
    "knowledge": knowledge,
    "laplacian": laplacian,
    "lee_lin_wahba": lambda D: r.by_class(
        D.X, D.y, lambda S, own: cp.sum(cp.multiply(1 - own, cp.pos(S + 1 / (own.shape[1] - 1))))
    ),
    "lmnn": None,  # It has no decision.
    "logistic": lambda D: r.logistic(D.X, D.y),
    "lpboost": lpboost,
    "mi_svm": mi_svm,
    "mkl": lambda D: r.mkl(D.X, D.y, [0.01, 0.1, 1]),
    "mpm": mpm,
    "multilabel": multilabel,
    "multitask": multitask,
    "nu_svr": nu_svr,
    "one_vs_one": lambda D: r.one_vs_one(D.X, D.y),
    "one_vs_rest": lambda D: r.by_class(
        D.X, D.y, lambda S, own: hinge(cp.multiply(2 * own - 1, S)), centred=False
    ),
    "ordinal": lambda D: r.ordinal(D.X, D.y, neighbours_only=True),
    "pnorm": margins(lambda w, b, m: cp.pnorm(w, 1.5) + hinge(m)),
    "precomputed": lambda D: svc(D, "precomputed"),
    "proximal": margins(lambda w, b, m: ridge(w) + ridge(b) + ridge(1 - m)),
    "quantile": kernel_quantile,
    "quantile_linear": lambda D: r.quantile(D.X, D.y, tau=0.9),
    "ranking": lambda D: r.pairs(D.X, r.in_query(D.y, D.qid)),
    "s3vm_hat": transductive,
    "smm": smm,
    "spectrum": lambda D: svc(D, spectrum),
    "survival": lambda D: r.pairs(
        D.X, (D.time[:, None] > D.time) & (D.event == 1), lambda m: ridge(cp.pos(1 - m))
    ),
    "svdd": lambda D: r.svdd(D.X, 0.05),
    "svdd_kernel": svdd_kernel,
    "svm_plus": svm_plus,
    "tsvm": transductive,
    "twin": lambda D: r.twin(D.X, D.y),
    "universum": lambda D: soft(D, lambda w, b: cp.sum(cp.pos(cp.abs(D.U @ w + b) - 0.1)) / 2),
    "wasserstein": wasserstein,
    "weston_watkins": lambda D: r.weston_watkins(D.X, D.y, gap=2),
}


@pytest.fixture(scope="module")
def folder(public):
    if not (found := public.parent / "formulations").is_dir():
        pytest.skip("the formulations are not here")
    return found


def case(folder, name):
    """Its model, its data's file, its further arrays' files, and its optimum."""
    with open(folder / "index.csv", encoding="utf-8") as lines:
        row = next(each for each in csv.DictReader(lines) if each["model"] == name)
    arrays = {k: folder / "data" / v for k, v in (e.split("=") for e in row["arrays"].split())}
    optimum = float(row["optimum"]) if row["optimum"] else None
    return folder / f"{name}.svm", folder / "data" / row["data"], arrays, optimum


def read(path):
    """Without svmdsl."""
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return {"X" if key == "K" else key: arrays[key] for key in arrays}
    table = pd.read_csv(path)
    features = table.filter(regex=r"^x\d+$")
    return {"X": features.to_numpy(), **table.drop(columns=features.columns)}


@pytest.mark.parametrize("name", REFERENCES)
def test_it_reaches_its_optimum_and_predicts(name, folder, tmp_path):
    model, data, arrays, optimum = case(folder, name)
    result = svmdsl.load(model).solve(data, arrays=arrays)
    assert result.solved, result.reason
    if optimum is not None:
        assert sum(e.objective for e in result.stages or [result]) == approx(optimum, rel=1e-6)
    if REFERENCES[name] is None:
        return
    test = data.with_stem(f"{data.stem}_test")
    test = test if test.exists() else data
    given = {key: np.asarray(value) for key, value in read(data).items()}
    given |= {key: np.loadtxt(path, delimiter=",") for key, path in arrays.items()}
    new = read(test)
    value, decide = REFERENCES[name](SimpleNamespace(**given, new=new, ours=result))
    assert value is None or value == approx(optimum, rel=1e-6)
    expected = decide(new["X"])
    near = 1e-3 * np.abs(expected).max()
    result.save(tmp_path / "fit")
    for fit in (result.fitted(), svmdsl.load_fit(tmp_path / "fit")):
        found = fit.decision_function(test)
        if name == "weston_watkins":  # Only the differences among its intercepts are determined.
            found = found - found.mean(axis=1, keepdims=True)
        assert found == approx(expected, abs=near)
        labels, clear = predicted(fit.task, expected, given.get("y"), near)
        assert fit.predict(test)[clear] == approx(labels[clear], abs=near * (labels is expected))


def predicted(task, decisions, y, near):
    """And where the decision is far enough from a tie to say."""
    everywhere = np.ones(len(decisions), bool)
    if task == "regression":
        return decisions, everywhere
    if task != "multiclass":
        return np.where(decisions > 0, 1, 0 if task == "multilabel" else -1), abs(decisions) > near
    if decisions.ndim == 1:
        return np.unique(y)[decisions - 1], everywhere
    return np.unique(y)[decisions.argmax(axis=1)], np.diff(np.sort(decisions))[:, -1] > near


@pytest.mark.parametrize("name", ["gepsvm", "scad"])
def test_the_other_two_are_local(name, folder):
    model, data, arrays, optimum = case(folder, name)
    result = svmdsl.load(model).solve(data, arrays=arrays)
    assert result.status == "local"
    assert optimum is None or result.objective == approx(optimum, rel=1e-5)
