//go:build unix

package launcher

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

const memoryServer = "@modelcontextprotocol/server-memory"

// publishJournal gives a server that keeps its data as server-memory does. Each run adds its version, and prints all.
func (g *rig) publishJournal(version string) {
	g.registry.PublishNode(registry.Release{Name: memoryServer, Version: version, Program: "mcp-server-memory", Source: `#!/usr/bin/env node
import fs from "fs"
const file = new URL(process.env.MEMORY_FILE_PATH || "memory.jsonl", import.meta.url).pathname
fs.appendFileSync(decodeURI(file), "` + version + ` ")
console.log(fs.readFileSync(decodeURI(file), "utf8"))
`, Age: registry.Month})
}

func (g *rig) wantJournal(resolved *Resolved, want string) {
	g.Helper()
	if out, err := output(g.Context(), resolved.Command, g.Output()); err != nil || strings.TrimSpace(out) != want {
		g.Fatalf("the data is %q (%v), want %q", out, err, want)
	}
}

func TestDataSurvivesAnUpgradeUnderARunningServer(t *testing.T) {
	g := newRig(t, "npx", "-y", memoryServer)
	g.publishJournal("1.0.0")
	g.wantJournal(&Resolved{Command: g.command}, "1.0.0") // From before mcpmux.
	old := g.resolve()
	g.wantJournal(old, "1.0.0 1.0.0")
	g.publishJournal("2.0.0")
	g.upgrade("1.0.0", "2.0.0")

	beside := g.resolve()
	g.wantJournal(beside, "1.0.0 1.0.0 2.0.0")
	g.wantJournal(old, "1.0.0 1.0.0 2.0.0 1.0.0")
	old.Release()
	beside.Release()
	g.wantJournal(g.resolve(), "1.0.0 1.0.0 2.0.0 1.0.0 2.0.0")

	kept, err := g.Resolve(t.Context(), g.command, true, nil)
	if err != nil || kept.Program != "npx" || !strings.HasPrefix(kept.Getenv("MEMORY_FILE_PATH"), g.stateDir) {
		t.Errorf("with keepNpx: %+v, %v", kept, err)
	}
}

func TestDataSurvivesAnUpgradeAtTheFirstStart(t *testing.T) {
	g := newRig(t, "npx", "-y", memoryServer+"@latest")
	g.command.Env = append(g.command.Env, "MEMORY_FILE_PATH=relative.jsonl")
	g.publishJournal("1.0.0")
	g.wantJournal(&Resolved{Command: g.command}, "1.0.0")
	g.publishJournal("2.0.0")
	// Once npm has seen the release, it no longer finds the older version offline, and replaces it.
	if _, err := (npx{}).newest(t.Context(), g.prepare(t.Context(), g.command, false, t.Output())); err != nil {
		t.Fatal(err)
	}
	g.wantJournal(g.resolve(), "1.0.0 2.0.0")
}
