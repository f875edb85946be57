// A grid that holds only the tiles near the window, however long its list. It is one Tab stop.

import { button, waitingFor } from "./controls.js";
import { h, redraw } from "./dom.js";
import { rememberCursor, savedCursor, savedScroll } from "./route.js";

const SHAPES = { face: { least: 132, ratio: 1 }, photo: { least: 200, ratio: 3 / 4 } };
const NARROW = { width: 600, scale: 0.78 };
const GAP = 10;
const DIVIDER = 52;
const LOOK_AHEAD = 200; // pixels beyond the window

/** What is in a cell. `main` is the button or link that holds the picture. */
export const tile = (main, label, ...buttons) => [
  main,
  h("div.caption", label && h("span.label", { title: label }, label), buttons),
];

/** A hit on a photo as a whole has no face. */
export const hitKey = (item) => item.face ?? item.photo;

/** An array as a grid's list. */
export const listOf = (items, trouble) => ({
  total: items?.length,
  trouble,
  at: (place) => items[place],
  slice: async (offset, top) => items.slice(offset, offset + top),
});

/** Where each tile lies. Those from `split` on start a new row, under a divider. */
class Layout {
  constructor(width, shape, total, split) {
    const least = shape.least * (width < NARROW.width ? NARROW.scale : 1);
    const caption = matchMedia("(pointer: coarse)").matches ? 38 : 30;
    this.columns = Math.max(1, Math.floor((width + GAP) / (least + GAP)));
    this.step = (width + GAP) / this.columns;
    this.picture = Math.round((this.step - GAP) * shape.ratio);
    this.row = this.picture + caption + GAP;
    [this.total, this.split] = [total, split];
    this.dividerTop = Math.ceil(split / this.columns) * this.row;
    this.height = this.corner(total - 1)[1] + this.row;
  }

  corner(place) {
    const isBelow = place >= this.split;
    const slot = isBelow ? place - this.split : place;
    const top = Math.floor(slot / this.columns) * this.row;
    return [(slot % this.columns) * this.step, top + (isBelow ? this.dividerTop + DIVIDER : 0)];
  }

  /** The first place of the row at a height. */
  placeAt(top) {
    const rows = (pixels) => Math.max(0, Math.floor(pixels / this.row)) * this.columns;
    const isBelow = top >= this.dividerTop;
    const place = isBelow ? this.split + rows(top - this.dividerTop - DIVIDER) : rows(top);
    return Math.min(place, this.total);
  }

  /** The place in the same column, a row up or down. */
  across(place, direction) {
    const [left, top] = this.corner(place);
    const start = this.placeAt(direction > 0 ? top + this.row + 1 : top - DIVIDER - 1);
    const end = start < this.split ? this.split : this.total;
    return start >= this.total ? place : Math.min(start + Math.round(left / this.step), end - 1);
  }
}

export class Grid {
  list = null;
  cursor = 0; // the place that has the focus, or had it last
  #cursorKey = null;
  #element = null;
  #layout = null;
  #range = "";
  #name = null;
  #drawn = null;
  #key;

