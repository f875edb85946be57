// The controls of a search. They only edit the address; the view then follows it.

import { get, read } from "./api.js";
import {
  button,
  checkbox,
  cropImage,
  field,
  form,
  icon,
  iconButton,
  muted,
  nameField,
  segments,
  smallButton,
  textField,
} from "./controls.js";
import { h } from "./dom.js";
import {
  FACE_COUNTS,
  MEDIA,
  attributeControls,
  chip,
  removing,
  usableAttributes,
} from "./filters.js";
import { companions, hasExample, hasSubject, isByName } from "./query.js";
import { isOwner } from "./rights.js";
import { amend, openFace, setParams } from "./route.js";
import { chooseFolder, wordsOffer } from "./setup.js";
import { chooseFace, pickPhotos, searchByPhotos, uploaded } from "./uploads.js";
import { attributeLabel, personLabel } from "./words.js";

const SWITCHES = {
  likely: "Only likely matches",
  each: "Every face of a photo",
  exact: "Compare with every face (slower)",
};
const WORD_KINDS = {
  text: { title: "The face", label: "Describe the face", example: "a red scarf, laughing…" },
  scene: { title: "The photo", label: "Describe the whole photo", example: "a picnic, snow…" },
  caption: { title: "Its caption", label: "Words of the caption", example: "title or keywords…" },
};
const POSITION = /^-?[\d.]+\s*,\s*-?[\d.]+(\s*,\s*[\d.]+)?$/;
const isWide = matchMedia("(min-width: 760px)").matches;

let chosenKind = null; // of words; until the user chooses, the kind that the address has

const section = (title, ...content) => h("section", h("h2", title), content);

/** The picture and the words for one example or person of the address. */
function portrait([name, value]) {
  if (name === "upload") {
    const found = uploaded(value);
    const image = found ? h("img", { src: found.face.crop, alt: "" }) : icon("photo");
    return { image, label: "Your photo", open: () => found && chooseFace(found, { replacing: value }) };
  }
  if (name !== "who") {
    return { image: cropImage(Number(value)), label: "A face", open: () => openFace(value) };
  }
  const person = read(`people/${Number(value)}`).data;
  const label = person ? personLabel(person) : "…";
  return {
    image: person && cropImage(person.cover),
    label,
    open: () => person && openFace(person.cover),
  };
}

function examples(params, names) {
  const example = (pair) => {
    const { image, label, open } = portrait(pair);
    return h(
      "li.example",
      { key: pair.join() },
      h("button.thumb", { "aria-label": label, onclick: open }, image),
      iconButton("close", `Remove ${label}`, removing(...pair)),
      pair[0] === "who" && h("strong.label", label),
    );
  };
  return [...params].filter(([name]) => names.includes(name)).map(example);
}

function companionCard(companion, place) {
  const change = (edit) => {
    const edited = new URLSearchParams(companion);
    edit(edited);
    amend((params) => {
      const all = params.getAll("and").with(place, edited);
      params.delete("and");
      for (const each of all) params.append("and", each);
    });
  };
  const [who, ...rules] = [...companion];
  const { image, label } = portrait(who ?? []);
  const options = ["with", "without"].map((mode) =>
    usableAttributes().map(({ name }) =>
      h("option", { value: `${mode} ${name}` }, `${mode} ${attributeLabel(name)}`),
    ),
  );
  const onchange = ({ target }) => {
    change((edited) => edited.append(...target.value.split(" ")));
    target.value = "";
  };
  const ruleChip = ([mode, name]) =>
    chip(`${mode} ${attributeLabel(name)}`, () => change((edited) => edited.delete(mode, name)));
  return h(
    "li.rule.companion",
    { key: String(who) },
    h("div.identity", h("span.thumb", image), h("strong.label", label)),
    iconButton("close", `Remove ${label}`, removing("and", companion.toString())),
    h("ul.chips", rules.map(ruleChip)),
    h(
      "select",
      { "aria-label": `Attribute of ${label}`, onchange },
      h("option", { value: "" }, "Add an attribute…"),
      options,
    ),
  );
}

async function addName({ name }, element) {
  if (!name) return;
  const { person } = await get("people/named", { name });
  element.reset();
  amend((params) => {
    if (!hasSubject(params)) params.set("who", person);
    else if (!params.has("who", person) && !params.has("and", `who=${person}`))
      params.append("and", `who=${person}`);
  });
}

async function ruleOut({ name }, element) {
  if (!name) return;
  const { person } = await get("people/named", { name });
  element.reset();
  amend((params) => params.has("apart", person) || params.append("apart", person));
}

function nameForm(label, submit, ...buttons) {
  // Picking a suggestion is an input with no typing.
  const oninput = ({ inputType, target }) => {
    if (inputType === undefined || inputType === "insertReplacementText")
      target.form.requestSubmit();
  };
  return form(submit, nameField(label, { placeholder: label, oninput }), buttons);
}

