// Connects the page's events to what they do.

import { copy, filter, post, toast } from "./actions.js";
import { saveDraft } from "./drafts.js";
import { noteTyping } from "./focus.js";
import { onKey } from "./keys.js";
import { byId, complete, drawCharts, go, refresh, show } from "./live.js";

/** @param {MouseEvent} event */
function onClick(event) {
  const { target } = event;
  if (!(target instanceof Element)) return;
  const button = target.closest("button");
  if (button) {
    event.preventDefault();
    // The second half of a double click may land on another button.
    if (button.dataset.post && event.detail < 2) post(button, button.dataset.post);
    if (button.dataset.copy) copy(button.dataset.copy);
    return;
  }
  if (getSelection()?.isCollapsed === false && !target.closest("a")) return;
  if (target === byId("toast")) toast("");
  const link = target.closest("a[href]") ?? target.closest("tr")?.querySelector("a[data-row]");
  if (link instanceof HTMLAnchorElement && !link.target && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    // Try opens as it was left.
    const left = link.matches("#header nav [href=try]") && sessionStorage.getItem("try");
    go(left || link.href, link.hasAttribute("data-top"));
  }
}

/** @param {Event} event */
function onInput({ target }) {
  const form = target instanceof Element && target.closest("form");
  if (!form) return;
  if (form.dataset.filters !== undefined) return filter(form, form.dataset.filters, target instanceof HTMLInputElement);
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) target.setCustomValidity("");
  noteTyping(true);
  saveDraft(form);
}

addEventListener("click", onClick);
addEventListener("input", onInput);
addEventListener("keydown", onKey);
addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", show);
addEventListener("resize", drawCharts);
document.addEventListener("visibilitychange", () => document.hidden || refresh());

complete();
refresh();
