// Numbers and names as the page writes them.

export const number = (value) => value.toLocaleString("en");

export function countOf(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** Never 0% or 100%: a model is not that sure. */
export function chance(value) {
  if (value > 0.99) return ">99%";
  return value < 0.01 ? "<1%" : percent(value);
}

export const percent = (value) => `${Math.round(100 * value)}%`;

export function signed(value, digits) {
  return `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
}

export function duration(seconds) {
  if (seconds < 60) return "under a minute";
  if (seconds < 5400) return countOf(Math.round(seconds / 60), "minute");
  return countOf(Math.round(seconds / 3600), "hour");
}

/** A time in a video, as a player shows it. */
export function clock(seconds) {
  return new Date(1000 * seconds).toISOString().slice(11, 19).replace(/^0(0:0?)?/, "");
}

export const stretch = ({ start, end }) => `${clock(start)}–${clock(end)}`;

export const attributeLabel = (name) => name.replaceAll("_", " ");
export const fileName = (path) => path.split(/[\\/]/).pop();
export const personLabel = (person) => person.name ?? "Unnamed";
export const megabytes = (bytes) => `${number(Math.max(1, Math.round(bytes / 1e6)))} MB`;
export const listed = (parts) => parts.filter(Boolean).join(", ");

/** A photo's own local time is shown as it was written, in no zone. */
export function day(taken) {
  const date = new Date(`${taken.slice(0, 10)}T00:00Z`);
  return date.toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
}

export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** What follows a face's name: one that is only suggested says so, with its probability. */
export function doubtOf({ person, confirmed, person_chance }) {
  if (person === null || confirmed) return "";
  return person_chance === null ? "?" : `? ${chance(person_chance)}`;
}

export const nameOn = (face) => face.person && face.person + doubtOf(face);

// The library's advice about commands and their options is the last clause of a message.
const COMMAND_ADVICE =
  /[:;] (?:(?![:;] ).)*(?:(?<![\w-])--[a-z]|'asc-index |'[a-z ]+' says|see ').*$/;

export function sentence(text) {
  const cause = text.replace(COMMAND_ADVICE, "").replace(/(?<![.?!])$/, ".");
  return cause.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
}
