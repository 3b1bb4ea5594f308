"""The workbench in headless Chromium. Any request but to the test's own server fails the test."""

import base64
import csv
import json
import re
import shlex
import shutil
import zlib
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import numpy as np
import pytest

from svmdsl import catalog
from svmdsl.cli.app import run

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
slow = pytest.mark.slow

PATIENCE = 90_000
TEXTS = catalog.shipped_texts()
THREE = [[1, 1, -1], [4, 4, 1], [6, 5, 1]]
"""The first two are the support rows, so w = (1/3, 1/3), b = -5/3, and both multipliers are 1/9."""
ENDLESS = """data X[n, d]
data y[n] in {-1, 1}
var w[d] in [-50, 50]
var b in [-50, 50]
var z[n] in {0, 1}
minimize norm(w)^2 + 100 * sum(z)
subject to y * (X @ w + b) >= 1 - 1000 * z
decision(x[d]) = w @ x + b
"""
"""On labels that are noise, a search takes far longer than minutes to find the fewest mistakes."""
NOISE = [[*p, k % 2] for k, p in enumerate(np.random.default_rng(0).random((300, 2)).tolist())]

_PIXEL = """([plot, x, y]) => {
  const [left, low, right, high] = plot.dataset.box.split(" ").map(Number);
  const [width, height] = [plot.width.baseVal.value, plot.height.baseVal.value];
  const corner = plot.ownerSVGElement.getBoundingClientRect();
  return [corner.x + plot.x.baseVal.value + width * (x - left) / (right - left),
          corner.y + plot.y.baseVal.value + height * (high - y) / (high - low)];
}"""


def link(*models, rows=THREE, headings=("x1", "x2", "y"), **more):
    """Write the part of a link that holds a state. A model is a shipped name or a formulation."""
    formulations = [{"name": m, "text": TEXTS[m]} if isinstance(m, str) else m for m in models]
    data = {"headings": headings, "rows": rows, "label": headings[-1]}
    state = {"formulations": formulations, "data": data, "view": [[0, 0], [7, 7]], **more}
    return "#" + base64.urlsafe_b64encode(zlib.compress(json.dumps(state).encode())).decode()


class Bench:
    """A tab with the workbench in it. Files that it takes away go to the working folder."""

    def __init__(self, page, capsys):
        self.page, self.capsys, self.cards = page, capsys, page.locator(".card")

    def settled(self):
        self.page.wait_for_selector("body.started[aria-busy=false]")
        return self

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        self.settled()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()

    def pixel(self, x, y):
        script = f"([x, y]) => ({_PIXEL})([document.querySelector('.plot'), x, y])"
        return self.page.evaluate(script, [x, y])

    def click(self, x, y, **how):
        self.page.mouse.click(*self.pixel(x, y), **how)

    def drag(self, start, end, release=True):
        self.page.mouse.move(*self.pixel(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.pixel(*end), steps=3)
        if release:
            self.page.mouse.up()

    def statuses(self):
        return self.settled().page.locator(".status b").all_inner_texts()

    def table(self, name):
        script = "rows => rows.map(row => [...row.cells].map(cell => cell.lastChild.textContent))"
        return self.settled().page.locator(f"#{name} tr").evaluate_all(script)

    def column(self, heading):
        headings, *rows = self.table("comparison")
        return [row[headings.index(heading)] for row in rows]

    def commands(self):
        return self.settled().page.locator(".command code").all_text_contents()

    def take(self, name):
        """Download a file, and return to the tab that was open."""
        was = self.page.get_by_role("tab", selected=True).inner_text()
        self.tab("Take away")
        with self.page.expect_download() as download:
            self.press(name)
        download.value.save_as(download.value.suggested_filename)
        self.tab(was)
        return Path(name).read_text(encoding="utf-8")

    def points(self):
        _, *rows = csv.reader(self.take("points.csv").splitlines())
        return [[float(cell) for cell in row] for row in rows]

    def printed(self, command):
        """Run an offered command, and give what it prints, with single spaces."""
        program, *words = shlex.split(command)
        assert program == "svmdsl"
        run(words)
        return " ".join(self.capsys.readouterr().out.split())

    def check_comparison(self):
        """The table, but for its times, and all the words round it are what the command prints."""
        (command,) = self.commands()
        printed = self.printed(command)
        shown = [" ".join(row[:-1]) for row in self.table("comparison")]
        shown += self.page.locator(".finding").all_inner_texts()
        for text in shown + self.page.inner_text("#preamble").split(" · "):
            assert text in printed

    def upload(self, name, content):
        self.page.set_input_files(
            "#file", {"name": name, "mimeType": "text/csv", "buffer": content}
        )


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield driver.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def visit(browser, address, capsys, tmp_path, monkeypatch):
    """Give the function that opens a tab. The tabs of one test share their storage."""
    monkeypatch.chdir(tmp_path)
    size, allowed = {"width": 1366, "height": 768}, ["clipboard-read", "clipboard-write"]
    context, faults, servers = browser.new_context(viewport=size, permissions=allowed), [], set()
    context.set_default_timeout(PATIENCE)

    def is_foreign(url):
        return urlsplit(url).netloc not in servers

    context.route(is_foreign, lambda route: (faults.append(route.request.url), route.abort()))
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))

    def opened(fragment="", at=address, wait=True):
        servers.add(urlsplit(at).netloc)
        bench = Bench(context.new_page(), capsys)
        bench.page.on("websocket", lambda each: is_foreign(each.url) and faults.append(each.url))
        bench.page.goto(at + fragment)
        return bench.settled() if wait else bench

    yield opened
    context.close()
    assert not faults


