// A search that was refused, with the buttons that mend its cause. It runs again by itself.

import { activity, isRunning } from "./api.js";
import { button, emptyState } from "./controls.js";
import { jobCard, startJob } from "./jobs.js";
import { setParams } from "./route.js";
import { downloadButton, wordsModel } from "./setup.js";

const REMEDIES = {
  fetch_words: () =>
    emptyState(
      "Search in words needs a model",
      "It comes from its maker, once. Your photos stay on this machine.",
      wordsModel() && downloadButton(wordsModel(), { class: "primary" }),
    ),
  build_words() {
    const { build } = activity.jobs;
    const start = () => startJob("build", { words: true });
    return emptyState(
      "Your photos have not been read for words yet",
      "That is slow, and is needed once. To search at once, add a person or a date.",
      !isRunning(build) && button("Read them all", start, { class: "primary" }),
      build && jobCard(build),
    );
  },
  choose_place: ({ choices }) =>
    emptyState(
      "Which place do you mean?",
      "",
      choices.map(({ label, place, near }) => button(label, () => setParams({ place, near }))),
    ),
  same_person: () =>
    emptyState(
      "These look like different people",
      "Remove one of the examples. To find two people in one photo, use “Together with”.",
      button("They are one person", () => setParams({ same: "1" }, { replace: true })),
    ),
};

export const remedyFor = (error) => REMEDIES[error?.remedy?.action]?.(error.remedy);
