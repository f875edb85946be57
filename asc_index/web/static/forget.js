// Erase a face, a photo or a person: exactly what was shown, and nothing that came since.

import { call, edit } from "./api.js";
import { checkbox, muted, thumb, thumbs } from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { go, leaveViewer } from "./route.js";
import { dropUnusedUploads } from "./uploads.js";
import { countOf } from "./words.js";

/** `what` is the API's `{face}`, `{photo}`, `{person}` or `{root}`. */
export async function askToForget(label, what) {
  let shown = await call("POST", "forget", what);
  const { likely, possible } = shown;
  const ticked = new Set();
  const subjects = () => (ticked.size ? { ...what, face: [...ticked] } : what);
  let withLikely = false;
  const amount = () =>
    `${countOf(shown.faces.length, "face")} in ${countOf(shown.paths.length, "file")}`;
  const preview = async (isWanted) => {
    shown = await call("POST", "forget", { ...subjects(), likely: isWanted });
    withLikely = isWanted;
  };
  const offer = `Also the ${countOf(likely.length, "face")} in no group that may be theirs`;
  const isSure = (face) => ![...likely, ...shown.suggested, ...ticked].includes(face);
  const choice = (face) =>
    checkbox(thumb(face), {
      "aria-label": `Also erase face ${face}`,
      checked: ticked.has(face),
      onchange: ({ target }) => {
        ticked[target.checked ? "add" : "delete"](face);
        return preview(withLikely);
      },
    });
  const later = what.root
    ? "Adding this folder again, or one that holds it, brings its faces back without their names."
    : "Later builds leave them out.";
  const content = () => [
    what.root ? h("p", h("code", what.root)) : thumbs(shown.faces.filter(isSure)),
    shown.suggested.length > 0 && [
      h("p", "These are only suggested, and go too. To spare one, mark it as someone else first."),
      thumbs(shown.suggested),
    ],
    likely.length > 0 && [
      checkbox(offer, { checked: withLikely, onchange: ({ target }) => preview(target.checked) }),
      thumbs(likely),
    ],
    possible.length > 0 && [
      h("p", "These may belong with them. Tick those to erase too."),
      h("div.thumbs", possible.map(choice)),
    ],
    h(
      "p",
      `This erases ${amount()} from the index, with their names and marks. It cannot be undone.`,
    ),
    muted(`${later} Your photo files are not touched.`),
  ];
  const submit = async () => {
    const options = { ...subjects(), likely: withLikely, expect: shown.token, confirm: true };
    await edit("POST", "forget", options).catch(async (error) => {
      await preview(withLikely);
      throw error;
    });
    dropUnusedUploads();
    toast(`Forgot ${amount()}.`);
    if (what.person) go("people", {}, { replace: true });
    else leaveViewer();
  };
  ask({ title: `Forget ${label}?`, content, label: "Forget for good", isDangerous: true, submit });
}
