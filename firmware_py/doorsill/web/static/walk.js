// The walk test view. The device keeps each test; this shows one, and takes the taps.

import { get } from "./api.js";
import * as clip from "./clip.js";
import { $, action, html, show } from "./dom.js";
import { feed } from "./feed.js";
import { formAction } from "./forms.js";
import { drawLive } from "./marks.js";
import { Plan } from "./plan.js";
import { interval, minutes, percent } from "./score.js";
import * as taps from "./taps.js";

const DIRECTIONS = ["in", "out"];
const REFRESH_MS = 400;
const KEPT =
  "Your taps are kept, and are sent when the device answers. They count unless another phone finishes the test first.";

const plan = new Plan($("walk-plan"));
let test = null;
let tappedId = null; // its buttons stay for a while once it ends, so that a last tap hits nothing else
let answers = 0;
let readAt = -Infinity;
let screenLock = null;

const isRunning = () => Boolean(test) && test.end_t === null && taps.waiting(test).end_t === null;

function take(answer) {
  const hasChanged = answer.id !== test?.id || answer.is_open !== test.is_open || answer.end_t !== test.end_t;
  answers++;
  test = answer;
  if (hasChanged) list();
  render();
}

/** An answer that another has overtaken would take the latest tap away for a moment. */
async function read(id) {
  const before = answers;
  const answer = await taps.read(id);
  if (answers === before) take(answer);
}

async function refresh() {
  const id = feed.live.walk_test?.id ?? (test && (test.is_open || test.is_recording) && test.id);
  if (!id || performance.now() < readAt + REFRESH_MS) return;
  readAt = Infinity;
  await read(id).catch(() => {}); // the header says that the device does not answer
  readAt = performance.now();
}

const list = action(async () => {
  const tests = await get("walk-tests");
  const row = ({ id, started, line, accuracy }) =>
    html(
      "button",
      { "aria-pressed": id === test?.id, onclick: action(() => read(id).then(() => scrollTo(0, 0))) },
      html("span", { class: "clipped" }, line),
      html("small", {}, started),
      html("span", {}, percent(accuracy)),
    );
  $("walk-tests").replaceChildren(...tests.map(row));
  if (!test && tests.length) await read(tests[0].id);
});

function status() {
  const { taps: unsent, end_t } = taps.waiting(test);
  if (feed.error && (unsent.length || end_t !== null)) return KEPT;
  if (test.end_t === null) return `${test.line.name} · ${minutes(test.now_t)}${test.is_recording ? " · recording" : ""}`;
  const range = test.score.interval ? ` · 95% interval ${interval(test.score)}` : "";
  return `${test.line.name} · ${test.started}${range}`;
}

function lateTaps({ late_count }) {
  if (!late_count) return [];
  const [count, pronoun] = late_count === 1 ? ["1 tap", "it is"] : [`${late_count} taps`, "they are"];
  return [`${count} came after the test was finished, so ${pronoun} not in its score or certificate.`];
}

function keepScreenOn(isWanted) {
  if (isWanted === Boolean(screenLock)) return;
  screenLock?.then((lock) => lock?.release());
  screenLock = isWanted ? Promise.resolve(navigator.wakeLock?.request()).catch(() => null) : null;
}

export function render() {
  const running = isRunning();
  if (running) tappedId = test.id;
  keepScreenOn(running && !document.hidden);
  $("walk-now").hidden = !test;
  $("walk-before").hidden = test?.end_t === null;
  $("walk-list").hidden = test?.end_t === null || !$("walk-tests").children.length;
  $("walk-plan").parentNode.hidden = clip.update(test);
  if (!test) return;
  $("walk-finish").hidden = test.id !== tappedId;
  $("walk-pad").hidden = test.id !== tappedId || !test.is_open;
  $("walk").classList.toggle("tapping", !$("walk-pad").hidden);
  for (const button of $("walk-now").querySelectorAll("button")) button.disabled = !running;
  show($("accuracy"), percent(test.score.accuracy));
  for (const key of ["right", "missed", "false"]) show($(key), `${test.score.total[key]}`);
  for (const direction of DIRECTIONS) {
    const tapped = taps.all(test).filter((tap) => tap.direction === direction).length;
    show($(`tap-${direction}`).lastChild, `you ${tapped} · counted ${test.counted[direction]}`);
  }
  show($("walk-status"), status());
  show($("walk-caveats"), [...test.caveats, ...test.clip_caveats, ...lateTaps(test)].join(" "));
  $("certificate").hidden = test.end_t === null;
  $("certificate").href = `certificate.html?test=${test.id}`;
}

/** Whichever view is open. */
export const deliver = action(() =>
  taps.send((answer, sent) => {
    if (answer.id === test?.id) take(answer);
    if (sent.taps.length && answer.late_count) throw new Error(lateTaps(answer)[0]);
  }),
);

export function open() {
  if (!isRunning()) tappedId = null;
  list();
}

export function update() {
  show(
    $("walk-line"),
    feed.live.lines.map(({ name }) => html("option", { value: name }, name)),
  );
  $("walk-record").parentNode.hidden = feed.settings.counts_only;
  refresh();
  render();
  drawLive(plan);
}

$("walk-before").onsubmit = formAction($("walk-before"), async () => {
  if (!$("walk-line").value) throw new Error("Draw a line in Set-up first.");
  $("walk-start").disabled = true;
  const withClip = $("walk-record").checked && !feed.settings.counts_only;
  take(await taps.start($("walk-line").value, withClip).finally(() => ($("walk-start").disabled = false)));
  scrollTo(0, 0);
});

const tapping = (work) => () => {
  work(test);
  navigator.vibrate?.(20);
  render();
  deliver();
};

for (const direction of DIRECTIONS) $(`tap-${direction}`).onclick = tapping(() => taps.tap(test, direction));
$("walk-undo").onclick = tapping(taps.undo);
$("walk-finish").onclick = tapping(() => {
  const endT = taps.nowT(); // nobody can tap while the question is open
  if (confirm("Finish this walk test? It cannot be continued.")) taps.finish(test, endT);
});
document.addEventListener("visibilitychange", () => keepScreenOn(isRunning() && !document.hidden));
