// What the tests of the screens share. They are steps of one visit, so each builds on those before it.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { close, page, printedAddress, until } from "./rig.js";

/** @typedef {import("playwright-core").Locator} Locator */

/** @type {string[]} */
const faults = [];
/** @type {string[]} */
export const confirmations = [];

page.on("pageerror", (error) => faults.push(String(error)));
page.on("console", (message) => {
  if (message.text().includes("Content Security Policy")) faults.push(message.text());
});
page.on("request", (request) => {
  if (new URL(request.url()).origin !== new URL(printedAddress).origin) faults.push(`a request for ${request.url()}`);
});
page.on("dialog", (dialog) => {
  (dialog.type() === "confirm" ? confirmations : faults).push(dialog.message());
  dialog.accept();
});

/** The page has none of these itself, so each would be a server's text that became markup. */
const injected = "b, iframe, body script, body style, svg:not(.swatch), [onerror], [onload], [href^='javascript']";

let failed = false;

/**
 * @param {string} name
 * @param {() => Promise<void>} run
 */
export function step(name, run) {
  test(name, async (t) => {
    if (failed) return t.skip("an earlier step has failed");
    try {
      await run();
      assert.deepEqual(faults, []);
      assert.equal(await page.locator(injected).count(), 0, "text has become markup");
    } catch (error) {
      failed = true;
      t.diagnostic(`${page.url()}\n${await page.locator("body").innerText()}`.replaceAll(/\s*\n\s*/g, " | "));
      throw error;
    }
  });
}

after(close);

/**
 * Waits until all of the texts are shown.
 * @param {Locator} within
 * @param {(string | RegExp)[]} texts
 */
export async function shows(within, ...texts) {
  for (const hasText of texts) await until(`${hasText} in ${within}`, () => within.filter({ hasText }).first().isVisible());
}

/** @param {Locator} locator */
export const gone = (locator) => until(`${locator} to go`, () => locator.first().isHidden());

/**
 * Waits until an image has been decoded, and returns its width.
 * @param {Locator} image
 */
export async function drawn(image) {
  const element = await image.elementHandle();
  return (await page.waitForFunction((e) => e instanceof HTMLImageElement && e.naturalWidth, element)).jsonValue();
}

export const view = page.locator("main");
export const toast = page.locator("#toast");

/** @param {string} name */
export const card = (name) => view.locator(`.card[aria-label="${name}"]`);

/**
 * @param {Locator} within
 * @param {string | RegExp} hasText
 */
export const row = (within, hasText) => within.locator("tbody tr").filter({ hasText });

/**
 * @param {string} name
 * @param {Locator} within
 */
export async function press(name, within = page.locator("body")) {
  const button = within.getByRole("button", { name, exact: true }).and(page.locator(":not([aria-busy])"));
  await until(`the button ${name}`, () => button.isVisible());
  await button.click();
}

/**
 * @param {string} name
 * @param {Locator} within
 */
export const follow = (name, within = view) => within.getByRole("link", { name, exact: true }).click();

/** @param {Locator} locator */
export const focused = (locator) =>
  until(`the focus on ${locator}`, () => locator.evaluate((element) => element.contains(document.activeElement)));

/** @param {string} screen */
export async function open(screen) {
  await follow(screen, page.getByRole("navigation", { name: "Screens" }));
  await shows(page.locator("#header [aria-current]"), screen);
}

/**
 * Opens a tool on the Try screen.
 * @param {string} server
 * @param {string} tool
 */
export async function choose(server, tool) {
  await view.getByLabel("Server", { exact: true }).selectOption(server);
  await view
    .locator(`nav a[href*="${new URLSearchParams({ server })}&"]`)
    .first()
    .waitFor();
  await follow(tool, view.getByRole("navigation", { name: "Tools" }));
  await shows(card("Arguments").getByRole("heading"), `${tool} of ${server}`);
}

/** @param {unknown} args */
export async function callWith(args) {
  await press("JSON");
  await card("Arguments").getByLabel("Arguments as JSON").fill(JSON.stringify(args));
  await press("Call");
}

/**
 * Goes to an address of the page, as a copied link does.
 * @param {string} path
 * @param {Record<string, string>} query
 */
export async function visit(path, query = {}) {
  await page.goto(new URL(`${path}?${new URLSearchParams(query)}`, page.url()).href);
}
