"""Every example in the README and the docs runs, and prints what the page says."""

import re

import pytest

import svmdsl
from svmdsl.language import tree
from tests.pages import BLOCK, PAGES, ROOT, output_of, sessions

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def timeless(text):
    return " ".join(re.sub(r"\b[\d.]+ ?(ms|s)\b", "TIME", text).split())


def shows(shown, printed):
    """A line of three dots stands for any lines."""
    parts = (re.escape(timeless(part)) for part in re.split(r"^\.\.\.$", shown, flags=re.M))
    return re.fullmatch(".*".join(parts), timeless(printed))


@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, file, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            (tmp_path / file).write_text(text, encoding="utf-8")
        elif kind == "svm":
            model = svmdsl.parse(text)
            if all(data.value for data in model.program.all(tree.Data)):
                assert model.solve().solved
        elif kind == "python":
            exec(compile(text, page.name, "exec"), names)
        elif kind == "console":
            for command, shown in sessions(text):
                printed = output_of(command)
                assert shows(shown, printed), f"$ {command}\n{printed}"


@each_page
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, section in links:
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not section or section in sections(target), f"{file}#{section}"


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", readme, re.M)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_the_summarys_expressions_suit_its_model():
    page = (ROOT / "docs" / "summary.md").read_text(encoding="utf-8")
    _, _, model = BLOCK.findall(page)[0]
    cells = re.findall(r"^\| (`.*`) \|", page, re.M)
    expressions = re.findall(r"`(.*?)`", " ".join(cells))
    assert expressions
    for expression in expressions:
        svmdsl.parse(f"{model}let shown = {expression}")
