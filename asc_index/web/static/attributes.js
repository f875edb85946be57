// The Attributes view: those that were taught, and those that came with the index.

import { edit, read } from "./api.js";
import { form, muted, pageHead, textField, waitingFor } from "./controls.js";
import { h } from "./dom.js";
import { address, go } from "./route.js";
import { attributeLabel, countOf, listed, percent } from "./words.js";

function card({ name, accuracy, positives, negatives, taught, learned, text }) {
  const marks = positives + negatives;
  const note = listed([
    text && `“${text}”`,
    !learned && "not learned yet",
    accuracy !== null && `${percent(accuracy)} accurate`,
    marks > 0 && countOf(marks, taught ? "example" : "correction"),
  ]);
  const link = { href: address("attribute", { name }) };
  return h(
    "li",
    { key: name },
    h("a.card", link, h("strong.label", attributeLabel(name)), h("span.muted", note)),
  );
}

// The server starts the attribute at once, so a name that it refuses costs no marking.
async function start({ name }) {
  const started = await edit("POST", "attributes/drafts", { name });
  go("attribute", { name: started.name });
}

export const attributesView = () => ({
  draw() {
    const answer = read("attributes");
    const list = (title, note, isTaught) => {
      const attributes = answer.data.attributes.filter(({ taught }) => taught === isTaught);
      return (
        attributes.length > 0 &&
        h("section.stack", h("h2", title), muted(note), h("ul.cards", attributes.map(card)))
      );
    };
    return h(
      "section.page.narrow",
      pageHead("Attributes"),
      h(
        "div.card.stack",
        h("h2", "Teach a new attribute"),
        muted(
          "Mark about ten faces that have it and ten that don’t. You can then search by it at once.",
        ),
        form(
          start,
          textField("name", "New attribute", { required: true, placeholder: "uniform cap" }),
          h("button.primary", "Start marking"),
        ),
      ),
      answer.data
        ? h(
            "div.sections",
            list("Taught by you", "Open one to mark more faces.", true),
            list("Built in", "Open one to review it and correct wrong faces.", false),
          )
        : waitingFor(answer),
    );
  },
});
