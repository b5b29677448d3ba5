import assert from "node:assert/strict";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { call, hostileResult, hostileTool, journal, markup, secret } from "../gateway.js";
import { home, page, shell } from "../rig.js";
import { card, confirmations, drawn, focused, follow, gone, open, press, row, shows, step, toast, view } from "../steps.js";

const list = card("Calls");
const panel = card("Call");

/**
 * Waits until the list has only these tools, newest first.
 * @param {string[]} tools
 */
async function lists(...tools) {
  await page.waitForFunction(
    (wanted) => [...document.querySelectorAll("td [data-row]")].map((a) => a.firstChild?.textContent).join() === wanted,
    tools.join(),
  );
}

step("Calls lists calls as they end, under a timeline", async () => {
  await open("Calls");
  await lists("raw", "stderr", "echo");
  await call("wrapper", hostileTool);
  await call("editor", "everything__get-env");
  await call("editor", "everything__get-tiny-image");
  await call("hostile", "odd__raw", { result: hostileResult });
  await lists("raw", "get-tiny-image", "get-env", hostileTool, "raw", "stderr", "echo");
  await shows(list, "ok6", "error1");
  await drawn(list.getByRole("img"));
});

step("Calls filters by server, client, project, outcome and text", async () => {
  for (const [filter, value, ...tools] of /** @type {const} */ ([
    ["server", "everything", "get-tiny-image", "get-env", "echo"],
    ["client", "terminal", hostileTool],
    ["project", join(home, "<b>it's"), "raw"],
    ["outcome", "error", "raw"],
  ])) {
    await view.getByLabel(filter, { exact: true }).selectOption(value);
    await lists(...tools);
    await page.goBack();
    await shows(list, "ok6");
    assert.equal(await view.getByLabel(filter, { exact: true }).inputValue(), "");
  }
  await view.getByRole("searchbox").fill("nothing has this");
  await shows(list, "No call matches");
  await view.getByRole("searchbox").fill("~/blog");
  await lists(hostileTool);
  await view.getByRole("searchbox").fill("everything__get-env");
  await lists("get-env");
  await view.getByRole("searchbox").fill("GET-");
  await lists("get-tiny-image", "get-env");
});

step("a call shows its timing and its image, also after a reload", async () => {
  await row(list, "get-tiny-image").click();
  await shows(panel, /queued [\d.]+m?s, ran [\d.]+m?s/);
  await page.reload();
  await lists("get-tiny-image", "get-env");
  assert.equal(await view.getByRole("searchbox").inputValue(), "GET-");
  assert.equal(await drawn(panel.getByRole("img")), 20);
});

step("a call shows no secret", async () => {
  await row(list, "get-env").click();
  await shows(panel, '"TOKEN": "***"');
  const whole = await panel.getByRole("link", { name: "The whole JSON" }).getAttribute("href");
  const text = await (await page.request.get(new URL(whole ?? "", page.url()).href)).text();
  assert(text.includes("TOKEN") && !text.includes(secret));
  await open("Calls");
  await row(list, /error$/).click();
  await shows(panel.locator(".note.bad"), `${markup} ***`);
  await shows(panel, "its arguments held a secret");
  assert(!(await page.content()).includes(secret));
});

step("a call that was not recorded says how to record it", async () => {
  await row(list, "wrapped").click();
  await shows(panel, hostileTool, "were not kept");
  await focused(panel);
  await page.keyboard.press("Escape");
  await gone(panel);
  await focused(row(list, "wrapped"));
});

step("a hostile result is text, and its SVG and HTML are not rendered", async () => {
  await row(list, "raw").first().click();
  await shows(panel.locator(".result"), markup, String.raw`\u202eend`, "<iframe src=x>", "javascript:alert(5)");
  await shows(panel.locator(".note"), "Not shown: image image/svg+xml", "Not shown: image image/png");
  assert.equal(await panel.getByRole("img").count(), 0);
  const call = new URL(page.url()).searchParams.get("id");
  for (const block of [1, 2]) {
    assert.equal((await page.request.get(new URL(`image?call=${call}&block=${block}`, page.url()).href)).status(), 404);
  }
});

step("a call is copied as a line that repeats it, and is run again", async () => {
  const sent = () => journal().filter(({ params }) => isDeepStrictEqual(params?.arguments, { result: hostileResult })).length;
  await press("Copy as mcpctl call");
  await shows(toast, "Copied");
  await shell(await page.evaluate(() => navigator.clipboard.readText()));
  assert.equal(sent(), 2);
  await press("Run again");
  await shows(card("Result"), markup);
  assert.equal(sent(), 3);
  assert.deepEqual(confirmations, ["Run raw of odd again, with the same arguments?"]);
});

step("a paused list stays as it is", async () => {
  await open("Calls");
  await shows(list, "ok8");
  await follow("Pause");
  await call("editor", "everything__get-sum", { a: 1, b: 2 });
  await page.reload();
  await shows(list, "ok8");
  await view.getByLabel("server", { exact: true }).selectOption("everything");
  await lists("get-tiny-image", "get-env", "echo");
  await view.getByLabel("server", { exact: true }).selectOption("");
  await shows(list, "ok8");
  await follow("Go live");
  await shows(list, "ok9", "get-sum");
});
