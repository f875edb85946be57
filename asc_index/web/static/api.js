// The server. The page keeps no state of the index: views `read` what they show each time they
// are drawn, and an answer is fetched again whenever the index has changed, by whoever's hand.

import { redraw } from "./dom.js";
import { sentence } from "./words.js";

export const MATCH_CHANCE = 0.5;
const PAGE = 60;
const POLL_MILLISECONDS = { busy: 700, idle: 1500 };
const NO_ANSWER = "The server does not answer. Is “asc-index serve” still running?";
const RESTARTED = "The server has restarted. Open its new address.";
const REVOKED = "This link no longer works. Ask for a new one.";

/** The server's last word on the index and its jobs; `lost` says why there is no newer one. */
export const activity = { version: null, faces: null, jobs: {}, lost: null };
export const jobEnds = new EventTarget();

const otherTabs = new BroadcastChannel("edits");
const answers = new Map();
let stamp = null;
let polls = 0;
let timer;

/** It changes with the index, and whenever a job ends. */
export const serverStamp = () => stamp;
export const isRunning = (job) => ["running", "stopping"].includes(job?.state);
export const cropAddress = (face) => `/api/faces/${face}/crop?after=${activity.erasures}`;
export const pictureAddress = (photo, options) =>
  `/api/${withOptions(`photos/${photo}/picture`, { ...options, after: activity.erasures })}`;

export const videoAddress = (photo) => `/api/photos/${photo}/video`;

export function withOptions(path, options = {}) {
  const given = Object.entries(options).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function call(method, path, body, signal) {
  const fail = (message, status, { kind, remedy } = {}) =>
    Promise.reject(Object.assign(new Error(message), { status, kind, remedy }));
  const options = { method, body, signal };
  if (body !== undefined && !(body instanceof FormData)) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  const response = await fetch(`/api/${path}`, options).catch(() => fail(NO_ANSWER, 0));
  const { status } = response;
  if (status === 401) return fail(activity.holder ? REVOKED : RESTARTED, status);
  if (status === 204) return null;
  const answer = await response.json().catch(() => fail(NO_ANSWER, 0));
  if (response.ok) return answer;
  const lacksModel = answer.kind === "ModelError" && !answer.remedy && !activity.holder;
  const advice = lacksModel ? " Models are downloaded under Library." : "";
  const cause = answer.field ? answer.detail.slice(answer.field.length + 2) : answer.detail;
  return fail(sentence(cause) + advice, status, answer);
}

export const get = (path, options) => call("GET", withOptions(path, options));

export function download(path) {
  Object.assign(document.createElement("a"), { href: `/api/${path}`, download: "" }).click();
}

/** Change the index. When this settles, all that is shown is being fetched again. */
export async function edit(method, path, body = {}) {
  try {
    return await call(method, path, body);
  } finally {
    otherTabs.postMessage(null);
    await poll();
  }
}

/**
 * `{data, error, retry}` of a GET, as far as it is known; the page is redrawn when more is.
 * `seconds` is for what can change with no change to the index.
 */
export function read(path, options, seconds = Infinity) {
  const address = withOptions(path, options);
  const answer = answers.get(address) ?? { retry: () => fetchInto(answer, address) };
  answers.set(address, answer);
  answer.isShown = true;
  const isOld = answer.stamp !== stamp || Date.now() - answer.time > 1000 * seconds;
  if (isOld && !answer.request) fetchInto(answer, address);
  return answer;
}

async function fetchInto(answer, address) {
  Object.assign(answer, { stamp, request: new AbortController() });
  try {
    const data = await call("GET", address, undefined, answer.request.signal);
    Object.assign(answer, { data, error: null });
  } catch (error) {
    Object.assign(answer, { error, data: error.status === 404 ? undefined : answer.data });
  }
  Object.assign(answer, { request: null, time: Date.now() });
  redraw();
}

/** Call after each drawing, to let go of what it did not show. */
export function dropUnshown() {
  for (const [address, answer] of answers) {
    if (!answer.isShown) {
      answer.request?.abort();
      answers.delete(address);
    }
    answer.isShown = false;
  }
}

export const isGone = (answer) => answer.error?.status === 404;

/** A long list, of which only the pages that are looked at are read. `field` holds the items. */
export function paged(path, options, field) {
  const page = (place) => read(path, { ...options, offset: place - (place % PAGE), top: PAGE });
  const first = page(0);
  const list = {
    head: first.data,
    total: first.data?.total,
    trouble: first,
    at(place) {
      const answer = page(place);
      if (answer.error) list.trouble = answer;
      return answer.data?.[field][place % PAGE];
    },
    slice: async (offset, top) => (await get(path, { ...options, offset, top }))[field],
  };
  return list;
}

export async function poll() {
  const turn = ++polls;
  const latest = await get("activity").catch((error) => ({ lost: error.message }));
  if (turn === polls) receive({ lost: null, ...latest });
}

function receive(latest) {
  const before = { ...activity };
  Object.assign(activity, latest);
  const jobs = Object.values(activity.jobs);
  for (const job of jobs) {
    const known = before.jobs[job.kind];
    const isNews = before.version !== null && (known?.id !== job.id || isRunning(known));
    if (isNews && !isRunning(job)) jobEnds.dispatchEvent(new CustomEvent("end", { detail: job }));
  }
  if (!activity.lost) {
    const ended = jobs.filter((job) => !isRunning(job)).map((job) => job.id);
    stamp = `${activity.version} ${ended}`;
    if (before.lost) for (const answer of answers.values()) answer.stamp = null;
  }
  const isBusy = jobs.some(isRunning) && !document.hidden;
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MILLISECONDS[isBusy ? "busy" : "idle"]);
  redraw();
}

otherTabs.onmessage = poll;
document.addEventListener("visibilitychange", poll);
