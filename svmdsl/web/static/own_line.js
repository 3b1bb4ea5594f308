// Drawing the user's own line, with its margin and the rows that it breaks.

import { svg } from "./dom.js";
import { HALO, OWN, path, polyline } from "./shapes.js";
import { state } from "./state.js";

/** The two ends of the user's line, and the point by which its margin is dragged. */
export function handles({ ends: [a, b], width } = state.line) {
  const length = Math.hypot(b[0] - a[0], b[1] - a[1]);
  const normal = [(a[1] - b[1]) / length, (b[0] - a[0]) / length];
  return { normal, places: [a, b, normal.map((each, k) => (a[k] + b[k]) / 2 + width * each)] };
}

export function ownLine(picture, verdict) {
  const {
    normal,
    places: [a, b, side],
  } = handles();
  const far =
    (2 *
      Math.hypot(...a.map((_, k) => Math.max(...picture.box.map((c) => Math.abs(c[k] - a[k])))))) /
    Math.hypot(b[0] - a[0], b[1] - a[1]);
  const line = (side) =>
    [-far, far].map((t) =>
      a.map((each, k) => each + t * (b[k] - each) + side * state.line.width * normal[k]),
    );
  const [pen, r] = [picture.em / 13, 1.7 * picture.radius];
  const [sideX, sideY] = picture.toPixels(side);
  const crosses = (verdict?.rows ?? []).flatMap((number) => {
    const [x, y] = picture.shown.places[number - 1] ?? [];
    return x === undefined
      ? []
      : [
          polyline([
            [x - r, y - r],
            [x + r, y + r],
          ]),
          polyline([
            [x - r, y + r],
            [x + r, y - r],
          ]),
        ];
  });
  return [
    path("own-margin", picture.curves([line(-1), line(1)]), {
      stroke: OWN,
      "stroke-width": 1.2 * pen,
      "stroke-dasharray": `${2 * pen} ${3 * pen}`,
    }),
    path("own", picture.curves([line(0)]), { stroke: OWN, "stroke-width": 2.6 * pen }),
    path("broken", crosses, {
      stroke: OWN,
      "stroke-width": 1.8 * pen,
      "stroke-linecap": "round",
    }),
    svg(
      "text",
      {
        ...HALO,
        x: sideX + 0.55 * picture.em,
        y: sideY + 0.3 * picture.em,
        fill: OWN,
        "font-weight": "bold",
      },
      "+1",
    ),
  ];
}
