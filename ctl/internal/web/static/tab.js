// Tells mcpctl ui which tab this is and that it is still there, since its sessions and calls end with it.

// The id is stored only between two loads. A duplicated tab gets a copy of the storage, and must not get the id.
const id = sessionStorage.getItem("page") ?? crypto.randomUUID();

/** A page that is away is given minutes, and not seconds, to ask again. */
export const headers = (away = document.hidden) => ({ "Mcpmux-Page": id, "Mcpmux-Away": String(away) });

/** @param {boolean} away */
export function announce(away) {
  fetch(location.href, { method: "HEAD", headers: headers(away), keepalive: true }).catch(() => {});
}

addEventListener("pageshow", () => sessionStorage.removeItem("page"));
addEventListener("pagehide", () => {
  sessionStorage.setItem("page", id);
  announce(false);
});
