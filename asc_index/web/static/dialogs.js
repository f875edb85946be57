// Passing messages and modal questions.

import { edit } from "./api.js";
import { button, form } from "./controls.js";
import { h, redraw } from "./dom.js";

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

/** An event handler that shows its failure, and ignores its control's clicks while at work. */
export function action(work) {
  return async (...args) => {
    const control = args.find((each) => each instanceof Element) ?? args[0]?.currentTarget;
    if (control?.hasAttribute("aria-busy")) return;
    control?.setAttribute("aria-busy", "true");
    try {
      await work(...args);
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      control?.removeAttribute("aria-busy");
      redraw();
    }
  };
}

/** A handler that posts one edit, and says that it is done. */
export const posting = (path, body, done) =>
  action(async () => {
    await edit("POST", path, body);
    toast(done);
  });

export function showModal(element) {
  element.opener = document.activeElement;
  element.showModal();
}

/** `content(close)` describes it, each time that the page is drawn. */
export function openDialog(title, content, kind) {
  const key = ++count;
  const close = () => {
    dialogs.delete(describe);
    redraw();
  };
  const props = { key, class: kind, "aria-label": title, oncreate: showModal, onclose: close };
  const describe = () => h("dialog.question", props, h("h2", {}, title), content(close));
  dialogs.add(describe);
  redraw();
}

export const closeDialogs = () => dialogs.clear();
export const isAsking = () => dialogs.size > 0;

export function inform(title, content) {
  openDialog(title, (close) => [content, h("div.row.end", {}, button("Close", close))]);
}

/** Ask before `submit(values)` runs. If it fails, the dialog stays open and says why. */
export function ask({ title, content, label, isDangerous = false, kind, submit }) {
  let failure = null;
  const describe = (close) =>
    form(
      action((values) =>
        Promise.resolve(values)
          .then(submit)
          .then(close, (error) => (failure = error.message)),
      ),
      content(),
      failure && h("p.notice.bad", { role: "alert" }, failure),
      h(
        "div.row.end",
        {},
        button("Cancel", close, { autofocus: isDangerous }),
        h(isDangerous ? "button.danger" : "button.primary", { type: "submit" }, label),
      ),
    );
  openDialog(title, describe, kind);
}

export const overlays = () => [
  [...dialogs].map((describe) => describe()),
  h("div", { id: "toast", class: message.tone, role: "status", popover: "manual" }, message.text),
];
