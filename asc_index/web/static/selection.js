// Several items of a grid, chosen by click, with Shift for a range. It outlasts the list's filters.

import { button } from "./controls.js";
import { h } from "./dom.js";
import { number } from "./words.js";

export class Selection {
  keys = new Set();
  #anchor = null;
  #grid;
  #key;

  constructor(grid, key = (item) => item.face) {
    [this.#grid, this.#key] = [grid, key];
  }

  /** The attributes of the button that chooses an item. */
  toggler(item, place) {
    const isChosen = this.keys.has(this.#key(item));
    const onclick = ({ shiftKey }) => {
      const from = this.#anchor ?? place;
      this.#anchor = place;
      this.keys[isChosen ? "delete" : "add"](this.#key(item));
      if (shiftKey) return this.#set(Math.min(from, place), Math.abs(from - place) + 1, !isChosen);
    };
    return { "aria-pressed": isChosen, onclick };
  }

  selectAll() {
    return this.#set(0, this.#grid.list?.total, true);
  }

  /** Let go of what has left the whole list, by whoever's hand. */
  keepOnly(items) {
    if (!this.keys.size) return;
    const present = new Set(items.map(this.#key));
    for (const key of this.keys) if (!present.has(key)) this.keys.delete(key);
  }

  async #set(offset, count, isChosen) {
    const items = count ? await this.#grid.list.slice(offset, count) : [];
    for (const item of items) this.keys[isChosen ? "add" : "delete"](this.#key(item));
  }

  /** The count, with the buttons that `actions(keys)` returns. */
  bar(actions) {
    if (!this.keys.size) return null;
    return h(
      "div.action-bar",
      { role: "toolbar", "aria-label": "Selection" },
      h("strong", `${number(this.keys.size)} selected`),
      actions([...this.keys]),
      button("Clear", () => this.keys.clear(), { class: "quiet" }),
    );
  }
}
