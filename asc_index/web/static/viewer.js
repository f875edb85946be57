// The whole photo or video, over any view. The address names a face (`open`) or a photo (`photo`).

import { edit, isGone, pictureAddress, read } from "./api.js";
import { button, cropImage, emptyState, iconButton, waitingFor } from "./controls.js";
import { isAsking, showModal } from "./dialogs.js";
import { h } from "./dom.js";
import { faceDetails } from "./face-details.js";
import { hitKey } from "./grid.js";
import { undoButton } from "./history.js";
import { Player } from "./player.js";
import { isOwner } from "./rights.js";
import { closeViewer, isViewing, openFace, openHit } from "./route.js";
import { Drawing, placed, stage } from "./stage.js";
import { fileName, nameOn } from "./words.js";

let grid = null; // of the view beneath
let looking = {}; // at one photo: its page, whether its picture came, a box being drawn, a player

function step(direction) {
  const next = grid?.neighbour(direction);
  if (!next) return;
  grid.moveTo(next.place, hitKey(next.item));
  openHit(next.item);
}

addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const isControl = event.target.matches("input, video");
  const isTaken = looking.drawing || event.altKey || event.metaKey || isControl;
  if (direction && isViewing() && !isTaken && !isAsking()) step(direction);
});

function onEscape(event) {
  event.preventDefault();
  if (looking.drawing) looking.drawing = null;
  else closeViewer();
}

// The stored crops stand in their boxes until the picture comes, or for good if it is offline.
function picture(id, photo, face) {
  const { page, drawing, state, player } = looking;
  const size = photo.sizes[page];
  const box = (each) => {
    const name = nameOn(each);
    const props = {
      key: each.face,
      style: placed(each.box, size),
      "aria-label": name ?? "Unnamed face",
      "aria-current": each.face === face?.face,
      onclick: () => openFace(each.face),
    };
    return h("button.box", props, cropImage(each.face), name && h("span.label", name));
  };
  const src = pictureAddress(id, { page });
  const settled = ({ type, target }) => target.isConnected && (looking.state = type);
  const props = {
    alt: "",
    draggable: "false",
    "data-state": state,
    onload: settled,
    onerror: settled,
  };
  const image = player?.picture(props, !drawing) ?? h("img", { key: src, src, ...props });
  const boxes = photo.faces.filter((each) => player?.shows(each) ?? each.page === page).map(box);
  return stage(size, drawing?.stageProps, image, boxes, drawing?.outline(saveDrawing(id)));
}

const saveDrawing = (id) => async () => {
  const added = await edit("POST", `photos/${id}/faces`, {
    box: looking.drawing.box,
    page: looking.page,
    time: looking.player?.time,
  });
  looking.drawing = null;
  openFace(added.face);
};

// A PDF's page of text has no size.
const pagesOf = ({ sizes }) => [...sizes.keys()].filter((page) => sizes[page][0]);

function tools(id, photo) {
  const { page, state, drawing, player } = looking;
  if (drawing) {
    return [
      h("span", "Drag around the face. Arrow keys move the box; with Shift they resize it."),
      button("Cancel", () => (looking.drawing = null)),
      button("Add face", saveDrawing(id), { class: "primary" }),
    ];
  }
  const [pages, { sizes }] = [pagesOf(photo), photo];
  const at = pages.indexOf(page);
  const turn = (label, to) =>
    button(label, () => Object.assign(looking, { page: to, state: null }), {
      disabled: to === undefined,
    });
  return [
    pages.length > 1 && [
      turn("Earlier", pages[at - 1]),
      `Page ${page + 1} of ${sizes.length}`,
      turn("Later", pages[at + 1]),
    ],
    state === "error" &&
      h(
        "span",
        { role: "status" },
        "The file is offline, changed or gone. These are its stored faces.",
      ),
    state === "load" &&
      player?.showsFrames &&
      h("span", { role: "status" }, "This browser cannot play the file, so these are its frames."),
    state === "load" &&
      isOwner() &&
      button("Add a missed face", () => {
        player?.pause();
        looking.drawing = new Drawing(sizes[page]);
      }),
  ];
}

/** The answers about a face, if there is one, and its photo. */
function readShown(face, photo) {
  const answers = face === null ? [] : [read(`faces/${Number(face)}`)];
  const id = answers[0]?.data?.photo ?? photo;
  if (id) answers.push(read(`photos/${encodeURIComponent(id)}`));
  const missing = answers.find((answer) => !answer.data);
  return { id, missing, face: face && answers[0].data, photo: !missing && answers.at(-1).data };
}

/** What the address names, if anything, with the grid and the `details` of the view beneath. */
export function viewer(params, view) {
  grid = view.grid;
  if (!isViewing()) {
    if (looking.wasOpen) grid?.focus();
    looking = {};
    return null;
  }
  const { id, face, photo, missing } = readShown(params.get("open"), params.get("photo"));
  const neighbours = [-1, 1].map((direction) => grid?.neighbour(direction));
  // So that a step shows at once.
  for (const each of neighbours) if (each) readShown(each.item.face, each.item.photo);
  const page = face?.page ?? (photo && (pagesOf(photo)[0] ?? 0));
  if (photo && looking.at !== `${id} ${page}`) looking = { at: `${id} ${page}`, page };
  looking.wasOpen = true;
  if (photo?.duration) (looking.player ??= new Player(id)).follow(face, grid?.itemAt(face?.face));
  grid?.rememberPlace();
  const arrow = (name, label, direction, neighbour) =>
    iconButton(name, label, () => step(direction), { "aria-disabled": !neighbour });
  const absent = () =>
    isGone(missing) ? emptyState("No longer in the index", "") : waitingFor(missing);
  // A browser may close a dialog without asking, as at a second Escape.
  const onclose = () => isViewing() && closeViewer();
  return h(
    "dialog.viewer",
    { "aria-label": "Photo", tabindex: -1, oncreate: showModal, oncancel: onEscape, onclose },
    h(
      "header",
      h("h2.label", photo && fileName(photo.path)),
      undoButton(),
      grid && [
        arrow("left", "Previous", -1, neighbours[0]),
        arrow("right", "Next", 1, neighbours[1]),
      ],
      iconButton("close", "Close", closeViewer, { autofocus: true }),
    ),
    h(
      "div.picture",
      h("div.frame", photo ? picture(id, photo, face) : absent()),
      h("div.tools", photo && [looking.player?.timeline(photo, face), tools(id, photo)]),
    ),
    h("div.side", photo && faceDetails(id, photo, face, face && view.details?.(face))),
  );
}
