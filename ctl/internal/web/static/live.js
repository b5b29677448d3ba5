// Keeps the page equal to what the server has at its address.

import { patch } from "./patch.js";

const usualPauseMs = 1000;
const shortPauseMs = 250;
const daemonIsDown = 503;

let timer = 0;
let latest = new AbortController();
/** The address whose screen is shown. */
let shownAddress = location.href;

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

/** @param {AbortSignal} signal */
async function update(signal) {
  const response = await fetch(location.href, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  signal.throwIfAborted();
  const down = response.status === daemonIsDown;
  patch(byId("header"), byId("header", page));
  if (!down || shownAddress !== location.href) patch(byId("view"), byId("view", page));
  shownAddress = location.href;
  document.title = page.title;
  document.body.classList.toggle("stale", down);
  drawCharts();
}

/** Updates the page now, and from then on while it is visible. */
export async function refresh() {
  clearTimeout(timer);
  latest.abort();
  latest = new AbortController();
  const { signal } = latest;
  const reached = await update(signal).then(
    () => true,
    () => false,
  );
  if (signal.aborted) return;
  byId("offline").hidden = reached;
  if (!reached) document.body.classList.add("stale");
  const soon = reached && document.querySelector("[data-soon]");
  if (!document.hidden) timer = setTimeout(refresh, soon ? shortPauseMs : usualPauseMs);
}

/** Shows the present address, and puts the filters back to what it says. */
export async function show() {
  const { href } = location;
  await refresh();
  if (href !== location.href) return; // A filter has been changed meanwhile.
  for (const form of document.forms) {
    if (form.hasAttribute("data-filters")) form.reset();
  }
}

/** Scrolls no further than it must, to what the address is about. */
export function reveal() {
  for (const element of document.querySelectorAll(".list > [aria-current], [data-reveal]")) element.scrollIntoView({ block: "nearest" });
}

/**
 * @param {string} address
 * @param {boolean} toTop
 */
export async function go(address, toTop = false) {
  const { href, pathname } = location;
  if (new URL(address, href).href !== href) history.pushState(null, "", address);
  await show();
  if (toTop || pathname !== location.pathname) scrollTo(0, 0);
  reveal();
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
}
