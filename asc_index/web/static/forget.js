// Erase a face, a photo or a person: exactly what was shown, and nothing that came since.

import { call, edit } from "./api.js";
import { checkbox, muted, thumbs } from "./controls.js";
import { ask, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { go, leaveViewer } from "./route.js";
import { dropUnusedUploads } from "./uploads.js";
import { countOf } from "./words.js";

/** `what` is the API's `{face}`, `{photo}`, `{person}` or `{root}`. */
export async function askToForget(label, what) {
  let shown = await call("POST", "forget", what);
  const { likely } = shown;
  let withLikely = false;
  const amount = () =>
    `${countOf(shown.faces.length, "face")} in ${countOf(shown.paths.length, "file")}`;
  const preview = async (isWanted) => {
    shown = await call("POST", "forget", { ...what, likely: isWanted });
    withLikely = isWanted;
  };
  const offer = `Also the ${countOf(likely.length, "face")} in no group that may be theirs`;
  const later = what.root ? "The folder can be added again." : "Later builds leave them out.";
  const content = () => [
    !what.root && thumbs(shown.faces.filter((face) => !likely.includes(face))),
    likely.length > 0 && [
      checkbox(offer, { checked: withLikely, onchange: ({ target }) => preview(target.checked) }),
      thumbs(likely),
    ],
    h(
      "p",
      `This erases ${amount()} from the index, with their names and marks. It cannot be undone.`,
    ),
    muted(`${later} Your photo files are not touched.`),
  ];
  const submit = async () => {
    const options = { ...what, likely: withLikely, expect: shown.token, confirm: true };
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
