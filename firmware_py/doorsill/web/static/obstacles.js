// Walls and furniture as the camera sees them, so that the doorway can be found on the plan.

import { get } from "./api.js";
import { feed, viewer } from "./feed.js";

const REFRESH_MS = 1000;

let askedAt = -Infinity;
let before = new Set();
let still = { cell_m: 1, cells: [] };

/** Only what is in two pictures running is kept, which leaves out people who walk. */
async function refresh() {
  askedAt = performance.now();
  const seen = await get("obstacles", { viewer }).catch(() => null);
  if (!seen) return;
  still = { ...seen, cells: seen.cells.filter((cell) => before.has(`${cell}`)) };
  before = new Set(seen.cells.map(String));
}

export function standing() {
  if (feed.live.view?.pose && performance.now() > askedAt + REFRESH_MS) refresh();
  return still;
}
