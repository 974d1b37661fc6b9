// The form that adds or changes a space. The device's own is stored as its lines, its `doors` and [occupancy].

import { post } from "./api.js";
import { $, html, oneAtATime, show } from "./dom.js";
import { feed, reloadSettings, saveSettings } from "./feed.js";
import { clearProblem, showProblem } from "./forms.js";

export const OWN = Symbol();
export const NEW = Symbol();

const fields = $("space-form").elements;
let base; // the settings that the form was filled from
let subject; // a space's name, OWN or NEW
let devices = [];

const options = (values) => values.map((value) => html("option", { value }));
const linesOf = (id) => (id ? (devices.find((it) => it.id === id)?.lines ?? []) : base.line.map(({ name }) => name));
const isSame = (one, other) => one.toLowerCase() === other.toLowerCase();

/** The other devices, whose names and lines are then suggested. */
export function offer(heard) {
  devices = heard;
  show($("door-devices"), options(devices.filter(({ lines }) => lines.length).map(({ id }) => labelOf(id))));
}

/** A device goes by its name, with its id where another might be meant. */
function labelOf(id) {
  const name = devices.find((it) => it.id === id)?.name ?? id;
  const isShared = devices.some((it) => it.id !== id && (isSame(it.name, name) || it.id === name));
  return isShared && name !== id ? `${name} (${id})` : name;
}

/** The id of the device that was typed, "" for this one, or undefined. */
function idOf(typed) {
  if (!typed) return "";
  const found = devices.find(({ id }) => id === typed) ?? devices.find(({ id }) => isSame(labelOf(id), typed));
  return found?.id ?? (isSame(typed, feed.live.name) ? "" : undefined);
}

/** A door may be set up before its device is. */
function unheardId(typed) {
  if (devices.some(({ name }) => isSame(name, typed)))
    throw new Error(`Several devices are called “${typed}”; choose one from the list.`);
  if (confirm(`No device called “${typed}” is on the broker. Is that the id of one that is still to come?`)) return typed;
  throw new Error(`No device called “${typed}” is on the broker; choose one from the list.`);
}

function addDoor(door) {
  const { appliance = "", line = "", reversed = false } = door;
  const label = appliance && labelOf(appliance);
  const typed = { autocomplete: "off", autocapitalize: "off" };
  const device = html("input", { ...typed, value: label, list: "door-devices", placeholder: "this one" });
  const itsLine = html("input", { ...typed, value: line, list: "door-lines", maxlength: 64, required: "" });
  const reverse = html("input", { type: "checkbox", ...(reversed && { checked: "" }) });
  const text = () => device.value.trim();
  const itsLines = () => linesOf(idOf(text()) ?? text());
  device.onfocus = () => post("devices/look").catch(() => {}); // the header says that the device does not answer
  itsLine.onfocus = () => show($("door-lines"), options(itsLines()));
  // Not once the device is left, when the line is already being typed.
  device.oninput = () => (itsLine.value = itsLines()[0] ?? itsLine.value);
  const row = html(
    "div",
    { class: "door" },
    html("label", {}, "Device", device),
    html("label", {}, "Line", itsLine),
    subject === OWN ? [] : html("label", { class: "check" }, reverse, "Its “in” leads out"),
    html("button", { type: "button", class: "bad", onclick: () => row.remove() }, "Remove"),
  );
  row.read = () => {
    const isAsBefore = text() === label && devices.every(({ id, name }) => name !== label || id === appliance);
    const id = isAsBefore ? appliance : (idOf(text()) ?? unheardId(text()));
    const chosen = { appliance: id, line: itsLine.value.trim(), reversed: reverse.checked };
    return id === appliance && chosen.line === line ? { ...door, ...chosen } : chosen;
  };
  $("doors").append(row);
}

