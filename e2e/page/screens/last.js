// What holds on every screen, and the ends of the daemon and of mcpctl ui.

import assert from "node:assert/strict";
import { once } from "node:events";
import { call, hostileTool } from "../gateway.js";
import { page, shell, ui } from "../rig.js";
import { card, gone, open, press, row, shows, step, view, visit } from "../steps.js";

step("a link to something that is gone says so", async () => {
  await visit("server", { name: "nobody" });
  await shows(view, 'no server is named "nobody"');
  await visit("calls", { id: "9999" });
  await shows(card("Call"), "no such call");
  await visit("try", { server: "odd", tool: "nothing", run: "old" });
  await shows(view, 'lists no tool "nothing"', "no longer keeps this call");
});

step("every screen fits a narrow window", async () => {
  await page.setViewportSize({ width: 360, height: 700 });
  for (const [path, query, text] of /** @type {const} */ ([
    ["./", {}, "checks passed"],
    ["server", { name: "odd" }, hostileTool],
    ["calls", { id: "7" }, "The whole JSON"],
    ["try", { server: "odd", tool: hostileTool }, "Schema"],
  ])) {
    await visit(path, query);
    await shows(view, text);
    const tooWide = await page.evaluate(() =>
      [document.documentElement, ...document.querySelectorAll(".card")]
        .filter((e) => e.scrollWidth > e.clientWidth)
        .map((e) => e.ariaLabel),
    );
    assert.deepEqual(tooWide, [], path);
  }
  await visit("calls");
  await row(card("Calls"), "echo").click();
  await shows(card("Call"), "echo");
  assert(await card("Call").evaluate((panel) => panel.getBoundingClientRect().top > -1), "the call is out of sight");
  await page.setViewportSize({ width: 1280, height: 800 });
});

step("the theme follows the system", async () => {
  const red = async () => Number((await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).match(/\d+/));
  assert((await red()) > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  assert((await red()) < 50);
});

step("the page outlives the daemon, with what was typed", async () => {
  await visit("try", { server: "odd", tool: "params" });
  await view.getByLabel(/^text/).fill("typed before");
  await shell("mcpctl stop");
  await shows(page.getByRole("alert"), "The daemon is not running");
  await shell("mcpctl start odd");
  await gone(page.getByRole("alert"));
  await press("Call");
  await shows(card("Result"), '{"text":"typed before"}');

  await open("Calls");
  await shows(card("Calls"), "get-tiny-image");
  await shell("mcpctl restart");
  await call("editor", "odd__hold");
  await shows(card("Calls").locator("tbody tr").first(), /hold.*editor/);
});

step("the page says when mcpctl ui has ended", async () => {
  ui.kill("SIGINT");
  await once(ui, "exit");
  await shows(page.getByRole("alert"), "mcpctl ui has stopped");
});
