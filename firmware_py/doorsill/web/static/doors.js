// The doors of this board: how each is, and adding and removing them.

import { get, post } from "./api.js";
import { $, action, html, oneAtATime, show } from "./dom.js";
import { isTypedInDuring } from "./forms.js";

const REFRESH_MS = 2000;
const REMOVE_MS = 60000; // the door first saves all that it has
const BRIDGE = "serial:socket://";

let latestRefresh = 0;

/** A change is followed by the list as it now is, also if another tab got there first. */
const change = (path, value, timeoutMs) => post(`doors/${path}`, value, timeoutMs).finally(refresh);

const details = (door) => html("small", {}, [door.id, door.camera].filter(Boolean).join(" · "));

function doorCard(door, [colour, word]) {
  const remove = action(async () => {
    if (!confirm(`Remove ${door.name}? It stops counting. Its counts and lines are kept.`)) return null;
    await change("remove", { key: door.key }, REMOVE_MS);
    return `${door.name} is removed.`;
  });
  const actions = [];
  if (!door.key || door.port) {
    const href = door.key ? `//${location.hostname}:${door.port}/` : "./";
    actions.push(html("a", { class: "button", href }, "Open"));
  }
  if (door.key) actions.push(html("button", { class: "bad", onclick: oneAtATime(remove) }, "Remove"));
  return html(
    "li",
    { class: "card" },
    html("div", { class: "between" }, html("h2", {}, door.name), html("b", { class: colour }, word)),
    details(door),
    door.problems.map((problem) => html("p", { class: "warn" }, problem)),
    html("div", { class: "actions" }, actions),
  );
}

function removedCard(door) {
  const bringBack = action(async () => {
    await change("add", { name: door.name, camera: door.camera });
    return `${door.name} is back.`;
  });
  const button = html("button", { onclick: oneAtATime(bringBack) }, "Bring back");
  return html(
    "li",
    { class: "card" },
    html("div", { class: "between" }, html("h2", {}, door.name), button),
    details(door),
    html("p", { class: "note" }, "Removed, with its counts and lines kept. For another camera, add it by this name."),
  );
}

function showBridgeField() {
  $("bridge-field").hidden = $("bridge").disabled = $("camera").value !== BRIDGE;
}

function showCameras(free) {
  const chosen = $("camera").value;
  const options = free.map(({ uri, model }) => html("option", { value: uri }, `${model} (${uri})`));
  show($("camera"), options, html("option", { value: BRIDGE }, "A MaixSense on the network"));
  const isStillThere = chosen === BRIDGE ? $("bridge").value : free.some(({ uri }) => uri === chosen);
  if (isStillThere) $("camera").value = chosen;
  $("none-free").hidden = free.length > 0;
  showBridgeField();
}

async function refresh() {
  const thisRefresh = ++latestRefresh;
  try {
    const { doors, removed, free, limit, states } = await get("doors");
    if (thisRefresh !== latestRefresh) return;
    show($("doors"), doors.map((door) => doorCard(door, states[door.state])));
    show($("removed"), removed.map(removedCard));
    showCameras(free);
    $("add").hidden = doors.length >= limit;
    $("full").textContent = $("add").hidden ? `A board takes ${limit} doors.` : "";
    $("offline").textContent = "";
  } catch (error) {
    $("offline").textContent = error.message;
  }
}

$("camera").onchange = showBridgeField;

$("add").onsubmit = action(async () => {
  const name = $("name").value.trim();
  const camera = $("camera").value === BRIDGE ? BRIDGE + $("bridge").value.trim() : $("camera").value;
  $("submit").disabled = true;
  const answer = change("add", { name, camera }).finally(() => ($("submit").disabled = false));
  if (!(await isTypedInDuring($("add"), answer))) $("add").reset();
  showBridgeField();
  return `${name} is added. Open it, and draw its line.`;
});

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

keepFresh();
