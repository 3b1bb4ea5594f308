// Which work the page opens with, and opening other work without losing the present.

import { copy, toast } from "./dom.js";
import { adopt, branch, change, fragment, now, ownCopy, save, saved, unpacked } from "./state.js";

const USUAL_MODELS = ["feasibility", "max_margin", "hard_margin", "soft_margin"];

/** The models and the data that `svmdsl serve` was given, and a number that stands for them. */
let opening;
let digest;

function first() {
  const usual = USUAL_MODELS.map((name) => ({ name, text: now.catalog.models[name] }));
  return {
    formulations: opening.formulations.length ? opening.formulations : usual,
    data: opening.data ?? { sample: "separable" },
  };
}

export const keep = () => opening && save(digest);

function tried(work) {
  try {
    adopt(typeof work === "string" ? JSON.parse(work) : work);
    return true;
  } catch {
    return false;
  }
}

/**
 * Open the first of these that there is: this tab's own work, what the command named, the work that
 * another tab saved last, and the README's comparison. A link then goes on top, and can be undone.
 */
export async function open(given) {
  digest = [...JSON.stringify(given)].reduce(
    (sum, each) => (sum * 31 + each.codePointAt(0)) | 0,
    0,
  );
  opening = given;
  const [isNamed, own, link] = [
    given.formulations.length > 0 || given.data,
    ownCopy(),
    location.hash,
  ];
  // The token is in a cookie now, and must not be shared by mistake.
  history.replaceState(null, "", "/");
  if (!(own && (!isNamed || own.opening === digest) && tried(own.work))) {
    if (isNamed || link || !tried(saved()[0]?.work)) adopt(first());
    else toast("This is your last work.", "Start again", startAgain);
  }
  if (link) await openLink(link);
}

export function restore(work) {
  keep();
  branch();
  change(() => adopt(work));
}

export const startAgain = () => restore(first());

export async function openLink(link) {
  try {
    restore(await unpacked(link));
  } catch {
    toast("That link is damaged, cut short or too large, so it was not opened.");
  }
}

export async function copyLink() {
  try {
    await copy(
      `${location.origin}/${await fragment()}`,
      "a link to all of this. It holds no token",
    );
  } catch (error) {
    toast(error.message);
  }
}

/** Go on at a restarted server's address. On another port the work must travel in the link. */
export async function moveTo(address) {
  try {
    const { protocol, hostname, origin, search } = new URL(address);
    if (protocol !== "http:" || !["127.0.0.1", "localhost"].includes(hostname))
      throw new Error("That is not the address of svmdsl serve.");
    location.assign(`${origin}/${search}${origin === location.origin ? "" : await fragment()}`);
  } catch (error) {
    toast(error.message);
  }
}

addEventListener("hashchange", () => {
  const link = location.hash;
  history.replaceState(null, "", "/");
  if (link && opening) openLink(link);
});
