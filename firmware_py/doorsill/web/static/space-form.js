// The form that adds or changes a space. The device's own is stored as its lines, its `doors` and [occupancy].

import { post } from "./api.js";
import { $, html, show } from "./dom.js";
import { feed, reloadSettings } from "./feed.js";
import { clearProblem, showProblem } from "./forms.js";

export const OWN = Symbol();
export const NEW = Symbol();

const fields = $("space-form").elements;
let base; // the settings that the form was filled from
let subject; // a space's name, OWN or NEW
let devices = [];

/** The other devices, whose ids and lines are then suggested. */
export function offer(heard) {
  devices = heard;
}

const options = (values) => values.map((value) => html("option", { value }));
const linesOf = (id) => (id ? (devices.find((it) => it.id === id)?.lines ?? []) : base.line.map(({ name }) => name));

function addDoor({ appliance = "", line = "", reversed = false }) {
  const typed = { autocomplete: "off", autocapitalize: "off", maxlength: 64 };
  const device = html("input", { ...typed, value: appliance, list: "door-devices", placeholder: "this one" });
  const itsLine = html("input", { ...typed, value: line, list: "door-lines", required: "" });
  const reverse = html("input", { type: "checkbox", ...(reversed && { checked: "" }) });
  itsLine.onfocus = () => show($("door-lines"), options(linesOf(device.value.trim())));
  // Not once the device is left, when the line is already being typed.
  device.oninput = () => (itsLine.value = linesOf(device.value.trim())[0] ?? itsLine.value);
  const row = html(
    "div",
    { class: "door" },
    html("label", {}, "Device", device),
    html("label", {}, "Line", itsLine),
    subject === OWN ? [] : html("label", { class: "check" }, reverse, "Its “in” leads out"),
    html("button", { type: "button", class: "bad", onclick: () => row.remove() }, "Remove"),
  );
  row.read = () => ({ appliance: device.value.trim(), line: itsLine.value.trim(), reversed: reverse.checked });
  $("doors").append(row);
}

function ownSpace() {
  const lines = base.line.filter(({ occupancy }) => occupancy).map(({ name }) => ({ line: name }));
  const others = (base.appliance ?? []).flatMap(({ id, doors = [] }) => doors.map((line) => ({ appliance: id, line })));
  return { ...base.occupancy, doors: [...lines, ...others] };
}

export function edit(chosen) {
  [base, subject] = [feed.settings, chosen];
  const first = { doors: [{ line: base.line[0]?.name }] };
  const space = subject === OWN ? ownSpace() : (base.space.find(({ name }) => name === subject) ?? first);
  fields.name.value = subject === OWN ? feed.live.name : (space.name ?? "");
  fields.name.disabled = subject === OWN;
  for (const key of ["capacity", "presence", "reset_at", "count"]) fields[key].value = space[key] ?? "";
  fields.reset_at.value = space.reset_at ? space.reset_at.padStart(5, "0") : "";
  fields.hours.value = space.hours?.join("\n") ?? "";
  $("doors").replaceChildren();
  space.doors.forEach(addDoor);
  show($("door-devices"), options(devices.map(({ id }) => id)));
  clearProblem($("space-form"));
  $("delete-space").hidden = typeof subject !== "string";
  $("space-dialog").showModal();
}

function ownChanges(doors, occupancy) {
  const at = (id) => doors.filter(({ appliance }) => appliance === id).map(({ line }) => line);
  const unknown = at("").find((name) => !linesOf("").includes(name));
  if (unknown) throw new Error(`This device has no line “${unknown}”; draw it in Set-up.`);
  const changes = { occupancy, line: base.line.map((line) => ({ ...line, occupancy: at("").includes(line.name) })) };
  const ids = [...new Set(doors.map(({ appliance }) => appliance).filter(Boolean))];
  if (!base.appliance) {
    if (ids.length) throw new Error("To count another device's door here, add a space.");
    return changes;
  }
  const fused = base.appliance.find(({ id, doors }) => !doors && ids.includes(id));
  if (fused) throw new Error(`${fused.id} is fused into this site; remove it in Set-up first, or add a space.`);
  const kept = base.appliance.filter(({ id, doors }) => !doors || ids.includes(id));
  const added = ids.filter((id) => !kept.some((it) => it.id === id)).map((id) => ({ id }));
  return { ...changes, appliance: [...kept, ...added].map((it) => (ids.includes(it.id) ? { ...it, doors: at(it.id) } : it)) };
}

function changesFromForm() {
  const doors = [...$("doors").children].map((row) => row.read());
  const settings = {
    capacity: fields.capacity.value ? fields.capacity.valueAsNumber : null,
    hours: fields.hours.value.split("\n").map((row) => row.trim()).filter(Boolean),
    presence: fields.presence.value.trim(),
    reset_at: fields.reset_at.value,
  };
  if (subject === OWN) return ownChanges(doors, settings);
  if (!doors.length) throw new Error("A space needs a door.");
  const key = base.space.find(({ name }) => name === subject)?.key ?? "new";
  const space = { key, name: fields.name.value.trim(), doors, ...settings };
  return { space: subject === NEW ? [...base.space, space] : base.space.map((it) => (it.name === subject ? space : it)) };
}

async function save(makeChanges, count) {
  try {
    await post("settings", { ...makeChanges(), revision: base.revision });
    if (count) await post("occupancy", { count: Number(count), space: subject === OWN ? "" : fields.name.value.trim() });
    await reloadSettings();
    $("space-dialog").close();
  } catch (error) {
    showProblem($("space-form"), error.message, fields.count.parentNode);
  }
}

$("space-form").onsubmit = (event) => {
  event.preventDefault();
  save(changesFromForm, fields.count.value);
};
$("add-door").onclick = () => addDoor({});
$("cancel-space").onclick = () => $("space-dialog").close();
$("delete-space").onclick = () => {
  if (confirm(`Delete ${subject}?`)) save(() => ({ space: base.space.filter(({ name }) => name !== subject) }));
};
