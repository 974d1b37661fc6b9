// Suggests a line across the paths that people have walked.

import { between, distance, dot, leftOf, minus, plus, toCentimetre } from "./geometry.js";

export const MIN_WALKS = 3;
const MIN_WALK_M = 0.7;
const CLEARANCE_M = 0.3; // a path must reach this far on both sides for a line to be sure of it
const OVERHANG_M = 0.5;
const STEP_M = 0.05;

/** The main direction of travel. Doubling the angles makes coming and going agree. */
function mainAxis(walks) {
  const doubled = walks.reduce(
    (sum, walk) => {
      const [x, y] = minus(walk.at(-1), walk[0]);
      return plus(sum, [x * x - y * y, 2 * x * y], 1 / (x * x + y * y));
    },
    [0, 0],
  );
  const angle = Math.atan2(doubled[1], doubled[0]) / 2;
  return [Math.cos(angle), Math.sin(angle)];
}

/** The two ends of the line that most of the paths cross cleanly, or null if there are too few. */
export function suggestLine(paths) {
  const walks = paths.filter((path) => path.length && distance(path[0], path.at(-1)) >= MIN_WALK_M);
  if (walks.length < MIN_WALKS) return null;
  const along = mainAxis(walks);
  const across = leftOf(along);
  const spans = walks.map((walk) => [dot(walk[0], along), dot(walk.at(-1), along)].sort((a, b) => a - b));
  const candidates = [];
  for (let at = Math.min(...spans.flat()), last = Math.max(...spans.flat()); at < last; at += STEP_M) {
    const crossing = walks.filter(
      (_, index) => spans[index][0] + CLEARANCE_M <= at && at <= spans[index][1] - CLEARANCE_M,
    );
    candidates.push({ at, crossing });
  }
  const most = Math.max(...candidates.map(({ crossing }) => crossing.length));
  if (most < MIN_WALKS) return null;
  const best = candidates.filter(({ crossing }) => crossing.length === most);
  const { at, crossing } = best[best.length >> 1];
  const sideways = crossing.map((walk) => {
    const beyond = walk.map((point) => dot(point, along) - at);
    const after = beyond.findIndex((offset) => offset > 0 !== beyond[0] > 0);
    return dot(between(walk[after - 1], walk[after], beyond[after - 1] / (beyond[after - 1] - beyond[after])), across);
  });
  const ends = [Math.min(...sideways) - OVERHANG_M, Math.max(...sideways) + OVERHANG_M];
  return ends.map((side) => toCentimetre(plus(plus([0, 0], along, at), across, side))).sort((a, b) => a[0] - b[0]);
}
