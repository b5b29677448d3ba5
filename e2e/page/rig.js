// One mcpctl ui and one browser, in the scratch home that browser_test.go has made.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { chromium } from "playwright-core";

/** @param {string} name */
export function given(name) {
  const value = process.env[name];
  assert(value, `${name} is not set; run this through go test`);
  return value;
}

/** It only bounds a test that fails. */
const patienceMs = 60_000;

export const home = given("HOME");
export const configFile = join(home, ".config/mcpmux/config.json");
/** @type {Record<string, string>} */
export const env = { ...process.env, PATH: `${given("BIN")}:${given("PATH")}` };

/**
 * Saves JSON by rename, and returns the path.
 * @param {string} path
 * @param {unknown} content
 */
export function save(path, content) {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.new`, JSON.stringify(content), { mode: 0o600 });
  renameSync(`${path}.new`, path);
  return path;
}

/**
 * Runs a line as a user would, and returns what it printed.
 * @param {string} line
 */
export async function shell(line) {
  return (await promisify(execFile)("bash", ["-c", line], { env, cwd: home })).stdout;
}

/**
 * Playwright's own waits slow down to two looks a second, which adds up.
 * @param {string} what
 * @param {() => boolean | Promise<boolean>} holds
 */
export async function until(what, holds) {
  const deadline = Date.now() + patienceMs;
  while (!(await holds())) {
    assert(Date.now() < deadline, `waited ${patienceMs} ms for ${what}`);
    await setTimeout(50);
  }
}

/** @type {Client[]} */
const clients = [];

/**
 * Opens a session of the official SDK, in a project under the home.
 * @param {string} name
 * @param {string} project
 * @param {string[]} args the shim's arguments
 * @param {Record<string, string>} variables that the page does not have
 */
export async function connect(name, project, args = [], variables = {}) {
  const cwd = join(home, project, "src");
  for (const dir of [cwd, join(home, project, ".git")]) mkdirSync(dir, { recursive: true });
  const client = new Client({ name, version: "1" });
  clients.push(client);
  await client.connect(new StdioClientTransport({ command: "mcpmux", args, cwd, env: { ...env, ...variables } }));
  return client;
}

export const ui = spawn("mcpctl", ["ui", "--no-open"], { env, cwd: home, stdio: ["ignore", "pipe", "inherit"] });
const printing = once(ui.stdout, "data");
export const browser = await chromium.launch({
  executablePath: given("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
export const printedAddress = String(await printing).trim();

export const context = await browser.newContext({
  viewport: { width: 1280, height: 800 },
  reducedMotion: "reduce",
  permissions: ["clipboard-read", "clipboard-write"],
});
context.setDefaultTimeout(patienceMs);
export const page = await context.newPage();

export async function close() {
  ui.kill();
  await Promise.all([browser.close(), ...clients.map((client) => client.close())]);
}
