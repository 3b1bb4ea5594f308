// The colours and marks of a picture. They are those of svmdsl's other pictures: Okabe and Ito's
// colours, which colour-blind readers can tell apart, and a shape for each class as well.

import { rounded, svg } from "./dom.js";

export const [BLACK, GREY, FAINT, OWN] = ["#1a1a1a", "#595959", "#b3b3b3", "#a3307a"];
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555"];
/** Each class's mark, as its corners, its first corner's angle in turns, and its radius. */
const SHAPES = [
  [0, 0, 1],
  [3, 0, 1.35],
  [4, 1 / 8, 1.25],
  [4, 0, 1.25],
  [3, 1 / 2, 1.35],
  [5, 0, 1.15],
  [3, 1 / 4, 1.35],
  [6, 0, 1.1],
];
export const FEW_POINTS = 15;
export const HALO = {
  stroke: "white",
  "stroke-width": 3,
  "stroke-linejoin": "round",
  "paint-order": "stroke",
};

export const colour = (group) => (group < 0 ? GREY : COLOURS[group % COLOURS.length]);
export const pixel = (value) => Math.round(value * 10) / 10;
const circle = ([x, y], r) =>
  `M${pixel(x - r)} ${pixel(y)}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
export const polyline = (places) =>
  `M${places.map(([x, y]) => `${pixel(x)} ${pixel(y)}`).join("L")}`;

export function star([x, y], radii, start) {
  const corner = (radius, k) => {
    const angle = 2 * Math.PI * (start + k / radii.length);
    return [x + radius * Math.sin(angle), y - radius * Math.cos(angle)];
  };
  return `${polyline(radii.map(corner))}Z`;
}

/** The outline of a class's mark. A row with no label, whose group is -1, is a dot. */
export function mark(group, place, radius) {
  if (group < 0) return circle(place, radius / 2);
  const [corners, start, size] = SHAPES[group % SHAPES.length];
  return corners ? star(place, Array(corners).fill(size * radius), start) : circle(place, radius);
}

export function path(name, outlines, style) {
  return (
    outlines.length > 0 &&
    svg("path", { class: name, d: outlines.join(""), fill: "none", ...style })
  );
}

export function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(200, Math.floor(high / step) - first + 1) }, (_, k) =>
    rounded((first + k) * step, 12),
  );
}
