// The spaces view: each room, floor or building as it is now, and on an aggregator every device on the broker.

import { get } from "./api.js";
import { showDevices } from "./devices.js";
import { $, html, number, show } from "./dom.js";
import { feed } from "./feed.js";
import * as form from "./space-form.js";

const REFRESH_MS = 1000;

let timer;

function describe({ count, low, high, capacity, uncertain, has_doors }) {
  if (!has_doors) return "has no door of its own";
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
    html("h2", {}, isOwn ? feed.live.name : space.name),
    html(
      "p",
      { class: space.uncertain && space.has_doors ? "warn" : "note" },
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
      form.offer(devices);
      await showDevices(devices, now);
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
