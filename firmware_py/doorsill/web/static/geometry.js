// Points on the floor, as [x, y].

export const plus = (a, b, factor = 1) => [a[0] + b[0] * factor, a[1] + b[1] * factor];
export const minus = (a, b) => plus(a, b, -1);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1];
export const distance = (a, b) => Math.hypot(...minus(a, b));
export const between = (a, b, share = 0.5) => plus(a, minus(b, a), share);
export const centre = (points) => points.reduce((sum, point) => plus(sum, point, 1 / points.length), [0, 0]);
export const leftOf = ([x, y]) => [-y, x];
export const toCentimetre = (point) => point.map((value) => Math.round(value * 100) / 100);
export const edges = (points) => points.map((point, index) => [point, points[(index + 1) % points.length]]);

export const legs = (points) => edges(points).slice(0, -1);

/** The leg of a line that carries its arrow. */
export const longestLeg = (points) => legs(points).sort((a, b) => distance(...b) - distance(...a))[0];

export function direction(a, b) {
  return plus([0, 0], minus(b, a), 1 / (distance(a, b) || 1));
}

export function distanceToSegment(point, a, b) {
  const along = dot(minus(point, a), direction(a, b));
  return distance(point, plus(a, direction(a, b), Math.max(0, Math.min(distance(a, b), along))));
}

export function contains(polygon, [x, y]) {
  const cuts = edges(polygon).filter(
    ([a, b]) => a[1] > y !== b[1] > y && x < between(a, b, (y - a[1]) / (b[1] - a[1]))[0],
  );
  return cuts.length % 2 === 1;
}

/** From an appliance's floor frame to the site's. */
export function place({ position, heading_deg }, [x, y]) {
  const turn = (heading_deg * Math.PI) / 180;
  const right = [Math.cos(turn), Math.sin(turn)];
  return plus(plus(position, right, x), leftOf(right), y);
}
