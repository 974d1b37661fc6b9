// Builds elements. Strings only ever become text, never markup.

export const $ = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat());
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces the children only if they differ, so that a tap, a selection or an open menu survives a refresh. */
export function show(parent, ...content) {
  const children = content.flat().map((child) => (child instanceof Node ? child : new Text(child)));
  const old = parent.childNodes;
  if (children.length !== old.length || children.some((child, index) => !child.isEqualNode(old[index]))) {
    parent.replaceChildren(...children);
  }
}

export function table(element, rows) {
  const row = (cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));
  show(element.tBodies[0], rows.map(row));
}

export const number = (value) => value?.toLocaleString() ?? "–";

let toastTimer;

export function toast(message, failed = false) {
  $("toast").value = message;
  $("toast").className = failed ? "bad" : "";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").value = ""), failed ? 8000 : 2500);
}

/** An event handler that shows what `work` returns, or why it failed. */
export const action = (work) => async (event) => {
  event?.preventDefault();
  try {
    const message = await work(event);
    if (message && typeof message === "string") toast(message);
  } catch (error) {
    toast(error.message, true);
  }
};

/** An event handler that does nothing while its last call is still at work. */
export function oneAtATime(handler) {
  let isAtWork = false;
  return async (event) => {
    event?.preventDefault();
    if (isAtWork) return;
    isAtWork = true;
    try {
      await handler(event);
    } finally {
      isAtWork = false;
    }
  };
}

/** A double tap is one tap, also where its first half puts another button under the finger. */
function dropSecondTap(event) {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", dropSecondTap, { capture: true });

export const chooseFile = () =>
  new Promise((resolve) =>
    html("input", { type: "file", onchange: (event) => resolve(event.target.files[0]) }).click(),
  );
