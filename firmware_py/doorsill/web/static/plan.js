// A floor plan: which part of the floor is shown, and its grid. What stands on it is in marks.js.

import { svg } from "./dom.js";
import { between, plus } from "./geometry.js";

const MARGIN_PX = 26;
const MIN_SPAN_M = 2;
const LABEL_PX = { letter: 8.2, height: 16 };
const GRID_STEPS_M = [0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 10000];

export class Plan {
  centre = [0, 0];
  pixelsPerMetre = 80;
  steered = false; // once the user has moved or edited it, it no longer fits itself to the content

  #labels = [];

  constructor(host) {
    this.host = host;
    this.element = host.appendChild(svg("svg", { role: "img", "aria-label": "Floor plan" }));
    new ResizeObserver(() => this.redraw()).observe(host);
  }

  /** `marks` is called for the elements once the frame round `extent`, a list of points, is known. */
  draw(extent, marks) {
    Object.assign(this, { extent, marks });
    this.redraw();
  }

  redraw() {
    this.size = [this.host.clientWidth, this.host.clientHeight];
    if (!this.marks || !this.size[0]) return;
    if (!this.steered && this.extent.length) this.#fit();
    this.#labels = [];
    this.element.replaceChildren(this.#grid(), ...this.marks().flat());
  }

  /** Text at a place on the screen, moved up (-1) or down until it overprints no other. It is not written twice. */
  label([x, y], text, way = 1) {
    const halfPx = (text.length * LABEL_PX.letter) / 2;
    if (x > 0 && x < this.size[0]) x = Math.max(Math.min(x, this.size[0] - halfPx), halfPx);
    const overprints = (other) => Math.abs(other.x - x) < other.halfPx + halfPx && Math.abs(other.y - y) < LABEL_PX.height;
    if (this.#labels.some((other) => other.text === text && overprints(other))) return [];
    for (let other; (other = this.#labels.find(overprints)); ) y = other.y + way * (LABEL_PX.height + 0.1);
    this.#labels.push({ x, y, halfPx, text });
    return svg("text", { class: "label", x, y }, text);
  }

  toScreen([x, y]) {
    return plus(between([0, 0], this.size), [x - this.centre[0], this.centre[1] - y], this.pixelsPerMetre);
  }

  toFloor({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return plus(this.centre, [clientX - left - width / 2, top + height / 2 - clientY], 1 / this.pixelsPerMetre);
  }

  points(floorPoints) {
    return floorPoints.map((point) => this.toScreen(point).map((value) => value.toFixed(1))).join(" ");
  }

  zoom(factor) {
    this.steered = true;
    this.pixelsPerMetre = Math.max(0.5, Math.min(600, this.pixelsPerMetre * factor));
    this.redraw();
  }

  #fit() {
    const [low, high] = [Math.min, Math.max].map((pick) =>
      [0, 1].map((axis) => pick(...this.extent.map((point) => point[axis]))),
    );
    const scales = this.size.map(
      (pixels, axis) => (pixels - 2 * MARGIN_PX) / Math.max(MIN_SPAN_M, high[axis] - low[axis]),
    );
    const [centre, scale] = [between(low, high), Math.min(...scales)];
    // The pose wavers by millimetres, and the plan should not.
    const shiftPx = Math.hypot(...plus(centre, this.centre, -1)) * scale;
    if (shiftPx > 6 || Math.abs(scale / this.pixelsPerMetre - 1) > 0.03)
      [this.centre, this.pixelsPerMetre] = [centre, scale];
  }

  #grid() {
    const [width, height] = this.size;
    const stepM = GRID_STEPS_M.find((step) => step * this.pixelsPerMetre >= 44);
    const step = stepM * this.pixelsPerMetre;
    const [left, top] = this.toScreen([0, 0]);
    let lines = "";
    for (let x = left % step; x < width; x += step) lines += `M${x} 0V${height}`;
    for (let y = top % step; y < height; y += step) lines += `M0 ${y}H${width}`;
    return svg(
      "g",
      {},
      svg("path", { class: "grid", d: lines }),
      svg("path", { class: "scale", d: `M10 ${height - 15}v5h${step}v-5` }),
      svg("text", { x: 15, y: height - 15 }, `${stepM} m`),
    );
  }
}
