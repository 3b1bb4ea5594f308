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


def test_options_keep_it_sparse(load, save):
    data = load(save(TEXT), drop=["2"], standardize=True)
    assert data.arrays["X"].toarray().tolist() == [[2, 2], [0, 0]]
    assert data.schema.feature_names == ("x1", "x3")
    new = data.schema.transform(save("1 1:1 2:5\n", "test"))
    assert new.arrays["X"].toarray().tolist() == [[4, 0]]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("row", ["{y},{x}\n", "{y} 1:{x}\n"])
def test_labels_of_zero_and_one_in_either_order(save, row, order):
    rows = [row.format(x=x, y=y) for x, y in [(0, 0), (1, 0), (3, 1), (4, 1)]]
    result = svmdsl.load("hard_margin").solve(save("".join(rows[::order])))
    assert [*result["w"], result["b"]] == pytest.approx([1, -2], rel=1e-6)
