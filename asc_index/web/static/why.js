// Why a face is a hit: its chance, and the parts of its score in the search on screen.

import { MATCH_CHANCE, read } from "./api.js";
import { muted, waitingFor } from "./controls.js";
import { h } from "./dom.js";
import { hasExample, hasWords } from "./query.js";
import { attributeLabel, chance, signed } from "./words.js";

const ATTRIBUTES_SHOWN = 5;
const SMALLEST_PART = 0.0005;

let isOpen = false; // explaining costs the server a moment, so it waits to be asked

const line = (label, figure) => h("li.measure", h("span.label", label), figure);

function parts({ explanation, picture, rank }) {
  const { identity, attributes, other, score, patches, components } = explanation;
  const labelOf = (name) =>
    (explanation.absent.includes(name) ? "not " : "") + attributeLabel(name);
  const strongest = Object.entries(attributes).slice(0, ATTRIBUTES_SHOWN);
  const rest = Object.values(attributes)
    .slice(ATTRIBUTES_SHOWN)
    .reduce((sum, part) => sum + part, 0);
  const added = [
    ...strongest.map(([name, part]) => [labelOf(name), part]),
    ["Other attributes", rest],
    ["Adjusted by other faces", other],
  ].filter(([, part]) => Math.abs(part) >= SMALLEST_PART);
  const hasPatches = patches.length > 0;
  const sum = h(
    "ul",
    hasPatches && line("Likeness", identity.toFixed(3)),
    added.map(([label, part]) => line(label, signed(part, 3))),
    line(`Score, at rank ${rank}`, score.toFixed(3)),
  );
  const most = Object.keys(components).slice(0, 2).join(" and the ");
  const estimate = explanation.is_estimate ? ", by an estimate" : "";
  const heat = h("img", { src: picture, alt: "The face, red where it is most alike" });
  return [
    h("div.parts", hasPatches && heat, sum),
    hasPatches && muted(`Most alike around the ${most}${estimate}.`),
    explanation.past_threshold && muted("Its attributes differ too much for likeness to count."),
  ];
}

export function whySection(search, hit, params) {
  if (!hit || search === null || hasWords(params) || !(hasExample(params) || params.has("prefer")))
    return null;
  const figure = hit.chance >= MATCH_CHANCE ? "strong.likely" : "strong";
  const answer = isOpen && read(`searches/${search}/explain/${hit.face}`);
  return h(
    "section.why",
    hit.chance !== null &&
      h("p", h(figure, chance(hit.chance)), " chance of being the person searched for"),
    h(
      "details",
      { open: isOpen, ontoggle: ({ target }) => (isOpen = target.open) },
      h("summary", "Why"),
      answer && (answer.data ? parts(answer.data) : h("div.parts", waitingFor(answer))),
    ),
  );
}
