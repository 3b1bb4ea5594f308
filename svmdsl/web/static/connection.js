// The socket to the server. It keeps no state there, so it can be lost and opened again.

import { $ } from "./dom.js";

const RETRY = 1500;
const LARGEST_MESSAGE = 15_000_000;

let socket;
let lastId = 0;
/** The requests that have not had their last reply, by id. */
const open = new Map();
/** For each kind of request, what was last asked. */
const latest = new Map();

export function connect(onOpening) {
  socket = new WebSocket(`ws://${location.host}/socket`);
  socket.onopen = () => {
    $("offline").hidden = true;
    for (const [id, request] of open) {
      if (latest.get(request.kind).id === id) socket.send(request.message);
    }
  };
  socket.onclose = () => {
    $("offline").hidden = false;
    setTimeout(() => connect(onOpening), RETRY);
  };
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    if (reply.kind === "opening") onOpening(reply);
    else receive(reply);
  };
}

function receive(reply) {
  const request = open.get(reply.id);
  // The server drops a request when a newer one of its kind is waiting.
  for (const [id, { kind }] of open) {
    if (kind === reply.kind && (id < reply.id || (id === reply.id && !reply.more))) open.delete(id);
  }
  request?.onReply(reply, latest.get(reply.kind).id === reply.id);
  showBusy();
}

function showBusy() {
  document.body.setAttribute("aria-busy", open.size > 0);
}

/** Send a request. `onReply` gets each reply, and whether this is still the newest of its kind. */
export function ask(kind, request, onReply) {
  const id = ++lastId;
  const message = JSON.stringify({ ...request, kind, id });
  const isSent = socket.readyState === WebSocket.OPEN;
  if (!isSent) for (const [old, each] of open) if (each.kind === kind) open.delete(old);
  latest.set(kind, { id });
  open.set(id, { kind, message, onReply });
  showBusy();
  if (new Blob([message]).size > LARGEST_MESSAGE)
    receive({ kind, id, error: "this is too large for the workbench" });
  else if (isSent) socket.send(message);
}

/** Send a request, unless it is just what was last asked of its kind. Say whether it was sent. */
export function askIfNew(kind, request, onReply, key = JSON.stringify(request)) {
  if (latest.get(kind)?.key === key) return false;
  ask(kind, request, onReply);
  latest.get(kind).key = key;
  return true;
}
