import assert from "node:assert/strict";
import { hostileTool, journal, markup, received } from "../gateway.js";
import { page, shell } from "../rig.js";
import { card, follow, open, press, shows, step, toast, view } from "../steps.js";

const form = card("Arguments");
const result = card("Result");

/**
 * @param {string} server
 * @param {string} tool
 */
async function choose(server, tool) {
  await view.getByLabel("Server", { exact: true }).selectOption(server);
  await view.locator(`nav a[href*="server=${server}"]`).first().waitFor();
  await follow(tool, view.getByRole("navigation", { name: "Tools" }));
  await shows(form.getByRole("heading"), tool);
}

/** @param {unknown} args */
async function callWith(args) {
  await press("JSON");
  await form.getByLabel("Arguments as JSON").fill(JSON.stringify(args));
  await press("Call");
}

step("Try calls a real tool from its form, and a reload finds the result", async () => {
  await open("Try");
  await choose("everything", "get-sum");
  await form.getByLabel(/^a /).fill("two");
  await form.getByLabel(/^b /).fill("3");
  await press("Call");
  await shows(toast, /"a" .*number/);
  await form.getByLabel(/^a /).fill("2");
  await page.keyboard.press("Control+Enter");
  await shows(result, "The sum of 2 and 3 is 5");
  await page.reload();
  await shows(result, "The sum of 2 and 3 is 5");
  assert.equal(await form.getByLabel(/^b /).inputValue(), "3");
});

step("Try shows progress, and cancels", async () => {
  await choose("everything", "trigger-long-running-operation");
  await callWith({ duration: 100, steps: 1000 });
  await shows(result, /\d+ of 1000/);
  await press("Cancel");
  await shows(result, "You cancelled the call");

  await choose("odd", "hold");
  await callWith({ gate: "shut" });
  await received(({ params }) => params?.name === "hold");
  await press("Cancel");
  await received(({ method }) => method === "notifications/cancelled");
  await shows(result, "You cancelled the call");
});

step("Try sends each kind of field with its type, and keeps them across the tabs", async () => {
  await choose("odd", "params");
  await form.getByLabel(/^text/).fill("007\nlines");
  await form.getByLabel(/^id/).fill("9007199254740993");
  await form.getByLabel(/^dry/).selectOption("false");
  await form.getByLabel(/^tags/).selectOption([{ label: "a" }, { label: "c" }]);
  await form.getByLabel(/^where/).fill('{"x": null}');
  await press("JSON");
  assert.match(await form.getByLabel("Arguments as JSON").inputValue(), /"id": 9007199254740993/);
  await press("Form");
  await form.getByLabel(/^text/).fill("007\ntyped");
  await press("Call");
  await shows(result, String.raw`{"text":"007\ntyped","id":9007199254740993,"dry":false,"tags":["a","c"],"where":{"x":null}}`);
});

step("Try names the fault in raw JSON, and keeps the text", async () => {
  await press("JSON");
  await form.getByLabel("Arguments as JSON").fill('{"text": ');
  await press("Call");
  await shows(toast, "JSON");
  assert.equal(await form.getByLabel("Arguments as JSON").inputValue(), '{"text": ');
  await page.keyboard.press("Escape");
});

step("Try answers a real server's question", async () => {
  // A shared server's question is refused while it might be about the call that was cancelled.
  await shell("mcpctl restart everything");
  await choose("everything", "trigger-elicitation-request");
  await press("Call");
  await result.getByLabel(/^name/).fill("me");
  await result.getByLabel(/^titledSingleSelectEnum/).selectOption({ label: "Green Lantern" });
  await press("Accept");
  await shows(result, '"name": "me"', '"integer": 42', '"titledSingleSelectEnum": "hero-2"');
});

step("Try shows a hostile question as text, and declines it", async () => {
  await choose("wrapped", "ask");
  await callWith({ params: { mode: "url", elicitationId: "1", message: markup, url: "javascript:alert(6)" } });
  await shows(result, "wrapped asks", markup);
  await shows(result, "not linked: javascript:alert(6)");
  assert.equal(await result.locator("a, b, img").count(), 0);
  await press("Decline");
  await shows(result, '{"action":"decline"}');
});

step("Try calls a tool with a hostile name and schema, configured or wrapped", async () => {
  for (const server of ["odd", "wrapped"]) {
    await choose(server, hostileTool);
    await form.getByLabel(markup).selectOption({ label: markup });
    await press("Call");
    await shows(result, /^Resultok.*"tool":"\\u003cimg/);
  }
  assert.deepEqual(journal().find(({ params }) => params?.name === hostileTool)?.params?.arguments, { [markup]: markup });
});