function ownSpace() {
  const lines = base.line.filter(({ occupancy, role }) => occupancy && role !== "passing").map(({ name }) => ({ line: name }));
  const others = (base.appliance ?? []).flatMap(({ id, doors = [] }) => doors.map((line) => ({ appliance: id, line })));
  return { ...base.occupancy, doors: [...lines, ...others] };
}

export function edit(chosen) {
  [base, subject] = [feed.settings, chosen];
  const first = { doors: [{ line: base.line[0]?.name }] };
  const space = subject === OWN ? ownSpace() : (base.space.find(({ name }) => name === subject) ?? first);
  fields.name.value = subject === OWN ? feed.live.name : (space.name ?? "");
  fields.name.disabled = subject === OWN;
  for (const key of ["capacity", "presence", "presence_field", "count"]) fields[key].value = space[key] ?? "";
  fields.empty_after_min.value = space.empty_after_s == null ? "" : Number((space.empty_after_s / 60).toFixed(2));
  fields.reset_at.value = space.reset_at ? space.reset_at.padStart(5, "0") : "";
  fields.public.checked = space.public ?? false;
  fields.hours.value = space.hours?.join("\n") ?? "";
  $("doors").replaceChildren();
  space.doors.forEach(addDoor);
  clearProblem($("space-form"));
  $("delete-space").hidden = typeof subject !== "string";
  $("space-dialog").showModal();
}

function ownChanges(doors, occupancy) {
  const at = (id) => doors.filter(({ appliance }) => appliance === id).map(({ line }) => line);
  const unknown = at("").find((name) => !linesOf("").includes(name));
  if (unknown) throw new Error(`This device has no line “${unknown}”; draw it in Set-up.`);
  const passing = base.line.find(({ name, role }) => role === "passing" && at("").includes(name));
  if (passing) throw new Error(`“${passing.name}” is a line for passers-by, so it is no door.`);
  const withDoor = (line) => (line.role === "passing" ? line : { ...line, occupancy: at("").includes(line.name) });
  const changes = { occupancy, line: base.line.map(withDoor) };
  const ids = [...new Set(doors.map(({ appliance }) => appliance).filter(Boolean))];
  if (!base.appliance) {
    if (ids.length) throw new Error("To count another device's door here, add a space.");
    return changes;
  }
  const fused = base.appliance.find(({ id, doors }) => !doors && ids.includes(id));
  if (fused) throw new Error(`${labelOf(fused.id)} is fused into this site; remove it in Set-up first, or add a space.`);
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
    presence_field: fields.presence_field.value.trim(),
    empty_after_s: fields.empty_after_min.value ? Math.round(fields.empty_after_min.valueAsNumber * 60) : null,
    reset_at: fields.reset_at.value,
    public: fields.public.checked,
  };
  // Whatever the form does not show stays as it is.
  if (subject === OWN) return ownChanges(doors, { ...base.occupancy, ...settings });
  if (!doors.length) throw new Error("A space needs a door.");
  const before = base.space.find(({ name }) => name === subject) ?? { key: "new" };
  const space = { ...before, name: fields.name.value.trim(), doors, ...settings };
  return { space: subject === NEW ? [...base.space, space] : base.space.map((it) => (it.name === subject ? space : it)) };
}

async function save(makeChanges, count) {
  try {
    await saveSettings(makeChanges(), base);
    if (count) await post("occupancy", { count: Number(count), space: subject === OWN ? "" : fields.name.value.trim() });
    await reloadSettings();
    $("space-dialog").close();
  } catch (error) {
    showProblem($("space-form"), error.message, fields.count.parentNode);
  }
}

$("space-form").onsubmit = oneAtATime(() => save(changesFromForm, fields.count.value));
$("add-door").onclick = () => addDoor({});
$("cancel-space").onclick = () => $("space-dialog").close();
$("delete-space").onclick = () => {
  if (confirm(`Delete ${subject}?`)) save(() => ({ space: base.space.filter(({ name }) => name !== subject) }));
};
