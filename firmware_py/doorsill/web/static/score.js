// Compares an installer's taps with what was counted. Both are lists of { direction, at }, in order, with `at` in ms.

const WINDOW_MS = 5000;

/** Whatever is younger than the window at `now` may still find its match, so it is not yet an error. */
export function score(taps, counts, now) {
  const unmatched = [...counts];
  const missed = taps.filter((tap) => {
    const index = unmatched.findIndex(
      (count) => count.direction === tap.direction && Math.abs(count.at - tap.at) <= WINDOW_MS,
    );
    if (index >= 0) unmatched.splice(index, 1);
    return index < 0;
  });
  const settled = (events) => events.filter(({ at }) => now - at > WINDOW_MS).length;
  const result = { matched: taps.length - missed.length, missed: settled(missed), false: settled(unmatched) };
  const people = result.matched + result.missed;
  return { ...result, accuracy: people ? Math.max(0, 1 - (result.missed + result.false) / people) : null };
}
