// Node.js loads this ahead of Playwright's own program, which then parses its options as always. In place of
// one client it serves many on its stdio, each with a context of one browser. shared.go is the other end.
import { AsyncLocalStorage } from "node:async_hooks";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";

const write = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const current = new AsyncLocalStorage();

// The daemon drops a line above 64 MiB, and could not tell whose call it answers.
function relay(session, message) {
  const line = JSON.stringify({ jsonrpc: "2.0", method: "mcpmux/relay", params: { session, message } });
  if (Buffer.byteLength(line) <= 64 << 20) process.stdout.write(`${line}\n`);
  else relay(session, { jsonrpc: "2.0", id: message.id, error: { code: -32603, message: "the reply is larger than 64 MiB" } });
}

function obstacle({ browser, extension, server, sharedBrowserContext, capabilities }) {
  if (extension || browser.cdpEndpoint || browser.remoteEndpoint) return "it attaches to a browser that is not its own";
  if (browser.userDataDir) return "it names a profile";
  if (sharedBrowserContext || server?.port !== undefined) return "its options ask for a port or for one context";
  if (capabilities?.includes("devtools")) return "a browser keeps all its traces in one folder";
}

// Playwright takes these two from its process, and they must be each session's own.
function separateSessions() {
  const { cwd, on } = process;
  process.on("unhandledRejection", (reason) => current.getStore() ?? console.error(reason));
  process.cwd = () => current.getStore()?.dir ?? cwd.call(process);
  resolvePaths(fs, ["createReadStream", "createWriteStream", "existsSync", "readFileSync"]);
  resolvePaths(fs.promises, ["access", "appendFile", "mkdir", "open", "readdir", "readFile", "realpath", "stat", "writeFile"]);
  process.on = (event, listener) => {
    const owner = current.getStore();
    const own = Object.assign((...args) => current.getStore() === owner && listener(...args), { listener });
    return on.call(process, event, event === "unhandledRejection" ? own : listener);
  };
}

// The system does not ask process.cwd, so the relative paths of all sessions' code would name the same files.
function resolvePaths(functions, names) {
  const own = (path) => (typeof path === "string" && current.getStore() ? resolve(path) : path);
  for (const name of names) {
    const original = functions[name].bind(functions);
    functions[name] = (path, ...rest) => original(own(path), ...rest);
  }
}

// With the process gone, the daemon tells each session of its loss.
function crash() {
  if (process.stdin.closed) return;
  console.error("the shared browser has gone");
  process.exit(1);
}

function serve(playwright, createConnection, config, version) {
  const { browserName, launchOptions, contextOptions } = config.browser;
  const sessions = new Map();
  let browser;

  async function launch() {
    const started = await playwright[browserName].launch({ ...launchOptions, handleSIGINT: false, handleSIGTERM: false });
    return started.on("disconnected", crash);
  }

  async function newContext(session) {
    const started = await (browser ??= current.exit(launch)).catch((error) => {
      browser = undefined;
      throw error;
    });
    // What a session sees of the browser holds only its own contexts, and cannot close the others.
    const view = Object.assign(new EventEmitter(), {
      browserType: () => started.browserType(),
      version: () => started.version(),
      isConnected: () => started.isConnected(),
      contexts: () => started.contexts().filter((context) => context.browser() === view),
      newContext: async (options) => Object.assign(await started.newContext(options), { browser: () => view }),
      close: () => Promise.allSettled(view.contexts().map((context) => context.close())),
    });
    session.view = view;
    // A download is copied when it ends, and by then nothing says whose it is.
    const watch = (page) => page.on("download", (download) => resolvePaths(download, ["saveAs"]));
    return (await view.newContext(contextOptions)).on("page", watch);
  }

  async function release(session) {
    const { context } = session;
    await context?.then(() => session.view.close(), console.error);
    if (session.context === context) session.context = undefined;
    if (![...sessions.values()].some((other) => other.context)) {
      const unused = browser;
      browser = undefined;
      await unused?.then((started) => started.off("disconnected", crash).close(), console.error);
    }
  }

  async function open(id, dir) {
    const session = {
      dir,
      async start() {},
      async send(message) {
        if (message.result?.serverInfo) message.result.serverInfo = { name: "Playwright", version };
        if (!message.method && session.closers.delete(message.id)) await release(session);
        relay(id, message);
      },
      // Playwright leaves a context that it was given open, even after browser_close.
      closers: new Set(),
    };
    const server = await createConnection({ ...config, browser: { ...config.browser, isolated: false } }, async () => {
      await session.view?.close();
      if (!sessions.has(id)) throw new Error("the session has ended");
      return (session.context = newContext(session));
    });
    sessions.set(id, session);
    await server.connect(session);
  }

  return async ({ id, method, params }) => {
    const session = sessions.get(params.session);
    if (method === "mcpmux/open") await open(params.session, params.dir);
    if (method === "mcpmux/relay" && session) {
      if (params.message.params?.name === "browser_close") session.closers.add(params.message.id);
      current.run(session, () => session.onmessage(params.message));
    }
    if (method === "mcpmux/close" && sessions.delete(params.session)) {
      current.run(session, () => session.onclose());
      void release(session); // The daemon takes a late answer for a hang, and many contexts close slowly.
    }
    if (id !== undefined) write({ id, result: {} });
  };
}

// A launcher such as npx loads this too, and is left alone. So is a version that lacks one of these parts.
try {
  const main = fs.realpathSync(process.argv[1]);
  const require = createRequire(main);
  if (/[\\/]@playwright[\\/]mcp[\\/]cli\.js$/.test(main)) {
    process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(/ --import=data:\S+$/, "");
    const { createConnection } = require("./index.js");
    const { resolveCLIConfigForMCP, setupExitWatchdog } = require("playwright-core/lib/coreBundle").tools;
    const { version } = require("playwright-core/package.json");
    if (createConnection && resolveCLIConfigForMCP && setupExitWatchdog) {
      require("playwright-core/lib/utilsBundle").program.hook("preAction", async (_, command) => {
        const options = command.opts();
        if (options.vision) options.caps = [...(options.caps ?? []), "vision"];
        if (options.caps?.includes("tracing")) options.caps.push("devtools");
        const config = await resolveCLIConfigForMCP(options);
        const reason = obstacle(config);
        const take = reason ? () => Promise.reject(new Error(reason)) : serve(require("playwright-core"), createConnection, config, version);
        setupExitWatchdog();
        separateSessions();
        createInterface({ input: process.stdin }).on("line", (line) => {
          const request = JSON.parse(line);
          take(request).catch(({ message }) => write({ id: request.id, error: { code: 0, message } }));
        });
        await new Promise(() => {}); // Playwright's own action must never begin.
      });
    }
  }
} catch {}
