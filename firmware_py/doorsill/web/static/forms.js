// Says why a form was refused, in its own words and beside the field at fault.

import { html, toast } from "./dom.js";

// A setting as the device names it: in back quotes, with an underscore, or first in a sentence.
const KEY = /`(?:\w+\.)*(\w+)`|\b([a-z]+(?:_[a-z]+)+)\b|^(\w+)(?= must | ['"])/g;
const WITHIN = / in (`[\w.]+`|\w+ (number \d+|'.*'|".*"))$/; // the form shows which table or shape it is

/** A field that shows its setting in another way names the setting in `data-key`. */
const fieldFor = (form, key) => form.querySelector(`[name="${key}"], [data-key="${key}"]`);

export function clearProblem(form) {
  form.querySelector(".problem")?.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
}

/** Without a field to blame, it goes after `fallback`, or at the form's end. */
export function showProblem(form, message, fallback = form.lastElementChild) {
  clearProblem(form);
  let blamed;
  const named = (found, ...keys) => {
    const field = fieldFor(form, keys.slice(0, 3).find(Boolean).toLowerCase());
    if (!field?.labels?.length) return found.replaceAll("`", "");
    blamed ??= field;
    const words = [...field.labels[0].childNodes].find((node) => node instanceof Text && node.data.trim());
    return `“${words.data.trim()}”`;
  };
  const text = message.replace(/^Not saved: /, "").replace(WITHIN, "").replace(KEY, named);
  const sentence = `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;
  const problem = html("p", { class: "problem bad", role: "alert" }, sentence);
  blamed?.setAttribute("aria-invalid", true);
  blamed?.closest("details")?.setAttribute("open", "");
  (blamed?.closest(".row") ?? blamed?.closest("label") ?? fallback).after(problem);
  problem.scrollIntoView({ block: "nearest" });
}

/** Waits for the device. Its answer must not wipe what was typed meanwhile. */
export async function isTypedInDuring(form, answer) {
  let isTypedIn = false;
  const note = () => (isTypedIn = true);
  form.addEventListener("input", note);
  await answer.finally(() => form.removeEventListener("input", note));
  return isTypedIn;
}

/** As `action`, for a form or a card. */
export function formAction(form, work) {
  form.addEventListener("input", () => clearProblem(form));
  return async (event) => {
    event?.preventDefault();
    clearProblem(form);
    try {
      const message = await work(event);
      if (message) toast(message);
    } catch (error) {
      showProblem(form, error.message);
    }
  };
}
