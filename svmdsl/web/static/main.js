// Starting the page, and showing the state again whenever it changes.

import { Card, cards, inOrder } from "./card.js";
import { ask, connect } from "./connection.js";
import { $, clamp, fill, html } from "./dom.js";
import { check, fit, judgeLine } from "./fitting.js";
import { keep, moveTo, open } from "./opening.js";
import { isRead, upload } from "./points.js";
import { now, on, state, step } from "./state.js";
import { showTabs } from "./tabs.js";
import { listenToToolbar, showToolbar } from "./toolbar.js";

const SAVE_AFTER = 250;
let saving;

function arrangeCards() {
  const ids = state.formulations.map(({ id }) => id);
  if (String(ids) === String([...cards.keys()])) return;
  const arranged = ids.map((id) => cards.get(id) ?? new Card(id));
  for (const card of cards.values()) if (!arranged.includes(card)) card.observer.disconnect();
  cards.clear();
  for (const card of arranged) cards.set(card.id, card);
  fill(
    $("cards"),
    arranged.map((card) => card.element),
  );
  $("cards").dataset.count = ids.length;
  for (const card of arranged) card.picture.measure();
}

function show() {
  state.chosen = clamp(state.chosen, 0, state.formulations.length - 1);
  document.body.classList.toggle("present", state.present);
  arrangeCards();
  // The server is asked first, so that it works while the page is drawn.
  if (isRead()) fit();
  check();
  judgeLine();
  for (const card of inOrder()) card.show();
  showToolbar();
  showTabs();
  clearTimeout(saving);
  saving = setTimeout(keep, SAVE_AFTER);
}

function listenToSplitter() {
  const [splitter, dock] = [$("splitter"), $("dock")];
  const resize = (height) => (dock.style.height = `${clamp(height, 40, innerHeight - 260)}px`);
  splitter.onpointerdown = (event) => splitter.setPointerCapture(event.pointerId);
  splitter.onpointermove = (event) =>
    splitter.hasPointerCapture(event.pointerId) && resize(innerHeight - event.clientY - 12);
  splitter.onkeydown = ({ key }) => {
    const growth = { ArrowUp: 40, ArrowDown: -40 }[key];
    if (growth) resize(dock.offsetHeight + growth);
  };
  splitter.ondblclick = () => (dock.style.height = "");
}

function listenToWindow() {
  addEventListener("pagehide", keep);
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, input:not([type=range])");
    const way = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
    if (isTyping || !way || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    step(way);
  });
  addEventListener(
    "dragover",
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    upload(event.dataTransfer.files[0]);
  });
}

async function start(opening, catalog) {
  if (catalog.error) return fill($("cards"), html("p", { class: "starting" }, catalog.error));
  now.catalog = catalog;
  await open(opening);
  listenToToolbar();
  listenToSplitter();
  listenToWindow();
  on("change", show);
  on("lit", () => inOrder().forEach((card) => card.picture.drawLit()));
  show();
  document.body.classList.add("started");
}

$("offline").onsubmit = (event) => {
  event.preventDefault();
  moveTo($("address").value.trim());
};
fill($("cards"), html("p", { class: "starting" }, "Loading the solvers…"));
let isAsked = false;
connect((opening) => {
  if (!isAsked) ask("catalog", {}, (catalog) => start(opening, catalog));
  isAsked = true;
});
