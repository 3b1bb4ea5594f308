"""A saved fit predicts exactly what its result does, and holds nothing more than it needs."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError
from svmdsl.results.saving import check_savable, save
from tests.pages import ROOT
from tests.results.saving.version_1 import NEW, RING, THIRDS, X

SHIPPED = sorted(path.stem for path in (ROOT / "models").glob("*.svm"))
SIDE = X[:, 0] + X[:, 1] > 0
APART = (X + np.where(SIDE, 0.5, -0.5)[:, None])[:14]


@pytest.fixture
def kept(tmp_path):
    def again(result):
        save(result, tmp_path / "fit")
        return svmdsl.load_fit(tmp_path / "fit")

    return again


def same(fit, result, new):
    assert np.array_equal(fit.decision_function(new), result.decision_function(new))
    ours, theirs = fit.predict(new), result.predict(new)
    assert [(type(p), p) for p in ours.tolist()] == [(type(p), p) for p in theirs.tolist()]
    assert ours.dtype == theirs.dtype or ours.dtype.kind == theirs.dtype.kind == "U"


def arrays_in(path):
    with np.load(path) as members:
        return [members[name] for name in members.zip.namelist() if name.endswith(".npy")]


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_model_and_its_dual(name, kept):
    models = [svmdsl.load(name)]
    try:
        models.append(models[0].dual())
    except SvmError as error:
        assert "dual" in error.message
    for model in models:
        if model.program.decision is None:
            continue
        data = {"X": APART} | ({"y": np.where(SIDE[:14], 1, -1)} if model.program.target else {})
        result = model.solve(data, standardize=True)
        fit = kept(result)
        same(fit, result, NEW)
        assert (fit.model, fit.source, fit.params) == (model.name, model.source, result.params)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (SIDE, {}),
        (SIDE.astype(np.uint8), {}),
        (SIDE.astype(np.float32) / 4, {}),
        (SIDE.astype(np.longdouble), {}),
        (np.where(SIDE, 2**62 + 2**12, -3), {}),
        (np.where(SIDE, "größer", '=a,"b"\n'), {}),
        (np.where(SIDE, b"up", b"down"), {"positive": "down"}),
        (np.where(SIDE, "p", "q").astype(object), {}),
        (np.where(SIDE, "p", "q").astype("T"), {}),
        (THIRDS, {"positive": 5}),
        (THIRDS / 2, {"positive": 2.5}),
        (THIRDS, {"classes": [9, 3]}),
        (THIRDS.astype(str), {"classes": ["9", "3", "5"], "positive": "3"}),
    ],
)
def test_each_kind_of_label(labels, options, kept):
    result = svmdsl.load("soft_margin").solve({"X": X, "y": labels}, **options)
    fit, ours = kept(result), result.predict(X)
    assert fit.predict(X).tolist() == ours.tolist()
    assert fit.predict(X).dtype.kind == ours.dtype.kind
    assert set(fit.classes) == set(ours.tolist())
    assert fit.apply({"X": X, "y": labels}).scores == result.fit.train


FRAME = pd.DataFrame(X, columns=["p", "q", "r"]).assign(label=THIRDS % 3)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path),
    "headless": lambda path: FRAME.rename(columns=str).to_csv(path, header=False, index=False),
    "libsvm": lambda path: dump_svmlight_file(X, THIRDS % 3, str(path), zero_based=False),
    "libsvm0": lambda path: dump_svmlight_file(X, THIRDS % 3, str(path)),
    "npz": lambda path: np.savez(path, fea=X, gnd=THIRDS % 3),
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("chosen", [{}, {"features": [3, 2]}])
def test_each_kind_of_file(kind, chosen, kept, tmp_path):
    path = tmp_path / f"private.{kind}"
    WRITERS[kind](path)
    options = {"columns": {"X": "fea", "y": "gnd"}} if kind == "npz" else {}
    result = svmdsl.load("kernel_rbf").solve(path, standardize=True, **options, **chosen)
    fit = kept(result)
    same(fit, result, path)
    assert fit.apply(path).scores == result.fit.train
    assert fit.feature_names == result.data.schema.feature_names
    assert b"private" not in (tmp_path / "fit").read_bytes()


@pytest.mark.parametrize("data", [FRAME, {"X": FRAME[["p", "q", "r"]], "y": FRAME["label"]}])
def test_frames(data, kept):
    result = svmdsl.load("soft_margin").solve(data)
    same(kept(result), result, FRAME[["r", "p", "q"]])
    same(kept(result), result, X)


def test_no_path_is_kept(tmp_path):
    (tmp_path / "secret").mkdir()
    model, cost = tmp_path / "secret" / "mine.svm", tmp_path / "secret" / "cost.npy"
    source = svmdsl.load("soft_margin").source.replace("param", "data cost[n]\nparam", 1)
    model.write_text(source.replace("sum(t)", "cost @ t"))
    np.save(cost, np.ones(len(X)))
    save(svmdsl.load(model).solve(FRAME, arrays={"cost": cost}), tmp_path / "fit")
    assert b"secret" not in (tmp_path / "fit").read_bytes()
    assert svmdsl.load_fit(tmp_path / "fit").model == "mine"


def test_a_linear_kernel_keeps_no_rows(kept, tmp_path):
    source = svmdsl.load("kernel_rbf").source.replace("exp(-gamma * norm(p - q)^2)", "p @ q")
    result = svmdsl.parse(source).solve({"X": X, "y": SIDE})
    same(kept(result), result, NEW)
    assert sorted(array.shape for array in arrays_in(tmp_path / "fit")) == [(), (3,)]


def test_a_kernel_keeps_only_its_support_rows(tmp_path):
    save(svmdsl.load("kernel_rbf").solve({"X": X, "y": SIDE}, {"C": 100}), tmp_path / "fit")
    (rows,) = (array for array in arrays_in(tmp_path / "fit") if array.ndim == 2)
    support = np.sort(SVC(C=100, gamma=1 / 3, tol=1e-10).fit(X, SIDE).support_)
    assert np.array_equal(rows, X[support])


def test_sparse_rows_stay_sparse(kept, tmp_path):
    wide = sparse.hstack([X, sparse.csr_array((len(X), 50_000))], format="csr")
    result = svmdsl.load("kernel_rbf").solve({"X": wide, "y": RING}, {"gamma": 0.5})
    same(kept(result), result, wide)
    assert (tmp_path / "fit").stat().st_size < 10_000


def test_a_decision_made_of_duals(kept):
    body = "sum(dual(margin)[i] * y[i] * exp(-norm(X[i] - x)^2) * (1 + t[i]) for i in n)"
    source = svmdsl.load("soft_margin").source.replace("= w @ x + b", f"= {body}")
    result = svmdsl.parse(source).solve({"X": X, "y": SIDE})
    weights = result.duals["margin"] * np.where(SIDE, 1, -1) * (1 + result["t"])
    assert kept(result).decision_function(NEW) == approx(rbf_kernel(NEW, X, gamma=1) @ weights)


def test_data_written_in_the_model(kept, tmp_path):
    """Li Hang's example 7.1, where w = (1/2, 1/2) and b = -2."""
    model = """
data X[n, d] = [[3, 3], [4, 3], [1, 1]]
data y[n] in {-1, 1} = [1, 1, -1]
param cap = inf
var w[d]
var b
minimize norm(w)^2
subject to y * (X @ w + b) >= 1
decision(x[d]) = w @ x + b
"""
    fit = kept(svmdsl.parse(model).solve())
    (tmp_path / "new.csv").write_text("a,b,y\n0,0,-1\n5,5,-1\n6,6,7\n")
    found = fit.apply(tmp_path / "new.csv")
    assert found.decisions == approx([-2, 3, 4])
    assert (found.scores.rows, found.scores.accuracy) == (2, 0.5)
    assert (fit.params, fit.classes, fit.feature_names) == ({"cap": np.inf}, (-1, 1), ("x1", "x2"))


