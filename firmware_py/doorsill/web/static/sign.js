// Keeps the door sign current. With no answer, or a door unwatched, it shows no number.

const REFRESH_MS = 1000;
const TIMEOUT_MS = 5000;

const first = JSON.parse(document.body.dataset.state);
const say = (id, text) => (document.getElementById(id).textContent = text);

function show(space) {
  const isKnown = space && !space.uncertain;
  document.body.className = isKnown ? (space.full ? "full" : "open") : "";
  say("verdict", isKnown ? (space.full ? "Full: please wait" : "Welcome") : "Not counting");
  say("count", isKnown ? space.count.toLocaleString() : "–");
  say("capacity", isKnown ? (space.capacity ? `of ${space.capacity.toLocaleString()} inside` : "inside") : "");
}

async function refresh() {
  try {
    // From the origin, since a kiosk's address may hold the token, and fetch refuses such an address.
    const address = new URL(`spaces.json?space=${encodeURIComponent(first.key || first.name)}`, location.origin + location.pathname);
    const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    show((await response.json()).find(({ key }) => key === first.key));
  } catch {
    show(null);
  }
  setTimeout(refresh, REFRESH_MS);
}

show(first);
setTimeout(refresh, REFRESH_MS);
