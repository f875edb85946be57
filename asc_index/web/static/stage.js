// A photo's rectangle, with boxes placed on it in the photo's own pixels.

import { h } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const stage = ([width, height], props, ...children) =>
  h("div.stage", { style: `--ratio: ${width / height}`, ...props }, children);

/** The style that puts an element on a box. */
export const placed = (box, size) =>
  ["left", "top", "width", "height"]
    .map((side, at) => `${side}: ${(100 * box[at]) / size[at % 2]}%`)
    .join(";");

/** A box that the user draws on a stage, by dragging or by keys. */
export class Drawing {
  #size;
  #box;
  #corner;

  constructor(size) {
    const side = Math.min(...size) / 5;
    this.#size = size;
    this.#set([(size[0] - side) / 2, (size[1] - side) / 2, side, side]);
  }

  get box() {
    return this.#box.map(Math.round);
  }

  stageProps = {
    class: "drawing",
    onpointerdown: (event) => {
      event.preventDefault();
      event.currentTarget.setPointerCapture(event.pointerId);
      this.#corner = this.#pointOf(event);
    },
    onpointermove: (event) => {
      if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
      const [[x, y], [left, top]] = [this.#pointOf(event), this.#corner];
      this.#set([Math.min(x, left), Math.min(y, top), Math.abs(x - left), Math.abs(y - top)]);
    },
  };

  outline(onEnter) {
    const onkeydown = (event) => {
      if (event.key === "Enter") return onEnter?.();
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      const [dx, dy] = ARROWS[event.key].map((sign) => (sign * Math.min(...this.#size)) / 100);
      const change = event.shiftKey ? [0, 0, dx, dy] : [dx, dy, 0, 0];
      this.#set(this.#box.map((value, at) => value + change[at]));
    };
    const style = placed(this.#box, this.#size);
    const oncreate = (element) => element.focus();
    return h("div.box.drawn", {
      tabindex: 0,
      role: "application",
      "aria-label": "New box",
      style,
      oncreate,
      onkeydown,
    });
  }

  #set([left, top, width, height]) {
    const size = this.#size;
    const [x, y] = [clamp(left, 0, size[0] - 1), clamp(top, 0, size[1] - 1)];
    this.#box = [x, y, clamp(width, 1, size[0] - x), clamp(height, 1, size[1] - y)];
  }

  #pointOf({ currentTarget, clientX, clientY }) {
    const frame = currentTarget.getBoundingClientRect();
    const shares = [(clientX - frame.x) / frame.width, (clientY - frame.y) / frame.height];
    return shares.map((share, axis) => clamp(share, 0, 1) * this.#size[axis]);
  }
}