def test_it_opens_on_the_readmes_comparison(visit):
    bench = visit()
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    assert f"$ {bench.commands()[0]}\n" in readme
    bench.check_comparison()
    for part, number in ((".boundary", 4), (".margin", 3), (".support", 3)):
        assert bench.page.locator(part).count() == number
    assert bench.page.locator(".t-k").first.inner_text() == "subject to"
    assert "token" not in bench.page.url
    fits = "[...document.querySelectorAll('html, #comparison')].every(e => "
    assert bench.page.evaluate(
        fits + "e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)"
    )


@slow
def test_points_are_dragged_added_relabelled_and_deleted_with_undo(visit):
    bench = visit(link("hard_margin", "soft_margin", snap=True))
    bench.drag((4, 4), (4.1, 0.9), release=False)
    expect(bench.page.locator("#comparison")).to_contain_text("1.5")  # while the point is held
    bench.page.mouse.up()
    assert bench.points() == [[1, 1, -1], [4, 1, 1], [6, 5, 1]]
    expect(bench.page.locator(".previous")).to_have_count(2)
    bench.check_comparison()

    bench.click(5, 3)
    assert bench.statuses() == ["infeasible", "optimal"]
    expect(bench.cards.first.locator(".hull")).to_have_count(2)
    expect(bench.cards.last.locator(".slack")).not_to_have_count(0)
    bench.press("Relabel")
    bench.click(5, 3)
    bench.press("Erase")
    bench.click(6, 5)
    bench.click(4, 1, button="right")
    assert bench.points() == [[1, 1, -1], [5, 3, 1]]
    for _ in range(5):
        bench.page.keyboard.press("Control+z")
    assert bench.points() == THREE
    bench.press("Redo")
    assert bench.points()[1] == [4, 1, 1]


@slow
def test_the_keyboard_does_all_that_the_mouse_does_to_points(visit):
    bench = visit(link("soft_margin", snap=True))
    bench.page.get_by_role("button", name="Help").focus()
    for _ in range(3):  # past the name and the examples
        bench.page.keyboard.press("Tab")
    expect(bench.page.get_by_role("application")).to_be_focused()
    for key in ("n", "n", "n", "Delete", "p", "ArrowRight", "ArrowRight", "a", "r"):
        bench.page.keyboard.press(key)
    first, moved, added = bench.points()
    assert (first, moved[1:], added) == ([1, 1, -1], [4, 1], [3.5, 3.5, 1]) and moved[0] > 4


@slow
def test_sliders_kernels_and_solvers_reach_the_fit_and_the_command(visit):
    bench = visit(link("soft_margin", "squared_hinge"))
    bench.page.select_option("#sample", "overlapping")
    for card in bench.settled().cards.all():
        card.get_by_label("kernel").select_option("rbf")
        card.get_by_label("solver").select_option("clarabel")
        card.get_by_label("Value of gamma").fill("1/4")
        card.get_by_role("slider", name="C").fill("1")  # The slider is logarithmic.
    (command,) = bench.commands()
    assert command.endswith("--kernel rbf --solver clarabel --set gamma=1/4 --set C=10")
    assert "80 rows" in bench.page.inner_text("#preamble")  # and not the server's file of that name
    bench.check_comparison()
    bench.page.get_by_label("Value of C").last.fill("-1")
    bench.page.keyboard.press("Enter")
    expect(bench.cards.last.locator(".message")).to_contain_text("outside its domain")


