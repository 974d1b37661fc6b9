// What is drawn on a floor plan. Each function takes the plan and returns elements.

import { svg } from "./dom.js";
import { feed } from "./feed.js";
import { between, centre, direction, leftOf, longestLeg, place, plus } from "./geometry.js";
import { standing } from "./obstacles.js";

const TRAIL_STEPS = 30;
const HALF_WIDTH_M = 2.4; // the far corners of a wide lens would leave the doorway too small to touch
const SHADES = 12;

export const disc = (plan, point, r, attributes) => {
  const [cx, cy] = plan.toScreen(point);
  return svg("circle", { cx, cy, r, ...attributes });
};

/** Ids would run into each other on a plan, so appliances go by their place in the site's list. */
export const numberOf = (id) =>
  `${feed.live.site.appliances.findIndex((appliance) => appliance.id === id) + 1 || "new"}`;

/** `kind` is "lines" or "zones". */
export const isUnwatched = (kind, name) => Boolean(feed.live.unwatched?.[kind].includes(name));

const captioned = (name, unwatched) => (unwatched ? `${name} (unwatched)` : name);

/** A lone appliance stands at the origin, once it has found the floor. */
export const loneMount = (view) => (view?.pose ? [{ position: [0, 0], heading_deg: 0, state: "ok", ...view }] : []);

/** The cameras that have a place. */
export function mounts() {
  const { site, view } = feed.live;
  if (site) return site.appliances.filter((appliance) => appliance.position);
  return loneMount(view);
}

/** The points that a plan should hold. */
export function extent(shapes, cameras = mounts()) {
  const narrowed = ([x, y]) => [Math.max(-HALF_WIDTH_M, Math.min(HALF_WIDTH_M, x)), y];
  const seen = cameras.flatMap((mount) => [[0, 0], ...mount.footprint].map((point) => place(mount, narrowed(point))));
  const drawn = [...shapes.line, ...shapes.zone, ...shapes.ignore].flatMap((shape) => shape.points);
  const arrows = shapes.line
    .map(({ points }) => longestLeg(points))
    .flatMap((leg) => [-0.6, 0.6].map((m) => plus(between(...leg), leftOf(direction(...leg)), m)));
  return [...seen, ...drawn, ...arrows];
}

export function coverage(plan, cameras = mounts(), selectedId = null) {
  return cameras.map((mount) => {
    const outline = (points, kind) =>
      svg("polygon", { class: kind, points: plan.points(points.map((point) => place(mount, point))) });
    const at = plan.toScreen(mount.position);
    const remark = mount.unplaced ? " (not placed)" : mount.in_doubt ? " (in doubt)" : "";
    const caption = mount.id && `${numberOf(mount.id)}${remark}`;
    const icon = svg("path", {
      d: "M-6-3H6V11H-6zM0-1l-7-9H7z",
      transform: `translate(${at}) rotate(${-mount.heading_deg})`,
    });
    return svg(
      "g",
      { class: `${mount.state === "ok" ? "" : "silent"} ${mount.id === selectedId ? "selected" : ""}` },
      outline(mount.floor ?? [], "floor"),
      outline(mount.footprint, "seen"),
      svg("g", { class: "mount" }, icon, mount.id ? plan.label(plus(at, [0, 22]), caption) : []),
    );
  });
}

/** Shades the floor. A cell is [x, y, value], and `share` turns its value into a strength from 0 to 1. */
export function shading(plan, { cell_m, cells }, share = (value) => value) {
  const side = cell_m * plan.pixelsPerMetre;
  const outlines = Array(SHADES + 1).fill("");
  for (const [x, y, value] of cells) {
    const corner = plan.points([[x - cell_m / 2, y + cell_m / 2]]);
    outlines[Math.ceil(Math.min(1, share(value)) * SHADES)] += `M${corner}h${side}v${side}h${-side}z`;
  }
  return outlines.map((d, shade) => svg("path", { class: "shade", d, opacity: (0.9 * shade) / SHADES }));
}

export const obstacles = (plan) =>
  svg(
    "g",
    { class: "obstacles" },
    shading(plan, standing(), () => 0.6),
  );

export function arrowHead(tip, heading) {
  const barb = (side) => plus(plus(tip, heading, -8), leftOf(heading), 6 * side);
  return `M${barb(1)}L${tip}L${barb(-1)}`;
}

function line(plan, { name, points }, poor) {
  const [start, end] = longestLeg(points).map((point) => plan.toScreen(point));
  const inward = leftOf(direction(end, start)); // the screen's y points down
  const middle = between(start, end);
  const tip = plus(middle, inward, 26);
  const unwatched = isUnwatched("lines", name);
  const caption = captioned(name, unwatched);
  const nameOffsetPx = 15 + Math.abs(inward[0]) * Math.min(caption.length, 24) * 4;
  return svg(
    "g",
    { class: `line${poor ? " poor" : ""}${unwatched ? " unwatched" : ""}` },
    svg("path", { d: `M${plan.points(points)}` }),
    svg("path", { class: "arrow", d: `M${middle}L${tip}${arrowHead(tip, inward)}` }),
    plan.label(plus(middle, inward, 38), "in"),
    plan.label(plus(between(start, end, 0.15), inward, -nameOffsetPx), caption, inward[1] > 0 ? -1 : 1),
  );
}

function area(plan, kind, { name, points }) {
  const unwatched = kind === "zone" && isUnwatched("zones", name);
  return svg(
    "g",
    { class: unwatched ? `${kind} unwatched` : kind },
    svg("polygon", { points: plan.points(points) }),
    plan.label(plus(plan.toScreen(centre(points)), [0, -20]), captioned(name, unwatched)),
  );
}

export const shapes = (plan, drawn, poorLines = {}) => [
  ...drawn.ignore.map((shape) => area(plan, "ignore", shape)),
  ...drawn.zone.map((shape) => area(plan, "zone", shape)),
  ...drawn.line.map((shape) => line(plan, shape, Object.hasOwn(poorLines, shape.name))),
];

export const walks = (plan, paths) =>
  paths.map((path) => svg("polyline", { class: "walked", points: plan.points(path) }));

export const trail = ({ id, x, y }) => [...feed.trails.get(id).slice(-TRAIL_STEPS), [x, y]];

export function people(plan) {
  return feed.live.people.map((person) =>
    svg(
      "g",
      { color: `hsl(${(person.id * 137) % 360} 62% 50%)` },
      svg("polyline", { class: "trail", points: plan.points(trail(person)) }),
      disc(plan, [person.x, person.y], feed.live.site ? 13 : 9, { class: "person" }),
    ),
  );
}

/** The whole live scene. */
export function drawLive(plan) {
  const { settings, live } = feed;
  plan.draw(extent(settings), () => [
    coverage(plan),
    live.site ? shading(plan, live.site) : obstacles(plan),
    shapes(plan, settings),
    people(plan),
  ]);
}
