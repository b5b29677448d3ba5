// From no daemon and no config to a gateway with servers.

import assert from "node:assert/strict";
import { populate } from "../gateway.js";
import { page, printedAddress } from "../rig.js";
import { card, follow, gone, open, press, row, shows, step, view } from "../steps.js";

step("the printed address admits the browser, and leaves no secret in its hands", async () => {
  assert.equal((await page.goto(new URL("/", printedAddress).href))?.status(), 401);
  await shows(page.locator("body"), "Open the address that mcpctl ui printed");
  await page.goto(printedAddress);
  assert.doesNotMatch(page.url(), /secret/);
  assert.equal(await page.evaluate(() => document.cookie), "");
});

step("without a daemon the page says so, and starts one", async () => {
  await shows(page.getByRole("alert"), "The daemon is not running");
  await press("Start the daemon");
  await shows(card("Clients"), "No client is connected");
  await gone(page.getByRole("alert"));
});

step("every screen has an empty state", async () => {
  await shows(card("Servers"), "mcpctl import");
  await open("Servers");
  await shows(view, "mcpctl import");
  await open("Calls");
  await shows(view, "No call is on record yet");
  await follow("try a tool");
  await shows(view, "mcpctl import");
  await open("Overview");
});

step("servers appear without a reload", async () => {
  await populate();
  await shows(row(card("Servers"), "wrapped"), /ready|idle/);
});
