// The server's long work: its progress, its failures and what it did.

import { activity, edit, isRunning, jobEnds } from "./api.js";
import { button, failureRow, progressBar } from "./controls.js";
import { inform, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { countOf, duration, listed, megabytes, number, sentence } from "./words.js";

const LABELS = {
  build: "Indexing",
  fetch: "Downloading",
  group: "Grouping",
  export: "Exporting",
  import: "Importing",
  repair: "Repairing",
};

const labelOf = ({ kind, stage }) => (stage === "words" ? "Reading for words" : LABELS[kind]);

/** A failure is news until it is dismissed, or the index has changed since. */
const hasFailed = (job) => job.state === "failed" && job.version === activity.version;
const endJob = (job) => edit("DELETE", `jobs/${job.kind}`);
const dismiss = (job) => edit("POST", `jobs/${job.kind}/dismiss`);

/** Start a job. If it fails at once, that is the caller's to show. */
export async function startJob(path, options) {
  const job = await edit("POST", path, options);
  if (!job.error) return;
  await dismiss(job);
  throw new Error(sentence(job.error));
}

function steps({ kind, done, total }) {
  const write = kind === "fetch" ? megabytes : number;
  return `${write(Math.floor(100 * done) / 100)} of ${write(total)}`;
}

export function jobSummary() {
  const { jobs, watching } = activity;
  const build = watching?.total ? { ...watching, kind: "build", state: "running" } : jobs.build;
  if (watching?.trouble || (build && hasFailed(build))) return h("span.failed", "Indexing failed");
  if (!isRunning(build)) return countOf(activity.faces, "face");
  return [
    labelOf(build),
    progressBar(labelOf(build), build),
    build.total && h("span.steps", steps(build)),
  ];
}

/** A job's progress with a button to stop it, or its failure; else nothing. */
export function jobCard(job) {
  const label = labelOf(job);
  if (hasFailed(job)) {
    const text = h("span.text", `${label} failed: ${sentence(job.error)}`);
    const close = button("Dismiss", () => dismiss(job));
    return h("div.job.bad", { key: job.kind, role: "alert" }, text, close);
  }
  if (!isRunning(job)) return null;
  const left = job.seconds_left === null ? "" : `, ${duration(job.seconds_left)} left`;
  const stage = job.total ? steps(job) + left : "Getting ready…";
  return h(
    "div.job",
    { key: job.kind },
    h("strong", label),
    progressBar(label, job),
    h("span.muted", job.state === "stopping" ? "Stopping…" : stage),
    button("Stop", () => endJob(job)),
  );
}

/** What the server does about changes to the folders, if it watches them. */
function watchingCard() {
  const { watching } = activity;
  if (!watching) return null;
  if (watching.trouble) {
    const text = `Changes cannot be taken in: ${sentence(watching.trouble)} It tries again each minute.`;
    return h("div.job.bad", { key: "watching", role: "alert" }, text);
  }
  const text = watching.total
    ? `${labelOf({ ...watching, kind: "build" })}: ${steps(watching)}.`
    : "The folders are watched: new and changed photos are taken in by themselves.";
  return h("p.muted", { key: "watching" }, text);
}

export const jobCards = () =>
  h("div.stack", Object.values(activity.jobs).map(jobCard), watchingCard());

/** It floats, so that no job moves the view beneath. A build has its place in the top bar. */
export function jobTray() {
  const others = Object.values(activity.jobs).filter(({ kind }) => kind !== "build");
  return h("div.stack.tray", others.map(jobCard));
}

/** What a build changed, and what it could not do. */
export function buildOutcome(report) {
  const counted = (count, ...nouns) => count > 0 && countOf(count, ...nouns);
  const changes = listed([
    counted(report.added, "photo added", "photos added"),
    counted(report.faces, "face found", "faces found"),
    ...["updated", "moved", "pruned"].map((name) => counted(report[name], name, name)),
    counted(report.described_photos, "photo read for words", "photos read for words"),
    counted(report.described, "face read for words", "faces read for words"),
    counted(report.faceless, "with no face", "with no face"),
    counted(report.trashed, "photo in the trash left out", "photos in the trash left out"),
  ]);
  const troubles = listed([
    counted(report.offline.length, "folder is offline", "folders are offline"),
    counted(
      report.failed.length,
      "file or folder could not be read",
      "files or folders could not be read",
    ),
    counted(report.missing, "photo has gone", "photos have gone"),
    counted(report.unplaced.length, "name has lost its face", "names have lost their faces"),
  ]);
  const text = [changes, troubles].filter(Boolean).join("; ");
  return { text: text ? `${text}.` : "The index is up to date.", isTroubled: troubles !== "" };
}

const OUTCOMES = {
  repair: ({ faults, lost }) => [
    faults.length ? "Repaired." : "The index is whole.",
    lost.map((path) => ({ path, reason: "lost" })),
  ],
  fetch: () => ["The models are here."],
  group: ({ grouped, people }) => [
    `Grouped ${countOf(grouped, "face")} into ${countOf(people, "person", "people")}.`,
  ],
  export: ({ written, unchanged, unconfirmed, failed }) => [
    `Wrote ${countOf(written, "sidecar")}; ${number(unchanged)} unchanged.` +
      (unconfirmed ? ` Left out ${countOf(unconfirmed, "suggested name")}.` : ""),
    failed,
  ],
  import: ({ faces, suggested, forgotten, passed_over, notes, skipped }) => [
    `Imported names for ${countOf(faces + suggested, "face")}` +
      (suggested ? `: ${number(faces)} confirmed and ${number(suggested)} suggested.` : ".") +
      (forgotten ? ` Erased ${countOf(forgotten, "forgotten face")}.` : "") +
      (passed_over ? ` Passed over ${countOf(passed_over, "row")} with no confirmed name.` : ""),
    skipped,
    notes,
  ],
};

jobEnds.addEventListener("end", ({ detail: job }) => {
  if (job.state === "failed") return;
  if (job.state === "stopped") return toast("Stopped. What was finished stays.");
  if (job.kind === "build") {
    const { text, isTroubled } = buildOutcome(job.result);
    return toast(text, isTroubled ? "bad" : "good");
  }
  const [message, failures = [], notes = []] = OUTCOMES[job.kind](job.result);
  if (!failures.length && !notes.length) return toast(message);
  const leftOut = [h("p", "These were left out:"), h("ul.rows", failures.map(failureRow))];
  inform(message, [...notes.map((note) => h("p", note)), ...(failures.length ? leftOut : [])]);
});
