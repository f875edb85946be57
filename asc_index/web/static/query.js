// A search as the address holds it, and as the server holds it.

import { MATCH_CHANCE, activity, call, get, isGone, paged, read, serverStamp } from "./api.js";
import { toast } from "./dialogs.js";
import { redraw } from "./dom.js";
import { amend, inPlace } from "./route.js";
import { uploaded } from "./uploads.js";
import { attributeLabel } from "./words.js";

export const MODES = { with: "Must", without: "Must not", prefer: "Prefer" };
const POSSIBLE_CHANCE = 0.1;
const WORDS = ["text", "not_text", "scene", "not_scene"];
const FILTERS = ["caption", "from", "to", "place", "near", "under", "faces", "media"];
const TEXTS = [...WORDS, ...FILTERS, "best"];
export const PEOPLE = ["who", "person", "and", "apart"];
const CRITERIA = ["face", "upload", ...PEOPLE, ...Object.keys(MODES), ...TEXTS];

export const hasExample = (params) => params.has("face") || params.has("upload");
export const hasWords = (params) => WORDS.some((name) => params.has(name));
export const hasSubject = (params) => hasExample(params) || params.has("who");
export const isBlank = (params) => !CRITERIA.some((name) => params.has(name));
export const isByName = (params) => params.has("who") && !hasExample(params);
export const attributeIn = (rule) => rule.split("=")[0];

/** Each further person of the photo is an `and`, whose value is a little address of its own. */
export const companions = (params) => params.getAll("and").map((text) => new URLSearchParams(text));

function exampleOf(value) {
  const found = uploaded(value);
  if (!found) throw new Error("A query photo is kept only in the tab that took it. Give it again.");
  return found.face.example;
}

const someone = (params) => ({
  face: params.getAll("face"),
  example: params.getAll("upload").map(exampleOf),
  person: [...params.getAll("who").map(Number), ...params.getAll("person")],
  with: params.getAll("with"),
  without: params.getAll("without"),
});

/** Whether the hits are whole photos: it asks something of them, and nothing of a face. */
export function isAboutPhotos(params) {
  const has = (...names) => names.some((name) => params.has(name));
  const ofFaces = has("person", "and", "each", "text", "not_text", ...Object.keys(MODES));
  const ofPhotos = has("scene", "not_scene", "caption", "faces", "apart", "best");
  return (ofPhotos || params.get("sort") === "quality") && !ofFaces && !hasSubject(params);
}

function leastChance(params) {
  if (hasExample(params)) return params.has("likely") ? MATCH_CHANCE : null;
  return isByName(params) && params.has("wide") ? POSSIBLE_CHANCE : null;
}

export function searchOptions(params) {
  if (isBlank(params)) return { list: "sample" };
  return {
    ...someone(params),
    ...Object.fromEntries([...params].filter(([name]) => [...TEXTS, "sort"].includes(name))),
    together: companions(params).map(someone),
    not: params.getAll("not"),
    prefer: params.getAll("prefer"),
    same_person: params.has("same"),
    exact: params.has("exact"),
    without_person: params.getAll("apart").map(Number),
    not_photo: params.getAll("skip"),
    only: params.has("only") && hasSubject(params),
    each_face: params.has("each") && !params.has("best"),
    min_chance: leastChance(params),
  };
}

/** Add a face to the examples (`"face"`) or to those of someone else (`"not"`). */
export function refine(list, face) {
  const edit = (params) => {
    for (const name of ["face", "not"]) params.delete(name, face);
    params.delete("open");
    params.append(list, face);
  };
  amend(edit, { state: list === "not" ? { scroll: scrollY } : {} });
}

/** Take out of the address what nothing on the page would show any more. Says if it did. */
export function dropHidden(params) {
  const [heir] = hasSubject(params) ? [] : params.getAll("and");
  const examples = params.getAll("face").length + params.getAll("upload").length;
  const isHidden = { not: !examples, same: examples < 2, only: !hasSubject(params) };
  const hidden = Object.keys(isHidden).filter((name) => isHidden[name] && params.has(name));
  const edit = (edited) => {
    // The second person of the photo takes the place of the first.
    if (heir) edited.delete("and", heir);
    for (const pair of new URLSearchParams(heir)) edited.has(...pair) || edited.append(...pair);
    for (const name of hidden) edited.delete(name);
  };
  if (!heir && !hidden.length) return false;
  amend(edit, inPlace());
  return true;
}

/** Words for a part of the address that is no longer in the index; else nothing. */
function vanished([name, value]) {
  if (name === "and") return [...new URLSearchParams(value)].map(vanished).find(Boolean);
  if (["who", "apart"].includes(name))
    return isGone(read(`people/${Number(value)}`)) && "A person";
  if (["face", "not"].includes(name)) return isGone(read(`faces/${Number(value)}`)) && "A face";
  if (!Object.hasOwn(MODES, name)) return null;
  const { data, request } = read("attributes");
  const isKnown = request || data?.attributes.some((each) => each.name === attributeIn(value));
  return isKnown === false && `“${attributeLabel(attributeIn(value))}”`;
}

/** Take out of the address what has been forgotten, merged or deleted. Says if it did. */
export function dropVanished(params) {
  const gone = [...params].filter(vanished);
  if (!gone.length) return false;
  toast(`${vanished(gone[0])} of this search is no longer in the index, and is left out.`);
  amend((edited) => gone.forEach((pair) => edited.delete(...pair)), inPlace());
  return true;
}

/** One run of a search. Its order is fixed on the server, so every page and export agrees. */
export class HeldSearch {
  id = null;
  progress = null;
  #name = null;
  #options = null;
  #error = null;
  #run = null;
  #stamp = null;

  /** The hits as a grid's list. `options()` is asked when `name` is new. */
  list(name, options) {
    if (name !== this.#name) {
      [this.#name, this.#options] = [name, options];
      this.again();
    }
    if (this.#error && this.#stamp !== serverStamp()) this.again(); // its cause may be gone
    if (this.id === null) return { trouble: { error: this.#error, retry: () => this.again() } };
    const list = paged(`searches/${this.id}`, {}, "hits");
    const hasFirstFaces = list.total === 0 && list.head.faces < activity.faces;
    if (isGone(list.trouble) || hasFirstFaces) this.again();
    return list;
  }

  async again() {
    this.release();
    const run = (this.#run = {});
    this.#stamp = serverStamp();
    [this.id, this.progress, this.#error] = [null, null, null];
    try {
      let held = await call("POST", "searches", this.#options());
      run.id = held.search;
      while (held.progress && run === this.#run) {
        this.progress = held.progress;
        redraw();
        held = await get(`searches/${run.id}`, { top: 1 });
      }
      if (run === this.#run) [this.id, this.progress] = [run.id, null];
      else this.release(run);
    } catch (error) {
      if (run === this.#run) [this.#error, this.progress] = [error, null];
    }
    redraw();
  }

  /** The server stops work on it, and frees its memory. It drops old ones by itself, too. */
  release(run = this.#run) {
    if (run === this.#run) this.#run = null;
    if (run?.id) call("DELETE", `searches/${run.id}`).catch(() => {});
  }
}
