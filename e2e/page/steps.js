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
export const press = (name, within = page.locator("body")) =>
  within.getByRole("button", { name, exact: true }).and(page.locator(":not([aria-busy])")).click();

/**
 * @param {string} name
 * @param {Locator} within
 */
export const follow = (name, within = view) => within.getByRole("link", { name, exact: true }).click();

/** @param {string} screen */
export async function open(screen) {
  await follow(screen, page.getByRole("navigation", { name: "Screens" }));
  await shows(page.locator("#header [aria-current]"), screen);
}

/**
 * Goes to an address of the page, as a copied link does.
 * @param {string} path
 * @param {Record<string, string>} query
 */
export async function visit(path, query = {}) {
  await page.goto(new URL(`${path}?${new URLSearchParams(query)}`, page.url()).href);
}
