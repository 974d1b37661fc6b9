// The set-up view: tools, the plan with its handles, and the selected shape's fields.

import { get, post, REFUSED } from "./api.js";
import { $, action, html, oneAtATime, show, toast } from "./dom.js";
import { draft } from "./draft.js";
import { feed } from "./feed.js";
import { clearProblem, showProblem } from "./forms.js";
import { toCentimetre } from "./geometry.js";
import { drawHandles, listen } from "./gestures.js";
import * as marks from "./marks.js";
import * as mount from "./mount.js";
import { standing } from "./obstacles.js";
import { Plan } from "./plan.js";

const CHECK_MS = 300;
const MOST_WALKS = 100;
const HEIGHT_KEYS = ["min_height_m", "max_height_m"];
const TOOL_HINTS = {
  line: "Drag across the doorway, from one side to the other.",
  zone: "Drag out the area to count people in.",
  ignore: "Drag out the area to ignore.",
};
const SELECTION_HINTS = {
  line: "Drag the line or its ends. The arrow points the way in.",
  zone: "Drag the area by its middle handle, or drag its corners. A small handle makes a new corner, and a tap on a corner lets you remove it.",
  ignore: "Nobody is seen in this area. Drag its middle handle or its corners.",
  appliance: "Drag the camera to move it, and its handle to turn it. People walking correct it. A pin makes this its place for good, and its neighbours, lines and areas follow.",
};
const FIRST_HINT =
  "Heads are seen over the green; grey is walls and furniture. Choose Line and drag across the doorway, or tap what you want to change.";
const EMPTY_HINT = "The plan fills in once a camera has found the floor.";

const plan = new Plan($("setup-plan"));
const toolButtons = $("tools").querySelectorAll("[data-kind]");
const placement = $("placement").elements;
const fields = $("shape").elements;
let tool = null;
let warnings = {};
let checked = { at: -Infinity };

async function checkCoverage() {
  const drawn = { line: draft.shapes.line, ignore: draft.shapes.ignore };
  const subject = JSON.stringify([
    drawn,
    Math.round(feed.live.view?.pose?.height_m * 20),
    Math.round(feed.live.view?.pose?.tilt_deg),
  ]);
  if (subject === checked.subject || performance.now() < checked.at + CHECK_MS) return;
  checked = { subject, at: performance.now() };
  const answer = await post("coverage", drawn).catch(() => ({}));
  if (subject === checked.subject) warnings = answer;
}

function drawPlan() {
  const cameras = feed.live.site ? draft.appliances() : marks.mounts();
  plan.draw(marks.extent(draft.shapes, cameras), () => [
    marks.coverage(plan, cameras, draft.selected?.id ?? null),
    marks.obstacles(plan),
    marks.walks(plan, feed.walks.slice(-40)),
    marks.shapes(plan, draft.shapes, warnings),
    marks.people(plan),
    drawHandles(plan),
  ]);
}

function fill(input, value) {
  if (input !== document.activeElement || input.subject !== draft.selected) input.value = value;
  input.subject = draft.selected;
}

/** An appliance goes by its name, and by its id where it has none or shares one. */
function nameOf(id) {
  const names = new Map(Object.entries(feed.live.site.names));
  const namesakes = [...names.values()].filter((name) => name === names.get(id)).length;
  return namesakes > 1 ? `${names.get(id)} (${id})` : (names.get(id) ?? id);
}

function showSelection(kind) {
  const all = draft.all();
  const chip = (shape, index) =>
    html(
      "button",
      { class: "clipped", "aria-pressed": shape === draft.selected, "data-index": index },
      shape.name ?? `${marks.numberOf(shape.id)} · ${nameOf(shape.id)}`,
    );
  show($("shapes"), all.map(chip));
  const others = feed.live.site?.others.filter((other) => !draft.shapes.appliance.some(({ id }) => id === other)) ?? [];
  show(
    $("others"),
    others.map((id) =>
      html("button", { class: "clipped", title: id, onclick: edit(() => draft.addAppliance(id)) }, `Add ${nameOf(id)}`),
    ),
  );
  $("shapes").parentNode.hidden = !all.length && !others.length;
  $("shape").hidden = !kind || kind === "appliance";
  $("remove-corner").hidden = !draft.canRemoveCorner;
  $("placement").hidden = kind !== "appliance";
  if (kind === "appliance") {
    const { position, heading_deg, unplaced, in_doubt } = draft.appliances().find(({ entry }) => entry === draft.selected);
    const [x, y] = toCentimetre(position);
    for (const [name, value] of Object.entries({ x, y, heading: +heading_deg.toFixed(1) }))
      fill(placement[name], unplaced ? "" : value);
    Object.assign(placement.pinned, { checked: Boolean(draft.selected.pinned), disabled: unplaced });
    $("keep-place").hidden = !in_doubt;
  } else if (kind) {
    for (const key of ["name", ...HEIGHT_KEYS]) fill(fields[key], draft.selected[key] ?? "");
    fill(fields.role, draft.selected.role ?? "visitors");
    fields.occupancy.checked = Boolean(draft.selected.occupancy);
    fields.occupancy.parentNode.hidden = draft.selected.role === "passing";
    $("flip").hidden = $("who-counts").hidden = kind !== "line";
  }
}

