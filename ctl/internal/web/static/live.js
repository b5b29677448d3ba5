// Keeps the page equal to what the server has at its address.

import { applyPending, fillNewForms } from "./drafts.js";
import { keepingFocus, revealNew } from "./focus.js";
import { patch } from "./patch.js";
import { headers } from "./tab.js";

const usualPauseMs = 1000;
const shortPauseMs = 250;
/** A hidden page asks only so that its sessions are kept. */
const hiddenPauseMs = 30_000;
const stopped = "mcpctl ui has stopped. Run it again, and open the address that it prints.";

let timer = 0;
let latest = new AbortController();
/** The address whose screen is shown. */
let shownAddress = "";

/**
 * @param {string} id
 * @param {Document} within
 */
export function byId(id, within = document) {
  const element = within.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** A chart is drawn by the server, at the width that it has here. */
export function drawCharts() {
  for (const image of document.querySelectorAll("img[data-chart]")) {
    const address = `${image.getAttribute("data-chart")}&width=${image.clientWidth}`;
    if (image.getAttribute("src") !== address) image.setAttribute("src", address);
  }
}

/** Does what is left to the script, once a screen has arrived. */
export function complete() {
  const address = new URL(location.href);
  for (const [name, value] of new URLSearchParams(document.querySelector("[data-pin]")?.getAttribute("data-pin") ?? "")) {
    if (!address.searchParams.has(name))
      history.replaceState(null, "", `?${new URLSearchParams([...address.searchParams, [name, value]])}`);
  }
  if (address.pathname.endsWith("/try")) sessionStorage.setItem("try", location.href);
  fillNewForms();
  applyPending();
  drawCharts();
  revealNew();
}

/**
 * Returns why the page could not be updated, or nothing.
 * @param {AbortSignal} signal
 */
async function update(signal) {
  const { href } = location;
  const response = await fetch(href, { signal, headers: headers() });
  const text = await response.text();
  signal.throwIfAborted();
  if (!response.ok) return text;
  if (href !== location.href) return ""; // A filter has been changed meanwhile.
  const page = new DOMParser().parseFromString(text, "text/html");
  keepingFocus(() => {
    patch(byId("header"), byId("header", page));
    patch(byId("view"), byId("view", page));
  });
  document.title = page.title;
  complete();
  shownAddress = location.href;
  return "";
}

/** Updates the page now, and from then on. */
export async function refresh() {
  clearTimeout(timer);
  latest.abort();
  latest = new AbortController();
  const { signal } = latest;
  const fault = await update(signal).catch((error) => (error instanceof TypeError ? stopped : String(error)));
  if (signal.aborted) return;
  const banner = byId("offline");
  if (banner.textContent !== fault) banner.textContent = fault;
  banner.hidden = !fault;
  const pauseMs = !fault && document.querySelector("[data-soon]") ? shortPauseMs : usualPauseMs;
  timer = setTimeout(refresh, document.hidden ? hiddenPauseMs : pauseMs);
}

/** Shows the present address, and puts the filters back to what it says. */
export async function show() {
  await refresh();
  if (shownAddress !== location.href) return; // A filter has been changed meanwhile.
  for (const form of document.forms) {
    if (form.hasAttribute("data-filters")) form.reset();
  }
}

/**
 * @param {string} address
 * @param {boolean} toTop
 */
export async function go(address, toTop = false) {
  const { href, pathname } = location;
  if (new URL(address, href).href !== href) history.pushState(null, "", address);
  if (toTop || pathname !== location.pathname) scrollTo(0, 0);
  await show();
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
}
