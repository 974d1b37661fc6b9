// The spaces view: each room, floor or building as it is now, and on an aggregator every device on the broker.

import { get } from "./api.js";
import { TIME_UNITS } from "./days.js";
import { $, html, number, show, table } from "./dom.js";
import { feed } from "./feed.js";
import * as form from "./space-form.js";

const REFRESH_MS = 1000;

let timer;

function describe({ count, low, high, capacity, uncertain }) {
  if (uncertain) return "uncertain: not all of its doors are watched";
  const range = low < high ? `, likely ${number(low)} to ${number(high)}` : "";
  return `${capacity ? `of ${number(capacity)}` : "inside"}${count >= capacity ? ": full" : ""}${range}`;
}

function card(space, index) {
  const isOwn = index === 0;
  const query = new URLSearchParams({ space: space.name });
  return html(
    "div",
    { class: "card space" },
    html("h2", { class: "clipped" }, isOwn ? feed.live.name : space.name),
    html(
      "p",
      { class: space.uncertain ? "warn" : "note" },
      html("b", {}, number(space.count)),
      describe(space),
    ),
    html(
      "div",
      { class: "row" },
      html("button", { onclick: () => form.edit(isOwn ? form.OWN : space.name) }, "Edit"),
      html("a", { class: "button", href: `report.html?${query}` }, "Report"),
      html("a", { class: "button", href: `sign?${new URLSearchParams({ space: space.key || space.name })}` }, "Sign"),
    ),
  );
}

function ago(seconds) {
  const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= length) ?? TIME_UNITS.at(-1);
  return new Intl.RelativeTimeFormat([], { style: "short" }).format(-Math.max(0, Math.floor(seconds / length)), unit);
}

function deviceRow(device, now) {
  const level = { ok: "good", offline: "bad", down: "bad" }[device.state] ?? "warn";
  const share = device.disagreement?.toLocaleString([], { style: "percent", maximumFractionDigits: 1 });
  return [
    device.id,
    html("span", { class: level }, device.state),
    device.heard_unix ? ago(now - device.heard_unix) : "–",
    device.version || "–",
    number(device.backlog),
    share ?? "–",
  ];
}

async function refresh() {
  clearTimeout(timer);
  if ($("spaces").hidden) return;
  try {
    if (!document.hidden) {
      const [spaces, { now, devices }] = await Promise.all([get("spaces"), get("devices")]);
      // Card by card, so that a busy space's does not take a tap on another's away.
      const list = $("space-list");
      while (list.children.length > spaces.length) list.lastChild.remove();
      spaces.map(card).forEach((made, index) => {
        const old = list.children[index];
        if (!old) list.append(made);
        else if (old.firstChild.isEqualNode(made.firstChild)) show(old.children[1], [...made.children[1].childNodes]);
        else old.replaceWith(made);
        list.children[index].children[1].className = made.children[1].className;
      });
      table(
        $("devices"),
        devices.map((device) => deviceRow(device, now)),
      );
      $("devices").closest(".card").hidden = !devices.length;
      form.offer(devices);
    }
  } catch {
    // The header says that the device does not answer.
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

export const open = refresh;

$("add-space").onclick = () => form.edit(form.NEW);
$("space-dialog").onclose = refresh;