export function open() {
  plan.steered = false;
  mount.open();
}

export function update() {
  draft.follow();
  const kind = draft.kindOf(draft.selected);
  for (const button of toolButtons) button.setAttribute("aria-pressed", button.dataset.kind === tool);
  plan.host.classList.toggle("drawing", Boolean(tool));
  show($("hint"), TOOL_HINTS[tool] ?? SELECTION_HINTS[kind] ?? (marks.mounts().length ? FIRST_HINT : EMPTY_HINT));
  show(
    $("warnings"),
    Object.values(warnings).map((warning) => html("li", {}, warning)),
  );
  $("unsaved").hidden = !draft.changed;
  $("inside").hidden = !draft.isInQuestion;
  if (draft.isInQuestion) show($("inside-question"), `Which side of “${draft.suggested.name}” is inside?`);
  showSelection(kind);
  drawPlan();
  mount.update(draft.shapes);
  checkCoverage();
}

const edit = (change) =>
  action(async (event) => {
    const message = await change(event);
    draft.keep();
    if (!$("setup").hidden) update();
    return message;
  });

/** Shows a refusal by the fields of the shape that it is about. The device gives names in quotes. */
function blame(error) {
  const isNamed = ({ id, name = id }) => [`'${name}'`, `"${name}"`].some((quoted) => error.message.includes(quoted));
  const named = draft.all().filter(isNamed);
  if (!named.includes(draft.selected)) draft.selected = named[0] ?? draft.selected;
  if ($("setup").hidden || !draft.selected || error.status !== REFUSED) throw error;
  update();
  if (!$("placement").hidden) showProblem($("placement"), error.message);
  else showProblem($("shape"), error.message, $(/height/.test(error.message) ? "who-counts" : "shape-row"));
}

function clearProblems() {
  clearProblem($("shape"));
  clearProblem($("placement"));
}

function flip(line) {
  line.points.reverse();
  if (line === draft.suggested) draft.suggested = null;
}

function takeTool() {
  const taken = tool;
  tool = null;
  return taken;
}

/** On a phone the Save bar would cover them. */
const revealFields = () => $("shape").hidden || $("shape-row").scrollIntoView({ block: "nearest" });

listen(plan, takeTool, update, revealFields);
for (const button of toolButtons) {
  button.onclick = edit(() => void (tool = tool === button.dataset.kind ? null : button.dataset.kind));
}

$("zoom-out").onclick = () => plan.zoom(1 / 1.4);
$("zoom-in").onclick = () => plan.zoom(1.4);
$("fit").onclick = edit(() => void (plan.steered = false));

async function suggest() {
  const stored = (await get("crossings")).map(({ path }) => path);
  const walks = [...stored, ...feed.walks, ...feed.trails.values()].slice(-MOST_WALKS);
  const seen = { walks: walks.map((walk) => walk.map(toCentimetre)), standing: standing().cells };
  draft.suggest(await post("suggest", seen));
  update();
  $("inside").scrollIntoView({ block: "nearest" });
}

$("suggest").onclick = oneAtATime(edit(suggest));
$("inside-ahead").onclick = edit(() => void (draft.suggested = null));
$("inside-behind").onclick = edit(() => flip(draft.suggested));

$("shapes").onclick = edit(({ target }) => void (draft.selected = draft.all()[target.dataset.index]));
$("shape").onsubmit = (event) => event.preventDefault();
$("shape").oninput = ({ target }) => {
  const shape = draft.selected;
  if (target.name === "name") shape.name = target.value.trim();
  else if (target.name === "role") shape.role = target.value;
  else if (target.name === "occupancy") shape.occupancy = target.checked;
  else if (target.value) shape[target.name] = target.valueAsNumber;
  else delete shape[target.name];
  clearProblem($("shape"));
  draft.keep();
  update();
};
$("remove-corner").onclick = edit(() => draft.removeCorner());
$("flip").onclick = edit(() => flip(draft.selected));
$("delete").onclick = $("remove").onclick = edit(() => draft.removeSelected());
$("discard").onclick = edit(() => {
  clearProblems();
  draft.reset();
});
$("save").onclick = edit(async () => {
  if (draft.isInQuestion && !confirm(`Does the arrow of “${draft.suggested.name}” point to the inside?`)) return;
  draft.suggested = null;
  clearProblems();
  $("save").disabled = $("discard").disabled = true;
  await draft
    .save()
    .finally(() => ($("save").disabled = $("discard").disabled = false))
    .then(() => toast("Saved"), blame);
});

$("placement").oninput = edit(() => {
  const [x, y, heading_deg] = ["x", "y", "heading"].map((name) => placement[name].valueAsNumber || 0);
  Object.assign(draft.selected, { position: [x, y], heading_deg, pinned: placement.pinned.checked });
  draft.typed = draft.selected;
  clearProblem($("placement"));
});

$("align").onclick = edit(async () => {
  await post("align", { id: draft.selected.id });
  return "Now walk about where it overlaps a neighbour";
});

$("keep-place").onclick = edit(async () => {
  if (draft.changed) throw new Error("Save or discard your changes first, so that the plan shows what is kept.");
  await post("keep-place", { id: draft.selected.id });
  return "It counts from where the plan shows it";
});
