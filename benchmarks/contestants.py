"""svmdsl and its peers, each with its default settings. A new peer is one entry in `CONTESTANTS`.

A contestant takes a case, its data and a scratch folder, does its imports, and returns the job
that is timed.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.cases import LOGISTIC, Case, Data
from benchmarks.formulations import FORMULATIONS

FLOOR = "XᵀX"
EARLIER = "earlier"
"""A contestant, and the environment variable that tells its worker where it is."""
NO_MARGIN = 1e-7
SCRIPT = """
import json, sys
import cvxpy as cp, pandas as pd
frame = pd.read_csv(sys.argv[1])
y, X = frame.pop("y").to_numpy(), frame.to_numpy()
w, b = cp.Variable(X.shape[1]), cp.Variable()
loss = cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b)))
problem = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + float(sys.argv[2]) * loss))
problem.solve(solver="CLARABEL")
print(json.dumps([problem.status, w.value.tolist(), float(b.value)]))
"""


@dataclass(frozen=True)
class Answer:
    status: str
    w: Any = None
    b: Any = None
    bound: float | None = None
    """A certified bound on the optimum."""


Job = Callable[[], Answer]


@dataclass(frozen=True)
class Contestant:
    prepare: Callable[[Case, Data, Path], Job]
    package: str
    whole_process: bool = False


def floor(case, data, folder):
    def job():
        data["X"].T @ data["X"]
        return Answer("done")

    return job


def ours(case, data, folder):
    # The tiny solve before this one is too small to load the compiled loops.
    if sparse.issparse(data["X"]):
        import_module("svmdsl.risk.methods.descent_loops")
    if case.rbf:
        import_module("svmdsl.risk.methods.smo.search")
    return solving(case, data)


def earlier(case, data, folder):
    """The version in the folder that `--against` names."""
    os.environ["PYTHONPATH"] = os.environ[EARLIER]
    sys.path.insert(0, os.environ[EARLIER])
    os.chdir(folder)
    return our_command(case, data, folder) if case.ours != "svmdsl" else solving(case, data)


def solving(case, data):
    model = case.load()
    params = case.params | ({"gamma": 1 / data["X"].shape[1]} if case.rbf else {})

    def job():
        result = model.solve(data, params, case.solver)
        bound = result.bound if result.bound_source == "checked" else None
        weights = result.variables.get(FORMULATIONS[case.model].dual or "w")
        return Answer(result.status, weights, result.variables.get("b"), bound)

    return job


def cvxpy(case, data, folder):
    import cvxpy as cp

    formulation = FORMULATIONS[case.model]

    def job():
        w, b = cp.Variable(data["X"].shape[0 if formulation.dual else 1]), cp.Variable()
        problem = cp.Problem(*formulation.twin(cp, w, b, **data, **case.params))
        problem.solve(solver="CLARABEL")
        if w.value is None:
            return Answer(problem.status)
        if formulation.positive and problem.value <= NO_MARGIN:
            return Answer("infeasible")
        return Answer(problem.status, w.value, b.value)

    return job


def pyomo(case, data, folder):
    import pyomo.environ as pyo

    def job():
        X, y = sparse.csr_array(data["X"]), data["y"].tolist()
        rows, features = map(range, X.shape)
        m = pyo.ConcreteModel()
        m.w, m.b, m.t = pyo.Var(features), pyo.Var(), pyo.Var(rows, bounds=(0, None))

        def margin(m, i):
            row = slice(X.indptr[i], X.indptr[i + 1])
            entries = zip(X.indices[row].tolist(), X.data[row].tolist(), strict=True)
            return sum(y[i] * x * m.w[j] for j, x in entries) + y[i] * m.b + m.t[i] >= 1

        m.margin = pyo.Constraint(rows, rule=margin)
        m.cost = pyo.Objective(
            expr=sum(0.5 * w**2 for w in m.w.values()) + case.params["C"] * sum(m.t.values())
        )
        results = pyo.SolverFactory("highs").solve(m, load_solutions=False)
        if not pyo.check_optimal_termination(results):
            return Answer(str(results.solver.termination_condition))
        m.solutions.load_from(results)
        return Answer("optimal", [w.value for w in m.w.values()], m.b.value)

    return job


def dense(array):
    return array.toarray() if sparse.issparse(array) else array


def fitting(estimator, data):
    def job():
        estimator.fit(data["X"], data["y"])
        return Answer("done", dense(estimator.coef_)[0], estimator.intercept_[0])

    return job


def svc(case, data, folder, library="sklearn"):
    """Or, with a kernel, the nearest of LIBSVM's models."""
    svm = import_module(f"{library}.svm")
    if not case.rbf:
        return fitting(svm.SVC(kernel="linear", C=case.params["C"]), data)
    nearest = {"svr": "SVR", "nu_svm": "NuSVC", "one_class": "OneClassSVM"}.get(case.model, "SVC")
    params = {name: value for name, value in case.params.items() if name != "tau"}

    def job():
        estimator = getattr(svm, nearest)(gamma="auto", **params)
        estimator.fit(dense(data["X"]), data.get("y"))
        if case.model == "pinball":  # it has solved another problem
            return Answer("done")
        weights = np.zeros(data["X"].shape[0])
        weights[estimator.support_] = estimator.dual_coef_[0]
        # NuSVC scales its answer to a margin of 1.
        scale = case.params["nu"] / np.abs(weights).sum() if case.model == "nu_svm" else 1
        return Answer("done", scale * weights, scale * estimator.intercept_[0])

    return job


