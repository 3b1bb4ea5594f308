"""ONNX Runtime gives a fit's own predictions, decisions and probabilities from its ONNX file."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import svmdsl
from svmdsl import SvmError
from svmdsl.atoms import ATOMS
from svmdsl.results.saving import onnx_graph
from tests.atoms import huber
from tests.results.saving import version_1 as v1
from tests.results.saving import version_2 as v2
from tests.results.saving.test_round_trip import APART, SHIPPED, SIDE
from tests.results.saving.version_1 import RING, THIRDS, VALUES, X

onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

NEW = np.vstack([v1.points(41, 30), X[:10]])
FOUR = np.where(X[:, 2] > 1, 11, THIRDS)


@pytest.fixture
def exported(tmp_path):
    """Export a fit, and return a function from a matrix, a frame or arrays to the outputs."""

    def export(fit):
        fit.export(path := tmp_path / "fit.onnx")
        onnx.checker.check_model(path, full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = runtime.InferenceSession(path, options)

        def run(data):
            given, feed = {"X": data} if isinstance(data, np.ndarray) else data, {}
            for each in session.get_inputs():
                cells = np.asarray(given[each.name])
                if each.type == "tensor(string)":
                    feed[each.name] = np.array(["" if pd.isna(e) else e for e in cells], object)
                else:
                    feed[each.name] = cells.astype(float)
            names = [each.name for each in session.get_outputs()]
            return dict(zip(names, session.run(None, feed), strict=True))

        run.session = session
        return run

    return export


@pytest.fixture
def agrees(exported):
    def check(fit, new=NEW, fed=None):
        run, predictor = exported(fit), fit.fitted() if hasattr(fit, "fitted") else fit
        found, decisions = run(new if fed is None else fed), fit.decision_function(new)
        assert found["decision"].shape == decisions.shape
        assert found["decision"] == approx(decisions, abs=1e-9, rel=1e-11)
        if predictor.task == "regression":
            assert np.array_equal(found["prediction"], found["decision"])
        else:
            ours = fit.predict(new)  # After --positive 5, the labels 5 and "not 5" are both text.
            ours = ours.astype(str) if ours.dtype == object else ours
            assert found["prediction"].tolist() == ours.tolist()
        assert ("probability" in found) == bool(predictor.calibration)
        if predictor.calibration:
            assert found["probability"] == approx(fit.predict_proba(new), abs=1e-9)
        return run

    return check


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_model(name, agrees):
    model = svmdsl.load(name)
    data = {"X": APART} | ({"y": np.where(SIDE[:14], 1, -1)} if model.program.target else {})
    agrees(model.solve(data, standardize=True))


@pytest.mark.parametrize(
    ("name", "kernel", "labels", "options"),
    [
        ("soft_margin", "rbf", RING, {"probability": True}),
        ("soft_margin", "poly", FOUR, {"probability": True, "scale": "minmax"}),
        ("soft_margin", "laplace", FOUR, {"probability": True, "multiclass": "ovr"}),
        ("soft_margin", None, FOUR, {"probability": True}),
        ("soft_margin", None, THIRDS, {"positive": 5, "drop": [2]}),
        ("soft_margin", None, SIDE, {}),
        ("soft_margin", None, THIRDS / 2, {}),
        ("kernel_rbf", None, FOUR, {}),
        ("mkl", None, THIRDS, {}),
        ("twin", None, THIRDS, {}),
        ("twin", "rbf", RING, {}),
        ("crammer_singer", None, FOUR, {"probability": True}),
        ("crammer_singer", None, RING, {"probability": True}),
        ("weston_watkins", "rbf", THIRDS, {}),
        ("ordinal", "rbf", THIRDS, {"probability": True}),
        ("svr", "rbf", VALUES, {}),
        ("svdd", "poly", None, {}),
    ],
)
def test_kernels_votes_and_probabilities(name, kernel, labels, options, agrees):
    data = {"X": X} | ({} if labels is None else {"y": labels})
    run = agrees(svmdsl.load(name).with_kernel(kernel).solve(data, **options))
    whole = run(NEW)
    for rows in (0, 1):
        for name, found in run(NEW[:rows]).items():
            assert found.shape == whole[name][:rows].shape
            assert found.ravel().tolist() == approx(whole[name][:rows].ravel().tolist())


def test_it_is_scikit_learns_fit(exported):
    found = exported(svmdsl.load("soft_margin").with_kernel("rbf").solve({"X": X, "y": RING}))(NEW)
    peer = SVC(tol=1e-9).fit(X, RING)
    assert found["decision"] == approx(peer.decision_function(NEW), abs=1e-5)
    assert found["prediction"].tolist() == peer.predict(NEW).tolist()


@pytest.mark.parametrize("path", sorted(v1.FOLDER.rglob("*.fit")), ids=lambda path: path.stem)
def test_fits_of_earlier_versions(path, agrees):
    tables = {"linear": v1.fruit(NEW), "filled": v2.with_gaps(NEW)}
    tables["arguments"] = {"X": NEW, "site": v2.sites(NEW)}
    agrees(svmdsl.load_fit(path), tables.get(path.stem, NEW))


OWN = """
data  X[n, d]
data  y[n]
data  s[d] = [0.5, 2, 1.5]
data  M[d, d] = [[2, 1, 0], [1, 3, 0], [0, 0, 1]]
var   w[d]
var   a[n]
minimize  norm(X @ w - y)^2 + norm(a - y / 7)^2
let   K(p[d], q[d]) = exp(-norm(p - q)^2 / 2)
let   logistic(t) = 1 / (1 + exp(-t))
decision(x[d]) = """
DECISIONS = [
    "sum(a[i] * exp(-norm(X[i] - x)) for i in n)",
    "sum(a[i] / (1 + norm((X[i] - x) / s)^2) for i in n)",
    "sum(a[i] * exp(-sum(s[j] * (x[j] - X[i, j])^2 for j in d)) for i in n)",
    "sum(a[i] * tanh(sum((s - 1) * (x - X[i])^2)) for i in n)",
    "sum(a[i] * exp(-(x - X[i]) @ (x - X[i])) for i in n)",
    "sum(a[i] * exp(-(x - X[i]) @ inv(M) @ (x - X[i])) for i in n)",
    "sum(a[i] * sum(min(abs(x), abs(X[i]))) for i in n)",
    "sum(a[i] * (norm(x - X[i], inf) + norm(x - X[i], 3) + norm(x - X[i], 0)) for i in n)",
    "sum(a[i] * (concat(x, 1) @ concat(X[i], 2))^2 for i in n)",
    "sum(a[i] * K(X[i], x) / sqrt(K(x, x)) for i in n if y[i] > 3)",
    "sum(y[i] * K(X[i], x) for i in n) / sum(K(X[i], x) for i in n)",
    "log(sum(exp(-400 * norm(X[i] - x)^2) for i in n))",
    "log(mean(exp(X @ x))) + log(1 + exp(900 * w @ x)) + log(exp(x[1]) + 2 * exp(x[2]))",
    "logistic(800 * w @ x) + x[1] * exp(x[2]) / (1 + exp(x[2]))",
    "mean(y[i] for i in n if norm(X[i] - x) <= smallest([norm(X[j] - x) for j in n], 3))",
    "largest(X @ x, 2) + sum_largest(X @ x, 2.5) + min(X @ x) + smallest(y, 1 if x[1] > 0 else 2)",
    "max(mean(K(X[i], x) for i in n if sign(y[i] - 3) == c) for c in {-1, 1})",
    "sum(max(x[j] * w[l] for l in d if l >= j) for j in d)",
    "sum(x[j] * x[l] for j in d, l in j + 1..d) + norm(x[j] - x[j - 1] for j in d if j > 1)",
    "sum((x[j] * x[j - 1] if j > 1 else x[j]^3) for j in d)",
    "sum((K(X[i], x) if y[i] > 3 else -2 * K(X[i], 2 * x)) for i in n)",
    "log(x[1]) if x[1] > 0 and not x[2] > 1 or x[1] == 7 else sum(x^2 if x > 0 else -x)",
    "sum(1 for i in n if X[i] == x) + 2 * sum(1 for i in n if X[i] != x and x[1] > X[i, 1])",
    "min(x[j] for j in d if x[j] > -5) + sum(huber(x, 0.7)) + sum(huber(x, s)) + sign(x[2])",
    "sum(abs(x) * log(abs(x))) + sum(2^x) + sqrt(x @ x)^2 + max(x[1], x[2], 0.3)",
    "[x[1], 2, x[2] * x[3], x[3]^2, 1] @ [1, 2, 3, 4, 5] + norm(x[2..3]) + sum(concat(x, w)^2)",
    "trace([x[j] * x[l] * M[j, l] for j in d, l in d]) + sum((diag(x) @ M).T @ x)",
    "M[1 if x[1] > 0 else 3, 2] * x[sum(1 for j in d if x[j] >= max(x) - 0.5)]",
    "sum(x[1]^2 for i in n) + max(x[2] for i in n) + sum(x[j]^2 for j in 3..2)",
    "norm(x - x) + 3",
    "sum(min(x[j] * w[l] for l in d if l >= j and x[l] > -9) for j in d)",
    "sum(mean(X[i] * x[1] for i in n if y[i] > 3 and X[i, 1] < x[1] + 9))",
    "log(mean(exp(900 * x[j]) for j in d if x[j] > -9)) + log(x[1]^2 * exp(x[2]) + exp(x[3]))",
    "sum(log(X[i, 1]) for i in n if X[i, 1] > 0 and x[1] > X[i, 1])",
]


def own(decision):
    return svmdsl.parse(OWN + decision).solve({"X": X, "y": VALUES})


@pytest.mark.parametrize("decision", DECISIONS)
def test_a_users_own_decision(decision, agrees, monkeypatch):
    monkeypatch.setattr(onnx_graph, "BLOCK", 300)
    agrees(own(decision))


def test_a_new_atom_is_exported_by_its_value(agrees, monkeypatch):
    """The example atom takes the place of one that the checker knows by name."""
    monkeypatch.setitem(ATOMS, "tanh", huber.ATOM)
    found = agrees(own("sum(tanh(x))"))(NEW)["decision"]
    assert found == approx(special.huber(1, NEW).sum(axis=1))


def test_a_users_own_kernel_on_several_classes(agrees):
    source = svmdsl.load("soft_margin").with_kernel("laplace").source
    assert (written := "exp(-gamma * norm(p - q, 1))") in source
    model = svmdsl.parse(source.replace(written, "1 / sqrt(1 + norm(p - q)^2) + (p @ q)^2 / 9"))
    agrees(model.solve({"X": X, "y": FOUR}, probability=True))


@pytest.mark.parametrize(
    ("decision", "named"),
    [
        ("det(M + diag(x))", "det of a value that depends on the new row"),
        ("x @ inv(M + diag(x^2)) @ x", "inv of a value that depends on the new row"),
        ("norm(diag(x) @ M, nuc)", "the nuclear norm of a value"),
        ("sum(w[j] for j in 1..(1 if x[1] > 0 else 2))", "a range"),
    ],
)
def test_what_onnx_cannot_hold_is_named_and_placed(decision, named, tmp_path):
    with pytest.raises(SvmError, match=named) as caught:
        own(decision).export(tmp_path / "fit.onnx")
    assert caught.value.span.text in decision
    assert not list(tmp_path.iterdir())


def test_a_fit_too_large_for_the_format(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_graph, "MOST_NUMBERS", 100)
    with pytest.raises(SvmError, match="at most 100 numbers"):
        own(DECISIONS[0]).export(tmp_path / "fit.onnx")


def most_axes(path):
    """The most axes of any array that is made for a block of rows."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    (body,) = (e.g for node in graph.node for e in node.attribute if e.name == "body")
    return max(len(each.type.tensor_type.shape.dim) for each in body.value_info)


