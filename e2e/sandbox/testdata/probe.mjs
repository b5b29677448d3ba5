#!/usr/bin/env node
// A server whose tools each try to reach one thing, and fail in the system's words.
import { execFileSync } from "node:child_process";
import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import readline from "node:readline";

const connect = async (...to) => {
  const socket = net.connect(...to);
  await once(socket, "connect");
  socket.destroy();
};
const tools = {
  read: (path) => fs.readFileSync(path, "utf8"),
  write: (path) => fs.writeFileSync(path, "written"),
  link: (paths) => fs.symlinkSync(...paths.split(" ")),
  child: (path) => execFileSync("cat", [path], { encoding: "utf8", stdio: "pipe" }),
  tcp: (port) => connect(Number(port), "127.0.0.1"),
  unix: (path) => connect(path.replace(/^@/, "\0")),
  udp: async (port) => {
    const socket = dgram.createSocket("udp4");
    socket.connect(Number(port), "127.0.0.1");
    await once(socket, "connect");
    socket.close();
  },
  signal: (pid) => process.kill(Number(pid), 0),
  env: (name) => process.env[name] ?? "unset",
  temp: () => fs.mkdtempSync(`${os.tmpdir()}/`),
  pid: () => process.pid,
  uid: () => process.getuid(),
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "probe", version: "1" },
  }),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": async (call) => {
    try {
      return { content: [{ type: "text", text: String(await tools[call.name](call.arguments.of)) }] };
    } catch (error) {
      return { content: [{ type: "text", text: error.message }], isError: true };
    }
  },
};
if (process.env.READ_AT_START) {
  fs.readFileSync(`${os.homedir()}/startup`);
}
for await (const line of readline.createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) {
    const outcome = methods[method]
      ? { result: await methods[method](params) }
      : { error: { code: -32601, message: "no such method" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  }
}
