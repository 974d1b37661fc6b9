// The page's password, and the token for dashboards.

import { get, post } from "./api.js";
import { $, action, oneAtATime, show } from "./dom.js";
import { formAction } from "./forms.js";

function showToken(token) {
  show($("token"), token);
  $("token").hidden = $("hide-token").hidden = !token;
}

export const open = action(async () => {
  showToken("");
  const access = await get("access");
  $("current-password").hidden = $("log-out").hidden = !access.password;
  $("token-off").hidden = !access.token;
  show($("new-token"), access.token ? "Replace the token" : "Make a token");
});

async function setPassword({ target }) {
  const { again, ...change } = Object.fromEntries(new FormData(target));
  if (again !== change.new) throw new Error("The two new passwords differ.");
  await post("password", change);
  target.reset();
  await open();
  return "Password set";
}

$("password").onsubmit = oneAtATime(formAction($("password"), setPassword));

$("log-out").onclick = action(async () => {
  await post("logout");
  location.reload();
});

async function makeToken() {
  const { token: hasToken } = await get("access");
  if (hasToken && !confirm("Whatever uses the old token will stop working. Replace it?")) return;
  const token = await post("token");
  await open();
  showToken(token);
}

$("new-token").onclick = oneAtATime(action(makeToken));

$("token-off").onclick = action(async () => {
  if (!confirm("Whatever uses the token will stop working. Switch it off?")) return;
  await post("token/off");
  await open();
  return "The token is off";
});

$("hide-token").onclick = () => showToken("");
addEventListener("hashchange", () => showToken(""));
