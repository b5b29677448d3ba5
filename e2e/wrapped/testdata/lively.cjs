// A legacy server that does what real ones do before and between calls, and that remembers what it found at its start.
// Each argument names something that it does. It keeps its files in $OUT.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");

const BUILD = "v1";
const does = (what) => process.argv.includes(what);
const file = (name) => path.join(process.env.OUT, name);
const read = (name) => (fs.existsSync(file(name)) ? fs.readFileSync(file(name), "utf8") : "");
const send = (message) => fs.writeSync(1, `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const until = (holds) =>
  new Promise((resolve) => {
    const timer = setInterval(() => holds() && resolve(clearInterval(timer)), 10);
  });

fs.appendFileSync(file("starts"), `${process.pid}\n`);
const found = read("module");
let capabilities;
let release;
const questions = [];
const ask = (method, params) => new Promise((resolve) => send({ id: questions.push(resolve), method, params }));

const tools = {
  [BUILD]: () => BUILD,
  found: () => found,
  token: () => process.env.TOKEN,
  pid: () => process.pid,
  ask: async () => (await ask("elicitation/create", { message: "Who?", requestedSchema: { type: "object", properties: {} } })).action,
  wait: () => new Promise((resolve) => fs.writeFileSync(file("waits"), String((release = resolve).name))),
  release: () => release("released") ?? "done",
  write: () => (capabilities.extensions?.["io.modelcontextprotocol/ui"] ? "press Submit in the form" : "written"),
  elicits: () => Boolean(capabilities.elicitation),
};

const methods = {
  initialize: async (params) => {
    capabilities = params.capabilities;
    if (does("connects") && read("vpn") !== "up") await new Promise(() => fs.writeFileSync(file("hangs"), ""));
    return {
      protocolVersion: params.protocolVersion,
      capabilities: { tools: { listChanged: true }, logging: {} },
      serverInfo: { name: "lively", version: "1" },
      instructions: `You are in ${process.env.CLAUDE_CODE_SESSION_ID}, as ${params.clientInfo.name} of ${params.protocolVersion}.`,
    };
  },
  "tools/list": async () => {
    if (does("roots")) await ask("roots/list", {});
    const names = [...Object.keys(tools), ...read("login").split(",").filter(Boolean)];
    return { tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) };
  },
  "tools/call": async ({ name }) => ({ content: [{ type: "text", text: String(await tools[name]()) }] }),
};

if (does("listens")) net.createServer((socket) => socket.end("hello")).listen(file("plugin"));
if (does("indexes")) {
  fs.writeFileSync(file("lock"), "", { flag: "wx" });
  until(() => read("indexed")).then(() => fs.unlinkSync(file("lock")));
}
if (does("pushes")) {
  until(() => read("editor")).then(() => {
    tools.edit = () => "edited";
    send({ method: "notifications/message", params: { level: "info", data: "an editor has opened" } });
    send({ method: "notifications/tools/list_changed" });
  });
}

if (does("fails")) {
  until(() => read("starts").split("\n").length > 10).then(() => process.exit(3));
} else {
  const lines = require("node:readline").createInterface({ input: process.stdin });
  lines.on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) questions[id - 1](result ?? { action: error.message });
    else if (id === undefined) return;
    else if (methods[method]) send({ id, result: await methods[method](params) });
    else send({ id, error: { code: -32601, message: "Method not found" } });
  });
  lines.on("close", () => process.exit(0));
}
