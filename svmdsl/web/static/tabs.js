// The tabs under the cards.

import { inOrder } from "./card.js";
import { ask, askIfNew } from "./connection.js";
import { $, badge, copy, download, fill, html, mathml, toast } from "./dom.js";
import { found } from "./fitting.js";
import { copyLink, openLink, restore, startAgain } from "./opening.js";
import * as points from "./points.js";
import { emit, light, now, on, saved, state } from "./state.js";

const TABS = {
  comparison: { title: "Comparison", draw: comparison },
  model: { title: "Typeset", draw: typeset, height: "19rem" },
  dual: { title: "Dual", draw: dual, height: "38vh", isOfOne: true },
  rows: { title: "Rows", draw: rows, height: "38vh", isOfOne: true },
  same: { title: "Are these the same?", draw: same, isOfOne: true },
  away: { title: "Take away", draw: away },
};

/** The last reply of each kind that a tab has asked for. */
const replies = {};
const chosen = () => inOrder()[state.chosen];
const note = (text) => html("p", { class: "note" }, text);
const column = (...parts) => html("div", { class: "column" }, parts);
const button = (text, onclick, more = {}) => html("button", { onclick, ...more }, text);

function asked(kind, request) {
  const keep = (reply) => {
    replies[kind] = reply;
    showPanel();
  };
  if (!now.moving || !replies[kind]) askIfNew(kind, request, keep);
  return replies[kind];
}

function commands(lines) {
  const words = (text) => text.split(" ").map((word, k) => [k > 0 && " ", html("span", {}, word)]);
  const line = (text) =>
    html(
      "div",
      { class: "command" },
      html("code", {}, words(text)),
      button("Copy", () => copy(text, "the command")),
    );
  return lines.map(line);
}

/** Make a table. `decorate` is given each row of its body, with that row's place. */
function table({ rows: [headings, ...body], words }, decorate = () => {}, meanings = {}) {
  const kind = (k) => (words.includes(k) ? "words" : null);
  const lines = body.map((row) =>
    html(
      "tr",
      {},
      row.map((text, k) => html("td", { class: kind(k) }, text)),
    ),
  );
  lines.forEach(decorate);
  const head = headings.map((text, k) =>
    html("th", { class: kind(k), title: meanings[text]?.[0] }, text),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, lines));
}

function comparison() {
  const reply = found.comparison;
  if (!reply) return note("Solving…");
  const missing = inOrder().filter((card) => card.reply?.error);
  const left = missing.map((card) =>
    html("p", { class: "note" }, badge(card.place), ` is left out: ${card.reply.error}`),
  );
  if (!reply.table) return column(left, !left.length && note(reply.error));
  const link = (line, k) => {
    const card = reply.cards[k];
    if (card.place >= 0) line.firstChild.prepend(badge(card.place));
    line.onpointerenter = line.onpointerleave = ({ type }) =>
      card.element.classList.toggle("lit", type === "pointerenter");
  };
  return [
    html(
      "div",
      { class: "column wide", id: "comparison" },
      table(reply.table, link, reply.meanings),
      left,
    ),
    column(
      reply.findings.map((text) => html("p", { class: "finding" }, text)),
      html("p", { class: "note", id: "preamble" }, reply.preamble.join(" · ")),
      commands(reply.commands),
      reply.angles && table(reply.angles),
    ),
  ];
}

const lastTypeset = new WeakMap();

function typeset() {
  const reply = asked("typeset", { formulations: inOrder().map((card) => card.request) });
  return inOrder().map((card, place) => {
    const { model, error } = reply?.models?.[place] ?? {};
    if (model) lastTypeset.set(card, model);
    const shown =
      lastTypeset.has(card) &&
      html("div", { class: error ? "old" : null }, mathml(lastTypeset.get(card)));
    return html(
      "div",
      { class: "column typeset" },
      badge(place),
      shown || note(error ?? reply?.error),
    );
  });
}

