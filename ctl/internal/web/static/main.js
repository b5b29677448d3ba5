// Connects the page's events to what they do.

import { copy, filter, post, toast } from "./actions.js";
import { onKey } from "./keys.js";
import { byId, drawCharts, go, refresh, reveal, show } from "./live.js";

/** @param {MouseEvent} event */
function onClick(event) {
  const { target } = event;
  if (!(target instanceof Element)) return;
  const button = target.closest("button");
  if (button) {
    event.preventDefault();
    if (button.dataset.post) post(button, button.dataset.post);
    if (button.dataset.copy) copy(button.dataset.copy);
    return;
  }
  if (getSelection()?.isCollapsed === false && !target.closest("a")) return;
  if (target === byId("toast")) toast("");
  const link = target.closest("a[href]") ?? target.closest("tr")?.querySelector("a[data-row]");
  if (link instanceof HTMLAnchorElement && !link.target && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    go(link.href, link.hasAttribute("data-top"));
  }
}

/** @param {Event} event */
function onInput({ target }) {
  const form = target instanceof Element && target.closest("form");
  if (form && form.dataset.filters !== undefined) filter(form, form.dataset.filters, target instanceof HTMLInputElement);
}

addEventListener("click", onClick);
addEventListener("input", onInput);
addEventListener("keydown", onKey);
addEventListener("submit", (event) => event.preventDefault());
addEventListener("popstate", show);
addEventListener("resize", drawCharts);
document.addEventListener("visibilitychange", refresh);

drawCharts();
reveal();
refresh();
