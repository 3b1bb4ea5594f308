import pytest
from scipy.sparse import csr_array

import svmdsl
from svmdsl.errors import SvmError

TEXT = "+1 1:0.5 3:2\n-1 2:1.5\n"


@pytest.mark.parametrize(
    "text",
    [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", " \r"), "# note\n\n" + TEXT.replace(" ", "\t")],
)
def test_a_file_stays_sparse(load, save, text):
    data = load(save(text, "train"))
    assert isinstance(data.arrays["X"], csr_array)
    assert data.arrays["X"].toarray().tolist() == [[0.5, 0, 2], [0, 1.5, 0]]
    assert data.arrays["y"].tolist() == [1, -1]


def test_query_ids_comments_and_bare_labels(load, save):
    data = load(save("1 qid:3 1:2 # note\n-1\n"))
    assert data.arrays["X"].toarray().tolist() == [[2], [0]]


@pytest.mark.parametrize("row", ["1 1:1 1:2", "1 1:2 3", "1 4:", "1 2:1 1:1", "cat 1:1"])
def test_a_bad_row_is_named_by_its_line(load, save, row):
    with pytest.raises(SvmError, match="line 4 is not a LIBSVM row"):
        load(save(f"{TEXT}\n{row}\n{TEXT}"))


@pytest.mark.parametrize(("index", "repeats"), [(2**40, 1), (10**7 + 1, 1), (2**40, 50_000)])
def test_an_index_past_the_limit(load, save, index, repeats):
    with pytest.raises(SvmError, match=f"line {2 * repeats + 1} has the index '{index}'"):
        load(save(f"{TEXT * repeats}1 {index}:1\n"))


def test_nan_is_refused(load, save):
    with pytest.raises(SvmError, match="row 3, feature 2"):
        load(save(TEXT + "1 2:nan\n"))


def test_a_test_file_keeps_the_training_files_base_and_width(load, save):
    schema = load(save("1 0:1 2:3\n-1 1:2\n")).schema
    assert schema.feature_names == ("x0", "x1", "x2")
    assert schema.transform(save("1 1:7\n", "test")).arrays["X"].toarray().tolist() == [[0, 7, 0]]


def test_features_that_training_never_saw_are_left_out_with_a_note(load, save):
    test = load(save(TEXT)).schema.transform(save("-1 3:1 7:4 9:5\n", "test"))
    assert test.arrays["X"].toarray().tolist() == [[0, 0, 1]]
    assert "x7, x9" in test.notes[0]


def test_its_features_are_chosen_and_standardized(load, save):
    data = load(save(TEXT), drop=["2"], standardize=True)
    assert data.arrays["X"].tolist() == [[1, 1], [-1, -1]]
    assert data.schema.feature_names == ("x1", "x3")
    new = data.schema.transform(save("1 1:1 2:5\n", "test"))
    assert new.arrays["X"].tolist() == [[3, -1]]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("row", ["{y},{x}\n", "{y} 1:{x}\n"])
def test_labels_of_zero_and_one_in_either_order(save, row, order):
    rows = [row.format(x=x, y=y) for x, y in [(0, 0), (1, 0), (3, 1), (4, 1)]]
    result = svmdsl.load("hard_margin").solve(save("".join(rows[::order])))
    assert [*result["w"], result["b"]] == pytest.approx([1, -2], rel=1e-6)


@pytest.mark.parametrize(
    ("train", "test"), [(TEXT, "1 0:1 2:1\n"), ("1 0:1 2:3\n-1 1:2\n", "1 1:1 3:3\n")]
)
def test_files_that_count_differently_are_refused(load, save, train, test):
    with pytest.raises(SvmError, match="counts its features from"):
        load(save(train)).schema.transform(save(test, "test"))


def test_several_labels_are_refused_by_name(load, save):
    with pytest.raises(SvmError, match="multi-label LIBSVM file: line 2"):
        load(save("# tags\n1,2 1:0.5 3:1\n2 2:1\n1,3 4:7\n"))


GRAM = """
data K[n, n]
data y[n] in {-1, 1}
var a[n] >= 0
maximize sum(a) - 1/2 * (a * y) @ K @ (a * y)
subject to balance: y @ a == 0
let b = dual(balance)
decision(k[n]) = (a * y) @ k + b
"""
POINTS, LABELS = [1, 2, 4, 5, 9], [-1, -1, 1, 1, 7]


def kernel_row(label, serial, x):
    return f"{label} 0:{serial} " + " ".join(f"{k}:{x * p}" for k, p in enumerate(POINTS, 1)) + "\n"


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 2, 0, 3, 1], [2, 1]])
def test_a_precomputed_kernel(save, order):
    """The linear kernel, on points that x - 3 separates. A serial number names a row's column."""
    train = save("".join(kernel_row(LABELS[i], i + 1, POINTS[i]) for i in order))
    test = save(kernel_row(-1, 0, 0.5) + kernel_row(1, 99, 7), "test")
    result = svmdsl.parse(GRAM).solve(train, classes=[-1, 1], test=test)
    assert result.objective == pytest.approx(0.5)
    assert result.decision_function(test) == pytest.approx([-2.5, 4])
    with pytest.raises(SvmError, match="is a precomputed kernel"):
        svmdsl.load("soft_margin").prepare(train)


RANKED = "1 qid:7 1:10\n2 qid:7 1:11 # note\n\n3 qid:2 1:0\n4 qid:2 1:1\n"
"""Within a query the label rises with the feature, and across them it falls."""


@pytest.mark.parametrize("name", ["qid", "query"])
def test_rows_are_ranked_within_their_queries(save, tmp_path, name):
    """Both pairs ask for w >= 1, so the optimum is w = 1, which costs 1/2."""
    model = svmdsl.parse(svmdsl.load("ranking").source.replace("qid", name))
    test = save(RANKED.replace("qid:", "qid:9"), "test")
    result = model.solve(save(RANKED), test=test)
    assert result.objective == pytest.approx(0.5)
    assert result.fit.w == pytest.approx([1])
    assert result.fit.test.metrics == {"concordance": 1}
    result.save(tmp_path / "fit")
    assert svmdsl.load_fit(tmp_path / "fit").apply(test).scores.metrics == {"concordance": 1}


def test_queries_that_the_model_does_not_read_are_left_out_with_a_note(load, save):
    data = load(save(RANKED), labels="values")
    assert data.arrays["X"].shape == (4, 1)
    assert "qid" in data.notes[0]


def test_a_row_with_no_query_is_refused(save):
    with pytest.raises(SvmError, match="row 3, column 'qid'"):
        svmdsl.load("ranking").prepare(save(RANKED.replace("3 qid:2", "3")))


def test_the_names_of_a_wide_file_are_not_all_spelt(load, save):
    schema = load(save("1 1:1 9999999:2\n-1 2:1\n")).schema
    assert (len(schema.lazy_names), schema.lazy_names[9_999_998]) == (9_999_999, "x9999999")
    assert "feature_names" not in vars(schema)
