// Finds the native programs of this platform. The rest is done by their `mcpctl launch`.
"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const path = require("node:path");
const { version, optionalDependencies } = require("./package.json");

const windows = process.platform === "win32";

function fail(message) {
  console.error(`mcpmux: ${message}`);
  process.exit(1);
}

function findMcpctl() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `@mcpmux/${platform}`;
  if (!(name in optionalDependencies)) {
    fail(`there is no build for ${platform}, only ${Object.keys(optionalDependencies).join(", ")}`);
  }
  const remedy = `install mcpmux again, with optional dependencies or together with mcpmux-${platform}-${version}.tgz`;
  let manifest;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch {
    fail(`the package ${name}, which holds the programs, is missing; ${remedy}`);
  }
  const found = require(manifest).version;
  if (found !== version) {
    fail(`the package ${name} is at ${found}, but mcpmux is at ${version}; ${remedy}`);
  }
  return path.join(path.dirname(manifest), "bin", windows ? "mcpctl.exe" : "mcpctl");
}

function runAsChild(file, args) {
  const child = spawn(file, args, { stdio: "inherit" });
  // A terminal sends Ctrl-C to both processes, and a second one would cut a gentle stop short.
  process.on("SIGINT", () => {});
  for (const signal of ["SIGTERM", "SIGHUP"]) {
    process.on(signal, () => child.kill(signal));
  }
  child.on("error", (error) => fail(error.message));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}

module.exports = (program) => {
  const mcpctl = findMcpctl();
  const args = ["launch", program, ...process.argv.slice(2)];
  // Node can give up its process since 22.15, except on Windows.
  if (process.execve && !windows) {
    process.execve(mcpctl, [mcpctl, ...args], process.env);
  }
  runAsChild(mcpctl, args);
};
