// The table of every device on the broker, with the visits of those that are collected.

import { get, post } from "./api.js";
import { csvLink } from "./csv-link.js";
import { periodOf, TIME_UNITS } from "./days.js";
import { $, action, html, number, show } from "./dom.js";
import { feed, reloadSettings } from "./feed.js";

const VISITS_EVERY_MS = 30e3;
const WHOLE = 0.995; // a period that was observed for less says so

const { span, first, last } = $("devices-period").elements;
const pointCsv = csvLink($("devices-csv"), "devices.csv");
let visits = {};
let asked = { days: "", at: 0 };

const percent = (share, options) => share.toLocaleString([], { style: "percent", maximumFractionDigits: 1, ...options });

function ago(seconds) {
  const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= length) ?? TIME_UNITS.at(-1);
  return new Intl.RelativeTimeFormat([], { style: "short" }).format(-Math.max(0, Math.floor(seconds / length)), unit);
}

function visitsCell(period) {
  if (!period) return "–";
  const share = period.observed < WHOLE ? html("small", {}, ` (counted for ${percent(period.observed)} of the time)`) : "";
  return html("span", {}, number(period.count), share);
}

function dismissButton({ id, name }) {
  const dismiss = action(async () => {
    if (!confirm(`Take ${name} off this table and out of the alerts? Its history stays.`)) return;
    await post("devices/dismiss", { id });
    return "Dismissed";
  });
  return html("button", { onclick: dismiss, "data-id": id }, "Dismiss");
}

function row(device, now) {
  const level = { ok: "good", offline: "bad", down: "bad" }[device.state] ?? "warn";
  const { period, before, change } = visits[device.id] ?? {};
  const heard = device.heard_unix ? ago(now - device.heard_unix) : "–";
  return [
    html("span", { title: device.id }, device.name),
    html("span", { class: level }, device.state),
    visitsCell(period),
    visitsCell(before),
    typeof change === "number" ? percent(change, { signDisplay: "exceptZero" }) : "–",
    heard,
    device.version || "–",
    number(device.backlog),
    device.disagreement === null ? "–" : percent(device.disagreement),
    device.state === "offline" ? dismissButton(device) : "",
  ];
}

function chooseDays() {
  if (span.value) [first.value, last.value] = periodOf(first.value || feed.live.today, span.value);
}

async function fetchVisits() {
  const days = { from: first.value, to: last.value };
  const query = new URLSearchParams(days).toString();
  if (query === asked.days && Date.now() - asked.at < VISITS_EVERY_MS) return;
  asked = { days: query, at: Date.now() };
  pointCsv({ ...days, by: "day" });
  const answer = await get("devices/visits", days).catch((error) => error);
  if (query !== asked.days) return;
  const hasFailed = answer instanceof Error;
  visits = hasFailed ? {} : answer;
  show($("devices-problem"), hasFailed ? answer.message : "");
}

export async function showDevices(devices, now) {
  const isCollecting = feed.settings.collect;
  $("devices").closest(".card").hidden = !(devices.length || isCollecting);
  $("devices").classList.toggle("collected", isCollecting);
  $("devices-period").hidden = !isCollecting;
  $("collect").checked = isCollecting;
  if (!first.value) chooseDays();
  if (isCollecting) await fetchVisits();
  // On a narrow screen each device is a block, and each cell shows its column's title.
  const titles = [...$("devices").tHead.rows[0].cells].map((cell) => cell.textContent);
  const cells = (device) => row(device, now).map((content, index) => html("td", { "data-title": titles[index] }, content));
  show(
    $("devices").tBodies[0],
    devices.map((device) => html("tr", {}, cells(device))),
  );
}

span.onchange = chooseDays;
first.onchange = chooseDays;
last.onchange = () => (span.value = "");

$("collect").onchange = action(async ({ target }) => {
  await post("settings", { collect: target.checked });
  await reloadSettings();
  return "Saved";
});
