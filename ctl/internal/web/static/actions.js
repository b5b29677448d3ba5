// What the buttons and the filters do.

import { fieldsOf, replaceDraft } from "./drafts.js";
import { noteTyping } from "./focus.js";
import { withinLimits } from "./limits.js";
import { byId, go, refresh } from "./live.js";
import { announce, headers } from "./tab.js";

/** @typedef {{message: string, failed: boolean, location: string, values: string}} Outcome */

const toastMs = 5000;
const typingPauseMs = 150;
/** A button stays busy for at least this long, so that a double click is one press. */
const doubleClickMs = 500;

let toastTimer = 0;
let typingTimer = 0;

/**
 * A failure stays until it is clicked, or another message comes.
 * @param {string} message
 * @param {boolean} failed
 */
export function toast(message, failed = false) {
  const element = byId("toast");
  element.textContent = message;
  element.classList.toggle("bad", failed);
  clearTimeout(toastTimer);
  if (message && !failed) toastTimer = setTimeout(() => toast(""), toastMs);
}

/**
 * @param {HTMLButtonElement} button
 * @param {string} address
 */
export async function post(button, address) {
  if (button.ariaBusy || (button.type === "submit" && button.form && !withinLimits(button.form))) return;
  if (button.dataset.confirm) announce(true); // The dialog stops this script.
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  button.ariaBusy = "true";
  noteTyping(false);
  let rest = new Promise((resolve) => setTimeout(resolve, doubleClickMs));
  try {
    const response = await fetch(address, { method: "POST", headers: headers(), body: fieldsOf(button.form) });
    if (!response.ok) throw new Error(await response.text());
    /** @type {Outcome} */
    const outcome = await response.json();
    if (outcome.failed) rest = Promise.resolve();
    if (outcome.values) replaceDraft(outcome.location, outcome.values);
    await (outcome.location ? go(outcome.location) : refresh());
    toast(outcome.message, outcome.failed);
  } catch (error) {
    toast(`That did not reach mcpctl ui. ${error}`, true);
  } finally {
    await rest;
    button.ariaBusy = null;
  }
}

/** @param {string} text */
export function copy(text) {
  navigator.clipboard.writeText(text).then(
    () => toast("Copied."),
    (error) => toast(`The browser did not copy it. ${error}`, true),
  );
}

/**
 * Puts a form's filters into the address. Typing adds no step to the history.
 * @param {HTMLFormElement} form
 * @param {string} base
 * @param {boolean} typing
 */
export function filter(form, base, typing) {
  const address = new URL(base, location.href);
  for (const [name, value] of fieldsOf(form)) {
    if (value) address.searchParams.set(name, value);
  }
  history[typing ? "replaceState" : "pushState"](null, "", address);
  clearTimeout(typingTimer);
  typingTimer = setTimeout(refresh, typing ? typingPauseMs : 0);
}
