// The Sharing view, where the owner makes and revokes other people's links.

import { edit, read } from "./api.js";
import {
  button,
  checkbox,
  emptyState,
  field,
  icon,
  muted,
  notice,
  pageHead,
  smallButton,
  textField,
  waitingFor,
} from "./controls.js";
import { ask, inform, toast } from "./dialogs.js";
import { h } from "./dom.js";
import { day } from "./words.js";

function showLink({ name, url }) {
  const copy = () => navigator.clipboard.writeText(url).then(() => toast("Copied the link."));
  const props = { value: url, readonly: true, onfocus: ({ target }) => target.select() };
  inform(`The link for ${name}`, [
    h("p", "Send it to them now: it cannot be shown again. It works for whoever has it."),
    textField("url", "The link", props),
    h("div.row", button("Copy the link", copy, { class: "primary" })),
  ]);
}

function addDialog() {
  const content = () => [
    field("Whom is it for?", textField("name", "Whom is it for?", { required: true })),
    checkbox("They may also name people and answer questions", { name: "can_name" }),
  ];
  const submit = async ({ name, can_name }) =>
    showLink(await edit("POST", "shares", { name, can_name: Boolean(can_name) }));
  const text = "With it they can search, look at and download every photo of the library.";
  ask({ title: "A new link", text, content, label: "Make the link", submit });
}

function revokeDialog(name) {
  const submit = async () => {
    await edit("DELETE", `shares/${encodeURIComponent(name)}`);
    toast(`Revoked the link of ${name}.`);
  };
  const text = "It stops working at once. The names that they gave stay.";
  ask({ title: `Revoke the link of ${name}?`, text, label: "Revoke", isDangerous: true, submit });
}

const row = ({ name, can_name, created }) =>
  h(
    "li",
    { key: name },
    h("strong.text", name),
    h("span.muted", `${can_name ? "May also name" : "May look"}; made on ${day(created)}`),
    smallButton("Revoke…", () => revokeDialog(name), "risky"),
  );

function reach({ origin, is_local }) {
  if (is_local)
    return notice(
      "Only this machine can reach the server. For links to work on others, start it with ",
      h("code", "asc-index serve --host 0.0.0.0"),
    );
  return [
    muted(`Links lead to ${origin}.`),
    origin.startsWith("http:") &&
      notice("There is no TLS, so others on the network can read the links and the photos."),
  ];
}

export const sharingView = () => ({
  draw() {
    const answer = read("shares");
    const shares = answer.data?.shares;
    const none = emptyState("No links yet", "Give each person a link of their own.");
    return h(
      "section.page.narrow",
      h("a.back", { href: "#/status" }, icon("left"), "Library"),
      pageHead(
        "Sharing",
        "Nobody with a link can add or erase photos, or see your folders.",
        button("New link…", addDialog, { class: "primary" }),
      ),
      shares
        ? [reach(answer.data), shares.length ? h("ul.rows", shares.map(row)) : none]
        : waitingFor(answer),
    );
  },
});
