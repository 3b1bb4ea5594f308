// A model's editor: a transparent text area over a coloured copy of its text. The colours and the
// mistakes come from the server, which counts places in characters, not in UTF-16 units.

import { fill, html } from "./dom.js";

/** Set what a message quotes in backticks as code. */
const withCode = (words) =>
  words.split(/`([^`]+)`/).map((part, k) => (k % 2 ? html("code", {}, part) : part));

export class Editor {
  constructor(onText, onLeave) {
    this.onText = onText;
    /** The text's characters, and the classes that each is drawn with. */
    this.characters = [];
    this.classes = [];
    this.copy = html("div", { class: "copy", "aria-hidden": true });
    this.area = html("textarea", {
      "aria-label": "The model's text",
      spellcheck: false,
      autocapitalize: "off",
      autocomplete: "off",
      oninput: () => onText(this.area.value),
      onkeydown: (event) => this.key(event),
      onblur: onLeave,
    });
    this.scroller = html(
      "div",
      { class: "editor", tabindex: -1 },
      html("div", { class: "sheet" }, this.copy, this.area),
    );
    this.mistakes = html("ul", { class: "mistakes", "aria-live": "polite" });
    // Until the user takes over, the editor keeps the mathematics in view at any size.
    const resizing = new ResizeObserver(() => this.showMathematics());
    resizing.observe(this.scroller);
    for (const name of ["focusin", "wheel", "pointerdown"]) {
      this.scroller.addEventListener(name, () => resizing.disconnect(), { passive: true });
    }
  }

  /** Show a text. What is unchanged at its start and its end keeps its colours meanwhile. */
  show(text) {
    if (text === this.text) return;
    const [old, fresh] = [this.characters, [...text]];
    const shorter = Math.min(old.length, fresh.length);
    let [start, end] = [0, 0];
    while (start < shorter && old[start] === fresh[start]) start++;
    while (end < shorter - start && old.at(-1 - end) === fresh.at(-1 - end)) end++;
    const added = Array(fresh.length - start - end).fill("");
    this.classes = this.classes.slice(0, start).concat(added, this.classes.slice(old.length - end));
    [this.text, this.characters] = [text, fresh];
    if (this.area.value !== text) this.area.value = text;
    this.paint();
  }

  /** Scroll so that the objective and the constraints are in view, rather than the comments. */
  showMathematics() {
    const first = [...this.copy.children].find((line) =>
      /^(m..imi[sz]e|subject)/.test(line.textContent),
    );
    const top = first?.offsetTop ?? 0;
    const lines = [...this.copy.children].map((line) => line.offsetTop);
    const wanted = Math.min(top, this.copy.offsetHeight - this.scroller.clientHeight);
    this.scroller.scrollTop = lines.findLast((each) => each <= wanted) ?? 0;
  }

  /** Show what the server found in the present text. */
  annotate({ tokens, diagnostics }) {
    this.classes.fill("");
    for (const [start, length, kind] of tokens)
      this.classes.fill(`t-${kind}`, start, start + length);
    for (const { start, end, severity } of diagnostics) {
      // A mistake at a line's end has no width, so the character before it is marked.
      const first = end > start && this.characters[start] !== "\n" ? start : start - 1;
      for (let k = Math.max(first, 0); k < Math.min(end, this.classes.length); k++)
        this.classes[k] += ` ${severity}`;
    }
    this.paint();
    fill(
      this.mistakes,
      diagnostics.map((each) => this.mistake(each)),
    );
  }

  mistake({ severity, message, help, line, start, end, mended }) {
    const select = () => {
      this.area.focus();
      this.area.setSelectionRange(
        ...[start, end].map((k) => this.characters.slice(0, k).join("").length),
      );
      this.copy.children[line - 1]?.scrollIntoView({ block: "nearest" });
    };
    return html(
      "li",
      { class: severity },
      html(
        "button",
        { class: "place", onclick: select },
        line ? `${severity}, line ${line}` : severity,
      ),
      withCode(` ${message} `),
      help && html("span", { class: "help" }, withCode(`— ${help} `)),
      mended && html("button", { class: "fix", onclick: () => this.onText(mended) }, "Fix"),
    );
  }

  paint() {
    const lines = [[]];
    this.characters.forEach((character, k) => {
      const last = lines.at(-1).at(-1);
      if (character === "\n") lines.push([]);
      else if (last?.kind === this.classes[k]) last.text += character;
      else lines.at(-1).push({ kind: this.classes[k], text: character });
    });
    const drawn = document.createDocumentFragment();
    for (const runs of lines)
      drawn.append(
        html(
          "div",
          {},
          runs.map((run) => html("span", { class: run.kind }, run.text)),
        ),
      );
    fill(this.copy, drawn);
  }

  /** Enter keeps a line's indent, and Ctrl+/ comments lines out or in. Tab leaves, as it should. */
  key(event) {
    const { value, selectionStart, selectionEnd } = this.area;
    const start = selectionStart && value.lastIndexOf("\n", selectionStart - 1) + 1;
    let typed;
    if (event.key === "Enter" && !event.isComposing) {
      const before = value.slice(start, selectionStart);
      typed = `\n${/^subject to\s*$/.test(before) ? "  " : before.match(/^ */)[0]}`;
    } else if (event.key === "/" && (event.ctrlKey || event.metaKey)) {
      const end = `${value}\n`.indexOf("\n", selectionEnd);
      const lines = value.slice(start, end);
      typed = lines.startsWith("#") ? lines.replace(/^# ?/gm, "") : lines.replace(/^/gm, "# ");
      this.area.setSelectionRange(start, end);
    } else return;
    event.preventDefault();
    document.execCommand("insertText", false, typed); // Only this keeps the text area's own undo.
  }
}
