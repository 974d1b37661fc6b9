// Switches between the views, and shows the health above them all.

import { $, html, show } from "./dom.js";
import { draft } from "./draft.js";
import { feed, watch } from "./feed.js";
import * as history from "./history.js";
import * as live from "./live.js";
import * as settings from "./settings.js";
import * as setup from "./setup.js";
import * as spaces from "./spaces.js";
import * as walk from "./walk.js";

// A view may export `open`, called when it is chosen, and `update` or `follow`, called with each new state.
// One that has `update` moves, so the state is fetched ten times as often for it.
const views = { live, setup, walk, spaces, history, settings };
let current;

function showHealth() {
  const health = feed.error ? { level: "bad", summary: "Not connected", problems: [feed.error] } : feed.live.health;
  document.body.classList.toggle("offline", Boolean(feed.error));
  $("state").className = health.level;
  show($("state"), health.summary);
  show(
    $("problems"),
    health.problems.map((problem) => html("li", {}, problem)),
  );
  // It stays in sight, except where it would cover a plan that is still being updated.
  const hasPlan = document.querySelector("section:not([hidden]) .plan");
  $("problems").classList.toggle("pinned", Boolean(feed.error) || !hasPlan);
}

function choose() {
  if (!feed.live) return;
  const name = Object.keys(views).find((name) => location.hash === `#${name}`) ?? "live";
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === `#${name}`);
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  current = views[name];
  feed.intervalMs = current.update ? 100 : 1000;
  showHealth();
  scrollTo(0, 0);
  current.open?.();
  refresh();
}

function refresh() {
  const test = feed.live.walk_test;
  $("testing").hidden = !test || current === walk;
  show($("testing"), `A walk test is running${test?.is_recording ? ", and recording pictures" : ""}`);
  draft.follow();
  $("unsaved").hidden = !draft.changed || !(current === setup || (current === walk && !test));
  (current.update ?? current.follow)?.();
}

addEventListener("hashchange", choose);

watch(() => {
  showHealth();
  if (feed.error) {
    if (current === walk) walk.render();
    return;
  }
  document.title = `${feed.live.name} · doorsill`;
  document.body.classList.toggle("site", Boolean(feed.live.site));
  show($("name"), feed.live.name);
  walk.deliver();
  if (current) refresh();
  else choose();
});