@slow
def test_a_half_typed_model_shows_its_mistake_and_keeps_the_last_fit(visit):
    bench = visit(link("soft_margin", "hard_margin"))
    card, text = bench.cards.first, TEXTS["soft_margin"]
    card.locator("textarea").fill(text.replace("C * sum(t)", "C * sum("))
    expect(card.locator(".mistakes .error").first).to_be_visible()
    expect(card.locator(".fit.old .boundary")).to_have_count(1)
    assert bench.column("model") == ["hard_margin"]
    card.locator("textarea").fill(text.replace("1/2 * norm", "nrom"))
    expect(card.locator(".copy .error")).to_have_text("nrom")
    bench.press("Fix")
    assert bench.column("objective")[0] == "0.2222"
    expect(card.locator(".old")).to_have_count(0)
    assert bench.take("soft_margin.svm") == text.replace("1/2 * norm", "norm")
    bench.points()
    assert "soft_margin.svm hard_margin " in bench.commands()[0]
    bench.check_comparison()


@slow
def test_there_are_one_to_four_formulations(visit):
    bench = visit(link("hard_margin"))
    expect(bench.page.locator(".close")).to_be_disabled()
    for _ in range(3):
        bench.press("+ Formulation")
    expect(bench.page.locator("#add")).to_be_disabled()
    bench.page.get_by_label("Examples").last.select_option("nearest_hulls")
    bench.page.locator(".close").nth(1).click()
    assert bench.column("model") == ["hard_margin", "hard_margin_3", "nearest_hulls"]
    expect(bench.cards.last.locator(".nearest")).to_have_count(1)
    bench.press("Undo")
    assert len(bench.column("model")) == 4
    bench.press("Present")
    expect(bench.page.locator("textarea").first).to_be_hidden()


@slow
def test_the_typeset_model_and_its_dual(visit):
    bench = visit(link("soft_margin"))
    bench.tab("Typeset")
    assert "minimizew,b,t12‖w‖22+C∑i=1nti" in bench.page.text_content("#panel math")
    bench.tab("Dual")
    printed = bench.printed(bench.commands()[0])
    *titles, _ = bench.page.locator("#panel h3").all_inner_texts()
    assert len(titles) > 4 and all(title in printed for title in titles)
    assert "w=∑i=1nαiyiXi" in bench.page.text_content("#panel")


@slow
def test_the_rows_are_in_fractions_and_light_their_points(visit):
    bench = visit(link("soft_margin"))
    assert bench.page.text_content(".equation") == "0.333 x1 + 0.333 x2 − 1.67 = 0"
    assert bench.page.locator(".label").all_text_contents() == ["1 (0.111)", "2 (0.111)", "3"]
    bench.tab("Rows")
    bench.points()
    table, printed = bench.table("rows"), bench.printed(bench.commands()[0])
    assert [row[table[0].index("multiplier")] for row in table[1:]] == ["1/9", "1/9", "0"]
    assert all(" ".join(row) in printed for row in table)
    exact = " ".join(bench.page.inner_text("#panel pre").split())
    assert "-5/3" in exact and exact in printed
    bench.page.hover('tr[data-row="2"]')
    lit = bench.page.locator(".lit circle").first.bounding_box()
    middle = lit["x"] + lit["width"] / 2, lit["y"] + lit["height"] / 2
    assert middle == pytest.approx(bench.pixel(4, 4), abs=1)
    bench.page.mouse.move(*bench.pixel(6, 5))
    expect(bench.page.locator("tr.lit")).to_have_attribute("data-row", "3")


@slow
def test_same_proves_or_loads_a_counterexample(visit):
    bench = visit(link("soft_margin", {"name": "copy", "text": TEXTS["soft_margin"]}, "l1_norm"))
    bench.tab("Are these the same?")
    bench.page.click("#run-same")
    expect(bench.page.locator(".finding b")).to_have_text(["same", "differs"])
    bench.take("copy.svm")
    printed = bench.printed(bench.commands()[0])
    assert all(" ".join(f"{cell:g}" for cell in row) in printed for row in bench.points())
    bench.tab("Comparison")
    assert "Same hyperplane: soft_margin and copy." in bench.page.inner_text("#panel")
    bench.press("Undo")
    assert bench.points() == THREE


