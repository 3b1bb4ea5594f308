// All that the user has made: its undo, and its copies in the browser's storage and in a link.

import { toast } from "./dom.js";

export const MOST_FORMULATIONS = 4;
export const MOST_CLASSES = 12;
const MOST_UNDONE = 200;
const MOST_SAVED = 12;
const LONGEST_LINK = 100_000;
const LARGEST_STATE = 4_000_000;
const SAVED = "svmdsl-work-";

export const state = {
  formulations: [],
  data: {
    sample: null,
    name: "",
    headings: [],
    rows: [],
    label: null,
    classes: [],
    standardize: false,
  },
  view: null,
  line: null,
  snap: false,
  present: false,
  tab: "comparison",
  chosen: 0,
};

/** What is not saved: the catalog, the tool, the row that is lit, and what is being dragged. */
export const now = { catalog: null, tool: 0, lit: null, moving: null };

const events = new EventTarget();
export const on = (name, listener) => events.addEventListener(name, listener);
export const emit = (name) => events.dispatchEvent(new Event(name));

export function light(row) {
  if (row === now.lit) return;
  now.lit = row;
  emit("lit");
}

// Checking a state that comes from a link or from storage, and so may hold anything.

const text = (value, otherwise = "") =>
  typeof value === "string" ? value.toWellFormed() : otherwise;
const list = (value) => (Array.isArray(value) ? value : []);
const cell = (value) => (Number.isFinite(value) ? value : text(value, null));
export const isFraction = (value) => /^-?\d{1,15}\/[1-9]\d{0,14}$/.test(text(value));
const isPlace = (value) => list(value).length === 2 && value.every(Number.isFinite);
const isPair = (value) => list(value).length === 2 && value.every(isPlace);

/** Make a name that suits a file and a shell, and that none of the `others` has. */
export function freeName(wanted, others) {
  const words = text(wanted)
    .replace(/[^\p{L}\p{N}_-]+/gu, "_")
    .replace(/^-+/, "");
  const stem = [...words].slice(0, 50).join("") || "model";
  let name = stem;
  for (let k = 2; others.some((each) => each.name === name); k++) name = `${stem}_${k}`;
  return name;
}

export function formulation(given, others) {
  const params = Object.entries(given?.params ?? {}).filter(
    ([, value]) => Number.isFinite(value) || isFraction(value),
  );
  return {
    id: crypto.randomUUID(),
    name: freeName(given?.name, others),
    text: text(given?.text),
    kernel: text(given?.kernel, "linear"),
    solver: text(given?.solver, "auto"),
    params: Object.fromEntries(params),
  };
}

export function table(given) {
  const headings = list(given?.headings).map((each) => text(each));
  const rows = list(given?.rows).map((row) => headings.map((_, k) => cell(list(row)[k])));
  const label = headings.includes(given?.label) ? given.label : null;
  const labels =
    headings.length === 3 ? [...list(given.classes).map(cell), ...rows.map((row) => row[2])] : [];
  const classes = [...new Set(labels)]
    .filter((each) => each !== null)
    .sort((a, b) => (a < b ? -1 : 1));
  const about = { sample: text(given?.sample, null), name: text(given?.name, "my points") };
  return { ...about, headings, rows, label, classes, standardize: given?.standardize === true };
}

/** Whether the data is points in a plane, with at most a class each, and so can be dragged. */
export function isDraggable({ headings, rows, label, classes, standardize } = state.data) {
  const hasClasses =
    headings.length === 3 && label === headings[2] && classes.length <= MOST_CLASSES;
  const isPlaced = ([x, y]) => Number.isFinite(x) && Number.isFinite(y);
  return (hasClasses || headings.length === 2) && !standardize && rows.every(isPlaced);
}

