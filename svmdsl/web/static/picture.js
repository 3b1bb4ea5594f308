// Drawing a fit as SVG. Every style is an attribute, so that the drawing can be saved as it is.

import { patch, svg } from "./dom.js";
import { handles, ownLine } from "./own_line.js";
import * as points from "./points.js";
import {
  BLACK,
  colour,
  FAINT,
  FEW_POINTS,
  GREY,
  HALO,
  mark,
  multiples,
  OWN,
  path,
  pixel,
  polyline,
  star,
} from "./shapes.js";
import { isDraggable, now, state } from "./state.js";
import { equation, labels, legend, names, ticks } from "./words.js";

export class Picture {
  constructor() {
    const [grid, fit, still, top, scale] = ["", "", "layer", "", ""].map((name) =>
      svg("g", { class: name }),
    );
    this.parts = { grid, fit, still, top, ticks: scale };
    this.sources = {};
    this.plot = svg("svg", { class: "plot" }, grid, fit, still, top);
    this.drawing = svg("g", {}, scale, this.plot);
    this.lit = svg("g", { class: "lit" });
    this.handles = ["One end of my line", "The other end of my line", "My line's band"].map(
      (name) =>
        svg("circle", {
          class: "handle",
          tabindex: 0,
          role: "button",
          "aria-label": name,
          fill: "white",
          stroke: OWN,
        }),
    );
    const about = {
      role: "application",
      "aria-label": "Picture. N chooses a point, and the arrows move it.",
    };
    const look = { "font-family": "Helvetica, Arial, 'Liberation Sans', sans-serif", fill: GREY };
    this.element = svg(
      "svg",
      { ...about, ...look, tabindex: 0 },
      this.drawing,
      this.lit,
      this.handles,
    );
    this.shown = { places: [], numbers: [] };
  }

  /** Take the size that the layout gives. The plot is inside it, with room for the ticks. */
  measure() {
    const { width, height } = this.element.getBoundingClientRect();
    this.em = parseFloat(getComputedStyle(this.element).fontSize);
    this.corner = [Math.round(2.5 * this.em), 1];
    this.size = [width - this.corner[0] - 1, height - 1.6 * this.em].map((each) =>
      Math.max(20, Math.floor(each)),
    );
  }

  toPixels([x, y]) {
    const [[low, high], [width, height]] = [this.box, this.size];
    return [
      ((x - low[0]) / (high[0] - low[0])) * width,
      ((high[1] - y) / (high[1] - low[1])) * height,
    ];
  }

  fromPixels([x, y]) {
    const [[low, high], [width, height]] = [this.box, this.size];
    return [low[0] + (x / width) * (high[0] - low[0]), high[1] - (y / height) * (high[1] - low[1])];
  }

  /** The steps of the grid, to which points snap. */
  get steps() {
    return this.size.map((pixels, k) =>
      points.roundStep(((this.box[1][k] - this.box[0][k]) * 1.5 * this.em) / pixels),
    );
  }

  /**
   * Draw the server's description of a fit, if there is one, with the `previous` boundary and the
   * verdict on the user's `own` line. A fit that `isOld` is for another text or other points.
   */
  draw(fit, { isOld, previous, own }) {
    this.isDraggable = isDraggable() && (!fit?.box || fit.inFrame);
    this.box = this.isDraggable ? points.box(this.size) : fit?.box;
    this.element.classList.toggle("draggable", this.isDraggable);
    this.element.setAttribute("font-size", this.em);
    this.shown = this.rows(fit, isOld);
    const hasLine = this.isDraggable && state.line !== null;
    this.placeHandles(hasLine);
    this.drawing.setAttribute("display", this.box ? "inline" : "none");
    if (!this.box) return;

    const [width, height] = this.size;
    const share = Math.min(1.2, Math.max(0.4, (40 / this.shown.places.length) ** 0.25));
    this.radius = pixel(share * (0.2 * this.em + Math.min(width, height) / 140));
    const frame = String([
      this.box,
      this.size,
      this.em,
      this.radius,
      this.isDraggable,
      state.snap,
      state.data.classes,
    ]);
    this.update("ticks", [frame], () => {
      const place = {
        x: this.corner[0],
        y: this.corner[1],
        width,
        height,
        "data-box": this.box.flat().join(" "),
      };
      for (const [name, value] of Object.entries(place)) this.plot.setAttribute(name, value);
      return ticks(this);
    });
    this.update("grid", [frame], () => this.grid());
    this.update("fit", [frame, fit, isOld, previous], () =>
      svg(
        "g",
        { class: isOld ? "fit old" : "fit", opacity: isOld ? 0.3 : 1 },
        fit?.box && this.fit(fit, isOld, previous),
      ),
    );
    // The points are slow to paint, so all but one that is held stay as they are during a drag.
    const held = now.moving === "points" ? now.lit - 1 : -1;
    const axes = this.isDraggable ? state.data.headings : fit.labels;
    const still = this.shown.places.map((place, row) => (row === held ? "" : place.map(pixel)));
    this.update("still", [frame, String([still, this.shown.groups, axes])], () => [
      this.marks((row) => row !== held),
      names(this, axes),
      svg("rect", {
        x: 0.5,
        y: 0.5,
        width: width - 1,
        height: height - 1,
        fill: "none",
        stroke: FAINT,
      }),
    ]);
    patch(
      this.parts.top,
      this.marks((row) => row === held),
      labels(this, isOld ? [] : fit?.notes),
      fit?.common && !isOld && this.commonPoint(fit),
      hasLine && ownLine(this, own),
      this.isDraggable && !this.shown.isByFit
        ? !isOld && equation(this, fit?.equation)
        : legend(this, fit),
    );
    this.drawLit();
  }

