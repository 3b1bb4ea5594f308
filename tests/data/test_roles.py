import numpy as np
import pandas as pd
import pytest

import svmdsl
from svmdsl.errors import SvmError

ROWS = np.arange(60)
FRAME = pd.DataFrame({"a": np.sin(ROWS), "y": ROWS // 30})


@pytest.mark.parametrize(
    "name",
    ["patient_id", "User ID", "PassengerId", "subjectID", "userid", "ID number", "RowNumber"]
    + ["index", "Sr. No.", "id_cliente", "Unnamed: 0.1"],
)
@pytest.mark.parametrize("values", [ROWS + 1000, ROWS + 0.0, [f"p{k}" for k in ROWS]])
def test_an_identifier_is_left_out_unless_asked_for(load, name, values):
    data = load(FRAME.assign(**{name: values}))
    assert data.schema.feature_names == ("a",)
    assert data.notes == (f"left out 1 column: {name}",)
    assert load(FRAME.assign(**{name: ROWS}), features=[name]).schema.feature_names == (name,)


def test_an_identifier_may_repeat(load):
    assert load(FRAME.assign(patient_id=ROWS // 2)).schema.feature_names == ("a",)


@pytest.mark.parametrize(
    ("name", "values"),
    [(name, ROWS) for name in ["lipid", "Uric Acid", "PAID", "idle", "body mass index", "NO2"]]
    + [("NO", ROWS), ("store_id", ROWS % 4), ("pipe_ID", ROWS / 7), ("row", ROWS % 6)],
)
def test_a_real_feature_is_not_taken_for_an_identifier(load, name, values):
    assert load(FRAME.assign(**{name: values})).schema.feature_names == ("a", name)


def test_with_no_target_numbers_are_left_out_only_for_their_name(load):
    frame = FRAME.rename(columns={"y": "smoker"})
    assert load(frame, labels=None).schema.feature_names == ("a", "smoker")
    assert load(frame.assign(label=ROWS % 2), labels=None).schema.feature_names == ("a", "smoker")


def test_a_categorical_of_numbers_is_categories(load):
    frame = pd.DataFrame({"ward": pd.Categorical([10, 2, None, 7, 2]), "y": [0, 1, 0, 1, 0]})
    data = load(frame, drop_missing=True)
    assert data.schema.feature_names == ("ward=2", "ward=7", "ward=10")
    assert data.arrays["X"].tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 0, 0]]
    new = data.schema.transform(pd.DataFrame({"ward": [7, 3]}))
    assert new.arrays["X"].tolist() == [[0, 1, 0], [0, 0, 0]]
    assert "'3'" in new.warnings[0]


def test_row_names_are_left_out_of_every_file(load, save):
    features = save('"","a"\n"u",5\n"v",6\n"w",7\n', "X.csv")
    data = load(features, arrays={"y": save('"","x"\n"1",0\n"2",1\n"3",1\n', "y.csv")})
    assert (data.arrays["X"].tolist(), data.arrays["y"].tolist()) == ([[5], [6], [7]], [-1, 1, 1])
    assert len(data.notes) == len(data.paths) == 2


@pytest.mark.parametrize("options", [{"drop": ["site", "a"]}, {"drop": [1]}, {"features": ["b"]}])
def test_columns_are_chosen_among_features_that_are_given_by_name(load, save, options):
    labels, features = save("site,y\nu,0\nv,1\n"), save("a,b\n1,5\n2,6\n", "X.csv")
    data = load(labels, arrays={"X": features}, **options)
    assert (data.arrays["X"].tolist(), data.arrays["y"].tolist()) == ([[5], [6]], [-1, 1])


@pytest.mark.parametrize("groups", ["site", 1])
def test_groups_beside_the_labels_take_no_feature_away(save, groups):
    labels, features = save("site,y\nu,0\nv,1\n"), save("a,b\n1,5\n2,6\n", "X.csv")
    result = svmdsl.load("hard_margin").solve(labels, arrays={"X": features}, groups=groups)
    assert result.data.schema.feature_names == ("a", "b")


def test_two_files_must_list_their_rows_in_one_order(load, save):
    labels = save("id,y\n3,1\n1,0\n2,1\n", "y.csv")
    with pytest.raises(SvmError, match="another order"):
        load(save("id,a\n1,5\n2,6\n3,7\n"), arrays={"y": labels})


def test_test_labels_are_found_by_name_after_training_on_two_files(load, save):
    schema = load(save("a\n5\n6\n"), arrays={"y": save("0\n1\n", "y.csv")}).schema
    assert schema.transform(save("y,a\n1,9\n", "test.csv")).arrays["y"].tolist() == [1]
