// The servers and clients that the screens are tested on.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { configFile, connect, given, home, save, shell, until } from "./rig.js";

export const secret = "s3cret-of-the-test-7f1c";
export const markup = `<img src=x onerror=alert(1)><b>"'&amp;</b></textarea></pre><script>alert(2)</script>`;
export const hostileTool = `${markup}$(touch x)*#?%`;
const svg = btoa(`<svg xmlns="http://www.w3.org/2000/svg" onload="alert(3)"><script>alert(4)</script></svg>`);

export const hostileResult = {
  content: [
    { type: "text", text: `${markup}\u001b[2J\u202eend` },
    { type: "image", mimeType: "image/svg+xml", data: svg },
    { type: "image", mimeType: "image/png", data: svg },
    { type: "resource", resource: { uri: "ui://page", mimeType: "text/html", text: "<iframe src=x></iframe>" } },
    { type: "resource_link", name: "link", uri: "javascript:alert(5)" },
  ],
  structuredContent: { [markup]: markup },
};

export const lists = save(join(home, "lists.json"), {
  tools: [
    ...["raw", "hold", "echo", "stderr", "back\u202ewards"].map((name) => ({ name, inputSchema: { type: "object" } })),
    { name: "ask", inputSchema: { type: "object", properties: { params: { type: "object" } } } },
    {
      name: hostileTool,
      description: markup,
      inputSchema: { type: "object", properties: { [markup]: { description: markup, enum: [markup, "plain"] } } },
    },
    {
      name: "params",
      inputSchema: {
        type: "object",
        required: ["text"],
        $defs: {
          person: { type: "object", required: ["name"], properties: { name: { type: "string" }, boss: { $ref: "#/$defs/person" } } },
        },
        properties: {
          text: { type: "string" },
          id: { type: "integer" },
          dry: { type: "boolean" },
          tags: { type: "array", items: { enum: ["a", "b", "c"] } },
          where: { type: "object" },
          owner: { anyOf: [{ $ref: "#/$defs/person" }, { type: "null" }] },
          unset: { type: "string", default: "none" },
        },
      },
    },
  ],
});

const journalFile = join(home, "journal");

/**
 * All that the server "odd" has received.
 * @returns {{method?: string, params?: {name?: string, arguments?: unknown}}[]}
 */
export const journal = () => (readFileSync(journalFile, "utf8").match(/\{.*\n/g) ?? []).map((line) => JSON.parse(line));

/** @param {(message: ReturnType<typeof journal>[number]) => boolean} wanted */
export const received = (wanted) => until("a message to the server", () => journal().some(wanted));

/**
 * A server's entry, as the config has it now.
 * @param {string} name
 * @returns {{mode?: string, recordCalls?: boolean, excludeTools?: string[]}}
 */
export const entry = (name) => JSON.parse(readFileSync(configFile, "utf8")).servers[name];

/** @type {Partial<Record<"editor" | "hostile" | "wrapper", Awaited<ReturnType<typeof connect>>>>} */
const sessions = {};

export async function populate() {
  await shell(`printf %s ${secret} | mcpctl secret set token`);
  const odd = ["-lists", lists, "-journal", journalFile, "-gates", home];
  const env = { TOKEN: `\${secret:token}` };
  save(configFile, {
    servers: {
      broken: { command: join(home, "absent") },
      everything: { command: process.execPath, args: [given("EVERYTHING")], mode: "shared", env },
      odd: { command: given("FAKE"), args: odd, recordCalls: true, env },
    },
  });
  await shell("mcpctl reload");
  [sessions.editor, sessions.hostile, sessions.wrapper] = await Promise.all([
    connect("editor", "shop"),
    connect(markup, "<b>it's"),
    connect("terminal", "blog", ["--name", "wrapped", "--", given("FAKE"), "-lists", lists]),
  ]);
}

/**
 * @param {keyof typeof sessions} session
 * @param {string} name
 * @param {Record<string, unknown>} args
 */
export const call = (session, name, args = {}) => sessions[session]?.callTool({ name, arguments: args });
