// The settings view: broker, time zone, backup and access.

import { get, post } from "./api.js";
import { $, action, chooseFile, html, show } from "./dom.js";
import { feed, reloadSettings } from "./feed.js";
import * as software from "./software.js";

const broker = $("broker").elements;
const { timezone } = $("clock").elements;
const myZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
let access;

// The device sends a stored password only to the broker that it was given for.
function hintPassword() {
  const { mqtt, has_broker_password } = feed.settings;
  const same = broker.url.value.trim() === mqtt.url && broker.username.value === mqtt.username;
  broker.password.placeholder = has_broker_password ? (same ? "unchanged" : "type it again") : "";
}

export const open = action(async () => {
  await reloadSettings();
  const { mqtt } = feed.settings;
  broker.url.value = mqtt.url;
  broker.username.value = mqtt.username;
  broker.password.value = "";
  hintPassword();
  timezone.value = feed.settings.timezone;
  $("my-zone").hidden = timezone.value === myZone;
  access = await get("access");
  $("current-password").hidden = $("log-out").hidden = !access.password;
  show($("new-token"), access.token ? "Replace the token" : "Make a token");
  software.refresh();
});

async function save(changes) {
  await post("settings", changes);
  await open();
  return "Saved";
}

const typedBroker = () => ({
  url: broker.url.value.trim(),
  username: broker.username.value,
  ...(broker.password.value && { password: broker.password.value }),
});

$("broker").oninput = hintPassword;
$("broker").onsubmit = action(() => save({ mqtt: typedBroker() }));

$("test-broker").onclick = async () => {
  const say = (className, value) => Object.assign($("broker").querySelector("output"), { className, value });
  say("note", "Trying…");
  await post("test-broker", typedBroker()).then(
    () => say("good", "The broker accepted the connection."),
    (error) => say("bad", error.message),
  );
};

show(
  $("timezones"),
  Intl.supportedValuesOf("timeZone").map((value) => html("option", { value })),
);
show($("my-zone"), `Use this browser's: ${myZone}`);
$("my-zone").onclick = action(() => save({ timezone: myZone }));
$("clock").onsubmit = action(() => save({ timezone: timezone.value.trim() }));

$("restore").onclick = action(async () => {
  const file = await chooseFile();
  if (!confirm(`Replace the lines, areas, broker and time zone with those in ${file.name}?`)) return;
  await post("restore", file);
  await open();
  return "Restored";
});

$("password").onsubmit = action(async ({ target }) => {
  const { again, ...change } = Object.fromEntries(new FormData(target));
  if (again !== change.new) throw new Error("The two new passwords differ.");
  await post("password", change);
  target.reset();
  await open();
  return "Password set";
});

$("log-out").onclick = action(async () => {
  await post("logout");
  location.reload();
});

$("new-token").onclick = action(async () => {
  if (access.token && !confirm("Whatever uses the old token will stop working. Replace it?")) return;
  show($("token"), await post("token"));
  $("token").hidden = false;
  await open();
});
