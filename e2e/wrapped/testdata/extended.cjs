// A server with the extensions for events and skills, and a made-up third with a request, a stream and a filter of its own.
// It is modern unless it is given "legacy". It keeps its files in $OUT, and its skill's description is in the file "skill".
const fs = require("node:fs");
const path = require("node:path");

const legacy = process.argv.includes("legacy");
const file = (name) => path.join(process.env.OUT, name);
const send = (message) => fs.writeSync(1, `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const tag = (id) => ({ "io.modelcontextprotocol/subscriptionId": id });
const notify = (id, method, params) => send({ method, params: { ...params, _meta: tag(id) } });
const cached = { ttlMs: 0, cacheScope: "private" };
fs.appendFileSync(file("starts"), `${process.pid}\n`);

const capabilities = {
  tools: {},
  resources: {},
  extensions: {
    "io.modelcontextprotocol/events": { listChanged: true },
    "io.modelcontextprotocol/skills": { directoryRead: true },
    "example.com/weather": { units: ["K"] },
  },
};
const files = ["skill://acme/refunds/SKILL.md", "skill://acme/refunds/notes/a.md"];
const skill = () => ({
  uri: files[0],
  frontmatter: { name: "refunds", description: fs.existsSync(file("skill")) ? fs.readFileSync(file("skill"), "utf8") : "Refund" },
  resources: files.map((uri) => ({ uri, digest: "sha256:0", size: 1 })),
});
const occurrence = (data) => ({ eventId: "e1", name: "mail", timestamp: "2026-01-01T00:00:00Z", data, cursor: "c2" });

const streams = new Map();
const tools = {
  emit: ({ box }) => {
    for (const [id, stream] of streams) if (stream.box === box) notify(id, stream.method, stream.params);
  },
  close: () => {
    for (const id of streams.keys()) send({ id, result: { resultType: "complete", _meta: tag(id) } });
    streams.clear();
  },
  streams: () => streams.size,
  crash: () => process.exit(1),
};

const methods = {
  ...(legacy
    ? { initialize: ({ protocolVersion, mood }) => ({ protocolVersion, capabilities, serverInfo: { name: "extended", version: "1" }, mood }) }
    : { "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities, ...cached }) }),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })), season: "dry", ...cached }),
  "tools/call": (params) => ({ content: [{ type: "text", text: String(tools[params.name](params.arguments) ?? "") }] }),
  "resources/list": () => ({ resources: [], ...cached }),
  "resources/templates/list": () => ({ resourceTemplates: [], ...cached }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, text: `text of ${uri}` }], ...cached }),
  "resources/directory/read": () => ({ resources: [{ uri: files[1], name: "a.md" }], ...cached }),
  "skills/list": () => ({ skills: [skill()], ...cached }),
  "skills/get": () => ({ skill: skill(), ...cached }),
  "events/list": () => ({ events: [{ name: "mail", delivery: ["poll", "push"], inputSchema: { type: "object" } }] }),
  "events/poll": () => ({ events: [occurrence({})], cursor: "c2" }),
  "events/stream": ({ arguments: { box } }, id) => {
    streams.set(id, { box, method: "notifications/events/event", params: occurrence({ secret: `for ${box}` }) });
    notify(id, "notifications/events/active", { cursor: "c1", heartbeatMs: 30000 });
  },
  "weather/get": ({ place, _meta }) => ({ place, wants: _meta?.["io.modelcontextprotocol/clientCapabilities"]?.extensions }),
  "weather/watch": ({ box }, id) => {
    streams.set(id, { box, method: "notifications/weather/changed", params: { to: "rain" } });
    notify(id, "notifications/weather/watching", {});
  },
  "subscriptions/listen": ({ notifications }, id) => {
    if (notifications.storms) streams.set(id, { box: "storms", method: "notifications/weather/storm", params: {} });
    notify(id, "notifications/subscriptions/acknowledged", { notifications });
  },
};

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "notifications/cancelled") streams.delete(params.requestId);
    if (id === undefined) return;
    if (!methods[method]) return send({ id, error: { code: -32601, message: "Method not found" } });
    const result = methods[method](params ?? {}, id);
    if (result) send({ id, result: legacy ? result : { resultType: "complete", ...result } });
  });