def linear_svc(case, data, folder):
    from sklearn.svm import LinearSVC

    loss = "squared_hinge" if case.model == "squared_hinge" else "hinge"
    return fitting(LinearSVC(loss=loss, C=case.params["C"], random_state=0), data)


def logistic_regression(case, data, folder, solver):
    """Its tolerance is a tenth of the default, so that it comes within 1e-6 of the optimum."""
    from sklearn.linear_model import LogisticRegression

    return fitting(LogisticRegression(C=case.params["C"], solver=solver, tol=1e-5), data)


def rehline(case, data, folder):
    from rehline import plqERM_Ridge

    def job():
        X = np.column_stack([dense(data["X"]), np.ones(len(data["y"]))])
        estimator = plqERM_Ridge(loss={"name": "svm"}, C=case.params["C"])
        estimator.fit(X, data["y"])
        return Answer("done", estimator.coef_[:-1], estimator.coef_[-1])

    return job


def saved(data, folder):
    path = folder / "data.csv"
    header = ",".join([*(f"x{j + 1}" for j in range(data["X"].shape[1])), "y"])
    table = np.column_stack([data["X"], data["y"]])
    np.savetxt(path, table, "%.17g", ",", header=header, comments="")
    return str(path)


def printed_by(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *arguments]))


def our_command(case, data, folder):
    arguments = ["solve", case.model, "--data", saved(data, folder), "--json"]
    arguments += [f"--set={name}={value}" for name, value in case.params.items()]

    def job():
        record = printed_by("-m", "svmdsl", *arguments)
        bound = record["bound"] if record["bound_source"] == "checked" else None
        return Answer(record["status"], record["variables"]["w"], record["variables"]["b"], bound)

    return job


def script(case, data, folder):
    path = saved(data, folder)
    return lambda: Answer(*printed_by("-c", SCRIPT, path, str(case.params["C"])))


CONTESTANTS = {
    FLOOR: Contestant(floor, "numpy"),
    "svmdsl": Contestant(ours, "svmdsl"),
    EARLIER: Contestant(earlier, "svmdsl"),
    "CVXPY": Contestant(cvxpy, "cvxpy"),
    "LinearSVC": Contestant(linear_svc, "scikit-learn"),
    **{
        name: Contestant(partial(logistic_regression, solver=name), "scikit-learn")
        for name in LOGISTIC
    },
    "ReHLine": Contestant(rehline, "rehline"),
    "SVC": Contestant(svc, "scikit-learn"),
    "Intel": Contestant(partial(svc, library="sklearnex"), "scikit-learn-intelex"),
    "Pyomo": Contestant(pyomo, "pyomo"),
    "svmdsl solve": Contestant(our_command, "svmdsl", whole_process=True),
    "CVXPY script": Contestant(script, "cvxpy", whole_process=True),
}
