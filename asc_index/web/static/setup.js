// What a first run needs, with no terminal: the models, and a folder of photos.

import { activity, edit, isRunning, read } from "./api.js";
import {
  button,
  checkbox,
  field,
  icon,
  iconButton,
  muted,
  notice,
  pageHead,
  smallButton,
  textField,
  waitingFor,
} from "./controls.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { jobCards, startJob } from "./jobs.js";
import { go } from "./route.js";
import { megabytes } from "./words.js";

const MODELS_SECONDS = 5; // they can be fetched in a terminal too

export const readModels = () => read("models", {}, MODELS_SECONDS);
export const wordsModel = () => readModels().data?.downloads.find(({ name }) => name === "words");

/** A dialog that walks the folders of the server's machine. `extra()` describes further fields. */
export function chooseFolder(title, label, choose, { start, extra } = {}) {
  let path = start;
  let last = null;
  const enter = (next) => () => {
    path = next;
    document.querySelector(".chooser").closest("form").elements.folder.value = next;
  };
  const content = () => {
    const answer = read("folders", { path });
    const here = (last = answer.data ?? last);
    const entry = (name, next) =>
      h(
        "li",
        { key: next },
        button([icon("folder"), h("span.label", name)], enter(next), { class: "quiet" }),
      );
    const oninput = ({ target }) => (path = target.value.trim());
    const above = answer.data?.parent;
    return [
      h(
        "div.row",
        here?.places.map((each) => smallButton(each.name, enter(each.path))),
      ),
      h(
        "div.address",
        iconButton("up", "The folder above", above && enter(above), { "aria-disabled": !above }),
        textField("folder", "Folder", {
          value: path ?? answer.data?.path,
          required: true,
          oninput,
        }),
      ),
      h(
        "ul.chooser",
        { tabindex: -1 },
        answer.error
          ? h("li.muted", answer.error.message)
          : here?.folders.map((each) => entry(each.name, each.path)),
      ),
      extra?.(),
    ];
  };
  ask({ title, content, label, submit: ({ folder, ...values }) => choose(folder, values) });
}

export function addFolder() {
  const extra = () => [
    wordsModel()?.ready &&
      checkbox("Afterwards, make everything searchable in words (slow)", { name: "words" }),
    activity.faces === null &&
      field(
        "Keep the index in",
        textField("index", "Keep the index in", { placeholder: activity.index }),
      ),
  ];
  const add = async (folder, { words, index }) => {
    await startJob("build", { paths: [folder], words: words ? true : null, index: index || null });
    go("status");
  };
  chooseFolder("Add a folder of photos", "Add this folder", add, { extra });
}

export function downloadButton({ name, bytes_left }, props) {
  const fetch = () =>
    startJob("models/fetch", name === "words" ? { words: true } : { preset: name });
  return button(`Download ${megabytes(bytes_left)}`, fetch, {
    disabled: isRunning(activity.jobs.fetch),
    ...props,
  });
}

export function wordsOffer() {
  const model = wordsModel();
  return (
    model?.ready === false &&
    h(
      "div.offer",
      muted("This needs a model from its maker."),
      downloadButton(model, { class: "small" }),
    )
  );
}

/** The best models for faces, those that the index uses, and the one for words. */
export function modelRows(preset) {
  const answer = readModels();
  if (!answer.data) return waitingFor(answer);
  const { downloads, best_preset: best } = answer.data;
  const row = (model) => {
    const [title, purpose] =
      model.name === "words"
        ? ["Search in words", "Finds “a picnic” or “a red scarf”. Optional."]
        : [
            `Faces (${model.name})`,
            model.name === best
              ? "Finds the most faces, and tells people apart best."
              : "This index was built with it.",
          ];
    const state = model.ready
      ? h("span.ready", icon("check"), "Ready")
      : downloadButton(model, { class: model.name === best && "primary" });
    return h("li", { key: model.name }, h("div.text", h("strong", title), muted(purpose)), state);
  };
  return h(
    "ul.rows",
    downloads.filter(({ name }) => [best, preset, "words"].includes(name)).map(row),
  );
}

const openIndex = () =>
  chooseFolder("Open an index", "Open this index", (index) => edit("POST", "open", { index }));

export const welcomeView = () => ({
  draw() {
    const models = readModels().data;
    const isBest = models && models.default_preset === models.best_preset;
    const step = (title, text, ...content) =>
      h("section.stack", h("h2", title), muted(text), content);
    const choose = button([icon("folder"), "Choose a folder…"], addFolder, {
      class: isBest && "primary",
      disabled: isRunning(activity.jobs.fetch),
    });
    return h(
      "section.page.narrow.welcome",
      pageHead(
        "Welcome",
        "Find anyone in your photos, by their face or by what they wear. Nothing leaves this machine.",
      ),
      step(
        "1. Get the models",
        "They come from their makers, and only when you ask.",
        modelRows(),
        jobCards(),
      ),
      step(
        "2. Add your photos",
        "The folder is only read. You can search while it is being indexed.",
        models &&
          !isBest &&
          notice(
            "You can start without the download, but many faces will be missed. The library can move to the better models later.",
          ),
        h("div.row", choose, button("Open an index that I have…", openIndex, { class: "quiet" })),
      ),
    );
  },
});
