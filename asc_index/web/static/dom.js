// Describe the page with `h`, and let `redraw` change only what differs. An element is never made
// anew while it is shown, so focus, typed text and a click in progress survive any update.
// Strings only ever become text nodes; the page's policy forbids parsing markup.

const SVG = "http://www.w3.org/2000/svg";
const DOUBLE_CLICK = { milliseconds: 600, pixels: 5 };

let describePage = null;
let showFailure = null;
let isDue = false;
let afterwards = [];

/**
 * `h("a.link", {href, onclick}, "text")`, or `h("p", "text")`. A false or null attribute or child
 * is left out. `key` tells siblings apart where their places change; `oncreate(element)` runs once
 * it is in the page. A handler may be async: see `attempt`.
 */
export function h(selector, ...children) {
  const hasProps = children[0]?.constructor === Object && !children[0].tag;
  const props = hasProps ? children.shift() : {};
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  const type = tag === "button" && "onclick" in props ? "button" : null; // it submits no form
  return { tag, props: { type, ...props, class: names || null }, children };
}

export function mount(describe, fail) {
  [describePage, showFailure] = [describe, fail];
  document.body.replaceChildren();
  ignoreStrayClicks();
  redraw();
}

/** Bring the page up to date, and then call `then`. Every event handler does this by itself. */
export function redraw(then) {
  if (typeof then === "function") afterwards.push(then);
  if (!isDue) queueMicrotask(draw);
  isDue = true;
}

function draw() {
  isDue = false;
  const focused = [];
  for (let each = document.activeElement; each; each = each.parentElement) focused.push(each);
  patchChildren(document.body, describePage());
  for (const work of afterwards.splice(0)) work();
  if (document.activeElement === document.body && focused[0] !== document.body) refocus(focused);
}

/** The focused control has moved or gone: stay as near to it as can be. */
function refocus(ancestors) {
  const opener = ancestors.find((each) => each.opener && !each.isConnected)?.opener;
  const heirs = [ancestors[0], opener, ...ancestors.filter((each) => each.matches("[tabindex]"))];
  const heir = heirs.find((each) => each?.isConnected && each !== document.body);
  (heir ?? document.querySelector("main"))?.focus({ preventScroll: true });
}

function* withKeys(children, prefix = "") {
  for (const [place, child] of children.entries()) {
    if (Array.isArray(child)) yield* withKeys(child, `${prefix}${place}.`);
    else if (child) yield [`${child.tag} ${child.props?.key ?? `@${prefix}${place}`}`, child];
  }
}

function patchChildren(parent, children) {
  const unused = new Map([...parent.childNodes].map((node) => [node.key, node]));
  const pairs = [...withKeys(children)].map(([key, child]) => {
    const node = unused.get(key) ?? Object.assign(create(child, parent), { key });
    unused.delete(key);
    return [node, child];
  });
  const kept = new Set(pairs.map(([node]) => node));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const [node, child] of pairs) {
    if (child.tag) patch(node, child);
    else if (node.data !== String(child)) node.data = child;
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create({ tag, props }, parent) {
  if (!tag) return new Text();
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  const element = isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
  element.props = {};
  if (props.oncreate) afterwards.push(() => props.oncreate(element));
  return element;
}

/** Wait for a promise, and show its failure. Meanwhile, `control` ignores what is done to it. */
export async function attempt(promise, control) {
  control?.setAttribute("aria-busy", "true");
  await promise.catch(showFailure);
  control?.removeAttribute("aria-busy");
  redraw();
}

function handle(event) {
  if (this.hasAttribute("aria-busy")) return event.preventDefault();
  const result = this.props[`on${event.type}`]?.(event);
  if (result instanceof Promise) attempt(result, this);
  redraw();
}

function patch(element, { props, children }) {
  const before = element.props;
  element.props = props;
  patchChildren(element, children);
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (name === "checked") element.checked = value;
    else if (value === before[name] || name === "key" || name === "oncreate") continue;
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), handle);
    else if (name === "style") element.style.cssText = value;
    else if (name === "value" && element.matches("input, select")) {
      const isBeingEdited = name in before && element.value.trim() !== String(before.value ?? "");
      if (!isBeingEdited || element.type === "range") element.value = value ?? "";
    } else if (value === null || value === undefined) element.removeAttribute(name);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (typeof value === "boolean") element.toggleAttribute(name, value);
    else element.setAttribute(name, value);
  }
}

/** The second half of a double click must not land on whatever took the first one's place. */
function ignoreStrayClicks() {
  let last = null;
  const judge = (event) => {
    const control = event.target.closest?.("a, button");
    if (!event.detail) return; // by a key
    const { clientX: x, clientY: y, timeStamp: time } = event;
    const isSecond =
      last?.control &&
      (event.detail > 1 || time - last.time < DOUBLE_CLICK.milliseconds) &&
      Math.hypot(x - last.x, y - last.y) < DOUBLE_CLICK.pixels;
    if (isSecond && control !== last.control) {
      event.preventDefault();
      event.stopPropagation();
    } else last = { control, x, y, time };
  };
  addEventListener("click", judge, { capture: true });
}
