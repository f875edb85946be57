// Faces that belong to nobody: those in no group, those rejected, and those a build lost track of.

import { edit, paged, pictureAddress, read } from "./api.js";
import { button, checkbox, emptyState, muted, thumb, waitingFor } from "./controls.js";
import { ask, askName, posting, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { Grid } from "./grid.js";
import { peopleFrame } from "./people.js";
import { judging, selectableTile } from "./person.js";
import { Selection } from "./selection.js";
import { Drawing, placed, stage } from "./stage.js";
import { countOf, nameOn } from "./words.js";

function faceList(name, { note, label, actions }) {
  const grid = new Grid("Faces");
  const selection = new Selection(grid);
  const naming = (faces) =>
    askName(`Name ${countOf(faces.length, "face")}`, () => faces, {
      after: () => selection.keys.clear(),
    });
  return {
    grid,
    draw() {
      const list = paged(`people/${name}`, {}, "faces");
      return peopleFrame(
        name,
        list.total > 0 && `${countOf(list.total, "face")}. ${note} Click to select.`,
        grid.draw({
          name,
          list,
          cell: (item, place) =>
            selectableTile(item.face, label(item), selection.toggler(item, place)),
          empty: () => emptyState(`No ${name} faces`, note),
        }),
        selection.bar((faces) => [
          button("Name…", () => naming(faces), { class: "primary" }),
          actions?.(selection),
        ]),
      );
    },
  };
}

export const ungroupedView = () =>
  faceList("ungrouped", { note: "A face with no person comes here.", label: () => "" });

export const rejectedView = () =>
  faceList("rejected", {
    note: "A face comes here when you say “Not this person”.",
    label: ({ name }) => `Not ${name ?? "that group"}`,
    actions: (selection) =>
      judging(selection, "Withdraw the rejection", "unreject", {}, "Withdrew the rejection of"),
  });

/** Click the face in the photo as it is now, or draw it. */
function placingDialog({ face, photo: id, page, person }) {
  let on = null;
  let drawing = null;
  let refused = null; // the place whose face has another confirmed name
  const target = () => (drawing ? { box: drawing.box, page } : { on });
  const content = () => {
    const answer = read(`photos/${id}`);
    if (!answer.data) return waitingFor(answer);
    page = Math.min(page, answer.data.sizes.length - 1); // the edit may have removed pages
    const size = answer.data.sizes[page];
    const box = (each, at) => {
      const props = {
        style: placed(each.box, size),
        "aria-label": `Face ${at + 1}`,
        "aria-current": each.face === on,
        onclick: () => (on = each.face),
      };
      return h("button.box", props, each.person && h("span.label", nameOn(each)));
    };
    const boxes = answer.data.faces.filter((each) => each.page === page).map(box);
    const image = h("img", { src: pictureAddress(id, { page }), alt: "", draggable: "false" });
    const hint = drawing ? "Drag around the face." : "Click their face in the photo as it is now.";
    return [
      h(
        "div.identity",
        thumb(face),
        h(
          "div.row",
          hint,
          !drawing && button("Draw a box instead", () => (drawing = new Drawing(size))),
        ),
      ),
      h("div.frame", stage(size, drawing?.stageProps, image, boxes, drawing?.outline())),
      refused === JSON.stringify(target()) &&
        checkbox("Replace the name that this face has", { name: "overwrite" }),
    ];
  };
  const submit = async ({ overwrite }) => {
    if (!drawing && on === null) throw new Error("Click a face, or draw a box.");
    const options = { ...target(), overwrite: Boolean(overwrite) };
    await edit("POST", `unplaced/${face}/place`, options).catch((error) => {
      if (error.remedy?.action === "overwrite") refused = JSON.stringify(target());
      throw error;
    });
    toast("Placed.");
  };
  ask({
    title: `Where is ${person ?? "this face"} now?`,
    content,
    label: "Place",
    kind: "wide",
    submit,
  });
}

function unplacedRow(item) {
  const { face, path, photo, summary } = item;
  return h(
    "li",
    { key: face },
    thumb(face),
    h(
      "div.text",
      h("strong", summary),
      path ? h("p", h("code", path)) : muted("Its photo is gone."),
    ),
    photo && button("Place…", () => placingDialog(item)),
    button("Discard", posting("unplaced/discard", { faces: [face] }, "Discarded."), {
      class: "risky",
    }),
  );
}

export const unplacedView = () => ({
  draw() {
    const answer = read("unplaced");
    const faces = answer.data?.faces;
    const note =
      "When a photo is edited and a build cannot find a named face in it again, the name waits here.";
    if (!faces) return peopleFrame("unplaced", "", waitingFor(answer));
    if (!faces.length) return peopleFrame("unplaced", "", emptyState("No unplaced faces", note));
    return peopleFrame("unplaced", note, h("ul.rows", faces.map(unplacedRow)));
  },
});
