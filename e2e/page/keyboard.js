// Try on a gateway that no client uses, so that the page lists the tools by itself.

import { page, printedAddress, shell, until } from "./rig.js";
import { card, press, shows, step, view, visit } from "./steps.js";

step("a tool that only clients with elicitation get is found and called by keyboard", async () => {
  await shell(`mcpctl add solo --mode per-session -- "${process.execPath}" "$EVERYTHING"`);
  await page.goto(printedAddress);
  await visit("try", { server: "solo", q: "trigger-elicitation-request" });
  await until("the tool", () => view.getByRole("link", { name: "trigger-elicitation-request", exact: true }).isVisible());
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await shows(card("Arguments").getByRole("heading"), "trigger-elicitation-request of solo");
  await page.keyboard.press("Control+Enter");
  await press("Decline");
  await shows(card("Result"), "declined");
});
