// What holds on every screen, and the ends of the daemon and of mcpctl ui.

import assert from "node:assert/strict";
import { once } from "node:events";
import { call, received } from "../gateway.js";
import { context, page, shell, ui } from "../rig.js";
import { callWith, card, gone, open, press, shows, step, view, visit } from "../steps.js";
import { cancellations, orphan, running } from "./sessions.js";

step("a call has ended since its page has gone", async () => {
  await received(() => cancellations() > orphan.cancellations);
  await gone(running.getByRole("listitem"));
});

step("a link to something that is gone says so", async () => {
  await visit("server", { name: "nobody" });
  await shows(view, 'no server is named "nobody"');
  await visit("calls", { id: "9999" });
  await shows(card("Call"), "no such call");
  await visit("try", { server: "odd", tool: "nothing", run: "old" });
  await shows(view, 'lists no tool "nothing"', "no longer keeps this call");
});

step("the theme follows the system", async () => {
  const red = async () => Number((await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).match(/\d+/));
  assert((await red()) > 200);
  await page.emulateMedia({ colorScheme: "dark" });
  assert((await red()) < 50);
});

const daemonPID = async () => Number(JSON.parse(await shell("mcpctl status --json")).daemon.pid);

step("a frozen daemon does not look live, and the end of one is the error of a running call", async () => {
  await visit("try", { server: "odd", tool: "hold" });
  await callWith({ gate: "last" });
  await received((message) => JSON.stringify(message).includes('"last"'));
  const pid = await daemonPID();
  process.kill(pid, "SIGSTOP");
  await shows(page.getByRole("alert"), "mcpmuxd does not answer").finally(() => process.kill(pid, "SIGKILL"));
  await shows(card("Result"), /^Resulterror.*lost the connection/);
  await shell("mcpctl start odd");
});

step("the page outlives the daemon, with what was typed", async () => {
  await visit("try", { server: "odd", tool: "params" });
  await view.getByLabel(/^text/).fill("typed before");
  await shell("mcpctl stop");
  await shows(page.getByRole("alert"), "The daemon is not running");
  await view.getByRole("searchbox").fill("par");
  await gone(view.getByRole("link", { name: "hold" }));
  await shows(view.getByRole("navigation"), "params");
  await shell("mcpctl start odd");
  await gone(page.getByRole("alert"));
  await press("Call");
  await shows(card("Result"), '{"text":"typed before",');

  await open("Calls");
  await shows(card("Calls"), "create_issue");
  await shell("mcpctl restart");
  await call("editor", "odd__hold");
  await shows(card("Calls").locator("tbody tr").first(), /hold.*editor/);
});

step("a lost cookie is not taken for the end of mcpctl ui", async () => {
  const cookies = await context.cookies();
  await context.clearCookies();
  await shows(page.getByRole("alert"), "Open the address that mcpctl ui printed");
  await context.addCookies(cookies);
});

step("the page says when mcpctl ui has ended", async () => {
  ui.kill("SIGINT");
  await once(ui, "exit");
  await shows(page.getByRole("alert"), "mcpctl ui has stopped");
});
