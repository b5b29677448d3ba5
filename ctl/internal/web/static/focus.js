// Moves the focus to what has appeared, and finds it a place when its element has gone.

const typingMs = 1000;

/** @type {WeakSet<Element>} */
const revealed = new WeakSet();
let typingUntil = 0;

/**
 * Nothing takes the focus from someone who is typing.
 * @param {boolean} typing
 */
export function noteTyping(typing) {
  typingUntil = typing ? Date.now() + typingMs : 0;
}

/** @param {HTMLElement} element */
function focus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** Scrolls no further than it must. */
export function revealNew() {
  for (const element of document.querySelectorAll(".list > [aria-current], [data-reveal]")) {
    if (revealed.has(element) || !(element instanceof HTMLElement)) continue;
    revealed.add(element);
    if (Date.now() < typingUntil) continue;
    element.scrollIntoView({ block: "nearest" });
    const field = element.querySelector("input, textarea, select");
    if (element.dataset.reveal === "focus") focus(field instanceof HTMLElement ? field : element);
  }
}

/**
 * If a change removes the focused element, the row that was open gets the focus, or else what was around that element.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const before = document.activeElement;
  const heirs = before?.closest(".panel") ? [...document.querySelectorAll("tr[aria-current] [data-row]")] : [];
  for (let around = before; around && around !== document.body; around = around.parentElement) heirs.push(around);
  change();
  const heir = heirs.find((element) => element.isConnected);
  if (document.activeElement !== document.body || !(heir instanceof HTMLElement)) return;
  focus(heir);
  if (heir.hasAttribute("data-row")) heir.scrollIntoView({ block: "nearest" });
}
