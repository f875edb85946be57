// The side of the viewer: who a face is, what it shows and where its file lies.

import { edit } from "./api.js";
import { button, form, iconButton, muted, nameField, smallButton, thumb } from "./controls.js";
import { posting, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { askToForget } from "./forget.js";
import { moveDialog } from "./person.js";
import { hasExample, refine } from "./query.js";
import { isOwner, mayName } from "./rights.js";
import { address, current, go, openPhoto } from "./route.js";
import { attributeLabel, chance, day, listed, sentence } from "./words.js";

const section = (title, ...content) => h("section", h("h3", title), content);

/** Yes and No for one attribute of one face. Pressing the pressed one withdraws the mark. */
export function markButtons(face, name, mark, hasKeys = false) {
  const side = (value, symbol, text, key) => {
    const path = `attributes/${encodeURIComponent(name)}/marks`;
    const list = mark === value ? "withdrawn" : value ? "positives" : "negatives";
    return iconButton(
      symbol,
      `${text} ${attributeLabel(name)}`,
      () => edit("PATCH", path, { [list]: [face] }),
      {
        "aria-pressed": mark === value,
        "aria-keyshortcuts": hasKeys ? key : null,
        "data-mark": String(value),
      },
    );
  };
  return [side(true, "check", "Has", "Y"), side(false, "close", "Does not have", "N")];
}

// A name is never edited here, where it would look like a rename and move one face.
function personSection({ face, membership }) {
  const { person, name, confirmed, chance: probability } = membership;
  const faces = [face];
  const save = async (typed) => {
    const named = await edit("POST", "people/name", { faces, name: typed.name });
    toast(`This face is ${named.name}.`);
  };
  const naming = form(
    save,
    nameField("Name", { key: face, placeholder: "Who is this?", required: true }),
    h("button", "Name this face"),
  );
  const href = address("person", { id: person });
  const standing = confirmed
    ? "Confirmed"
    : listed(["Suggested", probability !== null && chance(probability)]);
  const known = h("div", h("h2", h("a", { href }, name)), muted(standing));
  if (!mayName()) return name !== null && h("section", h("div.identity", thumb(face), known));
  return h(
    "section",
    h("div.identity", thumb(face), name === null ? naming : known),
    person !== null &&
      h(
        "div.row",
        name === null && h("a", { href }, "Open the group, to name them all"),
        name !== null &&
          !confirmed &&
          smallButton(
            "Confirm",
            posting("people/confirm", { faces, person }, `Confirmed as ${name}.`),
          ),
        smallButton(
          "Not this person",
          posting("people/reject", { faces, person }, "Rejected 1 face."),
        ),
        name !== null && smallButton("Someone else…", () => moveDialog(faces, name)),
      ),
  );
}

function searchButtons({ face }) {
  const { view, params } = current();
  return h(
    "section.row.searches",
    button("Search by this face", () => go("search", { face }), { class: "primary" }),
    view === "search" &&
      hasExample(params) && [
        button("More like this", () => refine("face", face)),
        button("Someone else, in this search", () => refine("not", face)),
      ],
  );
}

function attributeSection(face) {
  const row = ([name, value]) => {
    const mark = face.marks[name];
    const shown = typeof mark === "boolean" ? "set" : value === null ? "unknown" : chance(value);
    return h(
      value > 0.5 ? "li.measure.present" : "li.measure",
      { key: name },
      h("span.label", attributeLabel(name)),
      h("progress", { value: value ?? 0, "aria-hidden": true }),
      h("span.figure", shown),
      isOwner() && markButtons(face.face, name, mark),
    );
  };
  const rows = Object.entries(face.attributes).map(row);
  const hint = isOwner() && muted("Correct a wrong one with ✓ or ✕.");
  return section("Attributes", hint, h("ul", rows));
}

function fileSection(photo, face) {
  const copy = (path) => () =>
    navigator.clipboard.writeText(path).then(() => toast("Copied the path."));
  const row = (path) =>
    h("li.path", h("code", path), isOwner() && smallButton("Copy", copy(path)));
  const [width, height] = photo.sizes[face?.page ?? 0];
  const { taken, location } = face ?? photo;
  const near = location?.map((degrees) => degrees.toFixed(4)).join(",");
  return section(
    "File",
    photo.caption?.split("\n").map((line) => h("p.written", { dir: "auto" }, line)),
    h("ul", (face?.paths ?? [photo.path]).map(row)),
    muted(
      listed([taken && day(taken), `${width} × ${height} pixels`]),
      ". ",
      photo.reason && `${sentence(photo.reason)} `,
      near && h("a", { href: address("search", { near }) }, "Photos taken near here"),
    ),
  );
}

function erasingSection(id, face) {
  const forget = (what) =>
    smallButton(
      `Forget this ${Object.keys(what)}…`,
      () => askToForget(`this ${Object.keys(what)}`, what),
      "risky",
    );
  const eraseBox = async () => {
    await edit("DELETE", `faces/${face.face}`);
    openPhoto(id);
  };
  return h(
    "section.row",
    face?.membership.drawn && smallButton("Remove this box", eraseBox),
    face && forget({ face: face.face }),
    forget({ photo: id }),
  );
}

/** `extra` is what the view beneath has to say of the face. */
export const faceDetails = (id, photo, face, extra) => [
  face && [personSection(face), searchButtons(face), extra],
  fileSection(photo, face),
  face && attributeSection(face),
  isOwner() && erasingSection(id, face),
];
