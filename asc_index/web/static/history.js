// Undo and redo, and the list of what they can take back.

import { activity, edit, read } from "./api.js";
import { button, emptyState, icon, smallButton, waitingFor } from "./controls.js";
import { isAsking, toast } from "./dialogs.js";
import { attempt, h } from "./dom.js";
import { peopleFrame } from "./people.js";
import { isOwner, mayName } from "./rights.js";
import { moment, number } from "./words.js";

const EDITS_SHOWN = 100;

const isOwn = ({ by }) => isOwner() || by === activity.holder.name;

// The edit is named, so that one made meanwhile in another tab is not undone unseen.
async function undo() {
  if (!activity.last_edit) return toast("There is nothing to undo.");
  const undone = await edit("POST", "people/undo", { edit: activity.last_edit.edit });
  toast(`Undone: ${undone.summary}`);
}

async function redo() {
  if (!activity.undone) return toast("There is nothing to redo.");
  const redone = await edit("POST", "people/redo", { edit: activity.undone.edit });
  toast(`Redone: ${redone.summary}`);
}

export function undoButton() {
  if (!mayName()) return null;
  const last = activity.last_edit;
  const title = last ? `Undo: ${last.summary} (Ctrl+Z)` : "There is nothing to undo";
  const again = activity.undone && `Redo: ${activity.undone.summary} (Ctrl+Shift+Z)`;
  return [
    again && button("Redo", redo, { class: "quiet redo", title: again }),
    button([icon("undo"), "Undo"], undo, { class: "quiet undo", title, disabled: !last }),
  ];
}

let typedIn = null; // the box whose typing is the user's last act, and so the one to take back
addEventListener("input", ({ target }) => (typedIn = target));
for (const type of ["submit", "focusout"]) addEventListener(type, () => (typedIn = null));

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key.toLowerCase() !== "z" || !(event.ctrlKey || event.metaKey)) return;
  const isTyping = target === typedIn && target.matches("[type=text], [type=search]");
  if (isTyping || isAsking()) return;
  event.preventDefault();
  const control = document.querySelector(".undo");
  if (event.repeat || control?.hasAttribute("aria-busy")) return;
  attempt(event.shiftKey ? redo() : undo(), control);
});

export function historyView() {
  let top = EDITS_SHOWN;
  const row = (each, place) =>
    h(
      "li",
      { key: each.edit },
      h("span.text", each.summary),
      h("span.muted", moment(each.time)),
      place === 0 && isOwn(each) && smallButton("Undo", undo),
    );
  return {
    draw() {
      const answer = read("people/history", { top });
      if (!answer.data) return peopleFrame("history", "", waitingFor(answer));
      const { edits, total, undone } = answer.data;
      const more = button(`Show the other ${number(total - top)}`, () => (top = total));
      return peopleFrame(
        "history",
        "Every edit of names and marks, the latest first. Undo takes them back in this order.",
        undone &&
          isOwn(undone) &&
          h("div.row", h("span.muted", `Undone: ${undone.summary}`), smallButton("Redo", redo)),
        total ? h("ul.rows", edits.map(row)) : emptyState("No edits yet", ""),
        total > top && h("div.row", more),
      );
    },
  };
}
