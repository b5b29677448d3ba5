// Keeps what was typed into Try for as long as the tab is open, and fills a new form.

/**
 * The draft that each form was last filled from.
 * @type {WeakMap<HTMLFormElement, string>}
 */
const filled = new WeakMap();

/** @param {HTMLFormElement | null} form */
export function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form ?? undefined)].map(([name, value]) => [name, String(value)]));
}

/**
 * Each tab of each tool has its own draft.
 * @param {HTMLFormElement} form
 */
const draftName = (form) => `draft ${form.dataset.key} ${form.dataset.draft}`;

/**
 * A question has no draft, since its answer may be a secret.
 * @param {HTMLFormElement} form
 */
export function saveDraft(form) {
  if (form.dataset.draft === undefined) return;
  sessionStorage.removeItem(draftName(form)); // If the next is too large to store, no older one must come back.
  sessionStorage.setItem(draftName(form), String(fieldsOf(form)));
}

/**
 * @param {HTMLFormElement} form
 * @param {string} encoded
 */
function fill(form, encoded) {
  const values = new URLSearchParams(encoded);
  for (const field of form.elements) {
    if (field instanceof HTMLSelectElement) {
      const chosen = values.getAll(field.name);
      // A call may have been made in a folder that is no longer offered.
      if (field.name === "folder" && chosen[0] && ![...field.options].some(({ value }) => value === chosen[0])) {
        field.add(new Option(chosen[0]));
        field.lastElementChild?.setAttribute("data-local", "");
      }
      for (const option of field.options) option.selected = chosen.includes(option.value);
    } else if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
      field.value = values.get(field.name) ?? "";
    }
  }
}

/** Gives each form that has just appeared its draft, or else its defaults. */
export function fillNewForms() {
  for (const form of document.forms) {
    const values = sessionStorage.getItem(draftName(form)) ?? form.dataset.values;
    if (values && filled.get(form) !== draftName(form)) fill(form, values);
    filled.set(form, draftName(form));
  }
}

/** The values that an action has sent for the form of Try, until that form is there. */
let pending = { address: "", values: "" };

/**
 * @param {string} address
 * @param {string} values
 */
export function replaceDraft(address, values) {
  pending = { address: new URL(address, location.href).href, values };
}

/** Call it once the screen of the present address is shown. */
export function applyPending() {
  const form = document.querySelector("form[data-draft]");
  if (!(form instanceof HTMLFormElement) || pending.address !== location.href) return;
  fill(form, pending.values);
  pending = { address: "", values: "" };
  saveDraft(form);
}
