// A bar chart: in above the axis, out below it, and hatching wherever nobody was watching.
// What is estimated for that time stands pale on top of what was measured.

import { number, svg } from "./dom.js";

const MARGIN_PX = { left: 44, top: 8, bottom: 24 };
const LABEL_GAP_PX = 14;
const FULLY_OBSERVED = 0.99;
const NARROWEST_GAP_PX = 8;
const LETTER_PX = 7;

export const isMissingTime = ({ observed }) => observed !== null && observed < FULLY_OBSERVED;
export const estimate = (bar, kind) => bar[`estimated_${kind}`] ?? bar[kind];

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 1.4, 2, 3, 4, 6, 8, 10]
    .map((step) => Math.round(step * unit))
    .find((top) => top >= value && top % 2 === 0);
}

/** Each bar is { label, in, out, observed }: `observed` is a share, or null for time still to come. */
export function drawChart(element, bars, onPoint) {
  const { width, height } = element.getBoundingClientRect();
  const plotHeight = height - MARGIN_PX.top - MARGIN_PX.bottom;
  const axis = MARGIN_PX.top + plotHeight / 2;
  const step = (width - MARGIN_PX.left) / bars.length;
  const left = (index) => MARGIN_PX.left + index * step;
  const top = roundUp(Math.max(2, ...bars.flatMap((bar) => [estimate(bar, "in"), estimate(bar, "out")])));
  const pixels = (count) => ((count / top) * plotHeight) / 2;
  const gutter = step > 5 ? step * 0.12 : 0;

  const path = (kind, piece) => svg("path", { class: kind, d: bars.map(piece).join("") });
  const block = (index, sign, from, to) => {
    const [start, end] = [from, to].map((count) => axis + sign * pixels(count));
    return to > from ? `M${left(index) + gutter} ${start}V${end}h${step - 2 * gutter}V${start}z` : "";
  };
  const columns = (kind, sign) => [
    path(kind, (bar, index) => block(index, sign, 0, bar[kind])),
    path(`filled-${kind}`, (bar, index) => block(index, sign, bar[kind], estimate(bar, kind))),
  ];
  // A bar's hatching is as wide as the share of its time that was missed, and never too thin to see.
  const gaps = path("gap", (bar, index) => {
    if (!isMissingTime(bar)) return "";
    const widthPx = Math.max(step * (1 - bar.observed), NARROWEST_GAP_PX);
    const x = left(index) - Math.max(widthPx - step, 0) / 2;
    return `M${x} ${MARGIN_PX.top}v${plotHeight}h${widthPx}V${MARGIN_PX.top}z`;
  });
  const levels = [-1, -0.5, 0, 0.5, 1].flatMap((share) => {
    const y = axis - pixels(share * top);
    const text = svg("text", { x: MARGIN_PX.left - 6, y: y + 4, "text-anchor": "end" }, number(Math.abs(share * top)));
    return [svg("path", { class: "grid", d: `M${MARGIN_PX.left} ${y}H${width}` }), text];
  });
  let free = 0;
  const labels = bars.flatMap(({ label }, index) => {
    const x = left(index + 0.5);
    const halfPx = label ? (label.length * LETTER_PX) / 2 : 0;
    if (!label || x - halfPx < free || x + halfPx > width) return [];
    free = x + halfPx + LABEL_GAP_PX;
    return svg("text", { x, y: height - 5, "text-anchor": "middle" }, label);
  });
  const hatch = svg(
    "pattern",
    { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 6, height: 6 }),
    svg("path", { d: "M3 0v6" }),
  );
  const cursor = svg("rect", { class: "cursor", y: MARGIN_PX.top, height: plotHeight });
  element.replaceChildren(hatch, gaps, ...levels, ...columns("in", -1), ...columns("out", 1), ...labels, cursor);

  element.onpointermove = element.onpointerdown = ({ clientX }) => {
    const index = Math.floor((clientX - element.getBoundingClientRect().left - MARGIN_PX.left) / step);
    if (!bars[index]) return;
    cursor.setAttribute("x", left(index));
    cursor.setAttribute("width", Math.max(step, 2));
    onPoint(bars[index]);
  };
}
