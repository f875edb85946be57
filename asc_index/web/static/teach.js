// One attribute: mark faces to teach it, or to correct it. Each mark is kept in the index at once.

import { edit, read } from "./api.js";
import { button, cropImage, emptyState, icon, pageHead, segments, waitingFor } from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { markButtons } from "./face-details.js";
import { Grid, tile } from "./grid.js";
import { HeldSearch, searchOptions } from "./query.js";
import { go, openFace, recall, setParams } from "./route.js";
import { attributeLabel, chance, countOf, percent } from "./words.js";

const ANY_SOURCE = { sample: "A mix", search: "Last search", marked: "Marked" };
const LEARNED_SOURCES = { unsure: "Least sure", yes: "Have it", no: "Don’t", ...ANY_SOURCE };

function sourceOptions(source, name) {
  if (source === "search") return searchOptions(new URLSearchParams(recall("last search", "")));
  if (source === "yes") return { with: [name], each_face: true };
  if (source === "no") return { without: [name], each_face: true };
  return { list: source, attribute: name };
}

function heading({ name, taught, learned, accuracy }, path) {
  const label = attributeLabel(name);
  const unteach = () => {
    const submit = () => edit("DELETE", path).then(() => go("attributes"));
    const text = "Its examples go with it. The faces stay in the index.";
    ask({ title: `Delete “${label}”?`, text, label: "Delete", isDangerous: true, submit });
  };
  const note = !learned
    ? "Mark faces with ✓ and ✕. To find rare ones, search first, then choose “Last search”."
    : !taught || accuracy === null
      ? "Correct a wrong face with ✓ or ✕. Searches follow at once."
      : `Cross-validated accuracy: ${percent(accuracy)}. Marking the least sure faces helps most.`;
  return pageHead(
    label,
    note,
    learned && button("Search by it", () => go("search", { with: name })),
    taught && button("Delete…", unteach, { class: "risky" }),
  );
}

function markingTile({ face, attributes, marks }, name) {
  const value = attributes[name];
  const badge =
    typeof value === "number" &&
    !Object.hasOwn(marks, name) &&
    h(value > 0.5 ? "span.badge.match" : "span.badge", chance(value));
  const open = { "aria-label": "Open the photo", onclick: () => openFace(face) };
  return tile(
    h("button.crop", open, cropImage(face), badge),
    "",
    h("span.marks", markButtons(face, name, marks[name], true)),
  );
}

export function teachView() {
  const grid = new Grid("Faces to mark");
  const search = new HeldSearch();
  let firstSource = null; // it stays when the attribute is learned meanwhile

  function content(params) {
    const answer = read("attributes");
    if (!answer.data) return waitingFor(answer);
    const attribute = answer.data.attributes.find(({ name }) => name === params.get("name"));
    if (!attribute)
      return answer.request
        ? waitingFor(answer)
        : emptyState("No such attribute", "It has been deleted.");
    const { name, learned, positives, negatives } = attribute;
    const sources = learned ? LEARNED_SOURCES : ANY_SOURCE;
    firstSource ??= Object.keys(sources)[0];
    const source = [params.get("from"), firstSource, "sample"].find((each) =>
      Object.hasOwn(sources, each),
    );
    const list = search.list(source, () => sourceOptions(source, name));
    const learn = async () => {
      await edit("POST", "attributes", { name });
      toast(`Learned “${attributeLabel(name)}”.`);
      setParams({ from: "unsure" }, { replace: true });
      if (source === "unsure") search.again();
    };
    return [
      heading(attribute, `attributes/${encodeURIComponent(name)}`),
      h(
        "div.row.filters",
        segments("Faces", sources, source, (from) => setParams({ from })),
        list.total > 0 && h("span.muted", countOf(list.total, "face")),
      ),
      grid.draw({
        name: search.id,
        list,
        cell: (face) => markingTile(face, name),
        empty: () => emptyState("No faces here", ""),
      }),
      h(
        "div.action-bar",
        { role: "toolbar", "aria-label": "Marks" },
        h("strong", { role: "status" }, `Marked: ${positives} yes, ${negatives} no`),
        button("Learn, and show the least sure", learn, { class: "primary" }),
      ),
    ];
  }

  return {
    grid,
    draw: (params) =>
      h(
        "section.page",
        h("a.back", { href: "#/attributes" }, icon("left"), "All attributes"),
        content(params),
      ),
    leave: () => search.release(),
  };
}
