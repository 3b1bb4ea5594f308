import pytest

import svmdsl
from svmdsl.errors import SvmError

HEADER = """% A comment, with commas
@RELATION shop list
@attribute 'the size' integer
@attribute\tward\t{1, 2}
@attribute kind {'red wine', thé}
@data
"""
ARFF = HEADER + "1.5,2,thé\n% another\n3, 1, 'red wine'\n4,2,\"red wine\"\n"
FORMS = {
    "plain": ARFF,
    "windows": "\ufeff" + ARFF.replace("\n", "\r\n"),
    "long description": "% words\n" * 300 + ARFF,
    "sparse": HEADER + "{0 1.5, 1 2, 2 thé}\n{0 3}\n{0 4, 1 2}\n",
    "comments after values": ARFF.replace("integer", "integer % cm")
    .replace("thé}", "thé} % kinds")
    .replace(",thé", ",thé % it's first"),
    "tabs and spaces": HEADER + "1.5\t2\tthé\n3 1 'red wine'\n4 ,2 ,'red wine'\n",
    "spaced list": ARFF.replace("kind {'red wine', thé}", "'kind' { 'red wine', 'thé' }"),
    "weights of 1": ARFF.replace(",thé", ",thé,{1}"),
    "no relation": ARFF.replace("@RELATION shop list", ""),
    "keel": ARFF.replace("integer", "real[0.0, 4.0]")
    .replace("kind {", "kind{")
    .replace("@data", "@inputs size, ward\n@outputs kind\n@data"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_file_is_read_with_its_declared_types(load, save, text):
    data = load(save(text), label="kind")
    assert data.schema.feature_names == ("the size", "ward=1", "ward=2")
    assert data.arrays["X"].tolist() == [[1.5, 0, 1], [3, 1, 0], [4, 0, 1]]
    assert data.schema.decode(data.arrays["y"]).tolist() == ["thé", "red wine", "red wine"]


def test_only_a_question_mark_is_missing(load, save):
    text = r"""@relation r
@attribute 'cereal [g]' numeric
@attribute region {NA, '?', 'it\'s'}
@attribute class {a, b}
@data
1,NA,a
2,'?',b
3,"it's",b
4,?,a
"""
    data = load(save(text), drop_missing=True)
    assert data.schema.feature_names == ("cereal [g]", "region=?", "region=NA", "region=it's")
    assert data.arrays["X"].tolist() == [[1, 0, 1, 0], [2, 1, 0, 0], [3, 0, 0, 1]]


@pytest.mark.parametrize("ending", ["} % kinds", ", New York}"])
def test_a_long_list_of_values_is_read(load, save, ending):
    values = ",".join(f"v{k}" for k in range(60))
    text = f"@relation r\n@attribute k {{{values}{ending}\n@attribute class {{a,b}}\n@data\n"
    assert load(save(text + "v1,a\nv59,b\n")).schema.feature_names == ("k=v1", "k=v59")


def test_keel_names_the_label(load, save):
    assert load(save(FORMS["keel"])).schema.label == "kind"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,2\n", "line 11"),
        (ARFF + "1,2,thé,5\n", "line 11"),
        (ARFF + "1,3,thé\n", "line 11"),
        (ARFF + "one,2,thé\n", "line 11"),
        (ARFF + "?,2,thé\n", "row 4, column 'the size'"),
        (ARFF + "1,5%,thé\n", "line 11"),
        (ARFF + "1,2,thé,{2}\n", "line 11: the row has the weight"),
        (ARFF + "{0 1}, {0.5}\n", "line 11: the row has the weight"),
        (ARFF + "{3 1}\n", "line 11: this is not a sparse row"),
        (ARFF + "{0 1, 0 2}\n", "line 11: this is not a sparse row"),
        (ARFF + "1,2,red wine\n", "line 11: the row has 4 values"),
        (ARFF.replace("integer", "relational"), "line 3"),
        ("Our shop\n" + ARFF, "line 1: 'Our shop' is not a line of an ARFF header"),
        (HEADER, "no rows"),
        (HEADER.replace("@data", ""), "line 6"),
        (ARFF.replace("@data", ""), "line 7"),
        ("@relation r\n" + "@attribute a real\n" * 5001 + "@data\n" + "{}\n" * 5000, "the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_refused_with_the_place(load, save, text, message):
    with pytest.raises(SvmError, match=message):
        load(save(text), label="kind")


@pytest.mark.parametrize(
    ("name", "best"), [("diabetes.arff", 395.94887), ("glass1.dat", 151.61913)]
)
def test_public_files_give_the_known_optimum(public, name, best):
    assert svmdsl.load("soft_margin").solve(public / name).objective == pytest.approx(best)
