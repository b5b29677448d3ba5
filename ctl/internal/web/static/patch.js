// Brings the page up to date in place, so that focus, selection, scrolling and typed text stay.

/** The browser or the other scripts set these, not the server. */
const localAttributes = new Set(["open", "aria-busy", "tabindex"]);

/**
 * Nodes with the same identity stand for the same thing.
 * @param {Node} node
 */
function identity(node) {
  return node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/**
 * @param {Element} shown
 * @param {Element} wanted
 */
function patchAttributes(shown, wanted) {
  for (const name of shown.getAttributeNames()) {
    const local = localAttributes.has(name) || (name === "src" && wanted.hasAttribute("data-chart"));
    if (!local && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

/**
 * Makes shown equal to wanted, whose children it may take.
 * @param {Node} shown
 * @param {Node} wanted
 */
export function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (!(shown instanceof Element && wanted instanceof Element)) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  patchAttributes(shown, wanted);

  const served = [...shown.childNodes].filter((child) => !(child instanceof Element && child.hasAttribute("data-local")));
  const unmatched = Map.groupBy(served.reverse(), identity);
  const children = [...wanted.childNodes].map((child) => {
    const match = unmatched.get(identity(child))?.pop();
    if (match) patch(match, child);
    return match ?? child;
  });
  // What has gone is removed first, so that the rest need not move: a node that moves loses the focus.
  for (const gone of [...unmatched.values()].flat()) gone.remove();
  let next = shown.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else shown.insertBefore(child, next);
  }
}
