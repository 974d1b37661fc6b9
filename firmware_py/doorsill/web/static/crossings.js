// The history view's heat map, and the recent crossings with their paths on it.

import { get } from "./api.js";
import { $, action, html, show, svg } from "./dom.js";
import { feed } from "./feed.js";
import { direction } from "./geometry.js";
import * as marks from "./marks.js";
import { Plan } from "./plan.js";

const plan = new Plan($("history-plan"));
let chosen = null;

function route({ path }) {
  if (path.length < 2) return [];
  const [before, tip] = [path.at(-Math.min(3, path.length)), path.at(-1)].map((point) => plan.toScreen(point));
  return svg("path", { class: "route", d: `M${plan.points(path)}${marks.arrowHead(tip, direction(before, tip))}` });
}

function draw(heat) {
  // Not the very busiest cell, or one person who stands still would fade everything else.
  const busy = heat.cells.map((cell) => cell[2]).sort((a, b) => b - a)[Math.floor(heat.cells.length / 50)];
  plan.draw(marks.extent(feed.settings), () => [
    marks.coverage(plan),
    marks.shading(plan, heat, (seconds) => seconds / busy),
    marks.shapes(plan, feed.settings),
    chosen && !feed.settings.counts_only ? route(chosen) : [],
  ]);
}

export const load = action(async () => {
  plan.redraw(); // Counts only must not wait for the answers
  const [heat, crossings] = await Promise.all([get("heat"), get("crossings")]);
  const isChosen = (crossing) => JSON.stringify(crossing) === JSON.stringify(chosen);
  if (!crossings.some(isChosen)) chosen = null; // such as when its path has been erased
  const row = (crossing) => {
    const choose = ({ currentTarget }) => {
      chosen = crossing;
      for (const button of $("crossings").children) button.setAttribute("aria-pressed", button === currentTarget);
      draw(heat);
      plan.host.scrollIntoView({ block: "nearest", behavior: "smooth" });
    };
    const [day, time] = crossing.time.split("T");
    return html(
      "button",
      { onclick: choose, "aria-pressed": isChosen(crossing) },
      html("b", { class: crossing.direction }, crossing.direction),
      html("span", { class: "clipped" }, crossing.line),
      html("small", {}, `${day === feed.live.today ? "" : day} ${time} ${crossing.zone}`.trim()),
    );
  };
  $("crossings").replaceChildren(...crossings.map(row));
  if (!crossings.length) show($("crossings"), html("p", { class: "note" }, "Nobody has crossed yet."));
  draw(heat);
});
