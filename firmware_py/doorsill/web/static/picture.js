// The depth picture, with heads, trails and what is drawn on the floor laid over it.

import { html, svg } from "./dom.js";
import { feed, viewer } from "./feed.js";
import { between } from "./geometry.js";
import { trail } from "./marks.js";

const HEAD_RADIUS_M = 0.13;
const NEAREST_M = 0.1;
const LINE_STEPS = 16;

/** [u, v, depth in metres] of a point in the floor frame. */
function project(view, point) {
  const [u, v, depth] = view.projection.map(
    (row) => row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3],
  );
  return [u / depth, v / depth, depth];
}

function overlay(view, shapes) {
  const outline = (tag, kind, points, z) => {
    const ahead = points.map((point) => project(view, [...point, z])).filter(([, , depth]) => depth > NEAREST_M);
    return svg(tag, { class: kind, points: ahead.map(([u, v]) => [u, v]).join(" ") });
  };
  // In steps, since part of a line may lie behind the camera.
  const steps = ([start, end]) =>
    Array.from({ length: LINE_STEPS + 1 }, (_, step) => between(start, end, step / LINE_STEPS));
  const head = ({ x, y, z }) => {
    const [cx, cy, depth] = project(view, [x, y, z - 0.08]);
    return svg("circle", { class: "head", cx, cy, r: (view.fx * HEAD_RADIUS_M) / Math.max(depth, NEAREST_M) });
  };
  return [
    ...shapes.line.map((line) => outline("polyline", "shape", steps(line.points), 0)),
    ...[...shapes.zone, ...shapes.ignore].map((area) => outline("polygon", "shape", area.points, 0)),
    ...feed.live.people.flatMap((person) => [outline("polyline", "trail", trail(person), person.z), head(person)]),
  ];
}

export class Picture {
  #image = html("img", { alt: "Depth picture" });
  #overlay = svg("svg");
  #absent = html("p", {}, "No picture from the camera");

  constructor(host) {
    this.host = host;
    host.append(this.#image, this.#overlay, this.#absent);
    this.#image.onload = () => (this.#absent.hidden = true);
    this.#image.onerror = () => (this.#absent.hidden = false);
  }

  update(shapes) {
    const { view } = feed.live;
    if (!view) this.#absent.hidden = false;
    if (!view) return;
    if (this.#image.complete) this.#image.src = `api/picture.png?viewer=${viewer}&at=${Date.now()}`;
    this.host.style.aspectRatio = Math.max(4 / 3, view.width / view.height);
    this.#overlay.setAttribute("viewBox", `0 0 ${view.width} ${view.height}`);
    this.#overlay.replaceChildren(...(view.pose ? overlay(view, shapes) : []));
  }
}
