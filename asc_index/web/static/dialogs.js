// Passing messages and modal questions.

import { edit } from "./api.js";
import { button, field, form, nameField } from "./controls.js";
import { h, redraw } from "./dom.js";
import { countOf } from "./words.js";

const TOAST_MILLISECONDS = { good: 4000, bad: 9000 };

const dialogs = new Set();
let message = {};
let count = 0;
let timer;

export function toast(text, tone = "good") {
  message = { text, tone };
  // Shown anew, it rises above any dialog opened since.
  const show = (isShown) => document.querySelector("#toast").togglePopover(isShown);
  redraw(() => [false, true].forEach(show));
  clearTimeout(timer);
  timer = setTimeout(show, TOAST_MILLISECONDS[tone], false);
}

/** A handler that posts one edit, and says that it is done. */
export const posting = (path, body, done) => () => edit("POST", path, body).then(() => toast(done));

export function showModal(element) {
  element.opener = document.activeElement;
  element.showModal();
}

/** `content(close)` describes it, each time that the page is drawn. Settles once it is closed. */
export function openDialog(title, content, kind) {
  const key = ++count;
  const { promise, resolve } = Promise.withResolvers();
  const close = () => {
    dialogs.delete(describe);
    redraw(resolve);
  };
  const props = { key, class: kind, "aria-label": title, oncreate: showModal, onclose: close };
  const describe = () => h("dialog.question", props, h("h2", title), content(close));
  dialogs.add(describe);
  redraw();
  return promise;
}

export const closeDialogs = () => dialogs.clear();
export const isAsking = () => dialogs.size > 0;

export function inform(title, content) {
  openDialog(title, (close) => [content, h("div.row.end", button("Close", close))]);
}

/**
 * Ask before `submit(values)` runs. If it fails, the dialog stays open and says why. It shows
 * `text`, and then what `content()` describes.
 */
export function ask({ title, text, content, label, isDangerous = false, kind, submit }) {
  let failure = null;
  const fail = (error) => (failure = error.message);
  const forgive = () => (failure = null); // its cause may be gone once anything is changed
  const describe = (close) =>
    h("div", { onbeforeinput: forgive, onchange: forgive }, fields(close));
  const fields = (close) =>
    form(
      (values) => Promise.resolve(values).then(submit).then(close, fail),
      text && h("p", text),
      content?.(),
      failure && h("p.notice.bad", { role: "alert" }, failure),
      h(
        "div.row.end",
        button("Cancel", close, { autofocus: isDangerous }),
        h(isDangerous ? "button.danger" : "button.primary", { type: "submit" }, label),
      ),
    );
  openDialog(title, describe, kind);
}

/** Ask who the faces of `chosen()` are. `more()` describes the rest of the dialog. */
export function askName(title, chosen, { more, after } = {}) {
  const content = () => [
    field("Who is it?", nameField("Who is it?", { required: true })),
    more?.(),
  ];
  const submit = async ({ name }) => {
    const faces = chosen();
    if (!faces.length) throw new Error("Every face is left out.");
    const named = await edit("POST", "people/name", { faces, name });
    toast(`Named ${countOf(faces.length, "face")} ${named.name}.`);
    after?.();
  };
  ask({ title, content, label: "Name them", submit });
}

export const overlays = () => [
  [...dialogs].map((describe) => describe()),
  h("div", { id: "toast", class: message.tone, role: "status", popover: "manual" }, message.text),
];
