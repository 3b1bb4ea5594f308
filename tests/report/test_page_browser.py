"""The page and a notebook's tables in headless Chromium, with names that are markup."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import svmdsl
from svmdsl.report import tables
from tests.samples import overlapping

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")]

SCRIPT = "<script>top.ran.push(window.name)</script>"
IMAGE = '"><img src=x onerror=top.ran.push(window.name)>'
HOSTILE = {
    "classes": [SCRIPT, IMAGE],
    "columns": ["</pre></td>{{ 7*7 }}", "$a$ &amp; \\(b\\) <b>", "<!--<style>"],
    "models": [f"</title>{SCRIPT}", IMAGE],
    "comment": f"</code></pre>{SCRIPT} {{% raw %}} {{{{ 7*7 }}}}",
    "file": "<img src=y onerror=top.ran.push(window.name)>{{ 7*7 }}.csv",
    "command": f"svmdsl compare '</pre>{SCRIPT}'",
}
TAME = {
    "classes": ["b", "a"],
    "columns": ["u", "v", "label"],
    "models": ["first", "second"],
    "comment": "words",
    "file": "rows.csv",
    "command": "svmdsl compare",
}
POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')

# The pages lie in frames, so that they are looked at from outside and hold no script of the test's.
INSPECTOR = """<!DOCTYPE html><meta charset="utf-8"><link rel="icon" href="data:,">
<script>
var ran = [];
function look(frame) {
  const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
  return {
    title: page.title,
    text: page.body.innerText,
    elements: all("*").map((each) => [each.localName, ...each.getAttributeNames()].join(" ")),
    tables: all("table").map((t) => [...t.rows].map((r) => [...r.cells].map((c) => c.textContent))),
    sources: all("pre").map((each) => each.textContent),
    images: all("img").map((each) => ({width: each.naturalWidth, alt: each.alt})),
    fetched: frame.contentWindow.performance.getEntriesByType("resource").map((each) => each.name),
    spill: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    ran: ran.includes(frame.name),
  };
}
onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map((each) => [each.name, look(each)]);
  document.body.textContent = JSON.stringify(Object.fromEntries(seen));
};
</script>
<body>"""


def study(folder, names):
    data = overlapping(0, n=20, d=2)
    with open(folder / names["file"], "w", newline="", encoding="utf-8") as file:
        rows = ([*x, names["classes"][int(y > 0)]] for x, y in zip(*data.values(), strict=True))
        csv.writer(file).writerows([names["columns"], *rows])
    models = [
        svmdsl.parse(f"# {names['comment']}\n{svmdsl.load(shipped).source}", name)
        for shipped, name in zip(["soft_margin", "hard_margin"], names["models"], strict=True)
    ]
    return svmdsl.compare(models, folder / names["file"], cv=2, label=3, baselines="majority")


def page(folder, comparison, names):
    comparison.to_html(folder / "written.html", names["command"])
    return (folder / "written.html").read_text(encoding="utf-8")


def cells(comparison):
    shown = "".join(each._repr_html_() for each in (comparison, *comparison))
    return f'<!DOCTYPE html><meta charset="utf-8">{shown}'


def browse(folder, pages):
    """What Chromium makes of each page at a phone's width, and what the server was asked for."""
    frames = "".join(
        f'<iframe name="{name}" src="{name}.html" width="360"></iframe>' for name in pages
    )
    for name, text in {**pages, "index": INSPECTOR + frames}.items():
        (folder / f"{name}.html").write_text(text, encoding="utf-8")
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path)

    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/index.html"
        command = [CHROMIUM, *flags.split(), f"--user-data-dir={folder / 'profile'}", address]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100)
        finally:
            server.shutdown()
    found = re.search(r"<body>(.*)</body>", done.stdout, re.S)
    assert found, done.stderr
    return json.loads(html.unescape(found[1])), asked


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    hostile, tame = study(folder, HOSTILE), study(folder, TAME)
    guarded = page(folder, hostile, HOSTILE)
    bare, removed = POLICY.subn("", guarded)
    assert removed == 1
    pages = {
        "guarded": guarded,
        "bare": bare,
        "tame": POLICY.sub("", page(folder, tame, TAME)),
        "cells": cells(hostile),
        "tame_cells": cells(tame),
        "guarded_tampered": guarded.replace("</main>", f"{SCRIPT}<img src=blocked></main>"),
        "bare_tampered": bare.replace("</main>", f"{SCRIPT}<img src=allowed></main>"),
    }
    return hostile, *browse(folder, pages)


def test_the_names_are_shown_as_text(visit):
    comparison, seen, _ = visit
    names = [*HOSTILE["classes"], *HOSTILE["columns"], *HOSTILE["models"], HOSTILE["file"]]
    for key in ("guarded", "bare", "cells"):
        assert [name for name in names if name not in seen[key]["text"]] == []
    assert seen["bare"]["title"] == f"{' and '.join(HOSTILE['models'])} on {HOSTILE['file']}"
    sources = [result.program.source.text.strip() for result in comparison]
    assert seen["bare"]["sources"] == [*sources, HOSTILE["command"]]


def test_the_names_add_no_element_or_attribute_even_without_the_policy(visit):
    _, seen, _ = visit
    assert seen["bare"]["elements"] == seen["tame"]["elements"]
    assert [each for each in seen["cells"]["elements"] if each != "span"] == seen["tame_cells"][
        "elements"
    ]
    assert not any(each.startswith("script") for each in seen["bare"]["elements"])


def test_nothing_runs_and_nothing_is_fetched_unless_both_put_in_and_allowed(visit):
    _, seen, asked = visit
    assert [name for name, each in seen.items() if each["ran"]] == ["bare_tampered"]
    assert asked == {"/index.html", "/allowed", *(f"/{name}.html" for name in seen)}
    assert seen["bare"]["fetched"] == seen["cells"]["fetched"] == []


def test_the_picture_decodes_under_the_policy(visit):
    (image,) = visit[1]["guarded"]["images"]
    assert image["width"] > 500
    assert image["alt"].startswith("2 panels: </title>")


def test_the_cells_are_the_comparisons(visit):
    comparison, seen, _ = visit
    rows = [list(row) for row in tables.of_rows(comparison.study, comparison.study.rows).rows]
    assert seen["guarded"]["tables"][0] == seen["cells"]["tables"][0] == rows
    assert [row[:2] for row in rows[1:]] == [
        [HOSTILE["models"][0], "optimal"],
        [HOSTILE["models"][1], "infeasible"],
        ["majority", "baseline"],
    ]


def test_the_page_is_no_wider_than_a_phone(visit):
    assert visit[1]["guarded"]["spill"] == 0
