// A walk test's taps, on their way to the device. They are timed by its clock, and wait in storage until it has them.

import { get, post, REFUSED } from "./api.js";

const KEY = "walk test";
const PROMPT_MS = 1000; // a slower answer says too little of the device's clock

let zero = {}; // which test, and when it started by this browser's clock
let isSending = false;

/** For each test, { test, taps, end_t } that the device has yet to take. */
const stored = () => [JSON.parse(localStorage.getItem(KEY)) ?? []].flat();
const others = (id) => stored().filter((news) => news.test !== id);
const store = (list) => localStorage.setItem(KEY, JSON.stringify(list));
const keep = (news) => store([...others(news.test), news]);

export const waiting = ({ id }) => stored().find((news) => news.test === id) ?? { test: id, taps: [], end_t: null };

// Not performance.now(), which stands still in a locked phone.
export const nowT = () => (Date.now() - zero.ms) / 1000;

/** Makes a call whose answer is a test, and sets the clock by it. */
async function timed(call) {
  const sentMs = Date.now();
  const test = await call();
  const tripMs = Date.now() - sentMs;
  const isBetter = zero.id !== test.id || tripMs < PROMPT_MS;
  if (test.end_t === null && isBetter) zero = { id: test.id, ms: sentMs + tripMs / 2 - test.now_t * 1000 };
  return test;
}

export const read = (id) => timed(() => get("walk-test", { test: id }));
export const start = (line, with_clip) => timed(() => post("walk-test/start", { line, with_clip }));

/** Those that stand, wherever they are, oldest first. */
export function all(test) {
  const byId = new Map([...test.taps, ...waiting(test).taps].map((tap) => [tap.id, tap]));
  return [...byId.values()].filter((tap) => !tap.is_undone).sort((a, b) => a.t - b.t);
}

function add(test, tap) {
  const news = waiting(test);
  keep({ ...news, taps: [...news.taps, tap] });
}

export const tap = (test, direction) => add(test, { id: Math.random().toString(36).slice(2), direction, t: nowT() });

export function undo(test) {
  const last = all(test).at(-1);
  if (last) add(test, { ...last, is_undone: true });
}

/** Never before the last tap, even if the clock has been set back a little since. */
export function finish(test, endT) {
  const news = waiting(test);
  keep({ ...news, end_t: news.end_t ?? Math.max(endT, all(test).at(-1)?.t ?? 0) });
}

function forget(sent) {
  const news = waiting({ id: sent.test });
  const sentTaps = new Set(sent.taps.map((tap) => JSON.stringify(tap)));
  const taps = news.taps.filter((tap) => !sentTaps.has(JSON.stringify(tap)));
  if (taps.length || (news.end_t !== null && sent.end_t === null)) keep({ ...news, taps });
  else store(others(sent.test));
}

/** `onTaken` gets the test as it then is, and what was sent. Throws if the device refuses them for good. */
export async function send(onTaken) {
  const [news] = stored();
  if (!news || isSending) return;
  isSending = true;
  let test;
  try {
    test = await timed(() => post("walk-test/taps", news, 8000));
  } catch (error) {
    if (error.status !== REFUSED) return; // the header says that the device does not answer
    forget(news);
    throw error;
  } finally {
    isSending = false;
  }
  forget(news);
  onTaken(test, news);
}
