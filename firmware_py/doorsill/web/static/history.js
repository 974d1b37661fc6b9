// The history view's chart and its CSV.

import { get } from "./api.js";
import { drawChart, estimate, isMissingTime } from "./chart.js";
import * as crossings from "./crossings.js";
import { csvLink } from "./csv-link.js";
import { asDate, formatter, periodOf, shift, TIME_UNITS } from "./days.js";
import { $, html, number, show } from "./dom.js";
import { feed } from "./feed.js";

const DATE = { day: "numeric", month: "short", year: "numeric" };
const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const SPANS = {
  day: { by: "hour", label: TIME, marked: () => true },
  week: { by: "hour", label: { weekday: "short" }, marked: (start) => start.includes("T12:") },
  month: { by: "day", label: { day: "numeric", month: "short" }, marked: () => true },
  year: { by: "day", label: { month: "short" }, marked: (start) => start.includes("-15T") },
};
const YEARS_BACK = 10;
const SOONEST_MS = 3000;
const LATEST_MS = 30000;

const field = $("history-day");
const pointCsv = csvLink($("csv"), "counts.csv");
let span = "day";
let chosenDay = null; // null follows today
let shown = null;
let pointedAt = null; // the start of the bar that is being read
let loaded = { at: -Infinity };
let requests = 0;

const counts = (bar) => `${number(bar.in)} in, ${number(bar.out)} out`;
const withZone = (text, { zone }) => (zone ? `${text} ${zone}` : text);
const keyOf = (bar) => withZone(bar.start, bar);
const news = () => JSON.stringify([feed.live.today, feed.live.lines, feed.live.revision]);

function duration(seconds) {
  const [unit, length] = TIME_UNITS.find(([, length]) => seconds >= 2 * length) ?? TIME_UNITS.at(-1);
  return Math.round(seconds / length).toLocaleString([], { style: "unit", unit, unitDisplay: "long" });
}

function filledIn(bars) {
  const total = (count) => bars.reduce((sum, bar) => sum + count(bar), 0);
  const filled = { in: total((bar) => estimate(bar, "in")), out: total((bar) => estimate(bar, "out")) };
  return filled.in + filled.out > total((bar) => bar.in + bar.out) ? `; with gaps filled, about ${counts(filled)}` : "";
}

function describe(bar) {
  const format = formatter({ weekday: "short", ...DATE, ...(SPANS[shown.span].by === "hour" && TIME) });
  const when = withZone(format.format(asDate(bar.start)), bar);
  if (bar.observed === null) return `${when}: still to come`;
  if (!bar.observed && !bar.in && !bar.out) return `${when}: not observed`;
  return `${when}: ${counts(bar)}, observed ${Math.round(bar.observed * 100)}% of the time`;
}

function summary(rows) {
  const total = (key, some = rows) => some.reduce((sum, row) => sum + row[key], 0);
  if (!total("observed") && !total("in") && !total("out")) return "not observed";
  const missingS = total("missing_s", rows.filter(isMissingTime));
  return counts({ in: total("in"), out: total("out") }) + (missingS ? `; ${duration(missingS)} not observed` : "");
}

function readOut() {
  const bar = shown.rows.find((row) => keyOf(row) === pointedAt);
  show($("readout"), bar ? describe(bar) + filledIn([bar]) : "Touch the chart to read a bar.");
}

function draw() {
  if (!shown || $("history").hidden) return;
  const { rows, first, last } = shown;
  const { label, marked } = SPANS[shown.span];
  const format = formatter(label);
  const bars = rows.map((row) => ({ ...row, label: marked(row.start) && withZone(format.format(asDate(row.start)), row) }));
  drawChart($("chart"), bars, (bar) => {
    pointedAt = keyOf(bar);
    readOut();
  });
  show($("period"), `${formatter(DATE).formatRange(new Date(first), new Date(last))}: ${summary(rows)}${filledIn(rows)}`);
  readOut();
}

async function load() {
  const { today } = feed.live;
  const [first, last] = periodOf(chosenDay ?? today, span);
  const line = $("history-line").value;
  const query = { from: first, to: last, by: SPANS[span].by, line, fill: true };
  // Any change to the field, even to its limits, would drop what is half typed.
  if (field !== document.activeElement)
    Object.assign(field, { min: `${today.slice(0, 4) - YEARS_BACK}-01-01`, max: today, value: chosenDay ?? today });
  for (const button of $("spans").children) button.setAttribute("aria-pressed", button.value === span);
  $("earlier").disabled = first <= field.min;
  $("later").disabled = last >= today;
  pointCsv({ ...query, together: true });
  loaded = { at: performance.now(), news: news() };
  const request = ++requests;
  const answer = await get("history", query).catch((error) => error);
  if (request !== requests) return;
  show($("history-problem"), answer.message ?? []);
  if (answer instanceof Error) return void (loaded.news = null);
  const names = new Set([...answer.lines, line].filter(Boolean));
  show(
    $("history-line"),
    html("option", { value: "" }, "All lines"),
    [...names].map((name) => html("option", { value: name }, name)),
  );
  $("history-line").value = line;
  shown = { rows: answer.rows, span, first, last };
  draw();
}

function choose(day) {
  chosenDay = day < feed.live.today ? day : null;
  load();
}

function step(sign) {
  const [first, last] = periodOf(chosenDay ?? feed.live.today, span);
  field.blur(); // Safari leaves the focus there when a button is pressed
  choose(shift(sign < 0 ? first : last, sign));
}

export function open() {
  load();
  crossings.load();
}

export function follow() {
  if (performance.now() - loaded.at >= (news() === loaded.news ? LATEST_MS : SOONEST_MS)) open();
}

for (const button of $("spans").children) {
  button.onclick = () => {
    span = button.value;
    load();
  };
}
$("earlier").onclick = () => step(-1);
$("later").onclick = () => step(1);
$("history-line").onchange = load;
// A date that is half typed is a date too, such as one in the year 2.
field.onchange = () => field.value >= field.min && field.validity.valid && choose(field.value);
field.onblur = () => (field.value = chosenDay ?? feed.live.today);
addEventListener("resize", draw);
