// A walk test's clip: playing it, and counting it again with the lines as they are in the draft.

import { get, post } from "./api.js";
import { $, action, html, show } from "./dom.js";
import { draft } from "./draft.js";
import { feed } from "./feed.js";
import { formAction } from "./forms.js";
import { drawHandles, listen } from "./gestures.js";
import * as marks from "./marks.js";
import { drawShapes, Screen } from "./picture.js";
import { Plan } from "./plan.js";
import { describe, minutes, percent } from "./score.js";

const AROUND_S = 2.5; // of a disagreement
const FRAME_MS = 80;
const REPLAY_MS = 16 * 60e3;

const screen = new Screen($("clip-picture"));
const plan = new Plan($("clip-plan"));
const slider = $("clip-time");
let test = null;
let about = null; // { view, first_t, last_t }, once the device has said
let replayed = null;
let playing = null; // { fromT, untilT, sinceMs }
let shownT = null;
let isLoading = false;

async function showFrames() {
  if (isLoading) return;
  isLoading = true;
  try {
    while (about && (playing || shownT !== slider.valueAsNumber)) {
      if (playing) slider.value = playing.fromT + (performance.now() - playing.sinceMs) / 1000;
      const isUnseen = document.hidden || $("walk").hidden;
      if (playing && (isUnseen || slider.valueAsNumber >= playing.untilT)) playing = null;
      shownT = slider.valueAsNumber;
      show($("clip-clock"), minutes(shownT));
      const pause = new Promise((wake) => setTimeout(wake, FRAME_MS));
      await screen.load(`api/clip.png?test=${test.id}&t=${shownT}`);
      await pause;
    }
  } catch {
    playing = null; // the picture says that there is none
  } finally {
    isLoading = false;
  }
}

function play(fromT, untilT) {
  const latestT = Math.floor(about.last_t * 10) / 10;
  playing = { fromT: Math.max(fromT, about.first_t), untilT: Math.min(untilT, latestT), sinceMs: performance.now() };
  showFrames();
  draw();
}

function verdict(title, score) {
  const { right, missed, false: wrong } = score.total;
  const chip = (it) =>
    html("button", { "data-t": it.t, ...(it.t > about.last_t && { disabled: "" }) }, describe(it));
  return html(
    "div",
    { class: "stack" },
    html("p", {}, html("b", {}, `${title}: ${percent(score.accuracy)}`), ` (${right} right, ${missed} missed, ${wrong} false)`),
    html("div", { class: "chips" }, score.disagreements.map(chip)),
  );
}

function draw() {
  $("clip-player").hidden = $("clip-replay").hidden = !about;
  if (!about) return;
  show($("clip-play"), playing ? "Pause" : "Play");
  show($("disagreements"), verdict("As counted", test.score));
  const isCurrent = replayed?.subject === JSON.stringify(draft.shapes);
  show($("replayed"), isCurrent ? replayed.scores.map(({ line, score }) => verdict(line, score)) : []);
  const { view } = about;
  screen.overlay(view, drawShapes(view, replayed ? draft.shapes : { line: [test.line], zone: [], ignore: [] }));
  const cameras = marks.loneMount(view);
  plan.draw(marks.extent(draft.shapes, cameras), () => [
    marks.coverage(plan, cameras),
    marks.walks(plan, replayed?.paths ?? []),
    marks.shapes(plan, draft.shapes),
    drawHandles(plan),
  ]);
}

async function choose(id) {
  try {
    const answer = await get("clip", { test: id });
    if (id !== test?.id) return;
    about = answer;
    Object.assign(slider, { min: Math.floor(about.first_t * 10) / 10, max: about.last_t, value: about.first_t });
    $("clip-zip").href = `api/clip.zip?test=${id}`;
    show($("clip-zip"), `Download the recording${test.clip_caveats.length ? " (not whole)" : ""}`);
    showFrames();
  } catch (error) {
    if (error.status) show($("clip-note"), `${error.message}.`);
    else test = null; // so that it is asked again once the device answers
  }
}

/** Returns whether there is a clip in sight. */
export function update(shown) {
  const hasClip = shown?.has_clip && !feed.settings.counts_only;
  const ready = hasClip && shown.end_t !== null && !shown.is_recording ? shown : null;
  const isOther = ready?.id !== test?.id;
  test = ready;
  if (isOther) {
    about = replayed = playing = shownT = null;
    plan.steered = false;
    if (ready) choose(ready.id);
  }
  const isClosing = Boolean(shown?.is_recording && shown.end_t !== null);
  if (isOther || !ready) show($("clip-note"), isClosing ? "The clip is being finished…" : []);
  $("clip").hidden = !ready && !isClosing;
  draw();
  return Boolean(about);
}

listen(plan, () => null, draw);

slider.oninput = () => {
  playing = null;
  showFrames();
};

$("clip-play").onclick = () => {
  const isAtEnd = slider.valueAsNumber > about.last_t - 0.2;
  if (playing) playing = null;
  else play(isAtEnd ? about.first_t : slider.valueAsNumber, about.last_t);
};

$("disagreements").onclick = $("replayed").onclick = action(({ target }) => {
  if (!target.dataset.t) return;
  play(+target.dataset.t - AROUND_S, +target.dataset.t + AROUND_S);
  $("clip-picture").scrollIntoView({ block: "nearest" });
});

$("replay").onclick = formAction($("clip-replay"), async ({ target }) => {
  const [{ id }, subject, { line, ignore }] = [test, JSON.stringify(draft.shapes), draft.shapes];
  Object.assign(target, { disabled: true, textContent: "Replaying…" });
  try {
    const answer = await post("clip/replay", { test: id, line, ignore }, REPLAY_MS);
    if (id === test?.id) replayed = { ...answer, subject };
  } finally {
    Object.assign(target, { disabled: false, textContent: "Replay with these lines" });
  }
});
