import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from svmdsl.data import Request, Wanted, prepare, read
from svmdsl.errors import SvmError

TABLE = "size,colour,weight,class\n1,red,5,a\n2,blue,6,b\n3,red,7,c\n4,blue,8,a\n"
PLAIN = "a,b,y\n1,5,0\n2,7,1\n6,6,1\n"


def test_positive_sets_one_class_against_the_rest(load, save):
    data = load(save(TABLE), positive="a")
    assert data.arrays["y"].tolist() == [1, -1, -1, 1]
    assert data.schema.decode([-1, 1]).tolist() == ["not a", "a"]
    assert data.describe().endswith(
        "4 rows, 4 features; label class: class a is +1, class not a is -1"
    )


def test_positive_may_reverse_two_classes(load, save):
    data = load(save(PLAIN), positive="0.0")
    assert data.arrays["y"].tolist() == [1, -1, -1]
    assert data.schema.classes == ("1", "0")


def test_classes_keeps_those_rows_and_the_last_is_positive(load, save):
    data = load(save(TABLE), classes=["c", "a"])
    assert data.arrays["y"].tolist() == [1, -1, 1]
    assert data.rows.tolist() == [1, 3, 4]
    assert data.schema.transform(save(TABLE)).rows.tolist() == [1, 3, 4]


def test_many_classes_count_from_one(load, save):
    data = load(save(TABLE), labels="classes")
    assert data.arrays["y"].tolist() == [1, 2, 3, 1]
    assert data.schema.decode([3, 1]).tolist() == ["c", "a"]


def test_one_and_one_point_zero_are_one_class(load, save):
    schema = load(save("a,y\n5,1\n6,1.0\n7,0\n")).schema
    assert schema.classes == ("0", "1")
    assert schema.decode([1]).dtype.kind == "i"


def test_a_regression_target_is_never_guessed_from_its_values(load, save):
    path = save("price,sold,size\n1.5,0,4\n2.5,1,5\n3.5,1,6\n")
    with pytest.raises(SvmError, match="--label"):
        load(path, labels="values")
    assert load(path, labels="values", label="PRICE").arrays["y"].tolist() == [1.5, 2.5, 3.5]


def test_a_coordinate_named_y_is_not_the_label(load, save):
    data = load(save("x,y,label\n1,2.5,0\n2,3.5,1\n3,0.5,1\n"))
    assert data.schema.feature_names == ("x", "y")


def test_a_model_with_no_target_leaves_the_labels_out(load, save):
    data = load(save(PLAIN), labels=None)
    assert list(data.arrays) == ["X"]
    assert data.schema.feature_names == ("a", "b")
    assert "column 'y'" in data.notes[0]
    assert load(save(PLAIN), labels=None, classes=[1]).rows.tolist() == [2, 3]
    assert load(save("x,y\n1,2.5\n2,3.5\n3,1\n"), labels=None).arrays["X"].shape == (3, 2)


def test_other_vectors_take_columns_and_files(load, save):
    more = (Wanted("weight", ("n",)), Wanted("s", ("n",)), Wanted("cost", ("d",)))
    files = {"cost": save("3,1\n", "cost.csv")}
    data = load(save(TABLE), more=more, positive="a", columns={"s": "size"}, arrays=files)
    assert data.schema.feature_names == ("colour=blue", "colour=red")
    assert data.arrays["weight"].tolist() == [5, 6, 7, 8]
    assert data.arrays["s"].tolist() == [1, 2, 3, 4]
    assert data.arrays["cost"].tolist() == [3, 1]


def test_a_model_of_vectors_takes_a_table(save):
    request = Request((Wanted("size", ("items",)), Wanted("weight", ("items",))))
    data = prepare(read(save(TABLE)), request)
    assert data.arrays["weight"].tolist() == [5, 6, 7, 8]
    assert data.notes == ("left out 2 columns: colour, class",)