def test_distances_are_products_and_keep_their_digits_far_from_zero(exported, tmp_path):
    """The rows are in two clusters, so that no one centre is near them all."""
    far = X + np.where(SIDE, 1e6, -3e6)[:, None]
    result = own(DECISIONS[0])
    fit = result.fitted()
    moved = fit.decision.changed({"X": far})
    run = exported(replace(fit, decision=moved))
    new = np.vstack([far, far + 0.25])
    assert run(new)["decision"] == approx(np.exp(-cdist(new, far)) @ result["a"], abs=1e-8)
    assert most_axes(tmp_path / "fit.onnx") == 2


@pytest.mark.parametrize("decision", [*DECISIONS[1:3], DECISIONS[4]])
def test_any_spelling_of_a_distance_is_a_product(decision, tmp_path):
    own(decision).export(tmp_path / "fit.onnx")
    assert most_axes(tmp_path / "fit.onnx") == 2


def test_tied_votes_and_scores_go_to_the_first_class(exported):
    result = svmdsl.load("soft_margin").solve({"X": X, "y": FOUR})
    many = np.random.default_rng(0).normal(size=(4000, 3))
    found = exported(result)(many)
    votes = np.sort(np.rint(found["decision"]))
    tied = votes[:, -1] == votes[:, -2]
    assert (np.rint(found["decision"]).argmax(1) != found["decision"].argmax(1))[tied].any()
    assert found["prediction"].tolist() == result.predict(many).tolist()
    scores = exported(svmdsl.load("crammer_singer").solve({"X": X, "y": THIRDS}))(np.zeros((1, 3)))
    assert scores["prediction"].tolist() == [3]


