// Asks the TypeScript SDK's clients what they make of list items.
//
//   clients.mjs LISTS SHIM
//
// It prints, for each client, the items of the file LISTS that it rejects when a server lists one
// of them alone, and then how many items each of the shim's lists has, or why it rejects that list.
import { readFileSync } from "node:fs";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";

const [file, shim] = process.argv.slice(2);
const lists = JSON.parse(readFileSync(file, "utf8"));
const info = { name: "sdk", version: "1.0.0" };
const clients = {
  "1.x": { make: () => new Client1(info), Stdio: Stdio1 },
  "2.x legacy": { make: () => new Client2(info), Stdio: Stdio2 },
  "2.x modern": { make: () => new Client2(info, { versionNegotiation: { mode: "auto" } }), Stdio: Stdio2 },
};
const methods = { tools: "listTools", prompts: "listPrompts", resources: "listResources", resourceTemplates: "listResourceTemplates" };
console.warn = console.error = () => {};

let listed;
async function inMemory(make) {
  const capabilities = { tools: {}, prompts: {}, resources: {} };
  let modern = {};
  const transport = {
    async start() {},
    async close() {},
    async send({ id, method, params }) {
      if (id === undefined) return;
      let result = listed;
      if (method === "initialize") result = { protocolVersion: params.protocolVersion, capabilities, serverInfo: info };
      if (method === "server/discover") {
        modern = { resultType: "complete", ttlMs: 0, cacheScope: "private" };
        result = { supportedVersions: ["2026-07-28"], capabilities };
      }
      queueMicrotask(() => transport.onmessage({ jsonrpc: "2.0", id, result: { ...modern, ...result } }));
    },
  };
  const client = make();
  await client.connect(transport);
  return client;
}

const report = {};
for (const [name, { make, Stdio }] of Object.entries(clients)) {
  const { rejected, merged } = (report[name] = { rejected: {}, merged: {} });
  const usual = await inMemory(make);
  const throughShim = make();
  await throughShim.connect(new Stdio({ command: shim, env: process.env }));
  for (const [member, method] of Object.entries(methods)) {
    for (const item of lists[member]) {
      // 1.x remembers each $id, and a second list meets what the first has left.
      const remembered = name === "1.x" && JSON.stringify(item).includes("$id");
      const client = remembered ? await inMemory(make) : usual;
      try {
        for (let times = remembered ? 2 : 1; times > 0; times--) {
          listed = { [member]: [structuredClone(item)] };
          await client[method]();
        }
      } catch (error) {
        rejected[item.name] = String(error).replace(/\s+/g, " ").slice(0, 300);
      }
    }
    try {
      await throughShim[method]();
      merged[member] = { count: (await throughShim[method]())[member].length };
    } catch (error) {
      merged[member] = { error: String(error).slice(0, 2000) };
    }
  }
  await throughShim.close();
}
console.log(JSON.stringify(report));