@slow
def test_my_line_shows_its_violations_and_its_gap(visit):
    line = {"ends": [[0, 2], [6, 2]], "width": 1}
    bench = visit(link("hard_margin", line=line, snap=True))
    verdict = bench.page.locator(".verdict")
    expect(verdict).to_contain_text("objective 1, and the optimum is 0.4714: a gap of 0.5286")
    bench.drag((1.5, 2), (1.5, 3.5))
    expect(verdict).to_contain_text("breaks margin at row 2")
    expect(bench.page.locator(".broken")).to_have_count(1)
    bench.drag((3, 4.5), (3, 4))
    expect(verdict).to_contain_text("objective 2,")
    bench.points()
    bench.tab("Take away")
    assert "gap 1.5285955" in bench.printed(bench.commands()[-1])
    bench.drag((6, 3.5), (6, 6))
    expect(verdict).to_contain_text("breaks margin at rows 2, 3")


@slow
def test_a_link_restores_everything_and_holds_no_token(visit, address):
    bench = visit(link({"name": "mine", "text": TEXTS["nu_svm"], "params": {"nu": 0.4}}, snap=True))
    bench.click(2, 5)
    bench.press("My line")
    bench.press("Copy link")
    expect(bench.page.locator("#toast")).to_contain_text("Copied")
    copied = bench.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(address.partition("?")[0] + "#")
    assert address.partition("=")[2] not in copied + str(
        zlib.decompress(base64.urlsafe_b64decode(copied.partition("#")[2] + "=="))
    )
    bench.page.evaluate("localStorage.clear()")
    other = visit(at=copied)
    assert other.points() == [*THREE, [2, 5, -1]] and other.take("mine.svm") == TEXTS["nu_svm"]
    assert other.commands() == bench.commands() and "nu=0.4" in other.commands()[0]
    assert other.page.inner_text(".verdict") == bench.page.inner_text(".verdict")
    drawing = ElementTree.fromstring(other.take("mine.svg"))
    assert {"boundary", "margin", "points", "legend"} <= {e.get("class") for e in drawing.iter()}


@slow
@pytest.mark.parametrize(
    "fragment",
    ["#cut-short", link(), link({"text": " " * 5_000_000})],
    ids=["damaged", "empty", "huge"],
)
def test_a_bad_link_loses_nothing(visit, fragment):
    bench = visit(link("hard_margin"))
    bench.page.evaluate("fragment => { location.hash = fragment }", fragment)
    expect(bench.page.locator("#toast")).to_contain_text("not opened")
    assert bench.column("model") == ["hard_margin"]


@slow
def test_no_points_one_class_and_points_on_top_of_each_other(visit):
    bench = visit(link("hard_margin", "soft_margin"))
    bench.page.select_option("#sample", label="an empty grid")
    expect(bench.page.locator(".message").first).to_contain_text("no points")
    bench.click(1, 1)
    bench.click(1, 4)
    expect(bench.page.locator(".message").first).to_contain_text("class")
    bench.page.click('[data-tool="1"]')
    bench.click(3, 1)
    assert bench.column("margin")[0] == "1"
    bench.drag((3, 1), (1, 1))
    assert bench.statuses() == ["infeasible", "optimal"]
    bench.drag((1, 4), (1, 1))
    assert bench.statuses() == ["infeasible", "optimal"]
    assert bench.points() == [[1, 1, -1], [1, 1, -1], [1, 1, 1]]


@slow
def test_uploads_good_wide_bad_and_huge(visit):
    bench = visit(link("soft_margin"))
    for name, content in (("bad.csv", b"\0\1\2" * 99), ("huge.csv", b"1,2,1\n" * 1_000_000)):
        bench.upload(name, content)
        expect(bench.page.locator("#toast")).to_contain_text("5 MB" if "huge" in name else "not")
    assert bench.points() == THREE
    bench.upload("pets.csv", b"kind,mass,height\ncat,4,25\ndog,20,55\ncat,3,22\ndog,30,60\n")
    expect(bench.page.locator("#tools")).to_contain_text("catdog")
    assert bench.take("points.csv").startswith("mass,height,kind\n4,25,cat\n")
    bench.check_comparison()
    bench.page.select_option("#sample", "iris")
    bench.press("Standardize")
    bench.check_comparison()
    bench.page.get_by_role("application").click()
    assert "iris: 150 rows" in bench.settled().page.inner_text("#preamble")
    assert "(projection)" in bench.page.text_content(".plot")


