"""Data that is not what it seems is read rightly, or refused with its cause."""

import re

import numpy as np
import pandas as pd
import pytest

import svmdsl
from svmdsl import catalog
from svmdsl.data import Wanted
from svmdsl.errors import SvmError

FILES = {
    "a classifier that LIBSVM": "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nSV\n1 1:0.5\n-1 1:2\n",
    "a classifier that LIBSVM, LIBLINEAR": "solver_type L2R_LR\nnr_class 2\nw\n0.5\n",
    "an AMPL data file": "# rows\ndata;\nparam X: 1 2 :=\n1 0.5 0.2\n2 0.1 0.3;\n",
    "a model": catalog.source("soft_margin").text,
    "data": "a,b,y\n1,2,1\n3,4,-1\n",
    "a saved fit": None,
}
READERS = {
    "data": svmdsl.load("soft_margin").prepare,
    "a model": svmdsl.load,
    "a saved fit": svmdsl.load_fit,
}


@pytest.mark.parametrize("wanted", READERS)
@pytest.mark.parametrize("kind", FILES)
def test_a_file_in_the_wrong_place_is_named(save, kind, wanted):
    path = save(FILES[kind] or "")
    if FILES[kind] is None:
        svmdsl.load("soft_margin").solve("separable").save(path)
    if kind == wanted:
        assert READERS[wanted](path)
    else:
        with pytest.raises(SvmError, match=f"is not {wanted}: it is {kind}"):
            READERS[wanted](path)


def test_a_model_with_a_long_description_is_still_a_model(save):
    text = "# one, two; three\n" * 500 + catalog.source("soft_margin").text
    assert svmdsl.load(save(text)).parameters == ("C",)


SENTENCES = [
    "Call me when you get home",
    "You have won a free prize, so reply now",
    "Are we still on for lunch today then?",
    "Claim your cash before the offer ends at noon tomorrow",
    "I left the keys under it",
    "Cheap loans for all who send us their bank details this week",
]


@pytest.mark.parametrize(
    "row", ['"{text}",{label}', "{label}\t{text}", "{text}\t{number}", "{text}"]
)
def test_sentences_are_to_be_counted_first(load, save, row):
    rows = (
        row.format(text=text, label=["ham", "spam"][k % 2], number=k % 2)
        for k, text in enumerate(SENTENCES)
    )
    with pytest.raises(SvmError, match="free text|sentences") as caught:
        load(save("\n".join(rows)))
    assert "TfidfVectorizer" in caught.value.help


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
def test_a_csv_file_from_weka_has_single_quotation_marks(load, save, separator):
    text = r"""age,'the town',size,class
'40-49','Paris, TX','\'(1-2.5]\'',a
'50-59','St John\'s','\'(2.5-inf)\'',b
40-49,O'Fallon,'\'(1-2.5]\'',b
'50-59',"Paris, TX",'\'(1-2.5]\'',a
"""
    text = re.sub(",(?! )", separator, text)
    assert load(save(text)).schema.feature_names == (
        *("age=40-49", "age=50-59"),
        *("the town=O'Fallon", "the town=Paris, TX", "the town=St John's"),
        *("size='(1-2.5]'", "size='(2.5-inf)'"),
    )


def test_a_category_that_was_learnt_with_its_quotation_marks_still_matches(load, save):
    schema = load(pd.DataFrame({"town": ["'New York'", "Bath", "Bath"], "y": [*"abb"]})).schema
    new = schema.transform(save("town,y\n'New York',a\n", "new"))
    assert new.arrays["X"].tolist() == [[1, 0]]


@pytest.mark.parametrize("odd", ["1.0*", "*1", "-1.0?", "[1]"])
def test_labels_that_are_nearly_numbers_are_pointed_at(load, save, odd):
    labels = ["1.0", "-1.0", odd] * 3
    path = save("x,label\n" + "".join(f"{k},{label}\n" for k, label in enumerate(labels)))
    with pytest.raises(SvmError, match="nearly numbers") as caught:
        load(path)
    assert repr(odd) in caught.value.message
    assert len(load(path, classes=labels[:3]).schema.classes) == 3


def test_grades_are_not_nearly_numbers(load):
    data = load({"X": np.arange(8.0), "y": ["1", "2", "2+", "<1"] * 2})
    assert len(data.schema.classes) == 4


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shape", [(12, 15), (15, 12)])
def test_a_gram_matrix_must_be_square(classes, shape):
    model = svmdsl.parse(
        "data K[n, n]\ndata y[n] in {-1, 1}\nvar a[n] in [0, 1]\n"
        "maximize sum(a) - (a * y) @ K @ (a * y)\ndecision(k[n]) = (a * y) @ k"
    )
    with pytest.raises(SvmError, match=f"{shape[0]} rows and {shape[1]} columns"):
        model.solve({"K": np.eye(*shape), "y": np.arange(shape[0]) % classes})


def test_one_of_two_sets_of_points_is_not_scaled_alone(load):
    arrays, more = {"X": np.eye(2) * 5, "y": [1, -1]}, [Wanted("U", ("m", "d"))]
    with pytest.raises(SvmError, match="only X would be scaled"):
        load({**arrays, "U": [[2.5, 3]]}, more=more, standardize=True)
    picking = load({**arrays, "U": [[1, -1]]}, more=more, standardize=True)
    assert picking.arrays["U"].tolist() == [[1, -1]]


def test_nearly_numeric_labels_are_found_with_no_header(load, save):
    labels = ["1.0", "-1.0"] * 4 + ["1.0*", "-1.0*"]
    with pytest.raises(SvmError, match="column 2 has '-1.0\\*', '1.0\\*', nearly numbers"):
        load(save("".join(f"0.{k} {label}\n" for k, label in enumerate(labels))))