def test_a_model_with_no_matrix(kept):
    model = """
data u[n]
data y[n]
var a
minimize sum((y - a * u^2)^2)
decision(x[1]) = a * x[1]^2
"""
    result = svmdsl.parse(model).solve({"u": [1, 2, 3], "y": [2, 8, 18]})
    assert kept(result).predict([4, 5]) == approx([32, 50])
    assert kept(result).predict(pd.DataFrame({"u": [4]})) == approx([32])


def test_the_same_fit_is_the_same_bytes_under_any_name(tmp_path):
    result = svmdsl.load("soft_margin").solve(FRAME)
    for name in ("plain", "fit.csv"):
        save(result, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fit.csv", "plain"]
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "fit.csv").read_bytes()
    assert json.loads(zipfile.ZipFile(tmp_path / "plain").read("fit.json"))["version"] == 2


def test_what_cannot_be_saved(tmp_path):
    path = tmp_path / "fit"
    path.write_text("earlier")
    with pytest.raises(SvmError, match="no fit to save: the result is infeasible"):
        save(svmdsl.load("hard_margin").solve("overlapping"), path)
    with pytest.raises(SvmError, match="the result is unsolved"):
        save(replace(svmdsl.load("soft_margin").solve(FRAME), status="unsolved"), path)
    silent = svmdsl.parse("var a >= 1\nminimize a")
    with pytest.raises(SvmError, match="no decision"):
        check_savable(silent.program)
    with pytest.raises(SvmError, match="no decision"):
        save(silent.solve(), path)
    assert path.read_text() == "earlier"


def test_the_training_file_is_not_overwritten(tmp_path):
    FRAME.to_csv(tmp_path / "train.csv")
    with pytest.raises(SvmError, match="would replace the input"):
        save(svmdsl.load("soft_margin").solve(tmp_path / "train.csv"), tmp_path / "train.csv")
    assert (tmp_path / "train.csv").read_text() == FRAME.to_csv()


def test_a_fit_of_two_sets_of_points_reports_no_outliers(kept):
    model = svmdsl.parse("""
        data A[n, d]
        data B[m, d]
        var w[d]
        var b
        minimize w @ w
        subject to
          A @ w + b >= 1
          B @ w + b <= -1
        decision(x[d]) = w @ x + b
    """)
    fit = kept(model.solve({"A": [[2, 2], [3, 3]], "B": [[0, 0], [1, 0]]}))
    found = fit.apply([[0, 0], [5, 5]])
    assert list(found.predictions) == [-1, 1] and found.scores is None