def table(matrix):
    frame = v2.with_gaps(matrix).assign(deck=np.digitize(matrix[:, 1], [-1, 1]) * 10.0)
    frame["decision"] = np.where(matrix[:, 0] > 0, "Größe (a+b)", "x.y|z")
    frame.loc[2::9, "deck"] = np.nan
    return frame.astype({"deck": "category"})


def test_a_table_from_its_raw_columns(agrees):
    options = {"fill_missing": True, "standardize": True}
    model = svmdsl.load("soft_margin").with_kernel("rbf")
    result, new = model.solve(table(X).assign(y=FOUR), probability=True, **options), table(NEW)
    new.loc[2:6, "colour"] = ["blue", " RED ", "NA", "Yel low.", "redder"]
    new.loc[3:5, "decision"] = [None, "xay|z", "größe(A+B)"]
    new["deck"] = new["deck"].cat.rename_categories({20: 15})
    new.loc[4, "sugar"] = np.nan
    with pytest.warns(UserWarning, match="fit none"):
        run = agrees(result, new, new.rename(columns={"decision": "decision_"}))
    inputs = {each.name: each.type[7:-1] for each in run.session.get_inputs()}
    numbers = dict.fromkeys(["mass", "sugar", "deck"], "double")
    assert inputs == numbers | {"colour": "string", "decision_": "string"}


