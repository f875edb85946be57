// What narrows a search: its attributes' controls, and a chip for every filter that is in force.

import { read } from "./api.js";
import { icon, iconButton, segments } from "./controls.js";
import { h } from "./dom.js";
import { MODES, attributeIn } from "./query.js";
import { amend, setParams } from "./route.js";
import { attributeLabel, countOf, fileName, personLabel, signed } from "./words.js";

const LARGEST_WEIGHT = 3;
export const FACE_COUNTS = new Map([
  ["", "Any number of faces"],
  ["0", "No face"],
  ["1-1", "One face"],
  ["2-2", "Two faces"],
  ["3-5", "Three to five faces"],
  ["6", "Six faces or more"],
]);
export const MEDIA = new Map([
  ["", "Photos and videos"],
  ["photo", "Only photos"],
  ["video", "Only videos"],
]);
const CHIPS = {
  text: (value) => `“${value}”`,
  not_text: (value) => `not “${value}”`,
  scene: (value) => `photo of “${value}”`,
  not_scene: (value) => `no photo of “${value}”`,
  caption: (value) => `captioned “${value}”`,
  apart: (value) => {
    const person = read(`people/${Number(value)}`).data;
    return `without ${person ? personLabel(person) : "…"}`;
  },
  faces: (value) => (FACE_COUNTS.get(value) ?? `${value} faces`).toLowerCase(),
  media: (value) => (MEDIA.get(value) ?? value).toLowerCase(),
  best: (value) => `the best ${value}`,
  with: (value) => `with ${attributeLabel(value)}`,
  without: (value) => `without ${attributeLabel(value)}`,
  prefer: (value) =>
    `${value.includes("=-") ? "avoid" : "prefer"} ${attributeLabel(attributeIn(value))}`,
  from: (value) => `from ${value}`,
  to: (value) => `to ${value}`,
  place: (value) => `in ${value}`,
  near: (value) => `near ${value}`,
  under: (value) => `only in ${value}`,
  person: (value) => `shows ${value}`,
  same: () => "the examples are one person",
  skip: (value) => {
    const photo = read(`photos/${encodeURIComponent(value)}`).data;
    return `leaving out ${photo ? fileName(photo.path) : "a photo"}`;
  },
};

export function chip(label, remove) {
  const text = h("span.label", { title: label }, label);
  return h("li.chip.chosen", { key: label }, text, iconButton("close", `Remove ${label}`, remove));
}

export const removing = (name, value) => () => amend((params) => params.delete(name, value));

export function activeFilters(params) {
  const chips = [...params]
    .filter(([name]) => Object.hasOwn(CHIPS, name))
    .map(([name, value]) => chip(CHIPS[name](value), removing(name, value)));
  return h("ul.chips", { "aria-label": "Filters" }, chips);
}

/** The attributes that a search can use, the user's own first. */
export function usableAttributes() {
  const all = read("attributes").data?.attributes ?? [];
  return all.filter(({ learned }) => learned).sort((a, b) => b.taught - a.taught);
}

function setRule(name, mode, weight = 1, options = {}) {
  const edit = (params) => {
    for (const [each, value] of [...params]) {
      if (Object.hasOwn(MODES, each) && attributeIn(value) === name) params.delete(each, value);
    }
    if (mode) params.append(mode, mode === "prefer" ? `${name}=${weight}` : name);
  };
  amend(edit, options);
}

function ruleCard([mode, rule]) {
  const [name, weight = 1] = rule.split("=");
  const label = attributeLabel(name);
  const slider = h("input", {
    type: "range",
    min: -LARGEST_WEIGHT,
    max: LARGEST_WEIGHT,
    step: 0.5,
    value: weight,
    "aria-label": `Weight of ${label}`,
    onchange: ({ target }) => setRule(name, "prefer", target.value, { replace: true }),
  });
  const shown = `${weight < 0 ? "avoid" : "weight"} ${signed(weight, 1)}`;
  return h(
    `li.rule.${mode}`,
    { key: name },
    h("span.label", label),
    iconButton("close", `Remove ${label}`, () => setRule(name, null)),
    segments(label, MODES, mode, (chosen) => chosen === mode || setRule(name, chosen)),
    mode === "prefer" && h("div.weight", slider, h("output", shown)),
  );
}

export function attributeControls(params) {
  const rules = [...params]
    .filter(([mode]) => Object.hasOwn(MODES, mode))
    .sort((a, b) => attributeIn(a[1]).localeCompare(attributeIn(b[1])));
  const used = new Set(rules.map(([, rule]) => attributeIn(rule)));
  const offer = ({ name, taught }) => {
    const props = { key: name, onclick: () => setRule(name, "with") };
    return h(
      taught ? "button.chip.taught" : "button.chip",
      props,
      icon("plus"),
      attributeLabel(name),
    );
  };
  const unused = usableAttributes().filter(({ name }) => !used.has(name));
  return [h("ul.stack", rules.map(ruleCard)), h("div.chips", unused.map(offer))];
}

let dragged = null; // the bars at which a drag across the histogram began, and is now

/** A range of bars by a mouse, a pen or a finger. A press on one bar is that bar's click. */
function dragging(bins) {
  const barAt = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    const place = Math.floor(((clientX - left) / width) * bins.length);
    return Math.min(Math.max(place, 0), bins.length - 1);
  };
  const onpointermove = (event) => {
    if (!dragged || !event.buttons) return (dragged = null);
    dragged[1] = barAt(event);
    if (dragged[0] !== dragged[1]) event.currentTarget.setPointerCapture(event.pointerId);
  };
  const onpointerup = () => {
    const [first, last] = dragged?.sort((a, b) => a - b) ?? [];
    if (first !== last) setParams({ from: bins[first].period, to: bins[last].period });
    dragged = null;
  };
  const onpointerdown = (event) => (dragged = [barAt(event), barAt(event)]);
  return { onpointerdown, onpointermove, onpointerup, onpointercancel: () => (dragged = null) };
}

/** The matches over time. A bar narrows the search to its year, month or day. */
export function histogram({ histogram: bins, undated }) {
  if (!bins.length) return null;
  const most = Math.max(...bins.map(({ count }) => count));
  const bar = ({ period, count }, place) => {
    const label = `${period}: ${countOf(count, "match", "matches")}`;
    const props = {
      title: label,
      "aria-label": label,
      "aria-disabled": !count, // a disabled button would swallow the drag
      class: dragged && (place - dragged[0]) * (place - dragged[1]) <= 0 && "dragged",
      onclick: () => count && setParams({ from: period, to: period }),
    };
    return h("button", props, h("span", { style: `height: ${count && 6 + (94 * count) / most}%` }));
  };
  return h(
    "div.histogram",
    { role: "group", "aria-label": "Matches over time" },
    h("div.bars", dragging(bins), bins.map(bar)),
    h("span", bins[0].period),
    h("span", undated > 0 && `${undated} with no date`),
    h("span", bins.length > 1 && bins.at(-1).period),
  );
}
