// What the mouse and the keyboard do in a picture.

import { $, clamp, rounded } from "./dom.js";
import { handles } from "./own_line.js";
import * as points from "./points.js";
import { change, endGesture, light, now, state } from "./state.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 0.8, "=": 0.8, "-": 1.25 };

/**
 * Move one of the handles of the user's line. The line keeps some length, and its margin some
 * width.
 */
function moveHandle(k, place) {
  const { ends, width } = state.line;
  const across = handles().normal.reduce(
    (sum, each, axis) => sum + each * (place[axis] - ends[0][axis]),
    0,
  );
  const line =
    k < 2
      ? { ends: ends.with(k, place), width }
      : { ends: across < 0 ? ends.toReversed() : ends, width: Math.abs(across) };
  if (line.width > 0 && String(line.ends[0]) !== String(line.ends[1]))
    change(() => (state.line = line), "line");
}

export function listen(picture) {
  const { element } = picture;
  /** While something is held, the function that takes it to the pointer's pixel. */
  let drag = null;

  function pixelOf(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left - picture.corner[0], event.clientY - top - picture.corner[1]];
  }

  /**
   * Keep a place in view, and put it on the grid, or else give it only the digits that can be seen.
   */
  function tidy(place) {
    const { box, size, steps } = picture;
    return place.map((value, k) => {
      const step = state.snap
        ? steps[k]
        : 10 ** Math.floor(Math.log10((box[1][k] - box[0][k]) / size[k]));
      return rounded(
        step *
          clamp(
            Math.round(value / step),
            Math.ceil(box[0][k] / step),
            Math.floor(box[1][k] / step),
          ),
        13,
      );
    });
  }

  const placeOf = (pixel) => tidy(picture.fromPixels(pixel));

  /**
   * The index of the point under a pixel, or -1. Of points on top of each other, it is the last.
   */
  function pointAt([x, y]) {
    let [found, least] = [-1, Math.max(2 * picture.radius, 0.7 * picture.em)];
    picture.shown.places.forEach((place, k) => {
      const distance = Math.hypot(place[0] - x, place[1] - y);
      if (distance <= least) [found, least] = [k, distance];
    });
    return found;
  }

  function isOnLine([x, y]) {
    if (!state.line) return false;
    const [[ax, ay], [bx, by]] = state.line.ends.map((end) => picture.toPixels(end));
    return (
      Math.abs((bx - ax) * (y - ay) - (by - ay) * (x - ax)) <
      0.5 * picture.em * Math.hypot(bx - ax, by - ay)
    );
  }

  function lineDrag(start) {
    const [{ ends, width }, from] = [state.line, placeOf(start)];
    return (pixel) => {
      const moved = ends.map((end) =>
        end.map((each, k) => rounded(each + placeOf(pixel)[k] - from[k], 13)),
      );
      change(() => (state.line = { ends: moved, width }), "line");
    };
  }

  function pointDrag(index, start) {
    light(index + 1);
    let hasLeft = false;
    return (pixel) => {
      // A click must not move it.
      hasLeft ||= Math.hypot(pixel[0] - start[0], pixel[1] - start[1]) > 2;
      if (!hasLeft || index >= state.data.rows.length) return;
      now.moving = "points";
      points.move(index, placeOf(pixel), "drag");
    };
  }

  element.addEventListener("pointerdown", (event) => {
    if (!picture.isDraggable || event.button === 1) return;
    const [pixel, handle] = [pixelOf(event), picture.handles.indexOf(event.target)];
    const index = pointAt(pixel);
    const tool = event.button === 2 ? "erase" : event.shiftKey ? "relabel" : now.tool;
    const isInside = pixel.every((each, k) => each >= 0 && each <= picture.size[k]);
    endGesture();
    if (handle >= 0) drag = (to) => moveHandle(handle, placeOf(to));
    else if (index >= 0 && tool === "erase") points.remove(index);
    else if (index >= 0 && tool === "relabel") points.relabel(index);
    else if (index >= 0) drag = pointDrag(index, pixel);
    else if (isOnLine(pixel)) drag = lineDrag(pixel);
    else if (isInside && Number.isInteger(tool))
      drag = pointDrag(points.add(placeOf(pixel), "drag"), pixel);
    if (drag) element.setPointerCapture(event.pointerId);
  });

  element.addEventListener("pointermove", (event) => {
    const pixel = pixelOf(event);
    if (drag) return drag(pixel);
    const index = pointAt(pixel);
    element.classList.toggle("over", picture.isDraggable && (index >= 0 || isOnLine(pixel)));
    light(picture.shown.numbers[index] ?? null);
  });

  element.addEventListener("lostpointercapture", () => {
    drag = null;
    endGesture();
  });
  element.addEventListener("pointerleave", () => light(null));
  element.addEventListener("contextmenu", (event) => picture.isDraggable && event.preventDefault());
  element.addEventListener("wheel", (event) => {
    if (!picture.isDraggable || !event.ctrlKey) return;
    event.preventDefault();
    points.zoom(Math.exp(clamp(event.deltaY, -30, 30) / 200), picture.fromPixels(pixelOf(event)));
  });

  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (press(event) === false) return;
    event.preventDefault();
    const row = picture.isDraggable ? state.data.rows[now.lit - 1] : [];
    if (now.lit) $("spoken").textContent = `Row ${now.lit}: ${row?.join(", ")}`;
  });
  element.addEventListener("keyup", () => now.moving === "points" && !drag && endGesture());
  element.addEventListener("focusout", () => now.moving === "points" && !drag && endGesture());

  /** Do what a key means, or give false if it means nothing here. */
  function press({ key, shiftKey, target }) {
    const { numbers } = picture.shown;
    const [index, letter, handle] = [
      numbers.indexOf(now.lit),
      key.toLowerCase(),
      picture.handles.indexOf(target),
    ];
    if (letter === "n") return light(numbers[(index + 1) % numbers.length] ?? null);
    if (letter === "p") return light(numbers.at(Math.max(index, 0) - 1) ?? null);
    if (!picture.isDraggable) return false;
    const middle = picture.size.map((each) => each / 2);
    const stride = (shiftKey ? 5 : 1) / (state.snap ? 1 : 5);
    const nudged = (place) =>
      tidy([0, 1].map((k) => place[k] + ARROWS[key][k] * picture.steps[k] * stride));
    if (key in ZOOMS) return points.zoom(ZOOMS[key], picture.fromPixels(middle));
    if (letter === "a") return light(points.add(placeOf(middle)) + 1);
    if (key in ARROWS && handle >= 0) return moveHandle(handle, nudged(handles().places[handle]));
    if (index < 0) return key in ARROWS && light(numbers[0] ?? null);
    if (letter === "r") return points.relabel(index);
    if (key === "Delete" || key === "Backspace") return points.remove(index);
    if (!(key in ARROWS)) return false;
    now.moving = "points";
    return points.move(index, nudged(state.data.rows[index]), "arrows");
  }
}