def test_a_table_of_numbers_is_one_matrix(agrees):
    frame, new = (table(each)[["mass", "deck", "sugar"]] for each in (X, NEW))
    options = {"fill_missing": True}
    run = agrees(svmdsl.load("soft_margin").solve(frame.assign(y=RING), **options), new, new.values)
    about = run.session.get_modelmeta().custom_metadata_map
    assert json.loads(about["features"]) == ["mass", "deck", "sugar"]
    assert json.loads(about["classes"]) == ["inside", "outside"]


def test_a_row_that_predict_refuses_stops_the_run(exported):
    linear = exported(svmdsl.load_fit(v1.FOLDER / "linear.fit"))
    by_site = exported(svmdsl.load_fit(v2.FOLDER / "arguments.fit"))
    for run, rows, fault in [
        (linear, v1.fruit(NEW).assign(mass=np.nan), "missing value"),
        (linear, v1.fruit(NEW).assign(colour=""), "missing value"),
        (by_site, {"X": NEW[:1], "site": ["east"]}, "unknown category"),
        (exported(own("1 if x[1] > 0 else 2")), NEW * np.nan, "missing value"),
        (exported(own("log(x[1] + 3)")), NEW - 9, "not a finite number"),
    ]:
        with pytest.raises(Exception, match=fault):
            run(rows)


def test_several_labels_and_rows_that_are_matrices(agrees):
    labels = """
    data X[n, d]
    data Y[n, L] in {0, 1}
    var  W[L, d]
    minimize  sum(norm(W @ X[i] - 2 * Y[i] + 1)^2 for i in n)
    decision(x[d]) = tanh(W @ x) - 0.1
    """
    agrees(svmdsl.parse(labels).solve({"X": X, "Y": 1 * (X[:, :2] > 0)}))
    matrices = """
    data X[n, p, q]
    data y[n]
    var  W[p, q]
    minimize  sum((sum(W * X[i]) - y[i])^2 for i in n)
    decision(x[p, q]) = norm(W.T @ x) + x[2, 1] + sum(exp(-norm(x - X[i])^2) for i in n)
    """
    rows, new = (np.hstack([each, each**2]) for each in (X, NEW))
    result = svmdsl.parse(matrices).solve({"X": rows.reshape(-1, 2, 3), "y": VALUES})
    agrees(result, {"X": new.reshape(-1, 2, 3)}, new)


def test_the_titanics_passengers(agrees, public):
    options = {"label": "Survived", "drop": ["PassengerId", "Name", "Ticket", "Cabin"]}
    options |= {"fill_missing": True, "standardize": True, "probability": True}
    result = svmdsl.load("kernel_rbf").solve(public / "titanic_train.csv", **options)
    agrees(result, public / "titanic_test.csv", pd.read_csv(public / "titanic_test.csv"))
