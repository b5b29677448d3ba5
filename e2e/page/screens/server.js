import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, entry, hostileTool, markup, secret } from "../gateway.js";
import { given, home, page, save, shell } from "../rig.js";
import { card, focused, gone, press, row, shows, step, toast, view } from "../steps.js";

const tools = card("Tools");

/** @param {string} name */
async function choose(name) {
  await view.getByRole("navigation", { name: "Servers" }).getByRole("link", { name }).click();
  await shows(page.getByRole("heading", { level: 1 }), name);
}

step("Server shows why a server has failed", async () => {
  await choose("broken");
  await shows(view.locator(".note"), "absent");
});

step("Server shows the mode's reason, the version, the processes, the log and the tools", async () => {
  await choose("everything");
  await shows(card("About"), /shared: \w/, /Version\d+\.\d+/);
  await shows(row(card("Copies"), "editor in ~/shop"), /\d+ready/);
  await shows(card("Log"), "Starting default (STDIO) server");
  await shows(row(tools, /^echo/), /Echoes.*~\d+1–[\d.]+m?s/);
});

step("Server records calls", async () => {
  await press("Record calls");
  await shows(card("About"), "Arguments and results are kept");
  assert.equal(entry("everything").recordCalls, true);
});

step("Server follows the log and the errors, as text and without secrets", async () => {
  await choose("odd");
  await call("editor", "odd__stderr", { text: `${markup} \u001b[31m ${secret}` });
  await call("editor", "odd__raw", { result: { isError: true, content: [{ type: "text", text: `${markup} ${secret}` }] } });
  await shows(card("Log"), markup, "***");
  await shows(row(tools, /^raw/), /~\d+11[\d.]+m?s/);
  await shows(tools, hostileTool, String.raw`back\u202ewards`);
  assert(!(await page.content()).includes(secret));
});

step("Server hides just the tool that is meant, and shows it again", async () => {
  const offered = async () => (await shell("mcpctl tools odd --json")).match(/"inputSchema"/g)?.length ?? 0;
  await tools.getByRole("button", { name: `Hide ${hostileTool}` }).dblclick({ delay: 120 });
  await shows(toast, `Hid ${hostileTool}.`);
  await gone(page.locator("[aria-busy]"));
  await shows(tools.locator(".hidden-tool"), hostileTool);
  assert.equal(await tools.locator(".hidden-tool").count(), 1);
  assert.equal(entry("odd").excludeTools?.length, 1);
  const fewer = await offered();
  await press(`Show ${hostileTool}`);
  await gone(tools.locator(".hidden-tool"));
  assert.equal(await offered(), fewer + 1);
  await shows(toast, "Showed ");
  assert.equal(entry("odd").excludeTools, undefined);
});

step("Server changes the mode, of a wrapped server too", async () => {
  await choose("wrapped");
  await view.getByLabel("Mode").selectOption("shared");
  await press("Change mode");
  await shows(card("About"), "shared: ");
  await focused(view.getByRole("button", { name: "Change mode" }));
  assert.deepEqual(entry("wrapped"), { mode: "shared" });
  await view.getByLabel("Mode").selectOption("");
  await press("Change mode");
  await shows(card("About"), "per-session: ");
  assert.equal(entry("wrapped"), undefined);
  await press("Hide echo");
  await press("Show echo");
  await shows(toast, "Showed echo");
  assert.equal(entry("wrapped"), undefined);
});

step("Server edits a project's server in the project's file, and keeps it approved", async () => {
  const file = save(join(home, "shop/.mcp-mux.json"), { servers: { local: { command: given("FAKE"), args: ["-tools", "one,two"] } } });
  await shell("cd shop && mcpctl trust --yes");
  await choose("local");
  await press("Hide one");
  await shows(tools.locator(".hidden-tool"), "one");
  assert.deepEqual(JSON.parse(readFileSync(file, "utf8")).servers.local.excludeTools, ["one"]);
  assert.match(await shell("cd shop && mcpctl tools local"), /local__two/);
});
