// A link to a CSV for a spreadsheet, with a choice of separator before it. The browser remembers the choice.

import { html } from "./dom.js";

const KEY = "doorsill separator";
const SEPARATORS = { comma: "Commas", semicolon: "Semicolons", tab: "Tabs" };

// Where numbers have a decimal comma, spreadsheets expect semicolons.
const chosen = () => localStorage.getItem(KEY) ?? ((0.5).toLocaleString().includes(",") ? "semicolon" : "comma");

/** Returns the function that points the link at the file with some query. */
export function csvLink(link, file) {
  const options = Object.entries(SEPARATORS).map(([value, title]) => html("option", { value }, title));
  const choice = html("select", { class: "separator", "aria-label": "Separator" }, options);
  let lastQuery = {};

  function point(query) {
    lastQuery = query;
    choice.value = chosen();
    link.href = `${file}?${new URLSearchParams({ ...query, spreadsheet: true, separator: chosen() })}`;
  }

  choice.onchange = () => {
    localStorage.setItem(KEY, choice.value);
    point(lastQuery);
  };
  link.before(choice);
  return point;
}
