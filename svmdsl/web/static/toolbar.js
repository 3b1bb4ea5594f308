// The bar at the top of the page.

import { $, fill, html, option, svg } from "./dom.js";
import { copyLink } from "./opening.js";
import { colour, mark } from "./shapes.js";
import * as points from "./points.js";
import {
  can,
  change,
  emit,
  formulation,
  isDraggable,
  MOST_CLASSES,
  MOST_FORMULATIONS,
  now,
  state,
  step,
} from "./state.js";

const [OWN, EMPTY] = ["own data", "no data"];

/** Make a function that changes something which is not undone. */
const setting = (edit) => () => {
  edit();
  emit("change");
};

/** A line across the middle of the view, for the user to improve. */
function firstLine() {
  const [low, high] = points.view();
  const at = (across, up) => [
    low[0] + across * (high[0] - low[0]),
    low[1] + up * (high[1] - low[1]),
  ];
  return { ends: [at(0.2, 0.65), at(0.8, 0.35)], width: (high[1] - low[1]) / 12 };
}

function addFormulation() {
  const { formulations, chosen } = state;
  change(
    () => (state.formulations = [...formulations, formulation(formulations[chosen], formulations)]),
  );
}

export function listenToToolbar() {
  $("sample").onchange = ({ target: { value } }) => {
    if (value === EMPTY) points.clear();
    else if (value !== OWN) points.chooseSample(value);
    shown = null;
    showToolbar();
  };
  $("upload").onclick = () => $("file").click();
  $("file").onchange = ({ target }) => {
    if (target.files.length) points.upload(target.files[0]);
    target.value = "";
  };
  $("label").onchange = ({ target }) =>
    change(() => (state.data.label = state.data.headings[target.selectedIndex - 1] ?? null));
  $("standardize").onclick = () => change(() => (state.data.standardize = !state.data.standardize));
  $("snap").onclick = setting(() => (state.snap = !state.snap));
  $("present").onclick = setting(() => (state.present = !state.present));
  $("frame").onclick = setting(() => (state.view = null));
  $("own").onclick = () => change(() => (state.line = state.line ? null : firstLine()));
  $("undo").onclick = () => step("undo");
  $("redo").onclick = () => step("redo");
  $("add").onclick = addFormulation;
  $("link").onclick = copyLink;
}

function tools() {
  const tool = (value, title, ...content) =>
    html(
      "button",
      { title, "data-tool": value, onclick: setting(() => (now.tool = value)) },
      content,
    );
  const { classes } = state.data;
  const adding = (classes.length ? classes : ["Add"]).map((name, k) => {
    const icon = svg(
      "svg",
      { viewBox: "-8 -9 16 16" },
      svg("path", { d: mark(k, [0, 0], 5.5), fill: colour(k) }),
    );
    return tool(k, `A click adds a point of class ${name}`, icon, html("span", {}, String(name)));
  });
  const canAdd = state.data.headings.length === 3 && classes.length < MOST_CLASSES;
  return [
    adding,
    canAdd &&
      html(
        "button",
        { title: "Add a class", "aria-label": "Add a class", onclick: points.addClass },
        "+",
      ),
    classes.length > 0 && tool("relabel", "A click gives a point the next class", "Relabel"),
    tool("erase", "A click deletes a point", "Erase"),
  ];
}

let shown;

export function showToolbar() {
  const { sample, name, headings, label, classes, standardize } = state.data;
  const canDrag = isDraggable();
  const about = JSON.stringify([sample, name, headings, label, canDrag && classes]);
  if (about !== shown) {
    const samples = Object.entries(now.catalog.samples).map(([each, title]) =>
      option(each, each, title),
    );
    fill(
      $("sample"),
      !sample && option(OWN, name),
      html("optgroup", { label: "Samples" }, samples),
      option(EMPTY, "an empty grid"),
    );
    $("sample").value = sample ?? OWN;
    fill(
      $("label"),
      option("", "(guess)"),
      headings.map((each) => option(each)),
    );
    $("label").selectedIndex = headings.indexOf(label) + 1;
    fill($("tools"), canDrag && tools());
    shown = about;
  }
  $("label").disabled = sample !== null;
  $("reading").hidden = canDrag || !headings.length;
  $("aids").hidden = $("tools").hidden = !canDrag;
  for (const each of $("tools").querySelectorAll("[data-tool]"))
    each.ariaPressed = each.dataset.tool === String(now.tool);
  const pressed = {
    snap: state.snap,
    present: state.present,
    own: state.line !== null,
    standardize,
  };
  for (const [id, isPressed] of Object.entries(pressed)) $(id).ariaPressed = isPressed;
  for (const way of ["undo", "redo"]) $(way).disabled = !can(way);
  $("add").disabled = state.formulations.length >= MOST_FORMULATIONS;
}
