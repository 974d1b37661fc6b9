// The form for the web servers that counts, spaces and alerts are pushed to.

import { post } from "./api.js";
import { $, html, show } from "./dom.js";
import { feed } from "./feed.js";
import { SettingsForm } from "./settings-form.js";

const KINDS = { counts: "Counts", spaces: "Spaces", alerts: "Alerts" };

const field = (row, name) => row.querySelector(`[name="${name}"]`);
const noteTyping = () => $("push").dispatchEvent(new Event("input"));

function typedHeaders(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  if (lines.some((line) => !line.includes(":"))) throw new Error("Write each header as Name: value");
  return Object.fromEntries(lines.map((line) => line.split(/:(.*)/s, 2).map((part) => part.trim())));
}

function typed(row) {
  const headers = field(row, "headers").value;
  return {
    url: field(row, "url").value.trim(),
    send: Object.keys(KINDS).filter((kind) => field(row, kind).checked),
    ...(headers.trim() && { headers: typedHeaders(headers) }),
  };
}

function receiverRow({ url, send }) {
  const answer = html("output");
  let tests = 0;
  const say = (className, value) => Object.assign(answer, { className, value });

  function noteChange() {
    tests++;
    say("", "");
    // The device sends stored headers only to the address that they were given for.
    const isStored = feed.settings.has_push_headers.includes(field(row, "url").value.trim());
    field(row, "headers").placeholder = isStored ? "unchanged" : "Authorization: Bearer …";
  }

  async function test() {
    const thisTest = ++tests;
    say("note", "Trying…");
    try {
      await post("test-push", typed(row));
      if (thisTest === tests) say("good", "The receiver took a test message.");
    } catch (error) {
      if (thisTest === tests) say("bad", error.message);
    }
  }

  function remove() {
    row.remove();
    noteTyping();
  }

  const plain = { autocapitalize: "off", autocomplete: "off", spellcheck: "false" };
  const box = (kind) => html("input", { name: kind, type: "checkbox", ...(send.includes(kind) && { checked: "" }) });
  const row = html(
    "div",
    { class: "stack", oninput: noteChange },
    html("label", {}, "Receiver ", html("input", { name: "url", value: url, inputmode: "url", required: "", ...plain })),
    html("label", {}, "Headers ", html("textarea", { name: "headers", rows: 1, ...plain })),
    html(
      "div",
      { class: "row" },
      Object.entries(KINDS).map(([kind, words]) => html("label", { class: "check" }, box(kind), ` ${words}`)),
    ),
    html(
      "div",
      { class: "row" },
      html("button", { type: "button", onclick: test }, "Test the receiver"),
      html("button", { type: "button", class: "bad", onclick: remove }, "Remove the receiver"),
    ),
    answer,
  );
  noteChange();
  return row;
}

function fill(settings) {
  show($("receivers"));
  $("receivers").append(...settings.push.map(receiverRow));
}

export const pushForm = new SettingsForm($("push"), fill, () => ({ push: [...$("receivers").children].map(typed) }));

$("add-receiver").onclick = () => {
  $("receivers").append(receiverRow({ url: "", send: Object.keys(KINDS) }));
  noteTyping();
};
