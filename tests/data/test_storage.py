"""The format of a file and the storage of its rows change no fit, under any scaling."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import svmdsl
from svmdsl import catalog
from svmdsl.data import scaling
from svmdsl.shifted import Shifted

SCALINGS = {"standard": {"standardize": True}, "minmax": {"scale": "minmax"}, "none": {}}
SCALERS = {"standard": StandardScaler(), "minmax": MinMaxScaler((-1, 1))}


@pytest.fixture
def never_dense(monkeypatch):
    """Small sparse matrices are then treated as large ones are."""
    monkeypatch.setattr(scaling, "SMALL", 0)
    monkeypatch.setattr(scaling, "FILLED", 2)


def rows(seed, size=18, classes=2, offset=2000):
    """Signed sparse features, one that is never 0, one that is always 0, and separable labels. With
    no classes the labels are measurements."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(size, 5)) * (random.random((size, 5)) < 0.6)
    X[:, 2], X[:, 4] = 0, offset + random.normal(size=size)
    scores = X @ [1, -2, 0, 1, 0.5]
    ranks = scores.argsort().argsort()
    return X, 1 + ranks * classes // size if classes else scores + random.normal(size=size)


def written(folder, stem, form, X, y):
    path, names = folder / f"{stem}.{form}", [*"abcde", "label"]
    table = np.column_stack([X, y]).tolist()
    lines = [",".join(map(repr, row)) for row in table]
    if form == "sparse.arff":
        cells = ([f"{k} {cell!r}" for k, cell in enumerate(row) if cell] for row in table)
        lines = ["{" + ",".join(each) + "}" for each in cells]
    header = ["@relation r", *(f"@attribute {name} numeric" for name in names), "@data"]
    path.write_text("\n".join([*([",".join(names)] if form == "csv" else header), *lines]))
    if form == "libsvm":
        dump_svmlight_file(X, y, str(path), zero_based=False)
    return path


def assert_same_decisions(found, wanted):
    assert_allclose(found, wanted, atol=1e-3 * np.ptp(wanted) + 1e-9)


def cases():
    """Every shipped model with one optimum, and with a kernel if it takes one. The scalings and the
    kernels take turns."""
    names = [name for name in catalog.names() if name != "feasibility"]
    for k, name in enumerate(names):
        kinds = ["standard", "minmax"]
        yield name, None, kinds[k % 2]
        try:
            svmdsl.load(name).with_kernel("rbf")
        except svmdsl.SvmError:
            continue
        if name != "least_squares":  # With a kernel it fits every row exactly, whatever b is.
            yield name, ["rbf", "poly", "laplace"][k % 3], kinds[1 - k % 2]
    yield "crammer_singer", None, "none"
    yield "soft_margin", "rbf", "none"


@pytest.mark.parametrize(("name", "kernel", "kind"), [*cases()])
def test_a_model_has_one_fit_in_every_form(tmp_path, never_dense, name, kernel, kind):
    model = svmdsl.load(name).with_kernel(kernel)
    classes = {"values": 0, "classes": 3}.get(model.request.labels, 2)
    offset = 3 if kind == "none" else 2000
    train, new = rows(0, classes=classes, offset=offset), rows(1, offset=offset)
    forms = ("csv", "libsvm", "arff", "sparse.arff")
    files = {form: written(tmp_path, "train", form, *train) for form in forms}
    prepared = {form: model.prepare(file, **SCALINGS[kind]) for form, file in files.items()}
    assert kind == "none" or isinstance(prepared["libsvm"].arrays["X"], Shifted)
    for form in ("arff", "sparse.arff"):
        assert_allclose(prepared[form].arrays["X"], prepared["csv"].arrays["X"])
    fits = [model.solve(prepared[form]).fitted() for form in ("csv", "libsvm")]
    wanted = fits[0].decision_function(new[0])
    for fit in fits:
        for form in forms:
            found = fit.decision_function(written(tmp_path, "new", form, *new))
            assert_same_decisions(found, wanted)


def test_a_variance_of_the_margins_is_still_convex(never_dense):
    model = svmdsl.parse(
        "data X[n, d]\ndata y[n] in {-1, 1}\nvar w[d]\nlet mean_margin = (y @ X) @ w / n\n"
        "minimize 0.01 * w @ w + sum((X @ w)^2) / n - mean_margin^2 - mean_margin\n"
        "decision(x[d]) = w @ x"
    )
    X, y = rows(0)
    Z, signs = StandardScaler().fit_transform(X), 2.0 * y - 3
    mean = signs @ Z / len(Z)
    best = np.linalg.solve(0.01 * np.eye(5) + Z.T @ Z / len(Z) - np.outer(mean, mean), mean / 2)
    result = model.solve({"X": sparse.csr_array(X), "y": y}, standardize=True)
    assert result.status == "optimal"
    assert_same_decisions(result.decision_function(X), Z @ best)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("kind", SCALERS)
def test_shifted_rows_give_the_fit_of_scikit_learn_and_save_it(tmp_path, never_dense, kind, kernel):
    (X, y), new = rows(2, 45, classes=3), rows(3)[0]
    scaler = SCALERS[kind].fit(X)
    svc = SVC(kernel=kernel, tol=1e-9).fit(scaler.transform(X), y)
    model = svmdsl.load("soft_margin").with_kernel(kernel)
    model.solve({"X": sparse.csr_array(X), "y": y}, **SCALINGS[kind]).save(tmp_path / "fit")
    fit = svmdsl.load_fit(tmp_path / "fit")
    for points in (new, sparse.csr_array(new)):
        assert_same_decisions(
            fit.decision_function(points), svc.decision_function(scaler.transform(new))
        )


@pytest.mark.parametrize("kind", SCALERS)
def test_sparse_rows_are_scaled_as_scikit_learn_scales_dense_ones(load, kind):
    """On both sides of the size up to which they are made dense."""
    for size in (100, 2000):
        X = sparse.random_array((size, 200), density=0.05, format="csr", random_state=0)
        X.data -= 0.3
        found = load({"X": X, "y": np.arange(size) % 2}, **SCALINGS[kind]).arrays["X"]
        assert isinstance(found, Shifted) == (size == 2000)
        assert_allclose(np.asarray(found), SCALERS[kind].fit_transform(X.toarray()), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("l1_norm", None),
        ("crammer_singer", None),
        ("soft_margin_dual", None),
        ("soft_margin", "rbf"),
        ("soft_margin", "poly"),
    ],
)
def test_centred_text_is_compiled_without_becoming_dense(name, kernel):
    X = sparse.random_array((600, 20_000), density=0.001, format="csr", random_state=0)
    model = svmdsl.load(name).with_kernel(kernel)
    tracemalloc.start()
    model.compile({"X": X, "y": np.arange(600) % 2}, standardize=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 600 * 20_000 / 4
