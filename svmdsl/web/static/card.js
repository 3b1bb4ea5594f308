// One formulation's card: its picture, settings and editor.

import { Editor } from "./editor.js";
import { badge, fill, html, option, patch } from "./dom.js";
import { Picture } from "./picture.js";
import { listen } from "./pointing.js";
import { Slider } from "./slider.js";
import { change, emit, endGesture, freeName, now, state } from "./state.js";

/** The cards, by their formulations' ids. */
export const cards = new Map();
export const inOrder = () => state.formulations.map(({ id }) => cards.get(id));

export class Card {
  constructor(id) {
    this.id = id;
    /** The last reply to a fit, the last that had a picture, and the boundary before that. */
    this.reply = this.good = this.previous = undefined;
    this.sliders = [];
    this.picture = new Picture();
    listen(this.picture);
    this.editor = new Editor((text) => this.set({ text }, `text ${id}`), endGesture);

    const { models, purposes, kernels, solvers } = now.catalog;
    const about = (name) => models[name].split("\n")[0].replace("# ", "");
    const groups = Object.entries(purposes).map(([label, names]) =>
      html(
        "optgroup",
        { label },
        names.map((name) => option(name, name, about(name))),
      ),
    );
    const examples = html(
      "select",
      { class: "examples", "aria-label": "Examples" },
      option("", "Examples"),
      groups,
    );
    examples.onchange = () => {
      this.set({
        name: freeName(examples.value, this.others),
        text: models[examples.value],
        params: {},
      });
      examples.value = "";
      this.editor.showMathematics();
    };
    const choice = (key, names) =>
      html(
        "select",
        { "aria-label": key, onchange: ({ target }) => this.set({ [key]: target.value }) },
        names.map((name) => option(name, name === "linear" ? "none" : name)),
      );
    const rename = () =>
      this.set({ name: (this.name.value = freeName(this.name.value, this.others)) });
    const remove = () => change(() => (state.formulations = this.others));

    this.badge = html("span");
    this.name = html("input", {
      class: "name",
      "aria-label": "Name",
      spellcheck: false,
      onchange: rename,
    });
    this.close = html(
      "button",
      { class: "close", "aria-label": "Remove this formulation", onclick: remove },
      "×",
    );
    [this.kernel, this.solver] = [choice("kernel", kernels), choice("solver", solvers)];
    this.status = html("p", { class: "status" });
    this.message = html("p", { class: "message" });
    this.verdict = html("p", { class: "verdict" });
    this.params = html("div", { class: "params" });
    this.element = html(
      "article",
      { onfocusin: () => this.choose() },
      html("div", { class: "heading" }, this.badge, this.name, examples, this.close),
      html(
        "figure",
        {},
        this.status,
        html("div", { class: "picture" }, this.picture.element, this.message),
        this.verdict,
      ),
      html(
        "div",
        { class: "model" },
        html(
          "div",
          { class: "settings" },
          html("label", {}, "kernel", this.kernel),
          html("label", {}, "solver", this.solver),
        ),
        this.params,
        this.editor.scroller,
        this.editor.mistakes,
      ),
    );
    this.observer = new ResizeObserver(() => {
      this.picture.measure();
      emit("change");
    });
    this.observer.observe(this.picture.element);
  }

  get place() {
    return state.formulations.findIndex(({ id }) => id === this.id);
  }

  get formulation() {
    return state.formulations[this.place];
  }

  get others() {
    return state.formulations.filter(({ id }) => id !== this.id);
  }

  /** The formulation as the server takes it. */
  get request() {
    const { id, ...rest } = this.formulation;
    return rest;
  }

  set(changes, gesture) {
    change(() => Object.assign(this.formulation, changes), gesture);
  }

  choose() {
    if (state.chosen === this.place) return;
    state.chosen = this.place;
    emit("change");
  }

  /** Show what the server found in the text. While that is broken, the sliders stay. */
  takeCheck(checked) {
    this.editor.annotate(checked);
    this.isBroken = !checked.params;
    const described = JSON.stringify(checked.params);
    if (checked.params && described !== JSON.stringify(this.sliders.map((each) => each.param))) {
      this.sliders = checked.params.map(
        (param) => new Slider(param, (...given) => this.setParam(param.name, ...given), endGesture),
      );
      fill(
        this.params,
        this.sliders.map((each) => each.element),
      );
    }
    this.show();
  }

  setParam(name, value, isMoving) {
    const { [name]: _, ...others } = this.formulation.params;
    now.moving = isMoving ? this.id : null;
    this.set(
      { params: value === null ? others : { ...others, [name]: value } },
      isMoving ? `slider ${this.id} ${name}` : null,
    );
  }

  /** Show a fit. `problem` says what was fitted, and `data` is the table that it was fitted to. */
  takeFit(reply, problem, isMoving, data) {
    if (data !== this.data) this.good = this.previous = undefined;
    if (reply.picture) {
      if (this.good && !this.good.isMoving && this.good.problem !== problem)
        this.previous = this.good.picture.boundary;
      this.good = { ...reply, problem, isMoving };
    }
    Object.assign(this, { reply, data, problem });
    this.show();
  }

  show() {
    const { formulation, place, reply, good, picture } = this;
    this.element.className = `card accent-${place}${this.isSlow ? " slow" : ""}`;
    this.element.setAttribute("aria-label", `Formulation ${formulation.name}`);
    this.element.setAttribute("aria-busy", this.wanted !== this.problem);
    patch(this.badge, badge(place));
    if (document.activeElement !== this.name && this.name.value !== formulation.name)
      this.name.value = formulation.name;
    this.close.disabled = state.formulations.length === 1;
    for (const key of ["kernel", "solver"])
      if (this[key].value !== formulation[key]) this[key].value = formulation[key];
    this.editor.show(formulation.text);
    const own = (values, name) => (Object.hasOwn(values ?? {}, name) ? values[name] : null);
    for (const each of this.sliders)
      each.show(own(formulation.params, each.param.name), own(good?.params, each.param.name));

    const isOld = Boolean(reply?.error || (this.isSlow && this.wanted !== this.problem));
    const isEmpty = !state.data.sample && !state.data.rows.length;
    const fit = isEmpty ? undefined : good?.picture;
    const status = reply?.error ? "no fit" : (reply?.status ?? "solving");
    const summary = reply?.error ? fit && "the last one is shown in grey" : fit?.summary;
    const brief =
      state.formulations.length > 1 ? summary?.replace("support vector", "SV") : summary;
    patch(
      this.status,
      html("b", { class: status }, status),
      html("span", { title: summary }, brief),
    );
    patch(this.message, reply?.error ? !this.isBroken && reply.error : fit?.message);
    this.verdict.hidden = !state.line;
    patch(this.verdict, html("b", {}, "My line "), this.own?.text ?? this.own?.error);
    this.verdict.title = this.verdict.textContent;
    if (picture.size) picture.draw(fit, { isOld, previous: this.previous, own: this.own });
  }
}
