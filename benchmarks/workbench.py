"""From a move of the mouse to the redrawn pictures, in `svmdsl serve` and headless Chromium.

python benchmarks/workbench.py

There are 200 points and two formulations. A point is dragged across the boundary, and then a slider
is dragged, a step at a time. Each time runs from the browser's event to the end of the first frame
that shows every fit for it. The peer does what a notebook's widget would for one such step: it fits
scikit-learn's SVC twice, and draws both boundaries with matplotlib.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from playwright.sync_api import Page, sync_playwright
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.svm import SVC

ROWS, STEPS = 200, 40
MODELS = "soft_margin", "squared_hinge"

TIMER = """() => {
  let started = null;
  const isDrawn = () => !document.querySelector(".card[aria-busy=true]");
  addEventListener("pointermove", (event) => {
    started = event.buttons ? event.timeStamp : null;
  }, true);
  new MutationObserver(() => {
    if (started === null || !isDrawn()) return;
    const from = started;
    started = null;
    requestAnimationFrame(() => setTimeout(() => console.log(performance.now() - from)));
  }).observe(document.getElementById("cards"), { subtree: true, attributeFilter: ["aria-busy"] });
}"""
FIRST_POINT = """() => {
  const plot = document.querySelector(".plot");
  const corner = plot.ownerSVGElement.getBoundingClientRect();
  const { x, y } = plot.querySelector(".points").getPointAtLength(0);
  return [corner.x + plot.x.baseVal.value + x, corner.y + plot.y.baseVal.value + y];
}"""


def points() -> tuple[np.ndarray, np.ndarray]:
    """Draw two clouds that overlap. The first point lies apart, so that it is easy to pick up."""
    labels = np.resize([-1, 1], ROWS)
    features = np.random.default_rng(0).normal(size=(ROWS, 2)) + labels[:, None]
    features[0] = -4, 0
    return features.round(2), labels


def settle(page: Page) -> None:
    page.wait_for_selector("body.started[aria-busy=false]", timeout=120_000)


def dragged(page: Page, x: float, y: float, stride: float) -> list[float]:
    """Drag to the right, and give each step's milliseconds. The first step is left out."""
    page.mouse.move(x, y)
    page.mouse.down()
    times = []
    for step in range(2, STEPS + 3):
        with page.expect_console_message() as timed:
            page.mouse.move(x + step * stride, y)
        times.append(float(timed.value.text))
    page.mouse.up()
    settle(page)
    return times[1:]


def peer(kernel: str) -> float:
    features, labels = points()
    canvas = FigureCanvasAgg(Figure(figsize=(7, 4.5)))
    panels, times = canvas.figure.subplots(1, 2), []
    for _ in range(9):
        started = time.perf_counter()
        for axes in panels:
            axes.clear()
            fit = SVC(kernel=kernel).fit(features, labels)
            DecisionBoundaryDisplay.from_estimator(
                fit, features, ax=axes, plot_method="contour", levels=[-1, 0, 1]
            )
            axes.scatter(*features.T, c=labels)
        canvas.draw()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def measure(page: Page) -> None:
    print("kernel  moved   median  90th percentile  peer    ratio")
    page.evaluate(TIMER)
    for kernel in ("linear", "rbf"):
        for choice in page.get_by_label("kernel").all():
            choice.select_option(kernel)
        settle(page)
        theirs = peer(kernel)
        slider = page.get_by_role("slider").first.bounding_box()
        assert slider is not None
        middle = slider["y"] + slider["height"] / 2
        for moved, start in (
            ("point", (*page.evaluate(FIRST_POINT), 4)),
            ("slider", (slider["x"] + slider["width"] / 4, middle, slider["width"] / 80)),
        ):
            times = dragged(page, *start)
            median, slow = np.percentile(times, [50, 90])
            figures = f"{median:3.0f} ms  {slow:3.0f} ms           {theirs:3.0f} ms"
            print(f"{kernel:7} {moved:7} {figures}  {theirs / median:.1f}")
            page.click("#undo")
            settle(page)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        data = Path(folder, "points.csv")
        np.savetxt(data, np.column_stack(points()), "%g", ",", header="x1,x2,y", comments="")
        command = [sys.executable, "-m", "svmdsl", "serve", *MODELS, "--data", str(data)]
        command += ["--port", "0", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.goto(server.stdout.readline().strip())
                settle(page)
                measure(page)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
