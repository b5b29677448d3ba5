// What the buttons and the filters do.

import { byId, go, refresh } from "./live.js";

/** @typedef {{message: string, failed: boolean, location: string}} Outcome */

const toastMs = 5000;
const typingPauseMs = 150;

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

/** @param {HTMLFormElement | null} form */
function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form ?? undefined)].map(([name, value]) => [name, String(value)]));
}

/**
 * @param {HTMLButtonElement} button
 * @param {string} address
 */
export async function post(button, address) {
  if (button.ariaBusy || (button.type === "submit" && button.form?.reportValidity() === false)) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  button.ariaBusy = "true";
  try {
    const response = await fetch(address, { method: "POST", body: fieldsOf(button.form) });
    if (!response.ok) throw new Error(await response.text());
    /** @type {Outcome} */
    const outcome = await response.json();
    await (outcome.location ? go(outcome.location) : refresh());
    toast(outcome.message, outcome.failed);
  } catch (error) {
    toast(`That did not reach mcpctl ui. ${error}`, true);
  } finally {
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
