// Times the screens with 100 servers, 5,000 tools and a million calls. BenchmarkScreens runs it.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { close, configFile, env, given, home, page, printedAddress, save, shell } from "./rig.js";

const calls = Number(process.argv[2]);
const callsInFlight = 64;
const rounds = 5;

/**
 * @param {string} name
 * @param {number} tools
 */
function server(name, tools) {
  const inputSchema = { type: "object", properties: { text: { type: "string", description: "The text to send back" } } };
  const names = Array.from({ length: tools }, (_, n) => (n ? `tool${n}` : "echo"));
  const lists = save(join(home, `${name}.json`), {
    tools: names.map((name) => ({ name, description: "What the tool does. ".repeat(15), inputSchema })),
  });
  return [name, { command: given("FAKE"), args: ["-lists", lists] }];
}

/** The session stays open afterwards. */
async function makeCalls() {
  const shim = spawn("mcpmux", { env, cwd: home, stdio: ["pipe", "pipe", "inherit"] });
  /** @param {object} message */
  const line = (message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
  const lines = createInterface(shim.stdout)[Symbol.asyncIterator]();
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "timing", version: "1" } };
  shim.stdin.write(line({ id: 0, method: "initialize", params }) + line({ method: "notifications/initialized" }));
  await lines.next();
  for (let sent = 0; sent < calls; ) {
    const batch = Array.from({ length: callsInFlight }, () => {
      const name = ++sent % 2 ? "large__echo" : `small${Math.floor(sent / 1000) % 99}__echo`;
      return line({ id: sent, method: "tools/call", params: { name, arguments: { text: "hi" } } });
    });
    shim.stdin.write(batch.join(""));
    for (let answered = 0; answered < batch.length; ) {
      if (String((await lines.next()).value).includes('"id"')) answered++;
    }
  }
  return shim;
}

/**
 * Prints the median time from opening an address until it shows a text, and nothing on it is loading.
 * @param {string} name
 * @param {(round: number) => string} address differs for each round where the page would have the answer at hand
 * @param {string} text
 */
async function time(name, address, text) {
  /** @type {number[]} */
  const times = [];
  for (let round = 0; round < rounds; round++) {
    await page.goto(new URL(address(round), page.url()).href);
    const shown = await page.waitForFunction(
      (text) => !document.querySelector(".loading") && document.body.textContent.includes(text) && performance.now(),
      text,
    );
    times.push(Math.round(Number(await shown.jsonValue())));
  }
  console.log(`${name}: first ${times[0]} ms, median ${times.sort((a, b) => a - b)[rounds >> 1]} ms`);
}

const servers = [server("large", 4010), ...Array.from({ length: 99 }, (_, n) => server(`small${n}`, 10))];
save(configFile, { servers: Object.fromEntries(servers) });
await shell("mcpctl start");
const shim = await makeCalls();
try {
  await page.goto(printedAddress);
  await time("Overview", () => "./", "checks passed");
  await time("Server, 10 tools", (n) => `server?name=small${n}`, "tool9");
  await time("Server, 4,010 tools", () => "server?name=large", "of 4,010");
  await time("Try, 4,010 tools", (n) => `try?server=large&tool=tool400${n}`, "Schema");
  await time("Calls", () => "calls", "Older calls");
  await time("Calls, a filter that matches none", (n) => `calls?client=nobody${n}`, "No call matches");
  await time("Calls, a text that matches none", (n) => `calls?q=absent${n}`, "No call matches");
  await time("Calls, one of the oldest", (n) => `calls?id=${n + 1}`, "Sizes");
} finally {
  shim.kill();
  await close();
}