function dual() {
  const reply = asked("dual", { formulations: [chosen().request] });
  if (!reply?.steps) return note(reply?.error ?? "Deriving…");
  const step = ({ title, prose, formulas }, k) =>
    html(
      "section",
      {},
      html("h3", {}, `${k + 1}. ${title}`),
      html(
        "p",
        {},
        prose.map((part) => (typeof part === "string" ? part : mathml(part))),
      ),
      formulas.map(mathml),
    );
  return html(
    "div",
    { class: "derivation" },
    reply.steps.map(step),
    html("section", {}, html("h3", {}, "On the command line"), commands(reply.commands)),
  );
}

function rows() {
  const reply = asked("rows", { formulations: [chosen().request], data: points.request() });
  if (!reply?.table) return note(reply?.error ?? "Solving…");
  if (!reply.table.rows) return column(reply.notes.map(note));
  const link = (line) => {
    const row = Number((line.dataset.row = line.firstChild.textContent));
    line.classList.toggle("lit", row === now.lit);
    line.onpointerenter = () => light(row);
    line.onpointerleave = () => light(null);
  };
  return [
    html("div", { class: "column wide", id: "rows" }, table(reply.table, link)),
    column(html("pre", {}, reply.exact), reply.notes.map(note), commands(reply.commands)),
  ];
}

on("lit", () => {
  for (const line of $("panel").querySelectorAll("tr[data-row]")) {
    const isLit = line.classList.toggle("lit", Number(line.dataset.row) === now.lit);
    if (isLit && !line.matches(":hover")) line.scrollIntoView({ block: "nearest" });
  }
});

/** Load the data on which two formulations differ, with the parameters at which they do. */
function loadCounterexample({ data, params, model }) {
  points.replace({ ...data, name: "counterexample" }, () => {
    for (const each of state.formulations) each.params = { ...each.params, ...params };
  });
  toast(`These are points on which ${model} differs. Undo brings yours back.`);
}

function same() {
  const [reference, others] = [chosen(), inOrder().filter((card) => card !== chosen())];
  if (!others.length)
    return note("Add a second formulation, to ask whether it is the same as this one.");
  const formulations = [reference, ...others].map(({ request: { name, text, kernel } }) => ({
    name,
    text,
    kernel,
  }));
  const key = JSON.stringify(formulations);
  const keep = (reply) => {
    replies.same = { ...reply, key };
    showPanel();
  };
  const run = () => {
    keep({ isRunning: true });
    const data = points.request();
    ask("same", { formulations }, (reply, isLatest) => {
      if (!isLatest) return;
      keep(reply);
      const first = reply.verdicts?.find((each) => each.data);
      const isUntouched =
        state.tab === "same" && JSON.stringify(data) === JSON.stringify(points.request());
      if (first && isUntouched) loadCounterexample(first);
    });
  };
  const reply = replies.same?.key === key ? replies.same : {};
  const verdict = (each, k) =>
    html(
      "p",
      { class: "finding" },
      badge(others[k].place),
      ` ${each.model} `,
      html("b", { class: each.verdict }, each.verdict),
      ` ${each.reason} `,
      each.data && button("Load its points", () => loadCounterexample(each)),
    );
  return [
    column(
      html(
        "p",
        {},
        button(
          reply.isRunning ? "Searching…" : `Compare the others with ${reference.formulation.name}`,
          run,
          { class: "primary", id: "run-same" },
        ),
      ),
      reply.verdicts?.map(verdict),
      reply.error && note(reply.error),
    ),
    column(
      note(
        "This looks for a proof that two formulations agree on all data, or else for a few points on which they differ.",
      ),
      reply.verdicts?.some((each) => each.verdict === "same" && !each.proved) && note(reply.caveat),
      commands(reply.commands ?? []),
    ),
  ];
}