  constructor(label, key = hitKey) {
    [this.label, this.#key] = [label, key];
  }

  /**
   * `list` has `total`, `at(place)` and `trouble`, as from `paged`; `name` changes when it is
   * another list. `cell(item, place)` describes a tile, and `empty()` stands in for none.
   */
  draw({ name, list, cell, empty, shape = "face", split = Infinity, divider }) {
    const { total, trouble } = list;
    const isWaiting = total === undefined;
    // The last list stays, out of reach, until the next has come.
    if (!isWaiting || trouble.error) this.#drawn = null;
    this.list = isWaiting ? null : list;
    if (total && this.#element) {
      const layout = new Layout(this.#element.clientWidth, SHAPES[shape], total, split);
      if (name !== this.#name) this.#startAt(name);
      this.#layout = layout;
      this.#drawn = this.#tiles(cell, split < total && divider);
    }
    const { error, retry } = list.trouble;
    return h(
      "div.results",
      { "aria-busy": isWaiting, oncreate: (element) => this.#watch(element) },
      this.#drawn ?? (total === 0 ? empty() : waitingFor(trouble)),
      total > 0 &&
        error &&
        h("p.notice.bad.floating", { role: "alert" }, error.message, button("Try again", retry)),
    );
  }

  /** The item `step` places from the cursor's. If that one has gone, its heir counts as next. */
  neighbour(step) {
    const here = this.#at(this.cursor);
    const hasGone = !here || this.#key(here) !== this.#cursorKey;
    const place = this.cursor + (hasGone && step > 0 ? step - 1 : step);
    const item = this.#at(place);
    return item && { item, place };
  }

  /** The item at the cursor, if it has this key. */
  itemAt(key) {
    const item = this.#at(this.cursor);
    return item && this.#key(item) === key ? item : null;
  }

  moveTo(place, key = null) {
    [this.cursor, this.#cursorKey] = [place, key];
  }

  rememberPlace() {
    if (this.#cursorKey !== null) rememberCursor([this.cursor, this.#cursorKey]);
  }

  focus(options) {
    redraw(() => this.#element?.querySelector(".tile.current > :first-child")?.focus(options));
  }

  #at(place) {
    return place >= 0 && place < this.list?.total ? this.list.at(place) : undefined;
  }

  #startAt(name) {
    const scroll = savedScroll();
    if (scroll === undefined) this.moveTo(0);
    else if (this.#name === null && savedCursor()) this.moveTo(...savedCursor());
    this.#name = name;
    redraw(() => scrollTo(0, scroll ?? 0));
  }

  #watch(element) {
    this.#element = element;
    const onScroll = () => {
      if (!element.isConnected) removeEventListener("scroll", onScroll);
      else if (this.#layout && this.#near().join() !== this.#range) redraw();
    };
    addEventListener("scroll", onScroll);
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(element);
    redraw();
  }

  #near() {
    const top = -this.#element.getBoundingClientRect().top;
    const bottom = top + innerHeight + this.#layout.row;
    return [top - LOOK_AHEAD, bottom + LOOK_AHEAD].map((each) => this.#layout.placeAt(each));
  }

  #tiles(cell, divider) {
    const layout = this.#layout;
    const [first, end] = this.#near();
    this.#range = [first, end].join();
    const near = Array.from({ length: end - first }, (_, step) => first + step);
    const isCursor = (place) => this.#at(place) && this.#key(this.#at(place)) === this.#cursorKey;
    this.cursor = [this.cursor, ...near].find(isCursor) ?? Math.min(this.cursor, layout.total);
    const stop = Math.min(this.cursor, layout.total - 1);
    const places = [...new Set([...near, stop - 1, stop, stop + 1])]
      .filter((place) => place >= 0 && place < layout.total)
      .sort((a, b) => a - b);
    const keys = new Set();
    const tiles = places.map((place) => {
      const item = this.#at(place);
      // A face is listed once for each person whom it was said not to be.
      const key = item && !keys.has(this.#key(item)) ? this.#key(item) : `place ${place}`;
      keys.add(key);
      const [left, top] = layout.corner(place);
      const claim = () => item && this.moveTo(place, this.#key(item));
      const props = {
        key,
        class: place === stop && "current",
        style: `left: ${left}px; top: ${top}px`,
        "aria-posinset": place + 1,
        "aria-setsize": layout.total,
        onfocusin: claim,
        onpointerdown: claim,
      };
      const content = item ? cell(item, place) : h("button.crop", { "aria-label": "Loading" });
      return h("li.tile", props, place === stop ? content : outOfTabOrder(content));
    });
    const props = {
      "aria-label": this.label,
      tabindex: -1,
      style: `height: ${layout.height}px; --width: ${layout.step - GAP}px; --picture: ${layout.picture}px`,
      onfocus: () => this.focus({ preventScroll: true }),
      onkeydown: (event) => this.#onKey(event),
    };
    const line = h("li.divider", { style: `top: ${layout.dividerTop}px` }, divider);
    return h("ul.grid", props, tiles, divider && line);
  }

  #onKey(event) {
    const focused = event.target.closest(".tile");
    if (event.ctrlKey || event.metaKey || event.altKey || !this.list || !focused) return;
    const place = focused.ariaPosInSet - 1;
    const target = {
      ArrowLeft: Math.max(place - 1, 0),
      ArrowRight: Math.min(place + 1, this.list.total - 1),
      ArrowUp: this.#layout.across(place, -1),
      ArrowDown: this.#layout.across(place, 1),
      Home: 0,
      End: this.list.total - 1,
    }[event.key];
    if (target === undefined) return pressShortcut(event, focused);
    event.preventDefault();
    this.moveTo(target);
    this.focus();
  }
}

/** Click the control in `scope` that names the event's key. A key that is held down acts once. */
export function pressShortcut(event, scope) {
  const control = [...(scope?.querySelectorAll("[aria-keyshortcuts]") ?? [])].find(
    (each) => each.getAttribute("aria-keyshortcuts") === event.key.toUpperCase(),
  );
  if (!control) return;
  event.preventDefault();
  if (!event.repeat) control.click();
}

function outOfTabOrder(part) {
  if (Array.isArray(part)) part.forEach(outOfTabOrder);
  else if (part?.tag === "a" || part?.tag === "button") part.props.tabindex = -1;
  else if (part?.children) outOfTabOrder(part.children);
  return part;
}
