// A page has its own sessions, and its calls are never lost.

import { journal, received } from "../gateway.js";
import { context, page } from "../rig.js";
import { callWith, card, choose, focused, follow, gone, open, press, shows, step } from "../steps.js";

const result = card("Result");
export const running = page.getByRole("list", { name: "Running calls" });
const question = { params: { message: "Go on?", requestedSchema: { type: "object", properties: {} } } };
export const cancellations = () => journal().filter(({ method }) => method === "notifications/cancelled").length;

step("a server keeps its state from call to call and over a reload, and a double click is one call", async () => {
  await choose("wrapped", "echo");
  await callWith({ text: "turn", tally: true });
  await shows(result, "turn #1");
  await gone(page.locator("[aria-busy]"));
  await card("Arguments").getByRole("button", { name: "Call", exact: true }).dblclick({ delay: 125 });
  await shows(result, "turn #2");
  await gone(page.locator("[aria-busy]"));
  await page.reload();
  await press("Call");
  await shows(result, "turn #3");
});

step("every screen leads back to a question, or cancels its call", async () => {
  await choose("odd", "ask");
  await callWith(question);
  await shows(result, "Go on?");
  await choose("odd", "raw");
  await shows(running, "ask of odd asks a question");
  await follow("Answer", running);
  await focused(result.getByRole("form", { name: "Question" }));
  await press("Accept");
  await shows(result, '"action":"accept"');

  await callWith(question);
  await shows(result, "odd asks");
  await open("Overview");
  await press("Cancel", running);
  await gone(running.getByRole("listitem"));
  await open("Try");
  await shows(result, "You cancelled the call");
});

/** Its end takes ten seconds, so a later step looks for it. */
export const orphan = { cancellations: 0 };

step("a call of another page is listed", async () => {
  const other = await context.newPage();
  await other.goto(new URL("try?server=odd&tool=hold&as=json", page.url()).href);
  await other.getByLabel("Arguments as JSON").fill('{"gate": "never"}');
  await other.getByRole("button", { name: "Call", exact: true }).click();
  await shows(running, "hold of odd is running");
  await received((message) => JSON.stringify(message).includes('"never"'));
  orphan.cancellations = cancellations();
  await other.close();
});
