// The words and numbers in a picture.

import { rounded, svg } from "./dom.js";
import * as points from "./points.js";
import { BLACK, colour, FEW_POINTS, HALO, mark, multiples, path } from "./shapes.js";
import { MOST_CLASSES } from "./state.js";

/** A pale ground for some words, so that no line runs through them. */
function plate([x, y], half, em) {
  const size = { x: x - half, y: y - 0.55 * em, width: 2 * half, height: 1.1 * em, rx: 0.25 * em };
  return svg("rect", { ...size, fill: "white", "fill-opacity": 0.8 });
}

export function ticks(picture) {
  const [[low, high], [left, top], { em }] = [picture.box, picture.corner, picture];
  return [0, 1].map((k) => {
    const step = points.roundStep(((high[k] - low[k]) * (k ? 2.2 : 3) * em) / picture.size[k]);
    return multiples(low[k], high[k], step).map((value) => {
      const at = picture.toPixels([value, value])[k];
      const place = k
        ? { x: left - 0.4 * em, y: top + at + 0.3 * em, "text-anchor": "end" }
        : { x: left + at, y: top + picture.size[1] + 1.15 * em, "text-anchor": "middle" };
      const words = String(value).length > 6 ? rounded(value, 3).toExponential() : String(value);
      const size = 0.85 * em * Math.min(1, 4.2 / words.length);
      return (
        at > em / 2 &&
        at < picture.size[k] - em / 2 &&
        svg("text", { ...place, "font-size": size }, words.replace("-", "−"))
      );
    });
  });
}

export function names(picture, [across, up]) {
  const [[width, height], gap] = [picture.size, 0.45 * picture.em];
  const look = { ...HALO, "font-size": 0.85 * picture.em };
  return [
    svg("text", { ...look, x: width - gap, y: height - gap, "text-anchor": "end" }, across),
    svg("text", { ...look, x: gap, y: gap + 0.75 * picture.em }, up),
  ];
}

/**
 * Give each of few points its row's number and any multiplier, at the corner that has most room.
 */
export function labels(picture, notes = []) {
  const { places, numbers } = picture.shown;
  if (places.length > FEW_POINTS) return null;
  const [taken, gap] = [places.map((place) => [place, picture.radius]), 2.1 * picture.radius];
  return places.map(([x, y], row) => {
    const words =
      notes[row] && notes.length === places.length
        ? `${numbers[row]} (${notes[row]})`
        : String(numbers[row]);
    const half = 0.25 * picture.em * words.length;
    const corners = [
      [1, -1],
      [-1, -1],
      [1, 1],
      [-1, 1],
    ].map(([across, up]) => [x + across * (gap + half), y + up * (gap + 0.25 * picture.em)]);
    const room = ([cx, cy]) => {
      const clear = taken.map(([[ox, oy], reach]) =>
        Math.max(Math.abs(cx - ox) - half - reach, Math.abs(cy - oy) - picture.em),
      );
      return Math.min(
        0,
        cx - half,
        picture.size[0] - cx - half,
        cy - picture.em,
        picture.size[1] - cy - picture.em,
        ...clear,
      );
    };
    const best = corners.reduce((a, b) => (room(b) > room(a) ? b : a));
    taken.push([best, half]);
    const place = { x: best[0], y: best[1] + 0.32 * picture.em, "text-anchor": "middle" };
    const look = { class: "label", fill: BLACK, "font-size": 0.92 * picture.em };
    return [
      plate(best, half + 0.1 * picture.em, picture.em),
      svg("text", { ...place, ...look }, words),
    ];
  });
}

/**
 * Name the classes, down the right edge. The bar at the top does so for points that can be dragged.
 */
export function legend(picture, fit) {
  if (!(fit?.classes?.length > 1)) return null;
  const [right, size] = [picture.size[0] - 0.9 * picture.em, 0.85 * picture.em];
  return fit.classes.slice(0, MOST_CLASSES).map((name, k) => {
    const [group, y] = [picture.group(fit, k), (2.3 + 1.05 * k) * picture.em];
    return [
      svg(
        "text",
        {
          ...HALO,
          class: "legend",
          x: right - 0.6 * picture.em,
          y: y + 0.35 * size,
          "text-anchor": "end",
          "font-size": size,
        },
        name,
      ),
      path("key", [mark(group, [right, y], 0.3 * picture.em)], { ...HALO, fill: colour(group) }),
    ];
  });
}

/** Write the boundary's equation in the top right corner. */
export function equation({ size, em }, words) {
  if (!words) return null;
  const letters = Math.min(em, (1.5 * size[0]) / words.length);
  const half = 0.25 * letters * (words.length + 1);
  const [x, y] = [size[0] - 0.3 * em - half, 0.9 * em];
  const look = { class: "equation", fill: BLACK, "font-size": letters, "text-anchor": "middle" };
  return [
    plate([x, y], half, 1.15 * em),
    svg("text", { ...look, x, y: y + 0.35 * letters }, words),
  ];
}
