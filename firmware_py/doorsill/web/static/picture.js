// A depth picture, with heads, trails and what is drawn on the floor laid over it.

import { html, svg } from "./dom.js";
import { feed, viewer } from "./feed.js";
import { between, legs } from "./geometry.js";
import { trail } from "./marks.js";

const TIMEOUT_MS = 8000;
const NEAREST_M = 0.1;
const LINE_STEPS = 16;

/** [u, v, depth in metres] of a point in the floor frame. */
function project(view, point) {
  const [u, v, depth] = view.projection.map(
    (row) => row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3],
  );
  return [u / depth, v / depth, depth];
}

function outline(view, tag, kind, points, z) {
  if (!view.pose) return [];
  const ahead = points.map((point) => project(view, [...point, z])).filter(([, , depth]) => depth > NEAREST_M);
  return svg(tag, { class: kind, points: ahead.map(([u, v]) => [u, v]).join(" ") });
}

export function drawShapes(view, shapes) {
  // In steps, since part of a line may lie behind the camera.
  const steps = ([start, end]) =>
    Array.from({ length: LINE_STEPS + 1 }, (_, step) => between(start, end, step / LINE_STEPS));
  return [
    ...shapes.line.flatMap((line) => outline(view, "polyline", "shape", legs(line.points).flatMap(steps), 0)),
    ...[...shapes.zone, ...shapes.ignore].flatMap((area) => outline(view, "polygon", "shape", area.points, 0)),
  ];
}

/** Shows whatever picture it is told to. */
export class Screen {
  #canvas = html("canvas", { role: "img", "aria-label": "Depth picture" });
  #heads = svg("svg");
  #overlay = svg("svg");
  absent = html("p", {}, "No picture from the camera");

  constructor(host) {
    this.host = host;
    host.append(this.#canvas, this.#overlay, this.#heads, this.absent);
  }

  overlay(view, elements) {
    this.host.style.aspectRatio = Math.max(4 / 3, view.width / view.height);
    this.#overlay.setAttribute("viewBox", `0 0 ${view.width} ${view.height}`);
    this.#overlay.replaceChildren(...elements);
  }

  async load(address) {
    try {
      const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      const bitmap = await createImageBitmap(await response.blob());
      const { width, height } = bitmap;
      Object.assign(this.#canvas, { width, height }).getContext("2d").drawImage(bitmap, 0, 0);
      bitmap.close();
      const rings = JSON.parse(response.headers.get("Heads")) ?? [];
      this.#heads.setAttribute("viewBox", `0 0 ${width} ${height}`);
      this.#heads.replaceChildren(...rings.map(([cx, cy, r]) => svg("circle", { class: "head", cx, cy, r })));
      this.absent.hidden = true;
    } catch (error) {
      this.absent.hidden = false;
      throw error;
    }
  }
}

/** Follows the camera. */
export class Picture extends Screen {
  #isLoading = false;

  update(shapes) {
    const { view, people } = feed.live;
    if (!view) this.absent.hidden = false;
    if (!view) return;
    if (!this.#isLoading) {
      this.#isLoading = true;
      this.load(`api/picture.png?viewer=${viewer}`)
        .catch(() => {})
        .finally(() => (this.#isLoading = false));
    }
    const trails = people.flatMap((person) => outline(view, "polyline", "trail", trail(person), person.z - 0.1));
    this.overlay(view, [...drawShapes(view, shapes), ...trails]);
  }
}
