// Asks the device for its state while the page is in sight, and remembers where people walked.

import { get, post } from "./api.js";
import { distance } from "./geometry.js";

const STEP_M = 0.08;
const MAX_STEPS = 300;
const MAX_WALKS = 200;
const RETRY_MS = 1500;

let settingsRequests = 0;
let shownRequest = 0;

export const viewer = Math.random().toString(36).slice(2);

export const feed = {
  live: null,
  settings: null,
  error: null,
  trails: new Map(), // of the people in view, by id
  walks: [], // the trails of those who have left
  intervalMs: 100,
};

function follow(people) {
  const trails = new Map();
  for (const { id, x, y } of people) {
    const trail = feed.trails.get(id) ?? [[x, y]];
    trails.set(id, distance(trail.at(-1), [x, y]) < STEP_M ? trail : [...trail.slice(-MAX_STEPS), [x, y]]);
  }
  const ended = [...feed.trails].filter(([id]) => !trails.has(id)).map(([, trail]) => trail);
  feed.walks = [...feed.walks, ...ended].slice(-MAX_WALKS);
  feed.trails = trails;
}

/** An answer that a later one has overtaken would undo a save for a moment. */
export async function reloadSettings() {
  const request = ++settingsRequests;
  const settings = await get("settings");
  if (request < shownRequest) return;
  if (settings.counts_only && !feed.settings?.counts_only) feed.walks = [];
  shownRequest = request;
  feed.settings = settings;
}

/** `base` is the settings that the changes were made to. The device merges them with what others have changed since. */
export function saveSettings(changes, base) {
  const before = Object.fromEntries(Object.keys(changes).map((key) => [key, base[key]]));
  return post("settings", { ...changes, revision: base.revision, before });
}

export async function watch(onChange) {
  for (;;) {
    if (document.hidden)
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    const started = performance.now();
    try {
      const live = await get("live", { viewer });
      if (live.revision !== feed.settings?.revision) await reloadSettings();
      Object.assign(feed, { live, error: null });
      follow(live.people);
    } catch (error) {
      feed.error = error.message;
    }
    queueMicrotask(onChange); // so that a fault in a view cannot end the feed
    const waitMs = feed.error ? RETRY_MS : started + feed.intervalMs - performance.now();
    await new Promise((wake) => setTimeout(wake, waitMs));
  }
}
