// The Library view: folders, builds, models, and why a photo is not found.

import { activity, isRunning, read } from "./api.js";
import {
  button,
  failureRow,
  form,
  muted,
  notice,
  pageHead,
  pathRow,
  smallButton,
  textField,
  waitingFor,
} from "./controls.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { askToForget } from "./forget.js";
import { buildOutcome, jobCards, startJob } from "./jobs.js";
import { openPhoto, setParams } from "./route.js";
import { addFolder, modelRows, readModels, wordsModel } from "./setup.js";
import { countOf, fileName, listed, moment, number, sentence } from "./words.js";

const ROWS = 10;
const STATUS_SECONDS = 2; // a folder goes offline with no change to the index

const section = (title, ...content) => h("section.stack", { key: title }, h("h2", title), content);

const building = (label, options, props) =>
  button(label, () => startJob("build", options), {
    disabled: isRunning(activity.jobs.build),
    ...props,
  });

function counts(status) {
  const figures = [
    ["Photos", status.photos, true],
    ["Faces", status.faces, true],
    ["Named people", status.people, true],
    ["Searchable by scene", status.described_photos],
    ["Searchable in words", status.described],
    ["Identical copies", status.paths - status.photos],
    ["Waiting for a build", status.pending],
    ["Forgotten photos", status.forgotten],
  ];
  const card = ([label, count, isAlwaysShown]) =>
    (count || isAlwaysShown) && h("div.card", h("dt.muted", label), h("dd", number(count)));
  return h("dl.cards.counts", figures.map(card));
}

function folders(status) {
  const offline = () => h("span.failed", "Offline; its faces are still found");
  const row = ({ path, offline: isOffline, exclude, offline_links }) => [
    pathRow(
      path,
      isOffline
        ? offline()
        : h("span.muted", listed(["Online", ...exclude.map((glob) => `without ${glob}`)])),
      smallButton("Remove…", () => askToForget(`“${fileName(path) || path}”`, { root: path }), "quiet"),
    ),
    offline_links.map((link) => pathRow(link, offline())),
  ];
  return section(
    "Folders",
    h("ul.rows", status.roots.map(row)),
    muted(`The index is in ${status.index}.`),
  );
}

function lookUp(params) {
  const path = params.get("file");
  const answer = path && read("files", { path }, STATUS_SECONDS);
  const row = ({ path, photo, state, reason, faces }) => {
    const words = sentence(reason || `it is ${state}, with ${countOf(faces.length, "face")}`);
    return pathRow(path, h("span", words), photo && smallButton("Open", () => openPhoto(photo)));
  };
  const found = answer?.data;
  return section(
    "Why is a photo not found?",
    form(
      ({ file }) => setParams({ file }, { replace: true }),
      textField("file", "A photo’s name or path", {
        value: path,
        placeholder: "File name or whole path",
      }),
      h("button", "Look it up"),
    ),
    answer && !found && waitingFor(answer),
    found &&
      (found.files.length
        ? h("ul.rows", found.files.map(row))
        : notice("No build has seen a file of that name. Give its whole path, to learn why.")),
    found?.remaining > 0 && muted(`${number(found.remaining)} more have such a name.`),
  );
}

function upgradeOffer(status) {
  const { default_preset: preset, best_preset: best } = readModels().data ?? {};
  const options = status.newer_models
    ? { upgrade: true }
    : preset === best && best !== status.preset && { preset };
  const move = () =>
    ask({
      title: "Move to the better models?",
      text: `${options.upgrade ? "If they describe faces differently, every" : "Every"} photo is read again, which takes as long as the first build. All that you entered stays.`,
      label: "Start",
      submit: () => startJob("build", options),
    });
  return options && preset && button("Move this index to the better models…", move);
}

function models(status) {
  const words =
    wordsModel()?.ready &&
    (status.described < status.faces || status.described_photos < status.photos) &&
    building("Make everything searchable in words", { words: true });
  return section("Models", modelRows(status.preset), h("div.row", upgradeOffer(status), words));
}

