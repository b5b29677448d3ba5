import assert from "node:assert/strict";
import { hostileTool, journal, markup, received } from "../gateway.js";
import { page } from "../rig.js";
import { callWith, card, choose, focused, gone, open, press, shows, step, toast } from "../steps.js";

const form = card("Arguments");
const result = card("Result");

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
  await focused(form.getByLabel(/^a /));
  await page.reload();
  await shows(result, "The sum of 2 and 3 is 5");
  assert.equal(await form.getByLabel(/^b /).inputValue(), "3");
});

step("the form keeps its values over a reload and a visit to Calls", async () => {
  await form.getByLabel(/^a /).fill("41");
  await page.reload();
  assert.equal(await form.getByLabel(/^a /).inputValue(), "41");
  for (const back of [() => page.goBack(), () => open("Try")]) {
    await open("Calls");
    await back();
    assert.equal(await form.getByLabel(/^a /).inputValue(), "41");
  }
});

step("Try shows progress, also across the tabs, and cancels", async () => {
  await choose("everything", "trigger-long-running-operation");
  await callWith({ duration: 100, steps: 1000 });
  await shows(result, /\d+ of 1000/);
  await press("Form");
  assert.equal(await form.getByLabel(/^steps/).inputValue(), "1000");
  await shows(result, /\d+ of 1000/);
  await press("Cancel");
  await shows(result, "You cancelled the call");

  await choose("odd", "hold");
  await callWith({ gate: "shut" });
  await page.keyboard.press("Enter");
  await received(({ params }) => params?.name === "hold");
  await press("Call");
  await shows(toast, "hold of odd still runs");
  await press("Cancel");
  await received(({ method }) => method === "notifications/cancelled");
  await shows(result, "You cancelled the call");
  assert.equal(journal().filter(({ params }) => params?.name === "hold").length, 1);
});

step("Try sends each kind of field with its type, and keeps them across the tabs", async () => {
  await choose("odd", "params");
  await form.getByLabel(/^text/).fill("007\nlines");
  await form.getByLabel(/^id/).fill("9007199254740993");
  await form.getByLabel(/^dry/).selectOption("false");
  await form.getByLabel(/^tags/).selectOption([{ label: "a" }, { label: "c" }]);
  await form.getByLabel(/^where/).fill('{"x": null}');
  await form.getByRole("group", { name: "owner" }).getByLabel(/^name/).first().fill("me");
  await press("JSON");
  assert.match(await form.getByLabel("Arguments as JSON").inputValue(), /"id": 9007199254740993/);
  await press("Form");
  await form.getByLabel(/^text/).fill("007\ntyped");
  await press("Call");
  await shows(
    result,
    String.raw`{"text":"007\ntyped","id":9007199254740993,"dry":false,"tags":["a","c"],"where":{"x":null},"owner":{"name":"me"}}`,
  );
});

step("Try names the fault in raw JSON, and keeps the text", async () => {
  await press("JSON");
  await form.getByLabel("Arguments as JSON").fill('{"text": ');
  await press("Call");
  await shows(toast, "JSON");
  assert.equal(await form.getByLabel("Arguments as JSON").inputValue(), '{"text": ');
  await form.getByLabel("Arguments as JSON").fill('{"owner": {"age": 3}}');
  await press("Form");
  await shows(toast, "they stay as JSON");
  await page.keyboard.press("Escape");
});

step("Try answers the question of a shared server on which it has just cancelled a call", async () => {
  await choose("everything", "trigger-elicitation-request");
  await press("Call");
  await focused(result.getByLabel(/^name/));
  await page.keyboard.type("me");
  await result.getByLabel(/^titledSingleSelectEnum/).selectOption({ label: "Green Lantern" });
  await press("Accept");
  await shows(result, '"name": "me"', '"integer": 42', '"titledSingleSelectEnum": "hero-2"');
});

step("a question's fields are its own, and their limits are shown and checked", async () => {
  const properties = {
    params: { type: "integer", maximum: 120 },
    mail: { type: "string", format: "email" },
    day: { type: "string", format: "date" },
    size: { type: "string", enum: ["s", "l"], enumNames: ["Small", "Large"] },
  };
  await choose("odd", "ask");
  await form.getByLabel(/^params/).fill(JSON.stringify({ message: "Who?", requestedSchema: { type: "object", properties } }));
  await press("Call");
  await shows(result, "integer, maximum 120", "string, format email");
  await result.getByLabel(/^size/).selectOption({ label: "Large" });
  await result.getByText("params", { exact: true }).click();
  await focused(result.getByLabel(/^params/));
  for (const [name, wrong, complaint, right] of /** @type {const} */ ([
    ["params", "99.5", "whole number", "99"],
    ["params", "999", "at most 120", "120"],
    ["mail", "me", "as email", "me@example.com"],
    ["day", "2030-02-30", "as date", "2030-02-28"],
  ])) {
    const field = result.getByLabel(new RegExp(`^${name}`));
    await field.fill(wrong);
    await press("Accept");
    assert.match(
      await field.evaluate((input) => (input instanceof HTMLElement && "validationMessage" in input ? `${input.validationMessage}` : "")),
      new RegExp(complaint),
    );
    await field.fill(right);
  }
  await page.keyboard.press("Control+Enter");
  await shows(result, '"content":{"params":120,"mail":"me@example.com","day":"2030-02-28","size":"l"}');
});

step("Try shows an error's code and data", async () => {
  await choose("odd", "raw");
  await callWith({ error: { code: -32042001, message: "no such row", data: { table: "users" } } });
  await shows(result.locator(".body"), "no such row", "Error code -32042001", '"table": "users"');
  await gone(result.getByRole("button", { name: "Cancel" }));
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
