// A space's report.

import { get } from "./api.js";
import { drawChart } from "./chart.js";
import { csvLink } from "./csv-link.js";
import { asDate, formatter, shift } from "./days.js";
import { $, action, html, number, show, table } from "./dom.js";

const DATE = { day: "numeric", month: "short", year: "numeric" };
const A_MONDAY = "2024-01-01";
const FULLY_KNOWN = 0.99; // of the time, observed or filled; with less, a change in per cent would mislead
// The share of the visits that may lie in gaps, for measured figures and for the filled one to be compared.
const MOST_MISSED = 0.002;
const MOST_ESTIMATED = 0.5;
const SPANS = {
  day: { by: "hour", label: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } },
  week: { by: "day", label: { weekday: "short" } },
  month: { by: "day", label: { day: "numeric", month: "short" } },
  year: { by: "month", label: { month: "short" } },
};

const percent = (share, options) => share.toLocaleString([], { style: "percent", ...options });

function duration(seconds) {
  if (seconds < 90) return `${seconds} s`;
  return seconds < 90 * 60 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const ROWS = [
  ["Visits", "visits", number],
  ["Visits, with gaps filled", "estimated_visits", number],
  ["Visits while open", "visits_while_open", number],
  ["Groups", "groups", number],
  ["Most inside", "peak", number],
  ["Mean stay", "mean_stay_s", duration],
];

const address = new URLSearchParams(location.search);
const query = { space: "", span: "week", ...Object.fromEntries(address) };
const pointCsv = csvLink($("csv"), "spaces.csv");
let shown;
let requests = 0;

const range = ({ first_day, last_day }) => formatter(DATE).formatRange(new Date(first_day), new Date(last_day));

const missedShare = ({ visits, estimated_visits }) => (estimated_visits ? 1 - visits / estimated_visits : 0);

function cell(figures, key, format) {
  const [ours, theirs] = [shown.this[key], figures[key]];
  if (theirs === null) return "–";
  const mostMissed = key === "estimated_visits" ? MOST_ESTIMATED : MOST_MISSED;
  const isComparable = [figures, shown.this].every((it) => it.known >= FULLY_KNOWN && missedShare(it) <= mostMissed);
  if (figures === shown.this || !isComparable || ours === null || !theirs) return format(theirs);
  return [format(theirs), html("small", {}, `now ${percent(ours / theirs - 1, { signDisplay: "exceptZero" })}`)];
}

const hasBegun = ({ first_day }) => first_day <= shown.today;

function observedShare(figures) {
  return hasBegun(figures) ? percent(Math.floor(figures.observed * 1000) / 1000, { maximumFractionDigits: 1 }) : "–";
}

function showFigures() {
  const columns = [shown.this, shown.before, shown.last_year].filter(Boolean);
  const titles = [`${shown.is_partial ? "This" : "The chosen"} ${query.span}`, `The ${query.span} before`, "A year ago"];
  const heads = columns.map((it, index) => html("th", {}, titles[index], html("small", {}, range(it))));
  show($("figures").tHead, html("tr", {}, html("th"), heads));
  const isFilled = columns.some(missedShare);
  const hasRow = (key) => (key === "estimated_visits" ? isFilled : columns.some((it) => it[key] !== null));
  const rows = ROWS.filter(([, key]) => key === "visits" || hasRow(key));
  table($("figures"), [
    ...rows.map(([title, key, format]) => [title, ...columns.map((it) => cell(it, key, format))]),
    ["Observed", ...columns.map(observedShare)],
  ]);
  const caveats = [
    shown.is_partial && `This ${query.span} is not over, so the others are cut off at the same point.`,
    !hasBegun(shown.this) && `The chosen ${query.span} has not begun.`,
    isFilled && "Gaps are filled from the same hours of the weeks around them. The other figures are as measured.",
    columns.filter(hasBegun).some(({ known }) => known < FULLY_KNOWN) && "Visits in time that was not observed may be missing.",
  ];
  show($("caveats"), caveats.filter(Boolean).join(" "));
}

function showWeek() {
  const days = shown.this.per_hour;
  const most = Math.max(1, ...days.flat());
  const hours = Array.from({ length: 24 }, (_, hour) => html("th", {}, `${hour}`));
  show($("week").tHead, html("tr", {}, html("th"), hours));
  const row = (means, index) => {
    const cells = means.map((mean) => html("td", {}, mean === null ? "" : number(mean < 10 ? mean : Math.round(mean))));
    cells.forEach((it, hour) => it.style.setProperty("--share", means[hour] / most));
    return html("tr", {}, html("td", {}, formatter({ weekday: "short" }).format(new Date(shift(A_MONDAY, index)))), cells);
  };
  $("week").tBodies[0].replaceChildren(...days.map(row));
}

function draw() {
  if (!shown) return;
  const label = formatter(SPANS[query.span].label);
  const bars = shown.bars.map((bar) => ({ ...bar, label: label.format(asDate(bar.start)) }));
  drawChart($("chart"), bars, () => {});
}

const load = action(async () => {
  const request = ++requests;
  const report = await get("report", query);
  const days = { from: report.this.first_day, to: report.this.last_day, by: SPANS[query.span].by, fill: true };
  const { rows } = await get("history", { ...days, space: report.space });
  if (request !== requests) return;
  shown = { ...report, bars: rows };
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  document.title = `${shown.name}, ${range(shown.this)}`;
  show($("title"), shown.name);
  show($("period"), range(shown.this));
  for (const button of $("spans").children) button.setAttribute("aria-pressed", button.textContent.toLowerCase() === query.span);
  $("day").value = shown.day;
  $("later").disabled = shown.this.last_day >= shown.today;
  pointCsv({ ...days, space: report.space });
  showFigures();
  showWeek();
  draw();
});

function change(changes) {
  Object.assign(query, changes);
  load();
}

for (const button of $("spans").children) button.onclick = () => change({ span: button.textContent.toLowerCase() });
$("earlier").onclick = () => change({ day: shift(shown.this.first_day, -1) });
$("later").onclick = () => change({ day: shift(shown.this.last_day, 1) });
$("day").onchange = ({ target }) => target.value >= "2000" && change({ day: target.value }); // or it is half typed
$("print").onclick = () => print();
addEventListener("resize", draw);
matchMedia("print").onchange = draw;
load();