  /** Draw a part again, if any of the things that it is drawn from has changed. */
  update(part, sources, draw) {
    if (this.sources[part]?.every((each, k) => each === sources[k])) return;
    this.sources[part] = sources;
    patch(this.parts[part], draw());
  }

  /** The place of a class among the colours, which is the same in every picture. */
  group(fit, k) {
    const name = fit.classes[k];
    const place = state.data.classes.findIndex(
      (each) => name === String(each) || name === `class ${each}`,
    );
    return name === "no label" ? -1 : place >= 0 && this.isDraggable ? place : k;
  }

  /** Place the rows. Those that can be dragged are drawn from the state, so they never lag. */
  rows(fit, isOld) {
    const groups = fit?.groups?.map((k) => this.group(fit, k)) ?? [];
    if (!this.isDraggable)
      return {
        places: fit?.points?.map((p) => this.toPixels(p)) ?? [],
        groups,
        numbers: fit?.numbers ?? [],
      };
    const { rows, classes } = state.data;
    const isByFit = fit?.classes?.includes("outlier") && !isOld && groups.length === rows.length;
    return {
      isByFit,
      places: rows.map((row) => this.toPixels(row)),
      groups: isByFit ? groups : rows.map((row) => (row.length > 2 ? classes.indexOf(row[2]) : 0)),
      numbers: rows.map((_, k) => k + 1),
    };
  }

  grid() {
    if (!this.isDraggable) return null;
    const [[low, high], steps] = [this.box, this.steps];
    const lines = [
      ...multiples(low[0], high[0], steps[0]).map((x) => [
        [x, low[1]],
        [x, high[1]],
      ]),
      ...multiples(low[1], high[1], steps[1]).map((y) => [
        [low[0], y],
        [high[0], y],
      ]),
    ];
    return path("grid", this.curves(lines), {
      stroke: state.snap ? "#d5d9de" : "#f0f2f4",
      "shape-rendering": "crispEdges",
    });
  }

  curves(lines = [], end = "") {
    return lines.map((line) => polyline(line.map((place) => this.toPixels(place))) + end);
  }

  fit(fit, isOld, previous) {
    const [pen, tint] = [this.em / 13, (k) => (isOld ? GREY : colour(this.group(fit, k)))];
    const places = fit.points.map((place) => this.toPixels(place));
    const slacks = (k) =>
      (fit.slacks ?? []).flatMap((end, row) =>
        end[0] === null || fit.groups[row] !== k ? [] : polyline([places[row], this.toPixels(end)]),
      );
    const largest = Math.max(0, ...(fit.multipliers ?? []).map(Math.abs));
    const faintness = Math.min(1, (15 / fit.marked.filter(Boolean).length) ** 0.45);
    const size = (row) =>
      1.5 + faintness * (largest ? Math.sqrt(Math.abs(fit.multipliers[row]) / largest) : 0.5);
    const rings = places.map(
      ([x, y], row) =>
        fit.marked[row] &&
        svg("circle", { cx: pixel(x), cy: pixel(y), r: pixel(this.radius * size(row)) }),
    );
    return [
      fit.regions?.map((rings, k) =>
        path("region", this.curves(rings, "Z"), {
          fill: tint(k),
          "fill-opacity": 0.11,
          "fill-rule": "evenodd",
          "shape-rendering": "crispEdges",
        }),
      ),
      fit.hulls?.map((hull, k) =>
        path("hull", this.curves([hull], "Z"), {
          fill: tint(k),
          "fill-opacity": 0.14,
          stroke: tint(k),
          "stroke-width": 1.4 * pen,
        }),
      ),
      fit.inFrame &&
        path("previous", this.curves(previous), {
          stroke: BLACK,
          "stroke-opacity": 0.2,
          "stroke-width": 2.2 * pen,
        }),
      fit.classes.map((_, k) =>
        path("slack", slacks(k), {
          stroke: tint(k),
          "stroke-opacity": 0.9 * faintness,
          "stroke-width": 1.3 * pen,
        }),
      ),
      path("margin", this.curves(fit.margins), {
        stroke: BLACK,
        "stroke-width": 1.1 * pen,
        "stroke-dasharray": `${6 * pen} ${4 * pen}`,
      }),
      path("boundary", this.curves(fit.boundary), {
        stroke: BLACK,
        "stroke-width": 2.2 * pen,
        "stroke-linejoin": "round",
      }),
      path("nearest", this.curves(fit.nearest), { stroke: BLACK, "stroke-width": 1.4 * pen }),
      rings.some(Boolean) &&
        svg(
          "g",
          {
            class: "support",
            fill: "none",
            stroke: BLACK,
            "stroke-width": 1.2 * pen,
            "stroke-opacity": faintness,
          },
          rings,
        ),
    ];
  }