function away() {
  const files = (card) => {
    const { name, text } = card.formulation;
    const drawing = () =>
      card.picture.asFile(
        name,
        [...card.status.children].map((each) => each.textContent).join(" · "),
        card.good?.picture,
      );
    return html(
      "p",
      {},
      badge(card.place),
      button(`${name}.svm`, () =>
        download(`${name}.svm`, "text/plain", card.formulation?.text ?? text),
      ),
      button(`${name}.svg`, () => download(`${name}.svg`, "image/svg+xml", drawing())),
    );
  };
  const csv = () =>
    ask("csv", { data: points.request() }, ({ text, error }) =>
      error ? toast(error) : download("points.csv", "text/csv", text),
    );
  const earlier = ({ work, time }) => {
    const { formulations, data } = JSON.parse(work);
    const about = `${formulations.map((each) => each.name).join(", ")} on ${data.sample ?? data.name}`;
    const when = new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
    return html(
      "p",
      {},
      button(`${when}: ${about}`, () => restore(JSON.parse(work)), { class: "earlier" }),
    );
  };
  const fixes = state.line ? inOrder().flatMap((card) => card.own?.command ?? []) : [];
  const paste = {
    "aria-label": "Open a link",
    placeholder: "Paste a link to open it",
    onchange: ({ target }) => openLink(target.value),
  };
  return [
    html("div", { class: "column wide files" }, html("h3", {}, "Files"), inOrder().map(files)),
    column(
      html("h3", {}, "The points, and the commands that give this result"),
      html("p", {}, button("points.csv", csv)),
      commands([...(found.comparison?.commands ?? []), ...fixes]),
    ),
    column(
      html("h3", {}, "Links and earlier work"),
      html(
        "p",
        { class: "files" },
        button("Copy link", copyLink),
        button("Start again", startAgain),
        html("input", paste),
      ),
      saved()
        .filter((each) => !each.isOwn)
        .map(earlier),
    ),
  ];
}

/**
 * Replace an element's children, but keep the keyboard's focus and any scrolling where they were.
 */
function refill(element, children) {
  const controls = () => [...element.querySelectorAll("button, input")];
  const focused = controls().indexOf(document.activeElement);
  const scrolled = [...element.children].map((each) => [each.scrollLeft, each.scrollTop]);
  fill(element, children);
  [...element.children].forEach(
    (each, k) => scrolled[k]?.some(Boolean) && each.scrollTo(...scrolled[k]),
  );
  controls()[focused]?.focus({ preventScroll: true });
}

let shownTab;

function showPanel() {
  if (shownTab !== state.tab) fill($("panel"));
  shownTab = state.tab;
  refill($("panel"), TABS[state.tab].draw());
}

function choose(changes) {
  Object.assign(state, changes);
  emit("change");
}

let shownBar;

export function showTabs() {
  if (!Object.hasOwn(TABS, state.tab)) state.tab = "comparison";
  const { height = "", isOfOne } = TABS[state.tab];
  const bar = JSON.stringify([
    state.tab,
    state.chosen,
    state.formulations.map((each) => each.name),
  ]);
  if (bar !== shownBar) {
    const tab = ([key, { title }]) =>
      button(title, () => choose({ tab: key }), {
        role: "tab",
        "aria-selected": key === state.tab,
      });
    const one = ({ name }, place) =>
      button([badge(place), name], () => choose({ chosen: place }), {
        "aria-pressed": place === state.chosen,
      });
    refill($("tabs"), Object.entries(TABS).map(tab));
    refill($("chosen"), isOfOne && state.formulations.map(one));
    $("dock").style.setProperty("--height", height);
  }
  if (bar !== shownBar || !now.moving) showPanel();
  shownBar = bar;
}

/** While something is dragged, the table is written only this often, in milliseconds. */
const READABLE = 200;
let writing = null;

on("found", () => {
  if (!["comparison", "away"].includes(state.tab)) return;
  if (!now.moving) return showPanel();
  writing ??= setTimeout(() => {
    writing = null;
    showPanel();
  }, READABLE);
});

$("tabs").addEventListener("keydown", ({ key, target }) => {
  const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
  next?.focus();
  next?.click();
});
