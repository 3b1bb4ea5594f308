"""The workbench's jobs, without a server or a browser."""

import base64
import io
import shlex

import numpy as np
import pytest
from sklearn.svm import SVC

pytest.importorskip("latex2mathml")

from svmdsl import catalog  # noqa: E402
from svmdsl.web import jobs  # noqa: E402

TEXTS = catalog.shipped_texts()
PAIR = {"headings": ["a", "b", "y"], "rows": [[0, 0, -1], [2, 0, 1], [4, 1, 1]], "label": "y"}
"""The widest margin is 1, either side of the line a = 1."""
FRAME = {"axes": ["a", "b"], "box": [[-3, -3], [6, 6]]}


def shipped(name, **settings):
    return {"name": name, "text": TEXTS[name], **settings}


def replies(kind, *formulations, **request):
    return list(jobs.replies({"kind": kind, "formulations": formulations, **request}))


def upload(content):
    return replies("data", content=base64.b64encode(content))[0]


@pytest.mark.parametrize("moving", [False, True])
def test_the_lines_are_drawn_where_the_mathematics_puts_them(moving):
    fit, _ = replies("fit", shipped("hard_margin", moving=moving), data=PAIR, **FRAME)
    (boundary,), (lower, upper) = fit["picture"]["boundary"], fit["picture"]["margins"]
    for line, across in ((boundary, 1), (lower, 0), (upper, 2)):
        assert line[:, 0] == pytest.approx(across, abs=1e-5)
        assert sorted(line[:, 1]) == [-3, 6]
    assert fit["picture"]["marked"].tolist() == [True, True, False]


def test_each_fit_of_a_drag_is_that_of_libsvm():
    """Each starts from the last, which was to other points, labels and parameters."""
    random = np.random.default_rng(0)
    labels = np.resize([-1, 1], 40)
    points = random.normal(size=(40, 2)) + labels[:, None] / 2
    for step, price in enumerate([1, 1, 10, 0.3, 0.3]):
        points[step], labels[step] = random.normal(size=2), -labels[step]
        data = {**PAIR, "rows": np.column_stack([points, labels]).tolist()}
        settings = {"kernel": "rbf", "params": {"C": price, "gamma": 0.5}, "moving": True}
        fit, _ = replies("fit", shipped("soft_margin", **settings), data=data, **FRAME)
        peer = SVC(C=price, gamma=0.5, tol=1e-8).fit(points, labels)
        assert abs(peer.decision_function(np.vstack(fit["picture"]["boundary"]))).max() < 0.03
        assert np.take(fit["picture"]["multipliers"], peer.support_) == pytest.approx(
            abs(peer.dual_coef_[0]), abs=2e-3 * price
        )


@pytest.mark.parametrize(
    ("name", "line", "verdict"),
    [
        ("hard_margin", [1, 0, -1], "is as good as the optimum, 1"),
        ("hard_margin", [2, 0, -2], "has objective 2, and the optimum is 1: a gap of 1"),
        ("hard_margin", [0.5, 0, -0.5], "breaks margin at rows 1, 2"),
        ("max_margin", [3, 3, -3], "has objective 0.7071, and the optimum is 1: a gap of 0.2929"),
        ("feasibility", [30, 0, -30], "meets every constraint"),
        (
            "soft_margin",
            [0.5, 0, -0.5],
            "has objective 1.125, and the optimum is 0.5: a gap of 0.625",
        ),
    ],
)
def test_a_line_is_judged_at_the_models_own_scale(name, line, verdict):
    assert replies("line", shipped(name), data=PAIR, line=line)[0]["text"] == verdict


def test_a_line_is_judged_whatever_the_variables_names_and_signs():
    text = "data A[m, k]\ndata s[m] in {-1, 1}\nvar cut\nvar v[k]\nminimize norm(v)\n"
    text += "subject to s * (A @ v - cut) >= 1\ndecision(p[k]) = v @ p - cut\n"
    found, _ = replies("line", {"name": "m", "text": text}, data=PAIR, line=[1, 0, -1])
    assert found["text"] == "is as good as the optimum, 1"
    assert shlex.split(found["command"])[-1] == "v=[1,0],cut=1"
    curved, _ = replies("line", shipped("soft_margin", kernel="rbf"), data=PAIR, line=[1, 0, -1])
    assert "cannot be judged" in curved["error"]


