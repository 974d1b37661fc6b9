// Keeps the door sign current. With no answer, or a door unwatched, it shows no number.
// Signs hang on old tablets, so this uses nothing newer than Safari 12 and Chrome 71. The linter holds it to that.

"use strict";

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

function refresh() {
  const request = new XMLHttpRequest(); // fetch cannot time out on those tablets
  // From the origin, since a kiosk's address may hold the token, and a browser may refuse such an address.
  const query = `space=${encodeURIComponent(first.key || first.name)}`;
  const address = new URL(`spaces.json?${query}`, location.origin + location.pathname);
  request.open("GET", address.href);
  request.responseType = "json";
  request.timeout = TIMEOUT_MS;
  request.onloadend = () => {
    setTimeout(refresh, REFRESH_MS);
    const spaces = Array.isArray(request.response) ? request.response : [];
    show(spaces.find(({ key }) => key === first.key));
  };
  request.send();
}

show(first);
setTimeout(refresh, REFRESH_MS);
