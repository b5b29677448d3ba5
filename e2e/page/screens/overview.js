import assert from "node:assert/strict";
import { call, markup } from "../gateway.js";
import { page, shell } from "../rig.js";
import { card, drawn, focused, gone, press, row, shows, step, toast } from "../steps.js";

const servers = card("Servers");

/** @returns {Promise<{name: string, state: string, pid: number} | undefined>} */
async function odd() {
  /** @type {{servers: {name: string, state: string, pid: number}[]}} */
  const status = JSON.parse(await shell("mcpctl status --json"));
  return status.servers.find(({ name }) => name === "odd");
}

step("Overview shows memory, servers, sessions and doctor's findings", async () => {
  await call("editor", "everything__echo", { message: "hello" });
  await shows(row(servers, "everything"), /ready.*shared.*\d MB/);
  await shows(card("Memory"), /Memory now[\d.]+ MB/, /Without mcpmux/, /everything[\d.]+ MB/);
  await drawn(card("Memory").getByRole("img"));
  await shows(row(card("Clients"), "editor"), new RegExp(`~/shop/src${process.pid}`));
  await shows(row(card("Clients"), markup), "~/<b>it's");
  await shows(card("Doctor").getByRole("listitem"), /fault.*broken/);
});

step("Overview stops, starts and restarts a server", async () => {
  await press("Stop odd");
  await shows(row(servers, "odd"), "stopped");
  await focused(servers.getByRole("button", { name: "Start odd" }));
  assert.equal((await odd())?.state, "stopped");
  await press("Start odd");
  await shows(row(servers, "odd"), "ready");
  const before = await odd();
  await press("Restart odd");
  await gone(page.locator("[aria-busy]"));
  const after = await odd();
  assert.equal(after?.state, "ready");
  assert.notEqual(after?.pid, before?.pid);
});

step("an action that fails says why", async () => {
  await servers.getByRole("button", { name: /start broken/i }).click();
  await shows(toast.and(page.locator(".bad")), "absent");
  await page.keyboard.press("Escape");
  await gone(toast);
});

step("the keyboard filters the servers and opens one", async () => {
  await page.keyboard.press("/");
  await page.keyboard.type("every");
  await gone(row(servers, "odd"));
  await page.keyboard.press("Escape");
  assert.equal(await servers.getByRole("searchbox").inputValue(), "every");
  for (const key of ["j", "Enter"]) await page.keyboard.press(key);
  await shows(page.getByRole("heading", { level: 1 }), "everything");
  await page.goBack();
  await shows(servers, "everything");
  assert.equal(await servers.getByRole("searchbox").inputValue(), "every");
  await page.keyboard.press("2");
  await shows(card("About"), "Mode");
});
