// Servers that are easily mistaken for each other, or that the page cannot start as their clients do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { call } from "../gateway.js";
import { configFile, connect, given, home, page, save, shell } from "../rig.js";
import { callWith, card, choose, confirmations, follow, gone, open, press, row, shows, step, view, visit } from "../steps.js";

const heading = page.getByRole("heading", { level: 1 });
const fake = given("FAKE");

const remote = createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method } = /** @type {{id?: unknown, method: string}} */ (await json(request));
  if (id === undefined) return response.writeHead(202).end();
  const result = {
    initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "remote", version: "7.1" } },
    "tools/list": { tools: [{ name: "locate", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "far away" }] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "no such method" };
  return response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});
remote.on("connection", (socket) => socket.unref());

/** @param {Record<string, object>} servers */
async function add(servers) {
  save(configFile, { servers: { ...JSON.parse(readFileSync(configFile, "utf8")).servers, ...servers } });
  await shell("mcpctl reload");
}

step("a server's page stays with its server when one comes that sorts earlier", async () => {
  await open("Servers");
  await shows(heading, "broken");
  await (await connect("terminal", "blog", ["--name", "aaa", "--", fake])).callTool({ name: "whoami" });
  await shows(view.getByRole("navigation"), "aaa");
  assert.equal(await heading.innerText(), "broken");
});

step("a client is one row, with the memory of the servers that it alone uses", async () => {
  await open("Overview");
  await shows(row(card("Clients"), "terminal"), /\d MB/);
  assert.equal(await row(card("Clients"), "terminal").count(), 1);
});

step("the chart names the servers that run, and none that has gone", async () => {
  await shows(card("Memory"), /aaa[\d.]+ MB/);
  await press("Stop aaa");
  await gone(card("Memory").filter({ hasText: "aaa" }));
});

step("a server's page says what is wrong with it", async () => {
  await once(remote.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (remote.address());
  const tools = ["create_pull_request_review_comment_reply", "create_pull_request_review_comment", "create_pull_request", "create_issue"];
  const many = Array.from({ length: 20 }, (_, n) => `list_${n}`);
  const postgres = { command: fake, args: ["-tools", [...tools, "raw", ...many].join()] };
  await add({
    "company-postgres-production": postgres,
    "company-postgres-staging": postgres,
    remote: { url: `http://127.0.0.1:${port}/mcp` },
    typo: { comand: fake },
    keyed: { command: fake, args: ["-tools", "whoami"], mode: "per-project", env: { KEY: `\${ONLY_IN_THE_CLIENT}` } },
  });
  await visit("server", { name: "typo" });
  await shows(view.locator(".note.bad"), "comand");
  assert.doesNotMatch(await card("About").innerText(), /remote/);

  await assert.rejects(connect("terminal", "blog", ["--name", "crashes", "--", fake, "-fail-until", "never"]));
  await visit("server", { name: "crashes" });
  await shows(view.locator(".title"), "failed");

  const good = readFileSync(configFile);
  writeFileSync(configFile, `${good},`);
  await shell("mcpctl reload || true");
  await visit("server", { name: "remote" });
  await shows(view.locator(".note.bad"), /^config: .*invalid JSON/);
  writeFileSync(configFile, good);
  await shell("mcpctl reload");
});

step("a server whose clients have variables that the page lacks is explained, and can be called", async () => {
  for (const key of ["one", "two"]) {
    const client = await connect(key, "shop", ["--only", "keyed"], { ONLY_IN_THE_CLIENT: key });
    await client.callTool({ name: "keyed__whoami" });
  }
  await visit("server", { name: "keyed" });
  await shows(view.locator(".note"), /has 2 copies; .*KEY/);
  await visit("try", { server: "keyed", tool: "whoami" });
  await press("Call");
  await shows(card("Result"), /"KEY":"(one|two)"/);
});

step("a remote server is shown and called", async () => {
  await choose("remote", "locate");
  await callWith({});
  await shows(card("Result"), "far away");
  await visit("server", { name: "remote" });
  await shows(card("About"), "http://127.0.0.1:", "7.1");
});

step("Run again stays with its own project's server, of two with one name", async () => {
  for (const project of ["alpha", "beta"]) {
    save(join(home, project, ".mcp-mux.json"), { servers: { db: { command: fake, args: ["-name", project], recordCalls: true } } });
    await shell(`cd ${project} && mkdir .git && mcpctl trust --yes`);
    await (await connect("editor", project, ["--only", "db"])).callTool({ name: "db__whoami", arguments: {} });
  }
  await visit("server", { name: "db" });
  await shows(view, "choose one of db@alpha, db@beta");
  await visit("calls", { server: "db" });
  await row(card("Calls"), "beta").click();
  await press("Run again");
  await shows(card("Result"), '"name":"beta"');
  await shows(heading, "whoami of db@beta");
  assert.equal(confirmations.at(-1), "Run whoami of db@beta again, with the same arguments?");
});

step("Calls has older and newer pages, and offers the projects of old calls", async () => {
  await shell("mkdir -p ancient/.git && cd ancient && mcpctl call company-postgres-staging__create_issue");
  const ten = Array.from({ length: 10 }, () => "company-postgres-staging__create_issue");
  for (let round = 0; round < 100; round++) await Promise.all(ten.map((tool) => call("editor", tool)));
  await call("editor", "company-postgres-production__create_pull_request_review_comment");
  await call("editor", "company-postgres-staging__raw", {
    result: { isError: true, content: [{ type: "text", text: "The table is missing. ".repeat(20) }] },
  });
  await visit("./");
  await press("Restart company-postgres-staging");
  await visit("calls", { server: "company-postgres-staging" });
  await shows(view.getByLabel("project", { exact: true }), "~/ancient");
  const first = card("Calls").locator("tbody tr").first();
  await shows(first, "The table is missing");
  await follow("Older calls");
  await shows(first, "create_issue");
  await follow("Newer calls");
  await shows(first, "The table is missing");
  await gone(view.getByRole("link", { name: "Newer calls" }));
});
