// Asking the server for all that follows from the state, and giving its replies to the cards.

import { cards, inOrder } from "./card.js";
import { askIfNew } from "./connection.js";
import { handles } from "./own_line.js";
import * as points from "./points.js";
import { emit, isDraggable, now, state } from "./state.js";

/** A fit that takes this many milliseconds goes last, and sits out a drag. */
const SLOW = 1000;

/** The last comparison, with the cards of its rows. */
export const found = { comparison: null };

const isLive = (card) => cards.get(card.id) === card;

export function check() {
  const asked = inOrder();
  const formulations = asked.map(({ request: { name, text, kernel } }) => ({ name, text, kernel }));
  const onReply = ({ checked }, isLatest) => {
    if (isLatest) checked?.forEach((each, k) => isLive(asked[k]) && asked[k].takeCheck(each));
  };
  askIfNew(
    "check",
    { formulations },
    onReply,
    JSON.stringify([formulations, asked.map((card) => card.id)]),
  );
}

let watch = null;
let overdue = null;

/** Note which card's fit is being waited for, in case it turns out to be slow. */
function expect(card) {
  clearTimeout(watch);
  const giveUp = () => {
    [overdue, watch, card.isSlow] = [card, null, true];
    if (isLive(card)) card.show();
  };
  watch = card ? setTimeout(giveUp, SLOW) : null;
}

export function fit() {
  const data = points.request();
  const [dataKey, table] = [JSON.stringify(data), state.data];
  const isMoving = (card) => now.moving === "points" || now.moving === card.id;
  for (const card of inOrder()) card.wanted = JSON.stringify(card.request) + dataKey;
  // A fit that had to be killed is not tried again until something about it changes.
  const willing = inOrder().filter(
    (card) => card.killed !== card.wanted && !(card.isSlow && now.moving),
  );
  const asked = willing.toSorted((a, b) => Boolean(a.isSlow) - Boolean(b.isSlow));
  const problems = asked.map((card) => card.wanted);
  const formulations = asked.map((card) => ({
    ...card.request,
    place: card.place,
    moving: isMoving(card),
  }));
  const size = inOrder()[0].picture.size;
  if (!size) return;
  const frame = isDraggable() ? { axes: table.headings.slice(0, 2), box: points.box(size) } : {};
  const everyCard = inOrder();
  let answered = 0;

  function give(k, reply) {
    if (isLive(asked[k]))
      asked[k].takeFit(reply, problems[k], formulations[k].moving, table.headings);
  }

  function onReply(reply) {
    if (reply.more) {
      const k = reply.formulation;
      [asked[k].isSlow, overdue, answered] = [overdue === asked[k], null, k + 1];
      expect(asked[answered]);
      return give(k, reply);
    }
    expect(null);
    if (reply.killed && answered < asked.length) {
      asked[answered].killed = problems[answered];
      give(answered, reply);
      return fit();
    }
    if (reply.error) for (let k = answered; k < asked.length; k++) give(k, reply);
    found.comparison = { ...reply, cards: reply.places?.map((place) => everyCard[place]) };
    emit("found");
  }

  const key = JSON.stringify([formulations, frame, asked.map((card) => card.id)]) + dataKey;
  if (askIfNew("fit", { formulations, data, ...frame }, onReply, key) && !watch) expect(asked[0]);
}

export function judgeLine() {
  if (!state.line || !isDraggable()) return;
  const asked = inOrder();
  const [{ normal }, { ends, width }] = [handles(), state.line];
  const w = normal.map((each) => each / width);
  const line = [...w, -(w[0] * ends[0][0] + w[1] * ends[0][1])];
  const request = { formulations: asked.map((card) => card.request), data: points.request(), line };
  const onReply = (reply) => {
    for (const card of (reply.more ? [asked[reply.formulation]] : reply.error ? asked : []).filter(
      isLive,
    )) {
      card.own = reply;
      card.show();
    }
    if (!reply.more) emit("found");
  };
  askIfNew("line", request, onReply, JSON.stringify([request, asked.map((card) => card.id)]));
}