def test_settings_that_one_command_cannot_say_get_several():
    small, large = (shipped(n, params={"C": c}) for n, c in (("soft_margin", 0.5), ("l1_norm", 2)))
    *_, last = replies("fit", small, shipped("hard_margin"), large, data={"sample": "separable"})
    assert last["commands"] == [
        "svmdsl compare soft_margin hard_margin --data separable --set C=0.5",
        "svmdsl compare l1_norm --data separable --set C=2",
    ]


def test_a_request_can_name_no_path_program_or_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("secret.csv", "rings", "iris"):
        (tmp_path / name).write_text("hidden,x2,y\n1,2,1\n3,4,-1\n")
    for name in ("secret.csv", str(tmp_path / "secret.csv"), "-", "../samples/rings"):
        assert "no sample" in replies("data", sample=name)[0]["error"]
        assert "no sample" in replies("fit", shipped("svr"), data={"sample": name})[0]["error"]
    for name in ("rings", "iris"):
        assert "hidden" not in replies("data", sample=name)[0]["headings"]
    for change in (
        {"solver": "pyomo:glpk"},
        {"solver": "PYOMO:cbc"},
        {"name": "../m"},
        {"name": "-o"},
    ):
        assert "error" in replies("fit", {**shipped("soft_margin"), **change}, data=PAIR)[0]
    assert not any("pyomo" in each for each in replies("catalog")[0]["solvers"])
    (tmp_path / "mine.svm").write_text(TEXTS["soft_margin"])
    assert "error" in replies("fit", {"name": "mine", "text": "mine.svm"}, data=PAIR)[0]
    more = {"solver_options": {"no_such_option": 1}, "arrays": {"X": "secret.csv"}}
    assert (
        replies("fit", shipped("soft_margin", **more), data=PAIR | more)[0]["status"] == "optimal"
    )


def test_a_models_mistakes_come_with_places_and_fixes():
    text = "# 𝛼\n" + TEXTS["hard_margin"].replace("minimize  norm", "minimize  nrom")
    (found,) = replies("check", {"name": "m", "text": text})[0]["checked"]
    (mistake,) = found["diagnostics"]
    assert text[mistake["start"] : mistake["end"]] == "nrom"
    assert mistake["mended"] == text.replace("nrom", "norm")


def texts_in(tree):
    tag, attributes, text, *children = tree
    assert tag.startswith("m") and not {"href", "style", "class"} & attributes.keys()
    return text + "".join(map(texts_in, children))


def test_every_shipped_model_is_typeset_with_no_latex_left():
    (found,) = replies("typeset", *map(shipped, TEXTS))
    for name, each in zip(TEXTS, found["models"], strict=True):
        assert not {*"\\&"} & {*texts_in(each["model"])}, name


def test_uploads_of_other_formats_become_tables():
    found = upload(b"1 1:0.5 2:2\n-1 2:3\n")
    assert [list(row) for row in found["rows"]] == [[0.5, 2, 1], [0, 3, -1]]
    np.savez(archive := io.BytesIO(), X=[[1.5, 2], [3, 4]], y=[1, -1])
    assert [list(row) for row in upload(archive.getvalue())["rows"]] == [[1.5, 2, 1], [3, 4, -1]]
    found = upload(b"class;a;b\nyes;1,5;2\nno;3;\nno;4;4\nyes;5;1\n")
    assert found["rows"][1].count(None) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file"),
        (b"\x80\x04pickled", "never loaded"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"a,b,y\n" + b"1,2,1\n3,4,0\n" * 40_000, "the limit is 200,000"),
        (b" " * (6 << 20), "limit of 5 MB"),
    ],
    ids=["empty", "pickle", "damaged", "many cells", "many bytes"],
)
def test_a_bad_upload_is_refused_with_its_cause_and_no_path(content, message):
    error = upload(content)["error"]
    assert message in error and "/upload" not in error


@pytest.mark.parametrize("moving", [False, True])
def test_a_model_with_no_data_is_solved_without_the_points(moving):
    model = {"name": "m", "text": "var x >= 2\nminimize x^2", "moving": moving}
    *_, last = replies("fit", model, shipped("hard_margin"), data=PAIR)
    headings, first, _ = last["table"]["rows"]
    assert first[headings.index("objective")] == "4"
    assert last["commands"][0] == "svmdsl compare m.svm"


def test_a_fit_that_runs_out_of_time_is_unsolved_and_its_command_has_the_limit(monkeypatch):
    monkeypatch.setattr("svmdsl.web.fits.TIME_LIMIT", 1e-9)
    fit, last = replies("fit", shipped("soft_margin", solver="smo"), data={"sample": "rings"})
    assert fit["status"] == "unsolved"
    assert last["commands"][0].endswith("--time-limit 1e-09")
