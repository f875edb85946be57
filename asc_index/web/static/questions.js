// "Is this the same person?", the most useful question first. Y, N and S answer by keyboard.

import { activity, edit, read } from "./api.js";
import { button, cropImage, emptyState, muted, radio, waitingFor } from "./controls.js";
import { ask, isAsking } from "./dialogs.js";
import { h, redraw } from "./dom.js";
import { pressShortcut } from "./grid.js";
import { groupDialog, peopleFrame } from "./people.js";
import { isOwner } from "./rights.js";
import { address, openFace } from "./route.js";
import { chance, countOf, personLabel } from "./words.js";

const QUESTIONS = 10;
const FACES_SHOWN = 5;

const keyOf = ({ person, other, face }) => `${person.person} ${other?.person ?? face}`;

addEventListener("keydown", (event) => {
  const isTaken = event.ctrlKey || event.metaKey || isAsking() || event.target.closest("dialog");
  const isUndoing = document.querySelector(".undo[aria-busy]");
  if (!isTaken && !isUndoing) pressShortcut(event, document.querySelector(".answers"));
});

const span = (years) => years && [...new Set(years)].join(" to ");

function side(person, face, years) {
  const opener = (kind, each) =>
    h(
      kind,
      { key: each, "aria-label": "Open the photo", onclick: () => openFace(each) },
      cropImage(each),
    );
  const members =
    (person && read(`people/${person.person}/faces`, { top: FACES_SHOWN }).data?.faces) ?? [];
  const others = members.filter((each) => each.face !== face).slice(0, FACES_SHOWN - 1);
  return h(
    "div.candidate",
    opener("button.portrait", face),
    h(
      "h2.label",
      person
        ? h("a", { href: address("person", { id: person.person }) }, personLabel(person))
        : "In no group",
    ),
    muted([countOf(person?.faces ?? 1, "face"), span(years)].filter(Boolean).join(", ")),
    h(
      "div.thumbs",
      others.map((each) => opener("button.thumb", each.face)),
    ),
  );
}

function askWhichName({ person, other }, merge) {
  const choice = (each, at) => radio("kept", each.person, each.name, at === 0);
  ask({
    title: "Which name stays?",
    text: "They become one person, and the other name goes.",
    content: () => h("div.stack", [person, other].map(choice)),
    label: "Merge",
    submit: ({ kept }) => (Number(kept) === person.person ? merge(person, other) : merge(other, person)),
  });
}

export function questionsView() {
  const skipped = new Set();
  let shownKey = null;
  let answered = null; // the list from which an answer was given: it is out of date
  const settled = []; // the keys of the answered questions, which an undo brings back
  let undone; // the undone edit that the list was fetched after

  function card(question, data) {
    const { person, other, face } = question;
    const answer = async (same, first = person, second = other) => {
      answered = data;
      settled.push(keyOf(question));
      redraw();
      const about = second ? { other: second.person } : { face };
      await edit("POST", "people/answer", { person: first.person, same, ...about }).catch(
        (error) => {
          answered = null;
          throw error;
        },
      );
    };
    const yes = () =>
      person.name && other?.name
        ? askWhichName(question, (...pair) => answer(true, ...pair))
        : answer(true);
    const key = (label, letter, onclick, props) =>
      button([label, h("kbd", letter)], onclick, {
        "aria-label": label,
        "aria-keyshortcuts": letter,
        disabled: answered === data || undone !== activity.undone?.edit,
        ...props,
      });
    return h(
      "div.card.quiz",
      { key: keyOf(question) },
      h("h1", "Is this the same person?"),
      muted(`${chance(question.chance)} likely`),
      h(
        "div.pair",
        side(person, person.cover, question.years),
        side(other, face, question.other_years),
      ),
      h(
        "div.row.answers",
        key("Yes", "Y", yes, { class: "primary" }),
        key("No", "N", () => answer(false)),
        key("Skip", "S", () => skipped.add(shownKey), { class: "quiet" }),
      ),
    );
  }

  return {
    draw() {
      const answer = read("people/questions", {
        top: QUESTIONS + QUESTIONS * Math.floor(skipped.size / QUESTIONS),
      });
      if (!answer.data) return peopleFrame("questions", "", waitingFor(answer));
      const open = answer.data.questions.filter((each) => !skipped.has(keyOf(each)));
      if (!answer.request) undone = activity.undone?.edit;
      const isBack = answered !== answer.data && open.some((each) => keyOf(each) === settled.at(-1));
      if (isBack) shownKey = settled.pop();
      // A question stays until it is settled, though a more useful one may have come up.
      const question = open.find((each) => keyOf(each) === shownKey) ?? open[0];
      shownKey = question && keyOf(question);
      const none = skipped.size
        ? emptyState(
            "No more questions",
            "",
            button("Ask the skipped ones again", () => skipped.clear()),
          )
        : emptyState(
            "No questions",
            "They come up where two groups, or a group and a face, look alike.",
            isOwner() && button("Group faces…", groupDialog),
          );
      return peopleFrame("questions", "", question ? card(question, answer.data) : none);
    },
  };
}
