// Making elements. Text is only ever added as text, so nothing that a user wrote can be markup.

export const $ = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  fill(element, children);
  return element;
}

/** Replace an element's children. Lists are flattened, and what is false or empty is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** Do as `fill` does, but change only what differs, so that the browser repaints little. The
 * children must have no listeners. */
export function patch(element, ...children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
  wanted.forEach((each, k) => {
    const [old, fresh] = [element.childNodes[k], each instanceof Node ? each : new Text(each)];
    if (!old) element.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old.nodeName !== fresh.nodeName || old instanceof Text) old.replaceWith(fresh);
    else {
      for (const name of old.getAttributeNames())
        if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes)
        if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, [...fresh.childNodes]);
    }
  });
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Build the tree of MathML that the server sends. */
export function mathml([tag, attributes, text, ...children]) {
  const element = document.createElementNS("http://www.w3.org/1998/Math/MathML", tag);
  return filled(element, attributes, [text, children.map(mathml)]);
}

export const option = (value, text = value, title) => html("option", { value, title }, text);

/** The letter by which a formulation is known in its card, its rows and the tabs. */
export const badge = (place) => html("span", { class: `badge accent-${place}` }, "ABCD"[place]);

export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let fading;

/** Show a message for a while, with a button if there is an `action`. */
export function toast(text, action, onclick) {
  const hide = () => fill($("toast"));
  const act = () => {
    hide();
    onclick();
  };
  fill($("toast"), html("span", {}, text), action && html("button", { onclick: act }, action));
  clearTimeout(fading);
  fading = setTimeout(hide, 3000 + 70 * text.length);
}

export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}.`);
  } catch {
    prompt(`Copy ${what}:`, text);
  }
}

export const rounded = (value, digits = 4) => Number(value.toPrecision(digits));
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