@slow
def test_names_in_a_model_a_file_or_a_link_stay_text(visit):
    markup = "<img src=x onerror=alert(1)></svg><script>alert(1)</script>"
    label, formula = "y'; $(touch made) `touch made`", "=1+1"
    text = f"# {markup}\n{TEXTS['soft_margin']}"
    rows = [[1, 1, markup], [4, 4, formula], [6, 5, formula]]
    models = {"name": f"../{markup}", "text": text}, {"name": "b", "text": markup, "kernel": markup}
    bench = visit(link(*models, rows=rows, headings=(markup, formula, label), tab=markup))
    assert bench.statuses() == ["optimal", "no fit"]
    assert markup in bench.page.text_content(".plot") and markup in bench.page.text_content(".copy")
    name = bench.page.get_by_label("Name").first.input_value()
    assert re.fullmatch(r"\w+", name)
    assert f"--label={label}" in shlex.split(bench.commands()[0])
    drawing = ElementTree.fromstring(bench.take(f"{name}.svg"))
    assert {each.tag.partition("}")[2] for each in drawing.iter()} <= {
        "svg",
        "g",
        "rect",
        "circle",
        "path",
        "text",
    }
    cells = [cell for row in csv.reader(bench.take("points.csv").splitlines()) for cell in row]
    assert formula not in cells and f"'{formula}" in cells
    bench.upload(f"{markup}.csv", f"a,b,y\n1,2,{markup}\n3,4,b\n".encode())
    expect(bench.page.locator("#sample option").first).to_contain_text("</script>.csv")
    for tab in bench.page.get_by_role("tab").all_inner_texts():
        bench.tab(tab)
        assert bench.page.locator("body script, img[onerror]").count() == 0


@slow
def test_a_reload_and_two_tabs_lose_nothing(visit):
    first = visit(link("hard_margin", snap=True))
    first.page.locator("textarea").fill("minimize half-typed")
    first.click(2, 5)
    first.page.reload()
    second = visit()  # A new tab goes on from the last work.
    expect(second.page.locator("textarea")).to_have_value("minimize half-typed")
    second.page.locator("textarea").fill("the second tab's")
    for bench, text in ((second, "the second tab's"), (first, "minimize half-typed")):
        bench.page.reload()
        expect(bench.page.locator("textarea")).to_have_value(text)
        assert bench.settled().points() == [*THREE, [2, 5, -1]]
    first.page.close()
    second.tab("Take away")
    second.page.locator(".earlier").last.click()
    expect(second.page.locator("textarea")).to_have_value("minimize half-typed")


@slow
def test_a_model_that_would_run_for_minutes_holds_nothing_up(visit):
    bench = visit(link({"name": "endless", "text": ENDLESS}, "soft_margin", rows=NOISE), wait=False)
    expect(bench.cards.first.locator(".t-k").first).to_be_attached()
    bench.cards.first.locator("textarea").fill(TEXTS["squared_hinge"])
    assert bench.statuses() == ["optimal", "optimal"]


@slow
def test_a_fit_is_killed_at_its_limit_and_a_restart_loses_nothing(visit, serve, tmp_path):
    (folder := tmp_path / "served").mkdir()
    (folder / "endless.svm").write_text(ENDLESS)
    np.savetxt(folder / "noise.csv", NOISE, delimiter=",", header="a,b,y", comments="")
    hasty = "from svmdsl.web import workers; workers.SECONDS['fit'] = 4"
    with serve(
        folder, "endless.svm", "soft_margin", "--data", "noise.csv", "--port", 0, before=hasty
    ) as old:
        bench = visit(at=old)
        assert bench.statuses() == ["no fit", "optimal"]
        expect(bench.page.locator(".message").first).to_contain_text("stopped after 4 seconds")
    expect(bench.page.locator("#offline")).to_be_visible()
    bench.page.locator("textarea").first.fill(typed := TEXTS["l1_norm"] + "# typed offline\n")
    with serve(folder, "--port", urlsplit(old).port) as new:
        assert new != old
        bench.page.fill("#address", new)
        with bench.page.expect_navigation():
            bench.press("Go on")
        assert bench.statuses() == ["optimal", "optimal"]
        expect(bench.page.locator("textarea").first).to_have_value(typed)
        assert np.allclose(bench.points(), NOISE, rtol=0, atol=1e-12)
