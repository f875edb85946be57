// Names to and from other programs.

import { download } from "./api.js";
import { checkbox, field, muted, radio } from "./controls.js";
import { ask } from "./dialogs.js";
import { h } from "./dom.js";
import { startJob } from "./jobs.js";
import { chooseFolder } from "./setup.js";
import { formWith } from "./uploads.js";

export function exportDialog() {
  const content = () => [
    radio("format", "xmp", "XMP sidecars, for other photo programs", true),
    radio("format", "csv", "A table of photos and names, as CSV"),
    muted(
      "Those two hold confirmed names only. They leave out suggestions, unnamed groups, splits, rejections and marks.",
    ),
    radio("format", "json", "Everything that you entered, as JSON, for another asc-index"),
  ];
  const submit = ({ format }) => {
    if (format !== "xmp") return download(`people/export?format=${format}`);
    const write = (folder, { unconfirmed }) =>
      startJob("people/export", { folder, unconfirmed: Boolean(unconfirmed) });
    const extra = () => checkbox("Write suggested names too", { name: "unconfirmed" });
    chooseFolder("Where shall the sidecars go?", "Write them here", write, { extra });
  };
  ask({ title: "Export names", content, label: "Export", submit });
}

export function importDialog() {
  const onchange = ({ target }) => (target.form.elements.source.value = "file");
  const content = () => [
    radio("source", "photos", "Names beside and inside the photos: XMP, and Google Takeout", true),
    radio("source", "folder", "XMP sidecars in another folder"),
    radio("source", "file", "A spreadsheet of photos and names, or an export of asc-index"),
    field("File", h("input", { type: "file", name: "file", onchange })),
    field(
      "The encoding of a CSV file, if its accents come out wrong",
      h("input", { type: "text", name: "encoding", placeholder: "cp1250" }),
    ),
    checkbox("With an export of asc-index: erase here what was forgotten there", {
      name: "forget",
    }),
  ];
  const submit = ({ source, file, encoding, forget }) => {
    if (source === "photos") return startJob("people/import");
    if (source === "folder")
      return chooseFolder("Where are the sidecars?", "Import", (folder) =>
        startJob("people/import", { folder }),
      );
    if (!file.name) throw new Error("Choose the file.");
    const options = new URLSearchParams({ forget: Boolean(forget), encoding: encoding.trim() });
    return startJob(`people/import/file?${options}`, formWith(file));
  };
  ask({ title: "Import names", content, label: "Import", submit });
}
