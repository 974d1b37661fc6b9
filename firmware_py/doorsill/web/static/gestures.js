// Turns a finger or a mouse on the plan into changes of the draft.

import { draft } from "./draft.js";
import {
  between,
  centre,
  contains,
  distance,
  distanceToSegment,
  edges,
  legs,
  minus,
  place,
  plus,
  toCentimetre,
} from "./geometry.js";
import { disc } from "./marks.js";

const REACH_PX = 26;
const TAP_PX = 6;
const TURN_HANDLE_PX = 64;
const MAX_CORNERS = 64;

const rectangle = (a, b) => [a, [b[0], a[1]], b, [a[0], b[1]]];

function put({ entry }, position, heading) {
  Object.assign(entry, { position: toCentimetre(position), heading_deg: Math.round(heading * 10) / 10 });
}

/** Returns a drag that moves the whole shape. */
function moving(shape, from) {
  const { points } = shape;
  return (to) => (shape.points = points.map((point) => toCentimetre(plus(point, minus(to, from)))));
}

/** What can be dragged on the selection: where each is, and `grab`, which returns what a drag then does. */
function handles(plan) {
  const shape = draft.selected;
  if (!shape) return [];
  if (draft.kindOf(shape) === "appliance") {
    const mount = draft.appliances().find(({ entry }) => entry === shape);
    const turn = (to) => {
      const [x, y] = minus(to, mount.position);
      put(mount, mount.position, (Math.atan2(-x, y) * 180) / Math.PI);
    };
    return [{ at: place(mount, [0, TURN_HANDLE_PX / plan.pixelsPerMetre]), grab: () => turn }];
  }
  const moveCorner = (index) => (to) => (shape.points[index] = toCentimetre(to));
  const corners = shape.points.map((at, index) => ({ at, corner: at, grab: () => moveCorner(index) }));
  if (draft.kindOf(shape) === "line") return corners;
  const middle = { at: centre(shape.points), grab: () => moving(shape, middle.at) };
  if (shape.points.length >= MAX_CORNERS) return [...corners, middle];
  const newCorners = edges(shape.points).map((edge, index) => ({
    at: between(...edge),
    minor: true,
    roomy: distance(...edge) * plan.pixelsPerMetre > 3 * REACH_PX,
    grab() {
      shape.points.splice(index + 1, 0, this.at);
      return moveCorner(index + 1);
    },
  }));
  return [...corners, ...newCorners.filter(({ roomy }) => roomy), middle];
}

export function drawHandles(plan) {
  const isChosen = (corner) => draft.canRemoveCorner && corner === draft.corner;
  return handles(plan).map(({ at, corner, minor }) =>
    disc(plan, at, minor ? 5 : 11, { class: `handle${isChosen(corner) ? " chosen" : ""}` }),
  );
}

// A gesture has `drag(to)`. It may have `tap()`, and `giveWay()` if a finger that swipes should scroll the page instead.

function drawing(kind, from) {
  const outline = (a, b) => (kind === "line" ? [a, b] : rectangle(a, b)).map(toCentimetre);
  const half = [0.75, kind === "line" ? 0 : 0.5];
  const shape = draft.add(kind, outline(minus(from, half), plus(from, half)));
  return { drag: (to) => (shape.points = outline(from, to)) };
}

function panning(plan, from, tapped) {
  const before = { centre: plan.centre, steered: plan.steered };
  return {
    drag: (to) => (plan.centre = plus(plan.centre, minus(from, to))),
    tap: () => (draft.selected = tapped),
    giveWay: () => Object.assign(plan, before),
  };
}

function editing(plan, from, isFinger) {
  const reachM = REACH_PX / plan.pixelsPerMetre;
  const [handle] = handles(plan).sort((a, b) => distance(a.at, from) - distance(b.at, from));
  if (handle && distance(handle.at, from) < reachM) {
    let move;
    return {
      drag: (to) => (move ??= handle.grab())(plus(handle.at, minus(to, from))),
      tap: () => (draft.corner = handle.corner),
    };
  }
  const { line, zone, ignore } = draft.shapes;
  const mount = draft.appliances().find(({ position }) => distance(position, from) < reachM);
  const near = line.filter(({ points }) => legs(points).some((leg) => distanceToSegment(from, ...leg) < reachM));
  const hits = [...near, ...[...zone, ...ignore].filter(({ points }) => contains(points, from))];
  const shape =
    hits.includes(draft.selected) && (!near.length || near.includes(draft.selected)) ? draft.selected : hits[0];
  if (mount && shape !== (draft.selected ?? false)) {
    draft.selected = mount.entry;
    return { drag: (to) => put(mount, plus(mount.position, minus(to, from)), mount.heading_deg) };
  }
  // An area may fill the plan, so a finger moves one only by its middle handle.
  if (!shape || (isFinger && !near.includes(shape))) return panning(plan, from, shape ?? null);
  draft.selected = shape;
  return { drag: moving(shape, from) };
}

/** `takeTool` returns the kind of shape to draw, if one was chosen. `onEnd` is called as the finger lifts. */
export function listen(plan, takeTool, onChange, onEnd = () => {}) {
  const surface = plan.element;
  let isHeld = false;
  // This comes after `pointerdown`, and is the last chance to keep the page from scrolling.
  surface.addEventListener("touchstart", (event) => isHeld && event.preventDefault(), { passive: false });
  surface.onpointerdown = (down) => {
    if (!down.isPrimary || down.button) return;
    surface.setPointerCapture(down.pointerId);
    const kind = takeTool();
    const from = plan.toFloor(down);
    const gesture = kind ? drawing(kind, from) : editing(plan, from, down.pointerType !== "mouse");
    plan.steered = true;
    isHeld = !gesture.giveWay;
    let dragged = false;
    surface.onpointermove = (move) => {
      if (!move.isPrimary) return;
      dragged ||= distance([move.clientX, move.clientY], [down.clientX, down.clientY]) > TAP_PX;
      if (dragged) gesture.drag(plan.toFloor(move));
      onChange();
    };
    surface.onpointerup = surface.onpointercancel = (up) => {
      if (!up.isPrimary) return;
      surface.onpointermove = surface.onpointerup = surface.onpointercancel = null;
      const isScrolling = up.type === "pointercancel";
      if (isScrolling) gesture.giveWay?.();
      else if (!dragged) gesture.tap?.();
      draft.keep();
      onChange();
      if (!isScrolling) onEnd();
    };
    onChange();
  };
}
