// A parameter's slider, with a box in which to type its value.

import { html, rounded } from "./dom.js";
import { isFraction } from "./state.js";

const DECADES = 3;

function numberIn(value) {
  const [top, bottom = 1] = String(value).split("/");
  return top / bottom;
}

/** Choose the slider's ends and step, and the maps between its position and the value. */
function scale({ lower, upper, open, integer, members }, usual) {
  if (members) {
    return {
      min: 0,
      max: members.length - 1,
      step: 1,
      value: (t) => members[t],
      place: (v) => members.indexOf(v),
    };
  }
  if (!integer && lower !== null && lower >= 0 && upper === null) {
    const middle = Math.round(Math.log10(usual - lower || 1));
    const value = (t) => rounded(lower + rounded(10 ** t, 2), 12);
    return {
      min: middle - DECADES,
      max: middle + DECADES,
      step: 0.05,
      value,
      place: (v) => Math.log10(v - lower),
    };
  }
  const reach = Math.max(5, 2 * Math.abs(usual));
  const [low, high] = [lower ?? Math.floor(usual - reach), upper ?? Math.ceil(usual + reach)];
  const step = integer ? 1 : 10 ** Math.floor(Math.log10((high - low) / 50));
  const [min, max] = [
    low + step * open[0] * (lower !== null),
    high - step * open[1] * (upper !== null),
  ];
  return { min, max, step, value: (t) => rounded(t, 12), place: (v) => v };
}

export class Slider {
  /**
   * `onValue` gets a number, a fraction as text, or null for the default, and whether the slider is
   * being moved.
   */
  constructor(param, onValue, onRelease) {
    this.param = param;
    const { name } = param;
    this.range = html("input", {
      type: "range",
      "aria-label": name,
      oninput: () => onValue(this.scale.value(this.range.valueAsNumber), true),
      onchange: onRelease,
      onpointerup: onRelease,
    });
    const typed = () => {
      this.isTyping = false;
      const words = this.box.value.replaceAll(" ", "");
      const isNumber = Number.isFinite(numberIn(words));
      this.box.setAttribute("aria-invalid", !isNumber);
      if (isNumber) onValue(isFraction(words) ? words : words ? numberIn(words) : null, false);
    };
    const about = {
      "aria-label": `Value of ${name}`,
      title: "A number or a fraction. Leave it empty for the default.",
    };
    this.box = html("input", {
      ...about,
      onchange: typed,
      oninput: () => (this.isTyping = true),
      onblur: () => (this.isTyping = false),
    });
    this.element = html(
      "div",
      { class: "slider" },
      html("span", { title: name }, name),
      this.range,
      this.box,
    );
  }

  /** Show the value that was set, or else the default. That may be known only after a fit. */
  show(set, fitted) {
    const value = set == null ? (this.param.default ?? fitted) : numberIn(set);
    this.range.disabled = value == null;
    if (value == null || this.isTyping || (value === this.value && this.box.value)) return;
    this.value = value;
    this.scale ??= scale(this.param, this.param.default ?? value);
    const { min, max, step, place } = this.scale;
    Object.assign(this.range, { min, max, step });
    if (this.scale.value(this.range.valueAsNumber) !== value)
      this.range.value = Math.max(min, place(value) || 0);
    this.range.setAttribute("aria-valuetext", rounded(value));
    this.box.value = isFraction(set) ? set : rounded(value, set == null ? 4 : 6);
    this.box.removeAttribute("aria-invalid");
  }
}
