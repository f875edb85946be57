// The People view: everyone, named or only grouped.

import { activity, edit, isGone, isRunning, paged, read } from "./api.js";
import {
  button,
  cropImage,
  emptyState,
  iconButton,
  muted,
  notice,
  pageHead,
  segments,
  textField,
  thumbs,
} from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { exportDialog, importDialog } from "./exchange.js";
import { Grid, tile } from "./grid.js";
import { startJob } from "./jobs.js";
import { isOwner, mayOpen } from "./rights.js";
import { address, go, setParams } from "./route.js";
import { Selection } from "./selection.js";
import { countOf, number, personLabel } from "./words.js";

const TICKS_FOLLOWED = 100;
const KINDS = { "": "All", true: "Named", false: "Unnamed", hidden: "Hidden" };
const LISTS = {
  people: "Everyone",
  questions: "Questions",
  ungrouped: "Ungrouped",
  rejected: "Rejected",
  unplaced: "Unplaced",
  history: "History",
};

export function groupDialog() {
  const slider = { type: "range", name: "strictness", min: -1, max: 1, step: 0.25, value: 0 };
  const input = h("input", { ...slider, "aria-label": "Strictness" });
  ask({
    title: "Group faces into people",
    text: "Faces that look alike become one person. What you have named, confirmed or rejected stays.",
    content: () => h("div.weight", h("span.muted", "Looser"), input, h("span.muted", "Stricter")),
    label: "Group",
    submit: (values) => startJob("people/group", values),
  });
}

/** What the lists about people share. */
export function peopleFrame(list, note, ...content) {
  const link = ([view, label]) =>
    mayOpen(view) &&
    h("a", { href: address(view), "aria-current": view === list ? "page" : null }, label);
  const actions = [
    button("Import…", importDialog),
    button("Export…", exportDialog),
    button("Group faces…", groupDialog),
  ];
  return h(
    "section.page",
    pageHead("People", "", isOwner() && actions),
    h("nav.tabs", { "aria-label": "Lists" }, Object.entries(LISTS).map(link)),
    note && muted(note),
    content,
  );
}

function mergeDialog(ids, selection) {
  const content = () => {
    const people = ids.map((id) => read(`people/${id}`).data).filter(Boolean);
    const [kept, ...lost] = people.map(({ name }) => name).filter(Boolean);
    return [
      thumbs(people.map(({ cover }) => cover)),
      h("p", kept ? `They all become ${kept}.` : "They become one unnamed person."),
      lost.length > 0 && notice(`These names go: ${lost.join(", ")}.`),
    ];
  };
  const submit = async () => {
    const merged = await edit("POST", "people/merge", { people: ids });
    selection.keys.clear();
    toast(`Merged into ${merged.name ?? "one unnamed person"}.`);
  };
  ask({ title: `Merge ${ids.length} people?`, content, label: "Merge", submit });
}

/** Hides people, or shows them again if they are hidden. */
export function hideButton(people, areHidden, then) {
  const change = async () => {
    await edit("POST", `people/${areHidden ? "unhide" : "hide"}`, { people });
    then?.();
    const amount = countOf(people.length, "person", "people");
    toast(areHidden ? `Unhid ${amount}.` : `Hid ${amount}. They are listed under Hidden.`);
  };
  return isOwner() && button(areHidden ? "Unhide" : "Hide", change);
}

function personTile(person, toggler) {
  const label = personLabel(person);
  const link = h(
    "a.crop",
    {
      class: person.name !== null && "named",
      href: address("person", { id: person.person }),
      "aria-label": `${label}, ${countOf(person.faces, "face")}`,
    },
    cropImage(person.cover),
    h("span.badge", number(person.faces)),
  );
  return tile(
    link,
    label,
    iconButton("check", "Select", null, { ...toggler, class: "tick", "aria-keyshortcuts": "S" }),
  );
}

function nobody(params, { is_grouped }) {
  if (isRunning(activity.jobs.group))
    return emptyState("Grouping", "People appear here when it is done.");
  if (params.has("hidden") && params.size === 1)
    return emptyState("Nobody is hidden", "Select strangers in the list, and hide them.");
  if (params.size) return emptyState("Nobody like that", "Try another name, or show all.");
  if (!isOwner()) return emptyState("No people yet", "The faces have not been grouped or named.");
  const text = is_grouped
    ? "No two faces look enough alike. Group them more loosely, or name a face in its photo."
    : "Group the faces first. Then one name covers all of a person’s photos, and new ones join by themselves.";
  return emptyState(
    "No people yet",
    text,
    button("Group faces…", groupDialog, { class: "primary" }),
  );
}

export function peopleView() {
  const key = ({ person }) => person;
  const grid = new Grid("People", key);
  const selection = new Selection(grid, key);
  const actions = (ids, areHidden) => [
    isOwner() &&
      button("Merge…", () => mergeDialog(ids, selection), {
        disabled: ids.length < 2,
        class: "primary",
      }),
    hideButton(ids, areHidden, () => selection.keys.clear()),
    button("Find photos with them all", () =>
      go(
        "search",
        ids.map((id, at) => (at ? ["and", `who=${id}`] : ["who", id])),
      ),
    ),
  ];
  return {
    draw(params) {
      const list = paged("people", Object.fromEntries(params), "people");
      const areHidden = params.has("hidden");
      // Someone who is ticked may have been merged or forgotten elsewhere.
      for (const id of [...selection.keys].slice(0, TICKS_FOLLOWED))
        if (isGone(read(`people/${id}`))) selection.keys.delete(id);
      const choose = (kind) =>
        setParams(kind === "hidden" ? { named: "", hidden: true } : { named: kind, hidden: "" });
      const filter = textField("containing", "Find a name", {
        type: "search",
        placeholder: "Find a name",
        value: params.get("containing"),
        oninput: ({ target }) => setParams({ containing: target.value.trim() }, { replace: true }),
      });
      return peopleFrame(
        "people",
        "",
        h(
          "div.row.filters",
          filter,
          segments("Show", KINDS, areHidden ? "hidden" : (params.get("named") ?? ""), choose),
          list.total > 0 && h("span.muted", countOf(list.total, "person", "people")),
        ),
        grid.draw({
          name: params.toString(),
          list,
          cell: (person, place) => personTile(person, selection.toggler(person, place)),
          empty: () => nobody(params, list.head),
        }),
        selection.bar((ids) => actions(ids, areHidden)),
      );
    },
  };
}
