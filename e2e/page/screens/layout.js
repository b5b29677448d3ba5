// Nothing is cut off or covered, at any width.

import assert from "node:assert/strict";
import { hostileTool } from "../gateway.js";
import { page } from "../rig.js";
import { card, row, shows, step, view, visit } from "../steps.js";

/** Runs in the browser, and lists what is too wide for its place, and each name that is cut or squeezed. */
function misfits() {
  const boxes = [document.documentElement, ...document.querySelectorAll(".card, .scrolls, .list, .whole")];
  const names = [...document.querySelectorAll(":is(.name, .list) .whole")];
  const isSqueezed = (/** @type {Element} */ name) => name.clientWidth < Math.min(110, 4 * name.textContent.length);
  return [...boxes.filter((box) => box.scrollWidth > box.clientWidth), ...names.filter(isSqueezed)].map((e) => e.textContent.slice(0, 40));
}

step("every screen fits, with whole names, from 320 to 1,280 px", async () => {
  for (const [path, query, text] of /** @type {const} */ ([
    ["./", {}, "checks passed"],
    ["server", { name: "company-postgres-production" }, "create_pull_request_review_comment_reply"],
    ["server", { name: "odd" }, hostileTool],
    ["calls", {}, "company-postgres-production"],
    ["calls", { id: "7" }, "The whole JSON"],
    ["try", { server: "company-postgres-production", tool: "create_pull_request_review_comment_reply" }, "Schema"],
    ["try", { server: "odd", tool: "params" }, "Schema"],
  ])) {
    await visit(path, query);
    await shows(view, text);
    for (const width of [320, 375, 600, 768, 800, 860, 960, 1060, 1120, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      assert.deepEqual(await page.evaluate(misfits), [], `${page.url()} at ${width} px`);
    }
  }
});

step("an opened call comes into sight in a narrow window", async () => {
  await page.setViewportSize({ width: 375, height: 700 });
  await visit("calls");
  await row(card("Calls"), "create_issue").last().click();
  await shows(card("Call"), "create_issue");
  assert(await card("Call").evaluate((panel) => panel.getBoundingClientRect().top > -1), "the call is out of sight");
  await page.setViewportSize({ width: 1280, height: 800 });
});

step("a table's heading does not cover the focus", async () => {
  await visit("server", { name: "company-postgres-production" });
  await view.getByRole("button", { name: "Hide list_19" }).focus();
  for (let presses = 0; presses < 30; presses++) {
    await page.keyboard.press("Shift+Tab");
    const isSeen = await page.locator(":focus").evaluate((element) => {
      const { left, top } = element.getBoundingClientRect();
      return element.contains(document.elementFromPoint(left + 8, top + 3));
    });
    assert(isSeen, `after ${presses + 1} presses`);
  }
});
