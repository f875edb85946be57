// "Who is this?": the named people in a photo that need not be indexed. Nothing is stored.

import { activity, call, isRunning, read } from "./api.js";
import { button, icon, muted, notice, pageHead, thumb, waitingFor } from "./controls.js";
import { h, redraw } from "./dom.js";
import { address } from "./route.js";
import { placed, stage } from "./stage.js";
import { formWith, pickPhotos } from "./uploads.js";
import { chance, stretch } from "./words.js";

function candidateRow({ person, chance: probability, id, face }) {
  const link = h("a.label", { href: address("person", { id }) }, person);
  return h("li.measure", thumb(face), link, h("span.figure", chance(probability)));
}

function faceCard(face, place) {
  const { crop, person, chance: probability, candidates } = face;
  const verdict = person === null ? "Nobody that you have named" : `${person}?`;
  return h(
    "li.card.stack",
    h(
      "div.identity",
      h("span.thumb", h("img", { src: crop, alt: "" })),
      h(
        "div",
        h("h2", `${place + 1}. ${verdict}`),
        person !== null && muted(`${chance(probability)} likely`),
        face.time !== null && muted(stretch(face)),
      ),
    ),
    h("ul.candidates", candidates.map(candidateRow)),
  );
}

function result({ faces, preview, size }) {
  const box = (face, place) =>
    h(
      "div.box",
      { style: placed(face.box, size) },
      h("span.label", face.person === null ? `${place + 1}` : `${place + 1}. ${face.person}?`),
    );
  const boxes = faces.map((face, place) => face.page === 0 && face.time === null && box(face, place));
  return h(
    "div.identified",
    h("div.frame", stage(size, {}, h("img", { src: preview, alt: "Your photo" }), boxes)),
    faces.length ? h("ul.stack", faces.map(faceCard)) : notice("No face was found in this photo."),
  );
}

export function identifyView() {
  let asked = []; // each file, the index's version, and the answer as from `read`

  async function identify(one) {
    Object.assign(one, { version: activity.version, error: null, retry: () => identify(one) });
    try {
      one.data = await call("POST", "identify?preview=true", formWith(one.file));
    } catch (error) {
      Object.assign(one, { error, data: null });
    }
    redraw();
  }

  async function takePhotos(files) {
    const mine = (asked = files.map((file) => ({ file })));
    redraw();
    for (const one of mine) if (mine === asked) await identify(one);
  }

  return {
    takePhotos,
    draw() {
      const isOld = (one) => one.data && one.version !== activity.version;
      if (!isRunning(activity.jobs.build)) asked.filter(isOld).forEach(identify);
      const choose = button(
        [icon("photo"), "Drop, paste or choose a photo"],
        () => pickPhotos(takePhotos),
        { class: "drop" },
      );
      const nobody = read("people", { named: true, top: 1 }).data?.total === 0;
      return h(
        "section.page.narrow",
        pageHead(
          "Who is this?",
          "Each face is compared with the people that you have named. The photo is not kept.",
          asked.length > 0 && choose,
        ),
        nobody &&
          notice(
            "Nobody has a name yet. Name some under ",
            h("a", { href: "#/people" }, "People"),
            ".",
          ),
        asked.length
          ? asked.map((one) => (one.data ? result(one.data) : waitingFor(one)))
          : h("div.roomy", choose),
      );
    },
  };
}
