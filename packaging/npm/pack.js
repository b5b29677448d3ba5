// Packs the npm packages: mcpmux, and one with the native programs for each target that is given.
// usage: node pack.js VERSION DESTINATION GOOS/GOARCH=FOLDER...
"use strict";
const { execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const path = require("node:path");
const main = require("./mcpmux/package.json");

// Node's names for Go's.
const systems = { linux: "linux", darwin: "darwin", windows: "win32" };
const processors = { amd64: "x64", arm64: "arm64" };

const [version, destination, ...builds] = process.argv.slice(2);
const stage = fs.mkdtempSync(path.join(tmpdir(), "mcpmux-npm-"));
process.on("exit", () => fs.rmSync(stage, { recursive: true }));

function describe(folder, manifest) {
  fs.copyFileSync(path.join(__dirname, "../../LICENSE"), path.join(folder, "LICENSE"));
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ ...manifest, version }, null, 2) + "\n");
  return folder;
}

function stageMain() {
  const folder = path.join(stage, "mcpmux");
  fs.cpSync(path.join(__dirname, "mcpmux"), folder, { recursive: true });
  const names = Object.values(systems).flatMap((os) => Object.values(processors).map((cpu) => `@mcpmux/${os}-${cpu}`));
  return describe(folder, { ...main, optionalDependencies: Object.fromEntries(names.map((name) => [name, version])) });
}

function stagePlatform(build) {
  const [, goos, goarch, programs] = build.match(/^(\w+)\/(\w+)=(.+)$/s) ?? [];
  const os = systems[goos];
  const cpu = processors[goarch];
  if (!os || !cpu) {
    console.error(`no npm package is made for ${build}`);
    return [];
  }
  const folder = path.join(stage, `${os}-${cpu}`);
  const bin = path.join(folder, "bin");
  fs.cpSync(programs, bin, { recursive: true });
  // By this stamp, mcpctl tells whether the user's copy of the programs is current.
  const digest = createHash("sha256");
  for (const program of fs.readdirSync(bin).sort()) {
    digest.update(fs.readFileSync(path.join(bin, program)));
  }
  fs.writeFileSync(path.join(bin, "build.txt"), `${version} ${digest.digest("hex")}\n`);
  return describe(folder, {
    name: `@mcpmux/${os}-${cpu}`,
    description: `The programs of mcpmux for ${os} on ${cpu}`,
    license: main.license,
    os: [os],
    cpu: [cpu],
    preferUnplugged: true,
  });
}

const folders = [stageMain(), ...builds.flatMap(stagePlatform)];
execFileSync("npm", ["pack", "--offline", "--loglevel=error", "--cache", path.join(stage, "cache"), "--pack-destination", destination, ...folders], { stdio: "inherit" });