  /** Draw the points whose indices pass a test. */
  marks(isWanted) {
    const { places, groups } = this.shown;
    const ofGroup = (group) =>
      places.flatMap((place, row) =>
        groups[row] === group && isWanted(row) ? mark(group, place, this.radius) : [],
      );
    const look = { stroke: "white", "stroke-width": this.radius / 3, "paint-order": "stroke" };
    return [...new Set(groups)].map((group) =>
      path("points", ofGroup(group), { ...look, fill: colour(group) }),
    );
  }

  commonPoint(fit) {
    const radii = Array.from({ length: 10 }, (_, k) => (k % 2 ? 0.33 : 0.8) * this.em);
    return path("common", [star(this.toPixels(fit.common), radii, 0)], {
      fill: BLACK,
      stroke: "white",
    });
  }

  placeHandles(hasLine) {
    this.handles.forEach((handle, k) => {
      handle.setAttribute("display", hasLine ? "inline" : "none");
      if (!hasLine) return;
      const [x, y] = this.toPixels(handles().places[k]);
      const look = {
        cx: x + this.corner[0],
        cy: y + this.corner[1],
        r: (k < 2 ? 0.45 : 0.32) * this.em,
        "stroke-width": this.em / 5,
      };
      for (const [name, value] of Object.entries(look)) handle.setAttribute(name, value);
    });
  }

  drawLit() {
    const place = this.shown.places[this.shown.numbers.indexOf(now.lit)];
    if (!place) return patch(this.lit);
    const [cx, cy] = place.map((each, k) => each + this.corner[k]);
    const r = 2.4 * this.radius + 2;
    patch(
      this.lit,
      svg("circle", { cx, cy, r, fill: "none", stroke: "#f0e442", "stroke-width": this.em / 2.2 }),
      svg("circle", { cx, cy, r, fill: "none", stroke: BLACK, "stroke-width": this.em / 8 }),
      this.shown.places.length > FEW_POINTS &&
        !now.moving &&
        svg(
          "text",
          {
            ...HALO,
            x: cx,
            y: cy < r + 1.5 * this.em ? cy + r + this.em : cy - r - 0.5 * this.em,
            "text-anchor": "middle",
            fill: BLACK,
            "font-weight": 600,
          },
          `row ${now.lit}`,
        ),
    );
  }

  /** Write the picture as an SVG file, under a title and a line of figures. */
  asFile(title, summary, fit) {
    const { em, corner, size } = this;
    const [width, height] = [corner[0] + size[0] + em, size[1] + 5.2 * em];
    const key =
      !this.drawing.querySelector(".legend") &&
      svg("g", { transform: `translate(${corner[0]} 0)` }, legend(this, fit));
    const look = {
      "font-family": this.element.getAttribute("font-family"),
      "font-size": em,
      fill: GREY,
    };
    const file = svg(
      "svg",
      { ...look, width, height, viewBox: `0 0 ${width} ${height}` },
      svg("rect", { width, height, fill: "white" }),
      svg("text", { x: corner[0], y: 1.4 * em, fill: BLACK, "font-weight": "bold" }, title),
      svg("text", { x: corner[0], y: 2.7 * em, "font-size": 0.8 * em }, summary),
      svg("g", { transform: `translate(0 ${3.3 * em})` }, this.drawing.cloneNode(true), key),
    );
    // XML cannot hold control characters, which a column's name may have.
    return new XMLSerializer().serializeToString(file).replace(/[\x00-\x1f]/g, " ");
  }
}