/** Make a state the present one. */
export function adopt(given) {
  if (!list(given.formulations).length) throw new Error("it holds no formulation");
  const formulations = [];
  for (const each of given.formulations.slice(0, MOST_FORMULATIONS)) {
    formulations.push(formulation(each, formulations));
  }
  const { view, line } = given;
  Object.assign(state, {
    formulations,
    data: table(given.data),
    view: isPair(view) && view[0].every((low, k) => low < view[1][k]) ? view : null,
    line:
      isPair(line?.ends) && Number.isFinite(line.width)
        ? { ends: line.ends, width: line.width }
        : null,
    snap: given.snap === true,
    present: given.present === true,
    tab: text(given.tab, "comparison"),
    chosen: formulations.findIndex((_, place) => place === given.chosen),
  });
}

/** The state as it is kept. A sample's rows are read again, so they are left out. */
function written() {
  const { sample, standardize } = state.data;
  const formulations = state.formulations.map(({ id, ...rest }) => rest);
  return JSON.stringify({
    ...state,
    formulations,
    data: sample ? { sample, standardize } : state.data,
  });
}

// Undo

const history = { undo: [], redo: [], gesture: null };
export const can = (way) => history[way].length > 0;

function snapshot() {
  const { formulations, data, view, line } = state;
  // Rows are replaced and never changed in place, so snapshots share them.
  return { ...structuredClone({ formulations, view, line }), data: { ...data } };
}

/** Change the state by calling `edit`. Changes in a row with one `gesture` are undone together. */
export function change(edit, gesture = null) {
  if (gesture === null || gesture !== history.gesture) {
    history.undo = [...history.undo.slice(-MOST_UNDONE), snapshot()];
  }
  Object.assign(history, { gesture, redo: [] });
  edit();
  isEdited = true;
  emit("change");
}

export function endGesture() {
  history.gesture = now.moving = null;
  emit("change");
}

/** Go one step back or forward. `way` is "undo" or "redo". */
export function step(way) {
  if (!can(way)) return;
  history[way === "undo" ? "redo" : "undo"].push(snapshot());
  Object.assign(state, history[way].pop());
  light(null);
  endGesture();
}

// Storage. A tab reloads from its own copy. Each also keeps one for tabs that open later.

let own = SAVED + crypto.randomUUID();
let isEdited = false;
let hasWarned = false;

/** List the work that tabs have saved, the newest first. */
export function saved() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(SAVED));
    const found = keys.map((key) => ({
      ...JSON.parse(localStorage[key]),
      key,
      isOwn: key === own,
    }));
    return found.sort((a, b) => b.time - a.time);
  } catch {
    return [];
  }
}

export function save(opening) {
  try {
    const work = written();
    sessionStorage.svmdsl = JSON.stringify({ work, opening });
    if (!isEdited) return;
    const others = saved().filter((each) => !each.isOwn);
    const surplus = others.filter((each, place) => place >= MOST_SAVED - 1 || each.work === work);
    for (const { key } of surplus) localStorage.removeItem(key);
    localStorage[own] = JSON.stringify({ work, time: Date.now() });
  } catch {
    if (!hasWarned) toast("This browser cannot keep your work, so take it away before you leave.");
    hasWarned = true;
  }
}

/** Save from now on under a new key, so that what was saved so far stays. */
export function branch() {
  own = SAVED + crypto.randomUUID();
}

export function ownCopy() {
  try {
    return JSON.parse(sessionStorage.svmdsl);
  } catch {
    return null;
  }
}

// Links. The state is in the fragment, which a browser sends to no server.

export async function fragment() {
  const work = written();
  const stream = new Blob([work]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const packed = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  if (packed.length > LONGEST_LINK || work.length > LARGEST_STATE) {
    throw new Error("This is too much for a link. Take the files away instead.");
  }
  return `#${packed.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

export async function unpacked(link) {
  const packed = link.slice(link.indexOf("#") + 1).trim();
  if (packed.length > LONGEST_LINK) throw new Error("it is too long");
  const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (c) =>
    c.charCodeAt(0),
  );
  let size = 0;
  const limited = new TransformStream({
    transform(chunk, stream) {
      size += chunk.length;
      if (size > LARGEST_STATE) throw new Error("it is too large");
      stream.enqueue(chunk);
    },
  });
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream.pipeThrough(limited)).json();
}
