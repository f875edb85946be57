// Start the page, and show the view that the address names.

import { activity, dropUnshown, poll } from "./api.js";
import { attributesView } from "./attributes.js";
import { closeDialogs, overlays, toast } from "./dialogs.js";
import { h, mount, redraw } from "./dom.js";
import { historyView, undoButton } from "./history.js";
import { identifyView } from "./identify.js";
import { jobSummary, jobTray } from "./jobs.js";
import { libraryView } from "./library.js";
import { rejectedView, ungroupedView, unplacedView } from "./loose-faces.js";
import { peopleView } from "./people.js";
import { personView } from "./person.js";
import { questionsView } from "./questions.js";
import { mayOpen } from "./rights.js";
import { VIEWER_PARAMS, address, current, recall, startRouting, without } from "./route.js";
import { searchView } from "./search.js";
import { welcomeView } from "./setup.js";
import { sharingView } from "./share.js";
import { teachView } from "./teach.js";
import { acceptPhotos, searchByPhotos, uploadOverlay } from "./uploads.js";
import { viewer } from "./viewer.js";

const TABS = {
  search: "Search",
  people: "People",
  identify: "Who is this?",
  attributes: "Attributes",
  status: "Library",
};

// Each makes a view with `draw(params)`. It may have the `grid` of faces that the viewer steps
// through, `details(face)` for the viewer, `takePhotos(files)` and `leave()`.
const VIEWS = new Map([
  ["search", ["search", searchView]],
  ["people", ["people", peopleView]],
  ["person", ["people", personView]],
  ["questions", ["people", questionsView]],
  ["ungrouped", ["people", ungroupedView]],
  ["rejected", ["people", rejectedView]],
  ["unplaced", ["people", unplacedView]],
  ["history", ["people", historyView]],
  ["identify", ["identify", identifyView]],
  ["attributes", ["attributes", attributesView]],
  ["attribute", ["attributes", teachView]],
  ["status", ["status", libraryView]],
  ["sharing", ["status", sharingView]],
]);

let shown = {};

function show(name, params) {
  const isNew = activity.faces === null;
  const key = isNew ? "welcome" : `${name} ${params.get("id")} ${params.get("name")}`;
  if (key === shown.key) return;
  const [tab, make] = isNew ? [null, welcomeView] : (VIEWS.get(name) ?? VIEWS.get("search"));
  if (shown.view) redraw(() => scrollTo(0, 0));
  shown.view?.leave?.();
  closeDialogs();
  shown = { key, tab, view: make() };
  document.title = `${TABS[tab] ?? "Welcome"} · asc-index`;
}

function topBar() {
  const link = ([name, label]) => {
    const href = address(name, name === "search" ? recall("last search", "") : "");
    const props = { href, "aria-current": name === shown.tab ? "page" : null };
    return mayOpen(name) && h("a", props, label);
  };
  const logo = h("img", { src: "/static/icon.svg", alt: "", width: 24, height: 24 });
  return h(
    "header.top",
    h("a.brand", { href: "#/search" }, logo, "asc-index"),
    shown.tab && [
      h("nav", { "aria-label": "Views" }, Object.entries(TABS).map(link)),
      h("a", { id: "activity", href: mayOpen("status") ? "#/status" : null }, jobSummary()),
      undoButton(),
    ],
  );
}

function page() {
  const { view: name, params } = current();
  const isReady = activity.version !== null;
  if (isReady) show(mayOpen(name) ? name : "search", params);
  const parts = [
    topBar(),
    activity.lost && h("p.notice.bad", { id: "connection", role: "alert" }, activity.lost),
    h("main", { key: shown.key, tabindex: -1 }, shown.view?.draw(without(params, VIEWER_PARAMS))),
    shown.tab && [viewer(params, shown.view), shown.tab !== "status" && jobTray(), uploadOverlay()],
    overlays(),
  ];
  dropUnshown();
  return parts;
}

acceptPhotos(async (files) => shown.tab && (shown.view.takePhotos ?? searchByPhotos)(files));
startRouting();
mount(page, (error) => toast(error.message, "bad"));
poll();
