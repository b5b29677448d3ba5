// The keyboard's shortcuts. An element names its own in aria-keyshortcuts.

import { toast } from "./actions.js";

/** @param {number} step */
function moveAmongRows(step) {
  const rows = [...document.querySelectorAll("a")].filter((link) => link.hasAttribute("data-row"));
  const focused = rows.findIndex((row) => row.matches(":focus"));
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.closest("[aria-current]"));
  rows[Math.max(0, from + step)]?.focus();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  if (!(target instanceof HTMLElement)) return;
  if (key === "Escape") toast("");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) {
    // A tool that was opened by keyboard has the focus on its row.
    const form = target.matches("nav.list [aria-current]") ? document.querySelector("form[data-draft]") : target.closest("form");
    const submit = form?.querySelector("button.primary");
    if (submit instanceof HTMLElement) {
      event.preventDefault(); // It would open the row in a new tab.
      submit.click();
    }
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") {
      event.preventDefault(); // It would empty a search box.
      target.blur();
    }
    return;
  }
  if (key === "j" || key === "k") moveAmongRows(key === "j" ? 1 : -1);
  const owner = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
  if (owner instanceof HTMLElement) {
    event.preventDefault();
    owner.focus();
    owner.click();
  }
}
