// The Search view.

import {
  MATCH_CHANCE,
  activity,
  download,
  edit,
  isRunning,
  pictureAddress,
  withOptions,
} from "./api.js";
import {
  button,
  checkbox,
  cropImage,
  emptyState,
  field,
  iconButton,
  muted,
  pageHead,
  progressBar,
  radio,
  segments,
  textField,
} from "./controls.js";
import { ask, askName, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { activeFilters, histogram } from "./filters.js";
import { Grid, tile } from "./grid.js";
import {
  HeldSearch,
  MODES,
  PEOPLE,
  attributeIn,
  dropHidden,
  dropVanished,
  hasExample,
  hasWords,
  isAboutPhotos,
  isBlank,
  refine,
  searchOptions,
} from "./query.js";
import { remedyFor } from "./remedies.js";
import { isOwner, mayName } from "./rights.js";
import { go, inPlace, openHit, remember, setParams, without } from "./route.js";
import { moveWords, searchPanel } from "./search-panel.js";
import { whySection } from "./why.js";
import {
  chance,
  clock,
  countOf,
  day,
  doubtOf,
  fileName,
  nameOn,
  number,
  sentence,
} from "./words.js";

const PHOTO_SIDE = 480;
const USUAL_BEST = 24;

/** The probability that the search is about: of its words, its person, or else its attributes. */
function figureOf(hit, params) {
  if (params.has("best") || params.get("sort") === "quality") return null;
  if (hasWords(params)) return hit.score;
  if (hit.chance !== null) return hit.chance;
  const of = (name) => params.getAll(name).map((rule) => hit.attributes[attributeIn(rule)]);
  const parts = [...of("with"), ...of("without").map((value) => 1 - value)];
  return parts.length ? Math.min(...parts) : null;
}

function hitTile(params, hit) {
  const date = params.get("sort") === "date" && hit.taken && day(hit.taken);
  const label = date || (nameOn(hit) ?? fileName(hit.path));
  const figure = figureOf(hit, params);
  const badge =
    figure !== null &&
    h(figure >= MATCH_CHANCE ? "span.badge.match" : "span.badge", chance(figure));
  const name = figure === null ? label : `${label}, ${chance(figure)}`;
  const src = pictureAddress(hit.photo, { page: hit.page, time: hit.time, side: PHOTO_SIDE });
  const isFace = hit.face !== null;
  const onerror = ({ target }) => (target.hidden = true); // it is offline
  const whole =
    (params.has("whole") || !isFace) &&
    h("img.whole", { key: src, src, alt: "", loading: "lazy", onerror });
  const more = hit.appearances.length > 1 ? ` +${hit.appearances.length - 1}` : "";
  const time = hit.time !== null && `${clock(isFace ? hit.start : hit.end)}${more}`;
  const timeBadge = time && h("span.badge.time", `▶ ${time}`);
  const year = !date && hit.taken && h("span.badge.year", hit.taken.slice(0, 4));
  const refining = (symbol, text, list, key) =>
    iconButton(symbol, text, () => refine(list, hit.face), { "aria-keyshortcuts": key });
  const spoken = time ? `${name}, video, ${time}` : name;
  const open = { "aria-label": spoken, onclick: () => openHit(hit) };
  return tile(
    h("button.crop", open, whole, cropImage(hit.face), badge, year, timeBadge),
    date || (hit.person ?? label),
    !date && h("span.doubt", doubtOf(hit)),
    isFace &&
      h(
        "span.refine",
        refining("plus", "More like this", "face", "M"),
        hasExample(params) && refining("minus", "Someone else", "not", "N"),
      ),
  );
}

function advice(params, { matches, coverage }) {
  if (!matches && params.has("text") && !params.has("scene"))
    return button("Search the whole photo", () => moveWords(params, "text", "scene"), {
      class: "small",
    });
  if (coverage !== null && coverage < 1)
    return isOwner() && h("a", { href: "#/status" }, "Describe them all");
  if (!matches || params.has("best") || params.get("sort") === "quality") return "";
  if (hasWords(params)) return "Each figure is the chance that the words fit.";
  return (
    hasExample(params) &&
    "Each figure is the chance that it is the same person. Refine with + and −."
  );
}

function headline(params, held) {
  if (!held) return ["Search", ""];
  if (isBlank(params))
    return ["Your faces", "Start from one with +, or give a photo, a name or a few words."];
  const { matches, removed, notes } = held;
  const isPartial =
    held.is_partial || held.faces < activity.faces || isRunning(activity.jobs.build);
  const nouns = hasExample(params)
    ? ["likely match", "likely matches"]
    : [params.has("each") ? "face" : params.get("media") === "video" ? "video" : "photo"];
  const count = matches ? countOf(matches, ...nouns) : "No match";
  const title = removed ? "The filters leave no match" : isPartial ? `${count} so far` : count;
  // With no match, the first note gives a verdict that an unfinished index cannot bear out.
  const facts = isPartial
    ? [...notes.slice(matches || removed ? 0 : 1), "Not all photos had been indexed."]
    : notes;
  return [title, [facts.map((fact) => `${sentence(fact)} `), advice(params, held)]];
}

function nothingFound() {
  if (activity.faces)
    return emptyState(
      "Nothing passes the filters",
      "Remove one, or turn a “Must” into a “Prefer”.",
    );
  const library = (label) => isOwner() && h("a.button", { href: "#/status" }, label);
  return isRunning(activity.jobs.build)
    ? emptyState(
        "Looking for faces",
        "They appear here as your photos are indexed.",
        library("See the progress"),
      )
    : emptyState(
        "No faces yet",
        "Add a folder of photos to your library.",
        library("Open the library"),
      );
}

function downloadDialog(id, { matches, total }) {
  const content = () => [
    h(
      "div.stack",
      radio("format", "zip", "The photos, as a zip", true),
      radio("format", "csv", "A table of the hits, as CSV"),
    ),
    total > matches
      ? h(
          "div.stack",
          radio("top", matches, `The ${countOf(matches, "match", "matches")}`, true),
          radio("top", total, `All ${number(total)}, with those that do not match`),
        )
      : muted(`It holds all ${countOf(total, "hit")}.`),
    checkbox("Number the photos, to keep this order", { name: "numbered" }),
  ];
  const submit = ({ format, top = total, numbered }) =>
    download(withOptions(`searches/${id}`, { format, top, numbered: Boolean(numbered) }));
  ask({ title: "Download", content, label: "Download", submit });
}

async function namingDialog(list) {
  const hits = (await list.slice(0, list.head.matches)).filter((hit) => !hit.confirmed);
  if (!hits.length) return toast("Every match has a confirmed name already.");
  const chosen = new Set(hits.map((hit) => hit.face));
  const choice = ({ face, path }) => {
    const onclick = () => chosen.delete(face) || chosen.add(face);
    const props = { "aria-label": fileName(path), "aria-pressed": chosen.has(face), onclick };
    return h("button.thumb", props, cropImage(face, { loading: "lazy" }));
  };
  const others = list.head.matches - hits.length;
  const more = () => [
    muted(
      `${countOf(chosen.size, "face")} will be named. Click any that is someone else, to leave it out.`,
      others > 0 && ` ${number(others)} more are confirmed already, and stay as they are.`,
    ),
    h("div.thumbs", hits.map(choice)),
  ];
  askName("Name these matches", () => [...chosen], { more });
}

function savingDialog(phrase) {
  const value = phrase.replace(/^an? /, "");
  const content = () => field("Its name", textField("name", "Its name", { required: true, value }));
  const text = `“${phrase}” becomes a filter for the faces that are searchable in words. Marks refine it.`;
  const submit = async ({ name }) => {
    const saved = await edit("POST", "attributes", { name, text: phrase, new: true });
    go("attribute", { name: saved.name });
  };
  ask({ title: "Save as an attribute", text, content, label: "Save", submit });
}

function bestDialog(params) {
  const props = { type: "number", min: 1, required: true, value: params.get("best") ?? USUAL_BEST };
  const content = () => field("How many", textField("best", "How many", props));
  const text = "Sharp, large and with open eyes; one of each burst; spread over the years.";
  const submit = ({ best }) => setParams({ best });
  ask({ title: "Pick the best", text, content, label: "Pick", submit });
}

/** Hits that move under the pointer would be clicked by mistake, so a new run is only offered. */
function rerunButton(params, search, held) {
  const again = () => search.again();
  const hasEnded = held.is_partial && !activity.is_partial;
  if (held.faces < activity.faces || hasEnded)
    return button("Include new photos", again, { class: "primary floating" });
  const followsEdits = [...PEOPLE, ...Object.keys(MODES)].some((name) => params.has(name));
  return (
    followsEdits &&
    held.version !== activity.version &&
    button("Search again", again, { class: "floating" })
  );
}

function actions(params, search, list) {
  const held = list.head;
  if (isBlank(params)) return null;
  const phrase = params.get("text");
  return [
    button("Clear", () => go("search"), { class: "quiet" }),
    mayName() &&
      hasExample(params) &&
      held?.matches > 0 &&
      button("Name these…", () => namingDialog(list)),
    isOwner() && held && phrase && button("Save as an attribute…", () => savingDialog(phrase)),
    held?.matches > 1 && button("Pick the best…", () => bestDialog(params)),
    held?.matches > 0 && button("Download…", () => downloadDialog(search.id, held)),
  ];
}

function displayControls(params) {
  const choice = (label, name, choices, options) =>
    segments(label, choices, params.get(name) ?? "", (value) =>
      setParams({ [name]: value }, options),
    );
  return h(
    "div.row.display",
    !isBlank(params) &&
      choice("Order", "sort", { "": "Best first", date: "By date", quality: "By quality" }),
    !isAboutPhotos(params) && choice("Show", "whole", { "": "Faces", photos: "Photos" }, inPlace()),
  );
}

export function searchView() {
  const grid = new Grid("Results");
  const search = new HeldSearch();
  let params;

  function results() {
    const asked = without(params, ["whole"]);
    const list =
      dropVanished(params) || dropHidden(params)
        ? { trouble: {} }
        : search.list(asked.toString(), () => searchOptions(asked));
    const held = list.head;
    const { progress } = search;
    const describing =
      progress?.total > 0 &&
      `Reading ${number(progress.done)} of ${countOf(progress.total, "picture")} for the first time…`;
    return h(
      "section.page",
      pageHead(
        ...(describing
          ? ["Search", [describing, progressBar("Reading", progress)]]
          : headline(params, held)),
        actions(params, search, list),
      ),
      h("div.row.filters", activeFilters(params), displayControls(params)),
      held && histogram(held),
      remedyFor(list.trouble.error) ??
        grid.draw({
          name: search.id,
          list,
          cell: (hit) => hitTile(params, hit),
          empty: nothingFound,
          shape: params.has("whole") || isAboutPhotos(params) ? "photo" : "face",
          split: held?.matches,
          divider: held?.matches
            ? "The matches end here. These are only the nearest others."
            : "No match. These are only the nearest.",
        }),
      held && rerunButton(params, search, held),
    );
  }

  return {
    grid,
    draw(next) {
      params = next;
      remember("last search", params.toString());
      return h("div.split", searchPanel(params), results());
    },
    details: (face) => !isBlank(params) && whySection(search.id, grid.itemAt(face.face), params),
    leave: () => search.release(),
  };
}
