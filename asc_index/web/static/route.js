// The page's state is its address, `#/view?name=value`, so Back and reload keep it.

import { redraw } from "./dom.js";

const SCROLL_PAUSE = 200;
export const VIEWER_PARAMS = ["open", "photo"];

export function current() {
  const [, view, query] = location.hash.match(/^#\/(\w+)\??(.*)$/s) ?? [null, "search", ""];
  return { view, params: new URLSearchParams(query) };
}

export const without = (params, names) =>
  new URLSearchParams([...params].filter(([name]) => !names.includes(name)));

export function address(view, params = {}) {
  const query = new URLSearchParams(params).toString();
  return query ? `#/${view}?${query}` : `#/${view}`;
}

/** `state` goes with the history entry; its `scroll` is restored when the view has loaded. */
export function go(view, params = {}, { replace = false, state = {} } = {}) {
  rememberScroll();
  const target = address(view, params);
  history[replace || target === location.hash ? "replaceState" : "pushState"](state, "", target);
  redraw();
}

/** Go to the present address as `edit(params)` leaves it. */
export function amend(edit, options) {
  const { view, params } = current();
  edit(params);
  go(view, params, options);
}

/** Set some parameters. An empty value removes one. */
export function setParams(values, options) {
  const edit = (params) => {
    for (const [name, value] of Object.entries(values)) {
      if (value) params.set(name, value);
      else params.delete(name);
    }
  };
  amend(edit, options);
}

export const inPlace = () => ({ replace: true, state: { ...history.state, scroll: scrollY } });
export const savedScroll = () => history.state?.scroll;
export const savedCursor = () => history.state?.cursor;

/** So that a reload finds the open photo in its list again. */
export function rememberCursor(cursor) {
  if (String(cursor) !== String(savedCursor()))
    history.replaceState({ ...history.state, cursor }, "");
}

export const isViewing = () => VIEWER_PARAMS.some((name) => current().params.has(name));

function openViewer(values) {
  const options = isViewing() ? inPlace() : { state: { scroll: scrollY, overView: true } };
  setParams({ open: "", photo: "", ...values }, options);
}

export const openFace = (face) => openViewer({ open: face });
export const openPhoto = (photo) => openViewer({ photo });

export const openHit = ({ face, photo }) => (face === null ? openPhoto(photo) : openFace(face));

export const leaveViewer = () => setParams({ open: "", photo: "" }, inPlace());

export function closeViewer() {
  if (history.state?.overView) history.back();
  else leaveViewer();
}

function rememberScroll() {
  history.replaceState({ ...history.state, scroll: scrollY }, "");
}

export function startRouting() {
  history.scrollRestoration = "manual";
  history.replaceState(history.state, "", `/${location.hash}`); // the token leaves the address bar
  let timer;
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(rememberScroll, SCROLL_PAUSE);
  });
  addEventListener("popstate", () => {
    clearTimeout(timer);
    redraw();
  });
}

/** What must outlive a reload but not the tab. */
export const recall = (key, fallback = null) => JSON.parse(sessionStorage.getItem(key)) ?? fallback;
export const remember = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));
