// The settings view: the name, broker, time zone, privacy and backup.

import * as access from "./access.js";
import { post } from "./api.js";
import { $, action, chooseFile, html, show } from "./dom.js";
import { feed, reloadSettings } from "./feed.js";
import { clearProblem, formAction, showProblem } from "./forms.js";
import { pushForm } from "./push.js";
import { SettingsForm } from "./settings-form.js";
import * as software from "./software.js";

const broker = $("broker").elements;
const { name } = $("identity").elements;
const { timezone, day_starts_at } = $("clock").elements;
const myZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const MIDNIGHT = "00:00";
const RESTORE_MS = 20 * 60e3;
const MAX_PEM_BYTES = 256e3;
const BROKER_FILES = { ca: "an authority's certificate", certificate: "a client certificate", key: "its key" };
let brokerTests = 0;

const typedBroker = () => ({
  url: broker.url.value.trim(),
  username: broker.username.value,
  ...(broker.password.value && { password: broker.password.value }),
  discovery: broker.discovery.checked,
  discovery_prefix: broker.discovery_prefix.value.trim(),
});

async function chosenFiles() {
  const isPlain = /^(mqtt|ws):/i.test(broker.url.value.trim());
  if (isPlain && feed.settings.has_broker_files.length && !broker.forget_files.checked)
    throw new Error("This address uses no certificates, so tick `forget_files`.");
  const texts = {};
  for (const key of Object.keys(BROKER_FILES)) {
    const [file] = broker[key].files;
    if (file) texts[key] = (await file.slice(0, MAX_PEM_BYTES).text()) || "empty";
    else if (broker.forget_files.checked) texts[key] = "";
  }
  return texts;
}

/** An answer holds only for what was in the form, so any change drops it, and one that is still on its way. */
function noteBrokerChange() {
  brokerTests++;
  show($("broker-answer"));
  clearProblem($("broker"));
  const { mqtt, has_broker_password } = feed.settings;
  // The device sends a stored password only to the broker that it was given for.
  const same = broker.url.value.trim() === mqtt.url && broker.username.value === mqtt.username;
  broker.password.placeholder = has_broker_password ? (same ? "unchanged" : "type it again") : "";
}

function fillBroker({ mqtt, has_broker_files }) {
  $("broker").reset();
  for (const key of ["url", "username", "discovery_prefix"]) broker[key].value = mqtt[key];
  broker.discovery.checked = mqtt.discovery;
  broker.forget_files.parentNode.hidden = !has_broker_files.length;
  const stored = has_broker_files.map((key) => BROKER_FILES[key]).join(", ");
  show($("broker-files"), stored ? `Stored: ${stored}.` : "Only for an mqtts:// broker that needs them, as PEM files.");
  noteBrokerChange();
}

function fillClock(settings) {
  timezone.value = settings.timezone;
  day_starts_at.value = (settings.day_starts_at || MIDNIGHT).padStart(5, "0");
  $("my-zone").hidden = timezone.value === myZone;
}

const typedClock = () => ({
  timezone: timezone.value.trim(),
  day_starts_at: day_starts_at.value === MIDNIGHT ? "" : day_starts_at.value,
});

const forms = [
  new SettingsForm(
    $("identity"),
    (settings) => (name.value = settings.name),
    () => ({ name: name.value.trim() }),
  ),
  new SettingsForm($("broker"), fillBroker, async () => ({ mqtt: typedBroker(), broker_files: await chosenFiles() })),
  new SettingsForm($("clock"), fillClock, typedClock),
  pushForm,
];

export function open() {
  access.open();
  software.refresh();
}

export function follow() {
  for (const form of forms) form.follow();
  $("counts-only").checked = feed.settings.counts_only;
}

$("broker").oninput = noteBrokerChange;
$("broker").addEventListener("submit", noteBrokerChange, { capture: true }); // before any refusal is shown

$("test-broker").onclick = async () => {
  noteBrokerChange();
  const thisTest = brokerTests;
  const say = (className, value) => Object.assign($("broker-answer"), { className, value });
  say("note", "Trying…");
  const error = await chosenFiles()
    .then((broker_files) => post("test-broker", { ...typedBroker(), broker_files }))
    .catch((error) => error);
  if (thisTest !== brokerTests) return;
  say("good", error ? "" : "The broker accepted the connection.");
  if (error) showProblem($("broker"), error.message);
};

show(
  $("timezones"),
  Intl.supportedValuesOf("timeZone").map((value) => html("option", { value })),
);
show($("my-zone"), `Use this browser's: ${myZone}`);
$("my-zone").onclick = () => {
  timezone.value = myZone;
  timezone.dispatchEvent(new Event("input", { bubbles: true }));
  $("clock").requestSubmit();
};

$("counts-only").onchange = action(async ({ target }) => {
  const wanted = target.checked;
  target.checked = !wanted; // until it is saved
  if (wanted && !confirm("Erase the stored heights, paths, heat map and clips, and keep only counts?")) return;
  await post("settings", { counts_only: wanted });
  await reloadSettings();
  follow();
  return "Saved";
});

$("with-passwords").onchange = ({ target }) => {
  $("back-up").href = `api/backup.zip?passwords=${target.checked}`;
};

$("restore").onclick = formAction($("backup"), async () => {
  const file = await chooseFile();
  const options = { access: $("restore-access").checked, shared: $("restore-shared").checked };
  const taken = options.shared ? "the shared settings" : "the settings, id, totals and history";
  const also = options.access ? ", with its passwords, tokens and privacy settings" : "";
  if (!confirm(`Take ${taken} in ${file.name}${also}? No count is lost.`)) return;
  show($("restored"), "Restoring…");
  const answer = post(`restore?${new URLSearchParams(options)}`, file, RESTORE_MS);
  const remarks = await answer.finally(() => show($("restored")));
  $("restore-access").checked = $("restore-shared").checked = false;
  show($("restored"), remarks.join(" "));
  for (const form of forms) await form.refill();
  access.open();
  return "Restored";
});

$("start-from-zero").onclick = action(async () => {
  if (!confirm("Start every line's lifetime totals from 0, here and on the broker? The history stays.")) return;
  await post("start-from-zero");
  return "The totals start from 0";
});
