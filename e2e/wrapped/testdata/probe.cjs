// A legacy server that reports what it has inherited, and does on request what real servers do beside answering.
// Each argument names something that it does from its start. It keeps its files in $OUT.
const { spawn, execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const does = (what) => process.argv.includes(what);
const file = (name) => path.join(process.env.OUT, name);
const send = (message) => fs.writeSync(1, `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const ps = (pid, field) => execFileSync("ps", ["-o", `${field}=`, "-p", String(pid)], { encoding: "utf8" }).trim();
const attempt = (action) => {
  try {
    return action();
  } catch (error) {
    return error.code;
  }
};
const ancestors = (pid) => (pid > 1 ? [pid, ...ancestors(Number(ps(pid, "ppid")))] : []);
const sleeper = (options) => {
  const child = spawn(process.execPath, ["-e", "setTimeout(() => {}, 600000)", process.env.OUT], { stdio: "ignore", ...options });
  child.unref();
  return child.pid;
};

let count = 0;
let handshakes = 0;
const tools = {
  count: () => ++count,
  pid: () => process.pid,
  handshakes: () => handshakes,
  inherited: () => {
    const client = Number(process.env.CLIENT);
    return {
      findsItsClient: ancestors(process.pid).includes(client),
      sharesItsGroup: ps(process.pid, "pgid") === ps(client, "pgid"),
      name: process.argv0,
      nice: ps(process.pid, "nice"),
      umask: process.umask(),
      limits: execFileSync("sh", ["-c", "ulimit -f; ulimit -t; ulimit -Hn"], { encoding: "utf8" }),
      descriptor: attempt(() => fs.readFileSync(7, "utf8")),
    };
  },
  approve: () =>
    attempt(() => {
      const terminal = fs.openSync("/dev/tty", "r+");
      const answer = Buffer.alloc(16);
      fs.writeSync(terminal, "Approve? ");
      return answer.toString("utf8", 0, fs.readSync(terminal, answer));
    }),
  login: () => fs.writeSync(2, "enter the code CALL-1234: "),
  hub: () => sleeper({ detached: true }),
  helper: () => sleeper({}),
  bareHelper: () => sleeper({ env: {} }),
};

const methods = {
  initialize: ({ protocolVersion }) => {
    handshakes++;
    return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "probe", version: "1" } };
  },
  ping: () => ({}),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: JSON.stringify(tools[name]()) }] }),
};

if (does("login")) fs.writeSync(2, "enter the code START-1234\n");
if (does("hangup")) process.on("SIGHUP", () => fs.writeSync(2, "reloaded\n"));
if (does("interrupt")) process.on("SIGINT", () => setTimeout(() => process.exit(7), 200));

const lines = require("node:readline").createInterface({ input: process.stdin });
lines.on("line", (line) => {
  const { id, method, params } = attempt(() => JSON.parse(line)) ?? { id: null };
  if (id === undefined) return;
  send(methods[method] ? { id, result: methods[method](params) } : { id, error: { code: -32601, message: "Method not found" } });
});
lines.on("close", () => {
  if (!does("save")) return;
  setTimeout(() => {
    attempt(() => fs.writeSync(2, "saved\n"));
    fs.writeFileSync(file("saved"), "saved");
    process.exit(5);
  }, 3000);
});
