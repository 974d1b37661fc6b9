// The walk test.

import { post } from "./api.js";
import { $, action, html, show } from "./dom.js";
import { feed } from "./feed.js";
import { drawLive } from "./marks.js";
import { Plan } from "./plan.js";
import { score } from "./score.js";

const DIRECTIONS = ["in", "out"];

const plan = new Plan($("walk-plan"));
let test = null;

const totalsOf = (name) => feed.live.lines.find((line) => line.name === name);

/** Notes new counts, whichever view is open. After Finish, only one that answers a tap is still taken. */
export function observe() {
  const totals = test && totalsOf(test.line);
  if (!totals) return;
  const at = performance.now();
  for (const direction of DIRECTIONS) {
    for (; test.totals[direction] < totals[direction]; test.totals[direction]++) {
      const counts = [...test.counts, { direction, at }];
      if (!test.finished || score(test.taps, counts, at).matched > score(test.taps, test.counts, at).matched)
        test.counts = counts;
    }
  }
}

export function update() {
  show(
    $("walk-line"),
    feed.live.lines.map(({ name }) => html("option", { value: name }, name)),
  );
  const running = Boolean(test && !test.finished);
  $("walk-before").hidden = running;
  $("walk-during").hidden = !running;
  $("walk-score").hidden = !test;
  drawLive(plan);
  if (!test) return;
  const result = score(test.taps, test.counts, running ? performance.now() : Infinity);
  show($("accuracy"), result.accuracy === null ? "–" : `${Math.floor(result.accuracy * 100 + 1e-9)}%`);
  for (const key of ["matched", "missed", "false"]) show($(key), result[key]);
  for (const direction of DIRECTIONS) {
    const count = (events) => events.filter((event) => event.direction === direction).length;
    show($(`tap-${direction}`).lastChild, `you ${count(test.taps)} · counted ${count(test.counts)}`);
  }
}

$("walk-start").onclick = action(async () => {
  const line = $("walk-line").value;
  if (!line) throw new Error("Draw a line in Set-up first.");
  const recording = $("walk-record").checked;
  if (recording) await post("clip/start");
  $("clip").hidden = true;
  const awake = navigator.wakeLock?.request().catch(() => null); // a dark screen would stop the feed
  test = { line, recording, awake, totals: { ...totalsOf(line) }, taps: [], counts: [], finished: false };
  update();
});

for (const direction of DIRECTIONS) {
  $(`tap-${direction}`).onclick = () => {
    test.taps.push({ direction, at: performance.now() });
    navigator.vibrate?.(20);
    update();
  };
}

$("walk-undo").onclick = () => test.taps.pop();

$("walk-finish").onclick = action(async () => {
  test.finished = true;
  update();
  (await test.awake)?.release();
  if (!test.recording) return;
  await post("clip/stop");
  $("clip").hidden = false;
});