function someoneElse(params) {
  const last = params.getAll("not").at(-1);
  const leaveOut = async () => {
    const { photo } = await get(`faces/${Number(last)}`);
    amend((edited) => {
      edited.delete("not", last);
      edited.append("skip", photo);
    });
  };
  return [
    h("h3", "Someone else"),
    h("ul.thumbs.negative", examples(params, ["not"])),
    muted("Faces like these are no matches either. Is the last one the right person after all?"),
    smallButton("Leave out only that photo", leaveOut),
  ];
}

function whoSections(params) {
  const picking = (role) => () => pickPhotos((files) => searchByPhotos(files, role));
  const dropLabel = hasExample(params)
    ? "Search by another photo"
    : "Drop, paste or choose a photo";
  const drop = button([icon("photo"), dropLabel], picking("instead"), { class: "drop" });
  if (!hasSubject(params))
    return section("Who", h("div.roomy", drop), nameForm("Search by name", addName));
  const further = iconButton("plus", "Add a photo of the same person", picking("too"));
  const second = iconButton("photo", "Together with someone in a photo", picking("together"));
  return [
    section(
      "Who",
      h(
        "ul.thumbs",
        { "aria-label": "Examples" },
        examples(params, ["who", "upload", "face"]),
        hasExample(params) && h("li.further", further),
      ),
      params.has("not") && someoneElse(params),
      hasExample(params) && drop,
      h("ul.stack", companions(params).map(companionCard)),
      nameForm("Together with…", addName, second),
    ),
  ];
}

/** A field for one parameter, which takes effect on Enter, or when it is left. */
function bound(params, name, placeholder) {
  const onchange = ({ target }) => setParams({ [name]: target.value.trim() });
  return { value: params.get(name), placeholder, onchange };
}

/** One box. Each kind keeps its own words, so that one search can have all three. */
function wordsSection(params) {
  const isUsed = (name) => params.has(name) || params.has(`not_${name}`);
  const kind = chosenKind ?? Object.keys(WORD_KINDS).find(isUsed) ?? "text";
  const { label, example } = WORD_KINDS[kind];
  const box = (name, title, placeholder) =>
    textField(name, title, { key: name, ...bound(params, name, placeholder) });
  const titles = Object.entries(WORD_KINDS).map(([name, { title }]) => [name, title]);
  const other = !params.has(kind) && Object.keys(WORD_KINDS).find((name) => params.has(name));
  return section(
    "In words",
    segments("Words for", Object.fromEntries(titles), kind, (name) => (chosenKind = name)),
    box(kind, label, example),
    kind !== "caption" && isUsed(kind) && box(`not_${kind}`, "But not", "but not…"),
    other &&
      smallButton("Move my words here", () => moveWords(params, other, kind), "quiet"),
    kind !== "caption" && isOwner() && wordsOffer(),
  );
}

export function moveWords(params, from, to) {
  chosenKind = to;
  setParams({ [from]: "", [to]: params.get(from) });
}

function whenAndWhere(params) {
  const date = (name, label, example) =>
    field(label, textField(name, label, bound(params, name, example)));
  const onchange = ({ target }) => {
    const value = target.value.trim();
    setParams(POSITION.test(value) ? { near: value, place: "" } : { place: value, near: "" });
  };
  const value = params.get("place") ?? params.get("near");
  return section(
    "When and where",
    h("div.pair", date("from", "From", "1984"), date("to", "To", "1990-06")),
    textField("place", "Place", { value, placeholder: "A town, region or country", onchange }),
  );
}

const toggle = (params, name, label) =>
  checkbox(label, {
    checked: params.has(name),
    onchange: ({ target }) => setParams({ [name]: target.checked && "1" }),
  });

function choice(params, name, label, choices) {
  const chosen = params.get(name) ?? "";
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  const onchange = ({ target }) => setParams({ [name]: target.value });
  const props = { key: `${name} ${chosen}`, "aria-label": label, onchange };
  return h("select", props, [...choices].map(option));
}

function companySection(params) {
  return section(
    "Company",
    nameForm("Without…", ruleOut),
    choice(params, "faces", "Faces", FACE_COUNTS),
    hasSubject(params) && toggle(params, "only", "Nobody else in the photo"),
  );
}

function optionsSection(params) {
  const folder = async () => {
    const start = params.get("under") ?? (await get("status")).roots[0]?.path;
    chooseFolder("Search in one folder", "Search here", (under) => setParams({ under }), { start });
  };
  return section(
    "Options",
    choice(params, "media", "Photos or videos", MEDIA),
    isByName(params) && toggle(params, "wide", "Also unnamed faces that may be theirs"),
    Object.entries(SWITCHES).map(([name, label]) => toggle(params, name, label)),
    isOwner() && button([icon("folder"), "Only in a folder…"], folder),
  );
}

export function searchPanel(params) {
  return h(
    "aside.panel",
    { "aria-label": "Search for" },
    whoSections(params),
    wordsSection(params),
    h(
      "details",
      { open: isWide },
      h("summary", "Dates, places, company and attributes"),
      whenAndWhere(params),
      companySection(params),
      section("Attributes", attributeControls(params)),
      optionsSection(params),
    ),
  );
}