function clearButton(missing) {
  const clear = () =>
    ask({
      title: `Clear ${countOf(missing, "photo that has", "photos that have")} gone?`,
      text: "Their faces, names and marks are deleted from the index. Offline folders are spared.",
      label: "Clear",
      isDangerous: true,
      submit: () => startJob("build", { prune: true }),
    });
  return button("Clear them…", clear, { disabled: isRunning(activity.jobs.build) });
}

function buildRow({ id, state, ended, error, result }, rows) {
  const words = result
    ? buildOutcome(result).text
    : state === "stopped"
      ? "Stopped. What was finished stays."
      : `Failed: ${sentence(error)}`;
  const passed = Object.entries(result?.passed_over ?? {}).map(
    ([kind, count]) => `${number(count)} ${kind}`,
  );
  const named = result && [
    ...result.offline.map((path) => ({ path, reason: "it is offline" })),
    ...result.failed,
    ...result.gone.map((path) => ({ path, reason: "it has gone" })),
  ];
  return h(
    "li",
    { key: id },
    h(
      "span.text",
      words,
      passed.length > 0 && ` Passed over: ${listed(passed)}.`,
      result?.notes.map((note) => ` ${note}`),
    ),
    h("span.muted", moment(ended)),
    named?.length > 0 &&
      h("details", h("summary", "Which?"), rows(`build ${id}`, named, failureRow)),
  );
}

export function libraryView() {
  const limits = new Map();
  const limit = (name) => limits.get(name) ?? ROWS;

  /** The start of a list, and a button that says how many remain. */
  function rows(name, items, row, total = items.length) {
    const shown = items.slice(0, limit(name));
    const remaining = total - shown.length;
    const more =
      shown.length < limit(name)
        ? muted(`${number(remaining)} more are not listed.`)
        : smallButton(`Show more (${number(remaining)} left)`, () =>
            limits.set(name, 10 * limit(name)),
          );
    return [h("ul.rows", shown.map(row)), remaining > 0 && h("div.row", more)];
  }

  function troubles(status) {
    const faceless = read("photos/faceless", { top: limit("faceless") }).data?.photos ?? [];
    const opener = ({ photo, path }) =>
      pathRow(
        path,
        smallButton("Open", () => openPhoto(photo)),
      );
    const { failed, unlisted, gone, missing, unplaced } = status;
    return [
      unplaced > 0 &&
        section(
          "Unplaced faces",
          h(
            "p",
            h("a", { href: "#/unplaced" }, `${countOf(unplaced, "face")} of edited photos`),
            " could not be found again.",
          ),
        ),
      unlisted.length > 0 &&
        section("Folders that cannot be read", rows("unlisted", unlisted, failureRow)),
      failed.length > 0 &&
        section(
          "Skipped files",
          rows("failed", failed, failureRow),
          h("div.row", building("Read them again", { retry_failed: true })),
        ),
      missing > 0 &&
        section(
          "Photos that have gone",
          muted("Their names are kept, in case they come back."),
          rows("gone", gone, (path) => pathRow(path), missing),
          h("div.row", clearButton(missing)),
        ),
      status.faceless > 0 &&
        section(
          "Photos with no face",
          muted("Open one to draw a box around a face that was missed."),
          rows("faceless", faceless, opener, status.faceless),
        ),
    ];
  }

  return {
    draw(params) {
      const answer = read("status", {}, STATUS_SECONDS);
      const status = answer.data;
      const builds = read("builds").data?.builds ?? [];
      return h(
        "section.page.narrow",
        pageHead(
          "Library",
          "",
          h("a.button", { href: "#/sharing" }, "Sharing"),
          building("Look for new photos", {}),
          button("Add a folder…", addFolder, {
            class: "primary",
            disabled: isRunning(activity.jobs.build),
          }),
        ),
        jobCards(),
        status?.unfinished &&
          !isRunning(activity.jobs.build) &&
          !activity.watching?.total &&
          notice("The last build has not finished. “Look for new photos” takes it up again."),
        status
          ? h(
              "div.sections",
              counts(status),
              folders(status),
              builds.length > 0 &&
                section(
                  "What the builds did",
                  rows("builds", builds, (job) => buildRow(job, rows)),
                ),
              lookUp(params),
              troubles(status),
              models(status),
            )
          : waitingFor(answer),
      );
    },
  };
}
