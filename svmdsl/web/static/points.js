// Changing the points, and the view in which every picture shows them.

import { ask } from "./connection.js";
import { rounded, toast } from "./dom.js";
import { change, emit, light, now, state, table } from "./state.js";

const LARGEST_FILE = 5 * 2 ** 20;
const PADDING = 0.09;
const STRETCH = 3;

/** The data as the server takes it. */
export function request() {
  const { sample, headings, rows, label, standardize } = state.data;
  return sample ? { sample, standardize } : { headings, rows, label, standardize };
}

/** Take other data. `also` makes any further changes that are undone with it. */
export function replace(given, also = () => {}) {
  change(() => {
    Object.assign(state, { data: table(given), view: null, line: null });
    now.tool = 0;
    also();
  });
  light(null);
}

function read(request, onTable, onError = () => {}) {
  ask("data", request, (reply, isLatest) => {
    if (!isLatest) return;
    if (!reply.error) return onTable(reply);
    toast(`That data cannot be used: ${reply.error}`);
    onError();
  });
}

export const chooseSample = (sample) =>
  read({ sample }, (found) => replace({ ...found, sample, name: sample }));

let reading;

/** Say whether the data is there. A saved state only names its sample, which is then asked for. */
export function isRead() {
  const { data } = state;
  const { sample, standardize } = data;
  if (!sample || data.headings.length) return true;
  const complete = (found) => {
    Object.assign(data, table({ ...found, sample, name: sample, standardize }));
    emit("change");
  };
  if (reading !== data) read({ sample }, complete, () => data === state.data && clear());
  reading = data;
  return false;
}

export function upload(file) {
  if (file.size > LARGEST_FILE) {
    toast(
      `${file.name} has more than the limit of 5 MB. For more, use svmdsl compare on the command line.`,
    );
    return;
  }
  const reader = new FileReader();
  reader.onerror = () => toast(`${file.name} cannot be read.`);
  reader.onload = () =>
    read({ content: reader.result.split(";base64,")[1] ?? "" }, (found) => {
      replace({ ...found, name: file.name });
      if (found.notes.length) toast(`${file.name}: ${found.notes.join("; ")}.`);
    });
  reader.readAsDataURL(file);
}

export function clear() {
  const empty = { headings: ["x1", "x2", "y"], label: "y", classes: [-1, 1] };
  replace(empty, () =>
    Object.assign(state, {
      view: [
        [-0.5, -0.5],
        [6.5, 6.5],
      ],
      snap: true,
    }),
  );
}

function edit(rows, gesture) {
  const name = state.data.sample ? `${state.data.sample}, changed` : state.data.name;
  change(() => Object.assign(state.data, { sample: null, name, rows }), gesture);
}

export function move(index, place, gesture) {
  const row = state.data.rows[index];
  if (row[0] !== place[0] || row[1] !== place[1])
    edit(state.data.rows.with(index, [...place, ...row.slice(2)]), gesture);
}

/** Add a point of the class that the tool says, and give its index. */
export function add(place, gesture) {
  const { rows, headings, classes } = state.data;
  edit(
    [...rows, [...place, classes[now.tool] ?? classes[0] ?? 1].slice(0, headings.length)],
    gesture,
  );
  return rows.length;
}

export function relabel(index) {
  const { rows, classes } = state.data;
  if (!classes.length) return;
  edit(
    rows.with(
      index,
      rows[index].with(2, classes[(classes.indexOf(rows[index][2]) + 1) % classes.length]),
    ),
  );
}

export function remove(index) {
  light(null);
  edit(state.data.rows.toSpliced(index, 1));
}

export function addClass() {
  const { classes } = state.data;
  const isNumbered = classes.every(Number.isFinite);
  let number = isNumbered ? Math.max(0, ...classes) + 1 : classes.length + 1;
  while (classes.includes(`class ${number}`)) number++;
  now.tool = classes.length;
  change(() => (state.data.classes = [...classes, isNumbered ? number : `class ${number}`]));
}

// The view

/**
 * The corners of what must be in view. Unless the user has chosen them, they hold all the points.
 */
export function view() {
  if (state.view) return state.view;
  const ends = [0, 1].map((k) => {
    const values = state.data.rows.map((row) => row[k]).sort((a, b) => a - b);
    const [low, high] = [values[0] ?? 0, values.at(-1) ?? 6];
    const room = (high - low) * PADDING || Math.max(1, Math.abs(low) / 10);
    return [low - room, high + room];
  });
  state.view = [0, 1].map((side) => ends.map((each) => each[side]));
  return state.view;
}

/** Widen the view to a picture's size, with both axes at one scale if the points allow. */
export function box(size) {
  const [low, high] = view();
  const scales = size.map((pixels, k) => (high[k] - low[k]) / pixels);
  const spans = size.map((_, k) => high[k] - low[k]);
  const isEven = Math.max(...spans) <= STRETCH * Math.min(...spans);
  const reach = size.map((pixels, k) => (pixels * (isEven ? Math.max(...scales) : scales[k])) / 2);
  return [-1, 1].map((side) =>
    reach.map((each, k) => rounded((low[k] + high[k]) / 2 + side * each, 14)),
  );
}

export function zoom(factor, centre) {
  const zoomed = view().map((corner) =>
    corner.map((value, k) => centre[k] + (value - centre[k]) * factor),
  );
  const isSound = (k) =>
    zoomed[1][k] - zoomed[0][k] > 1e-9 * Math.abs(centre[k]) + 1e-100 && zoomed[1][k] < 1e100;
  if (isSound(0) && isSound(1)) state.view = zoomed;
  emit("change");
}

/** The least of 1, 2 and 5 times a power of ten that is at least this much. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((each) => each * power >= least);
}
