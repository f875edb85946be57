// The small parts that all views are made of.

import { cropAddress, read } from "./api.js";
import { h, redraw } from "./dom.js";
import { sentence } from "./words.js";

const ICONS = {
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  expand: "M14 5h5v5M10 19H5v-5M19 5l-5.5 5.5M5 19l5.5-5.5",
  folder: "M3 6h6l2 2.5h10V19H3z",
  left: "M14.5 5.5L8 12l6.5 6.5",
  minus: "M5 12h14",
  photo: "M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17M15 9h.01",
  plus: "M12 5v14M5 12h14",
  right: "M9.5 5.5L16 12l-6.5 6.5",
  undo: "M8 5L4 9l4 4M4 9h10a5.5 5.5 0 010 11h-4",
  up: "M12 19V5M6 11l6-6 6 6",
};
const SUGGESTIONS = 12;

export const icon = (name) =>
  h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));

export const button = (label, onclick, props = {}) => h("button", { onclick, ...props }, label);

export const smallButton = (label, onclick, kind = "") =>
  button(label, onclick, { class: `small ${kind}` });

export function iconButton(name, label, onclick, props = {}) {
  const shortcut = props["aria-keyshortcuts"];
  const title = shortcut ? `${label} (${shortcut})` : label;
  return h("button.icon", { "aria-label": label, title, onclick, ...props }, icon(name));
}

/** A row of buttons of which one is pressed. `choices` maps values to labels. */
export function segments(label, choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": value === chosen, key: value }),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/** `submit(values, element)` gets the fields by name, as trimmed text. */
export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    const element = event.target;
    for (const box of element.querySelectorAll("[type=text]")) box.value = box.value.trim();
    if (element.reportValidity()) return submit(Object.fromEntries(new FormData(element)), element);
  };
  return h("form", { onsubmit }, children);
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const textField = (name, label, props = {}) =>
  h("input", { type: "text", name, "aria-label": label, autocomplete: "off", ...props });

export const checkbox = (label, props) =>
  h("label.check", h("input", { type: "checkbox", ...props }), h("span", label));

export const radio = (name, value, label, isFirst = false) =>
  checkbox(label, { type: "radio", name, value, oncreate: (box) => (box.checked = isFirst) });

/** A text field that suggests the names in the index. */
export function nameField(label, props = {}) {
  const list = `names-${label.replace(/\W/g, "")}`;
  const active = document.activeElement;
  const options = { named: true, containing: active?.value?.trim(), top: SUGGESTIONS };
  const people = active?.getAttribute("list") === list && read("people", options).data?.people;
  return h(
    "span.name-field",
    { key: props.key },
    textField("name", label, { list, onfocus: redraw, oninput: redraw, ...props }),
    h("datalist", { id: list }, people && people.map(({ name }) => h("option", { value: name }))),
  );
}

export function cropImage(face, props = {}) {
  if (face === null) return null;
  const src = cropAddress(face);
  const onerror = ({ target }) => (target.hidden = true);
  return h("img", { key: src, alt: "", ...props, src, onerror });
}

export const thumb = (face) => h("span.thumb", cropImage(face, { loading: "lazy" }));
export const thumbs = (faces) => h("div.thumbs", faces.map(thumb));
const spinner = () => h("div.spinner", { title: "Loading" });
export const notice = (...text) => h("p.notice", text);
export const muted = (...text) => h("p.muted", text);

export function progressBar(label, { done, total }) {
  return h("progress", { "aria-label": label, value: total ? done : null, max: total || null });
}

export function emptyState(title, text, ...actions) {
  return h("div.empty", h("h2", title), h("p", text), h("div.row", actions));
}

/** What stands in for an answer from `read` that has not come. */
export function waitingFor({ error, retry }) {
  if (!error) return spinner();
  const mayPass = ![400, 422].includes(error.status); // what was asked wrongly stays wrong
  const again = mayPass && button("Try again", retry);
  const state = emptyState("That did not work", error.message, again);
  return h("div.failure", { role: "alert" }, state);
}

export function pageHead(title, note, ...actions) {
  const heading = h("h1", { "aria-live": "polite" }, title);
  return h("div.head", heading, h("div.row", actions), note && h("p.muted.note", note));
}

export const pathRow = (path, ...notes) => h("li", h("code", path), notes);

export const failureRow = ({ path, reason }) => pathRow(path, h("span.muted", sentence(reason)));
