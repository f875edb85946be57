// Query photos. The server describes one and forgets it; this tab keeps the description.

import { call, withOptions } from "./api.js";
import { button, field, textField } from "./controls.js";
import { ask, openDialog, toast } from "./dialogs.js";
import { attempt, h, redraw } from "./dom.js";
import { VIEWER_PARAMS, current, go, recall, remember, without } from "./route.js";
import { placed, stage } from "./stage.js";

const LARGEST_UPLOAD = 256e6;

const VIDEO_NAME = /\.(3gp|avi|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|webm|wmv)$/i;

const parsed = new Map();
let isDropping = false;
let isReading = false;

const storedKeys = () => Object.keys(sessionStorage).filter((name) => name.startsWith("upload "));

/** The photo and the face that an address's `upload=KEY.PLACE` stands for, if this tab has it. */
export function uploaded(value) {
  const [key, place] = value.split(".");
  if (!parsed.has(key)) parsed.set(key, recall(`upload ${key}`));
  const photo = parsed.get(key);
  return photo?.faces[place] && { key, photo, face: photo.faces[place] };
}

/** After an erasure: an earlier query photo may show whoever was erased. */
export function dropUnusedUploads() {
  const search = recall("last search", "");
  for (const name of storedKeys()) {
    if (!search.includes(name.split(" ")[1])) sessionStorage.removeItem(name);
  }
  parsed.clear();
}

function keep(photo) {
  const key = Date.now().toString(36);
  for (const older = storedKeys().sort(); ; sessionStorage.removeItem(older.shift())) {
    try {
      remember(`upload ${key}`, photo);
      return key;
    } catch {
      if (!older.length) throw new Error("That photo has too many faces. Crop it, and try again.");
    }
  }
}

/**
 * The face takes the place of the person searched for, with all that refined them ("instead"), is
 * another example of them ("too"), is a second person in the photo ("together"), or is `replacing`
 * one example.
 */
function searchBy(value, role) {
  const { view, params } = current();
  const stale = role === "instead" ? ["face", "not", "upload", "who", "same", "skip"] : [];
  const query = without(view === "search" ? params : [], [...stale, ...VIEWER_PARAMS]);
  if (role === "together") query.append("and", `upload=${value}`);
  else {
    if (role.replacing) query.delete("upload", role.replacing);
    if (!query.has("upload", value)) query.append("upload", value);
  }
  go("search", query);
}

/** Settles with whether a face was chosen. */
export async function chooseFace({ key, photo }, role) {
  let chosen = null;
  const content = (close) => {
    const choice = (at, props) => {
      const onclick = () => {
        chosen = `${key}.${at}`;
        close();
      };
      return { "aria-label": `Face ${at + 1}`, onclick, ...props };
    };
    // The row of crops serves the keyboard.
    const box = (face, at) =>
      h("button.box", choice(at, { tabindex: -1, style: placed(face.box, photo.size) }));
    const crop = (face, at) => h("button.thumb", choice(at), h("img", { src: face.crop, alt: "" }));
    const image = h("img", { src: photo.preview, alt: "Your photo" });
    return [
      h("div.frame", stage(photo.size, {}, image, photo.faces.map(box))),
      h("div.thumbs", photo.faces.map(crop)),
      h("div.row.end", button("Cancel", close)),
    ];
  };
  await openDialog("Which face do you mean?", content, "wide");
  if (chosen) searchBy(chosen, role);
  return chosen !== null;
}

export function formWith(file) {
  if (file.size > LARGEST_UPLOAD) {
    throw new Error(`${file.name} is over the limit of ${LARGEST_UPLOAD / 1e6} MB.`);
  }
  const body = new FormData();
  body.append("image", file);
  return body;
}

function askTime(file, role) {
  const props = { required: true, value: "0:00" };
  const content = () => field("Time", textField("time", "Time", props));
  const text = "Give a time at which the face is in view, such as 75.5 or 1:15.";
  const submit = ({ time }) => searchByPhoto(file, role, time);
  ask({ title: "Search by a frame of this video", text, content, label: "Search", submit });
}

async function searchByPhoto(file, role, time = null) {
  const body = formWith(file);
  if (time === null && VIDEO_NAME.test(file.name)) return askTime(file, role);
  const path = withOptions("describe", { time });
  isReading = true;
  redraw();
  const photo = await call("POST", path, body).finally(() => (isReading = false));
  const key = keep(photo);
  if (photo.faces.length > 1) return chooseFace({ key, photo }, role);
  searchBy(`${key}.0`, role);
  return true;
}

/** Several photos are examples of one person. One that is of no use does not stop the others. */
export async function searchByPhotos(files, role = "instead") {
  for (const file of files) {
    const isTaken = await searchByPhoto(file, role).catch(({ message }) => toast(message, "bad"));
    if (isTaken && role === "instead") role = "too";
  }
}

export function pickPhotos(take) {
  const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  picker.onchange = () => attempt(take([...picker.files]));
  picker.click();
}

export const uploadOverlay = () =>
  (isDropping && h("div.overlay", "Drop the photo")) ||
  (isReading && h("div.overlay.reading", "Looking for faces…"));

/** Take the photos that are dropped or pasted anywhere on the page. */
export function acceptPhotos(take) {
  const highlight = (isOn) => {
    if (isDropping !== isOn) redraw();
    isDropping = isOn;
  };
  const isText = (event) =>
    event.target.matches?.("input") && !event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (isText(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  addEventListener("drop", (event) => {
    highlight(false);
    if (isText(event)) return;
    event.preventDefault();
    const files = [...event.dataTransfer.files];
    if (files.length) attempt(take(files));
    else toast("That is a link, not a file. Save or copy the picture first.", "bad");
  });
  addEventListener("paste", (event) => {
    const files = [...event.clipboardData.files];
    // Office programs copy text together with a picture of it.
    const isTyping = event.target.matches?.("input") && event.clipboardData.getData("text/plain");
    if (files.length && !isTyping) attempt(take(files));
  });
}