def test_features_and_labels_may_come_from_two_files(load, save):
    files = {"X": save("1,5\n2,7\n6,6\n", "X.csv"), "y": save("b\na\nb\n", "y.csv")}
    data = load(None, arrays=files)
    assert data.arrays["X"].tolist() == [[1, 5], [2, 7], [6, 6]]
    assert data.arrays["y"].tolist() == [1, -1, 1]


def test_a_feature_that_copies_the_labels_gets_a_warning(load, save):
    frame = pd.read_csv(save(PLAIN))
    assert "copy of the labels" in load({"X": frame, "y": frame["y"]}).warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "clas"}, "did you mean 'class'"),
        ({"label": 0}, "from 1 to 4"),
        ({"drop": ["nothing"]}, "--drop: .* has no column 'nothing'"),
        ({"drop": ["class", "colour"]}, "cannot tell which column"),
        ({"drop": [1, 2, 3]}, "no columns left"),
        ({"label": "class", "features": ["class"]}, "both the label and a feature"),
        ({"positive": "z"}, "the classes are a, b, c"),
        ({"classes": ["a", "z"]}, "no class 'z'"),
        ({"classes": ["a"]}, "only one class"),
        ({"columns": {"s": "size"}}, "no further vector 's'"),
        ({"more": (Wanted("s", ("n",)),)}, "--column s=COLUMN"),
        ({"more": (Wanted("cost", ("d",)),)}, "--data cost=FILE"),
    ],
)
def test_bad_options_are_refused(load, save, options, message):
    with pytest.raises(SvmError, match=message):
        load(save(TABLE), **options)


def test_new_data_is_matched_by_name_in_any_order(load, save):
    schema = load(save(TABLE), positive="a", features=["weight", "colour"]).schema
    schema = pickle.loads(pickle.dumps(schema))  # as when sent to a worker
    new = schema.transform(save("Colour,note,Weight\nred,x,9\ngreen,x,1\n", "new.csv"))
    assert new.arrays["X"].tolist() == [[9, 0, 1], [1, 0, 0]]
    assert "y" not in new.arrays
    assert "'green'" in new.warnings[0]
    with pytest.raises(SvmError, match="lacks 1 column of the training data: 'weight'"):
        schema.transform(save("colour\nred\n", "new.csv"))


def test_new_data_comes_in_every_form(load, save):
    schema = load(save(PLAIN)).schema
    frame = pd.DataFrame({"b": [4], "a": [3]})
    files = [save("3,4\n", "bare.csv"), save("3,4,1\n", "labelled.csv")]
    for source in [[[3, 4]], [3, 4], {"X": [[3, 4]]}, frame, {"X": frame}, read(frame), *files]:
        assert schema.transform(source).arrays["X"].tolist() == [[3, 4]]
    assert schema.transform(files[1]).arrays["y"].tolist() == [1]
    with pytest.raises(SvmError, match="3 features, but the training data had 2"):
        schema.transform([[1, 2, 3]])
    with pytest.raises(SvmError, match="'2' is not one of the training data's classes"):
        schema.transform({"X": [[3, 4]], "y": [2]})


def test_a_bare_matrix_follows_the_order_of_the_chosen_features(load, save):
    schema = load(save(TABLE), positive="a", features=["weight", "colour"]).schema
    assert schema.transform([[9, "red"]]).arrays["X"].tolist() == [[9, 0, 1]]


def test_a_fit_on_arrays_takes_a_labelled_file(load, save):
    new = load({"X": [[0, 0], [1, 1]], "y": [0, 1]}).schema.transform(save(PLAIN))
    assert new.arrays["X"].tolist() == [[1, 5], [2, 7], [6, 6]]
    assert new.arrays["y"].tolist() == [-1, 1, 1]


def test_standardizing_agrees_with_scikit_learn(load):
    train, test = np.random.default_rng(0).normal(5, 3, size=(2, 30, 3))
    train[:, 1] = 0.1
    data = load({"X": train, "y": np.arange(30) % 2}, standardize=True)
    scaler = StandardScaler().fit(train)
    np.testing.assert_allclose(data.arrays["X"], scaler.transform(train), atol=1e-12)
    np.testing.assert_allclose(data.schema.transform(test).arrays["X"], scaler.transform(test))
