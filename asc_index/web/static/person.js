// One person: name them, and say which faces are and are not theirs.

import { edit, get, isGone, read } from "./api.js";
import {
  button,
  cropImage,
  emptyState,
  field,
  form,
  icon,
  iconButton,
  muted,
  nameField,
  segments,
  thumb,
  thumbs,
  waitingFor,
} from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { askToForget } from "./forget.js";
import { hideButton } from "./people.js";
import { Grid, listOf, tile } from "./grid.js";
import { isOwner, mayName } from "./rights.js";
import { go, openFace, setParams } from "./route.js";
import { Selection } from "./selection.js";
import { chance, countOf, number, personLabel } from "./words.js";

const KINDS = { "": "All", false: "To check", true: "Confirmed" };
const ALL = 10 ** 9;

/** A name in use merges two people, and an empty one takes the name away: both are asked about. */
async function rename(person, name) {
  const save = async (merge) => {
    const named = await edit("PATCH", `people/${person.person}`, { name: name || null, merge });
    toast(name ? `Named ${named.name}.` : "The name is taken away.");
    if (named.person !== person.person) go("person", { id: named.person }, { replace: true });
  };
  if (name === (person.name ?? "")) return;
  if (!name) {
    return ask({
      title: `Take the name ${person.name} away?`,
      text: "Their faces stay together, as an unnamed person.",
      label: "Take it away",
      submit: () => save(false),
    });
  }
  const namesake = await get("people/named", { name, exact: true }).catch(() => person);
  if (namesake.person === person.person) return save(false);
  ask({
    title: `Merge with ${namesake.name}?`,
    text: `${namesake.name} has ${countOf(namesake.faces, "face")} already. These become theirs too.`,
    content: () => thumbs([namesake.cover, person.cover]),
    label: "Merge",
    submit: () => save(true),
  });
}

/** Take faces from the person called `from` for good, and make them someone else. */
export function moveDialog(faces, from, then) {
  const amount = countOf(faces.length, "face");
  const subject = faces.length > 1 ? "these become" : "this becomes";
  const text = `The rest of ${from} stay as they are. With no name, ${subject} a new, unnamed person.`;
  const content = () => field("Who is it?", nameField("Who is it?"));
  const submit = async ({ name }) => {
    await edit("POST", "people/split", { faces, name: name || null });
    toast(name ? `Moved ${amount} to ${name}.` : `Split off ${amount}.`);
    then?.();
  };
  ask({ title: `Split off ${amount}`, text, content, label: "Split off", submit });
}

/** A button that posts the selected faces to one of the routes about people. */
export function judging(selection, label, path, options, verb, props) {
  const judge = async () => {
    const faces = [...selection.keys];
    await edit("POST", `people/${path}`, { faces, ...options });
    for (const face of faces) selection.keys.delete(face);
    toast(`${verb} ${countOf(faces.length, "face")}.`);
  };
  return button(label, judge, props);
}

export function selectableTile(face, label, toggler, badge) {
  return tile(
    h("button.crop", { "aria-label": label || "Face", ...toggler }, cropImage(face), badge),
    label,
    iconButton("expand", "Open the photo", () => openFace(face), { "aria-keyshortcuts": "O" }),
  );
}

function memberTile({ face, confirmed, chance: probability }, toggler) {
  const badge = confirmed
    ? h("span.badge.match", icon("check"))
    : probability !== null && h("span.badge", chance(probability));
  return selectableTile(face, confirmed ? "Confirmed" : "Suggested", toggler, badge);
}

function heading(person) {
  const name = nameField("Name", { value: person.name, placeholder: "Who is this?" });
  const forget = () => askToForget(person.name ?? "this person", { person: person.person });
  const save = person.name ? h("button", "Rename") : h("button.primary", "Save name");
  return h(
    "div.head",
    h(
      "div.identity",
      thumb(person.cover),
      h(
        "div.stack",
        h("h1", personLabel(person)),
        mayName() && form((typed) => rename(person, typed.name), name, save),
      ),
    ),
    h(
      "div.row",
      button("Search their photos", () => go("search", { who: person.person })),
      hideButton([person.person], person.hidden),
      isOwner() && button("Forget…", forget, { class: "risky" }),
    ),
  );
}

export function personView() {
  const grid = new Grid("Faces");
  const selection = new Selection(grid);
  const places = new Map(); // as first shown, since each verdict changes the server's order

  function members(id, kind) {
    const answer = read(`people/${id}/faces`, { top: ALL });
    const faces = answer.data?.faces;
    if (!faces) return listOf(faces, answer);
    for (const { face } of faces) if (!places.has(face)) places.set(face, places.size);
    selection.keepOnly(faces);
    const shown = faces.filter(({ confirmed }) => !kind || String(confirmed) === kind);
    return listOf(
      shown.sort((a, b) => places.get(a.face) - places.get(b.face)),
      answer,
    );
  }

  function content(id, kind) {
    const answer = read(`people/${id}`);
    const list = members(id, kind);
    if (isGone(answer))
      return emptyState(
        "Nobody is left here",
        "Their faces were moved, merged, rejected or forgotten.",
      );
    const person = answer.data;
    if (!person) return waitingFor(answer);
    const actions = (faces) => [
      judging(selection, "Confirm", "confirm", { person: id }, "Confirmed", { class: "primary" }),
      judging(selection, "Not this person", "reject", { person: id }, "Rejected"),
      button("Split off…", () =>
        moveDialog(faces, person.name ?? "this group", () => selection.keys.clear()),
      ),
    ];
    return [
      heading(person),
      h(
        "div.row.filters",
        segments("Show", KINDS, kind, (confirmed) => setParams({ confirmed })),
        mayName() && button("Select all", () => selection.selectAll()),
        muted(
          `${countOf(person.faces, "face")}, ${number(person.confirmed)} confirmed. Suggestions come last, the likeliest first.`,
        ),
      ),
      grid.draw({
        name: kind,
        list,
        cell: (member, place) =>
          memberTile(
            member,
            mayName() ? selection.toggler(member, place) : { onclick: () => openFace(member.face) },
          ),
        empty: () => emptyState(kind === "false" ? "Nothing left to check" : "No faces here", ""),
      }),
      mayName() && selection.bar(actions),
    ];
  }

  return {
    grid,
    draw: (params) =>
      h(
        "section.page",
        h("a.back", { href: "#/people" }, icon("left"), "All people"),
        content(Number(params.get("id")), params.get("confirmed") ?? ""),
      ),
  };
}
