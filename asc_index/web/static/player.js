// A video in the viewer: the file itself, or its frames where the browser cannot play it.

import { pictureAddress, videoAddress } from "./api.js";
import { h } from "./dom.js";
import { openFace } from "./route.js";
import { clock, nameOn, stretch } from "./words.js";

const SAME_FRAME = 0.03; // seconds
const INTO_FRAME = 0.004; // at its very start, a browser may show the frame before

export class Player {
  time = 0;
  showsFrames = false;
  #id;
  #element = null;
  #face; // the id of the one that was last opened
  #theirs = new Set();

  constructor(id) {
    this.#id = id;
  }

  /** Go to a face when it is opened. `hit` knows its person's appearances, if it is at hand. */
  follow(face, hit) {
    const id = face?.face ?? null;
    if (id !== this.#face) {
      this.#face = id;
      if (!this.#theirs.has(id)) this.#theirs = new Set([id]);
      this.seek(face?.time ?? this.time);
    }
    for (const each of hit?.appearances ?? []) this.#theirs.add(each.face);
  }

  seek(time) {
    this.time = time;
    this.pause();
    if (this.#element?.readyState) this.#element.currentTime = time + INTO_FRAME;
  }

  pause() {
    this.#element?.pause();
  }

  /** A box belongs to one frame of its appearance. */
  shows(face) {
    const isStill = this.showsFrames || this.#element?.paused !== false;
    return isStill && Math.abs(face.time - this.time) < SAME_FRAME;
  }

  /** `props` are those of a photo's picture, whose `onload` and `onerror` tell if it came. */
  picture(props, hasControls) {
    if (this.showsFrames) {
      const src = pictureAddress(this.#id, { time: this.time });
      return h("img", { ...props, key: "frame", src });
    }
    const giveUp = () => (this.showsFrames = true);
    return h("video", {
      key: this.#id,
      src: videoAddress(this.#id),
      controls: hasControls,
      playsinline: true,
      preload: "metadata",
      "data-state": props["data-state"],
      oncreate: (element) => (this.#element = element),
      // With a codec that it lacks, a browser may play the sound alone.
      onloadedmetadata: ({ target }) => (target.videoWidth ? this.seek(this.time) : giveUp()),
      onloadeddata: ({ target }) => target.videoWidth && props.onload({ type: "load", target }),
      ontimeupdate: ({ target }) => {
        if (target.readyState && !this.showsFrames) this.time = target.currentTime;
      },
      onplay: () => {}, // any handler redraws, and so hides the boxes
      onerror: giveUp,
    });
  }

  /** The open face's person above, everybody else below, and a slider that moves in time. */
  timeline({ duration, faces }, face) {
    const share = (seconds) => `${(100 * seconds) / duration}%`;
    const isTheirs = (each) =>
      !face || this.#theirs.has(each.face) || (face.person !== null && each.person === face.person);
    const mark = (each) => {
      const label = `${nameOn(each) ?? "Unnamed face"}, ${stretch(each)}`;
      return h("button.appearance", {
        key: each.face,
        style: `left: ${share(each.start)}; width: ${share(each.end - each.start)}`,
        title: label,
        "aria-label": label,
        "aria-current": each.face === face?.face,
        onclick: () => (each.face === face?.face ? this.seek(each.time) : openFace(each.face)),
      });
    };
    const others = faces.filter((each) => !isTheirs(each));
    const lane = (name, label, own) =>
      h(`div.lane.${name}`, { role: "group", "aria-label": label }, own.map(mark));
    return h(
      "div.timeline",
      lane("theirs", "Appearances", faces.filter(isTheirs)),
      others.length > 0 && lane("others", "Other people", others),
      h("input", {
        type: "range",
        max: duration,
        step: "any",
        value: this.time,
        "aria-label": "Time",
        "aria-valuetext": clock(this.time),
        oninput: () => this.pause(),
        onchange: ({ target }) => this.seek(Number(target.value)),
      }),
      h("output", `${clock(this.time)} of ${clock(duration)}`),
    );
  }
}
