//go:build unix

package launchers

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

// A shop is a home, and a registry whose package "sample" starts the fake server.
type shop struct {
	*harness.Home
	packages *registry.Registry
	fake     *harness.Fake
}

func newShop(t *testing.T) shop {
	t.Parallel()
	harness.Node(t)
	h := harness.New(t)
	return shop{h, registry.New(t), h.Fake("sample")}
}

func (s shop) entry() obj {
	env := obj{}
	for _, variable := range s.packages.Env() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return obj{"command": "npx", "args": append([]string{"-y", "sample"}, s.fake.Args...), "env": env}
}

func (s shop) publish(version string, age time.Duration, works bool) {
	script := "#!/bin/sh\necho broken at its start >&2; exit 1\n"
	if works {
		script = fmt.Sprintf("#!/bin/sh\nexec '%s' \"$@\"\n", s.fake.Path)
	}
	s.packages.PublishNode(registry.Release{Name: "sample", Version: version, Program: "sample", Source: script, Age: age})
}

// anHourLater has a new daemon find its look-up due, which follows on a start, and waits until that is over.
func (s shop) anHourLater(t *testing.T, start func()) {
	records, _ := filepath.Glob(s.Layout.State("launchers", "*", "record.json"))
	const long = `"lookedUp":"2001-01-01T00:00:00Z"`
	s.Write(records[0], regexp.MustCompile(`"lookedUp":"[^"]*"`).ReplaceAllString(s.Read(records[0]), long))
	s.MustCtl("restart")
	start()
	harness.Eventually(t, "the look-up", func() bool { return !strings.Contains(s.Read(records[0]), long) })
}

func (s shop) said(args ...string) string {
	return strings.Join(strings.Fields(s.Ctl(args...).Output()), " ")
}

func TestABrokenReleaseNeverFailsACall(t *testing.T) {
	s := newShop(t)
	s.Servers(obj{"sample": s.entry()})
	s.publish("1.0.0", registry.Month, true)
	c := s.Connect(harness.Options{})
	wantServing := func(version string) {
		t.Helper()
		c.Whoami("sample")
		if server := s.Status().Server("sample"); server.Version != version || server.Restarts != 0 {
			t.Fatalf("want %s, got %v", version, server)
		}
	}
	c.WaitTool("sample__whoami")

	s.publish("1.1.0", 4*24*time.Hour, false)
	s.publish("1.1.1", 5*time.Hour, true)
	s.anHourLater(t, func() { c.Whoami("sample") })
	s.MustCtl("restart", "sample")
	wantServing("1.0.0")
	wantIn(t, s.said("events"), "1.1.0 failed to start; starting 1.0.0")
	wantIn(t, s.said("logs", "sample"), "broken at its start")
	for _, command := range []string{"status", "doctor"} {
		wantIn(t, s.said(command), "1.1.0 failed to start, so 1.0.0 runs", "1.1.1 is 5 hours old", "mcpctl upgrade sample")
	}

	wantIn(t, s.said("upgrade", "sample"), "1.0.0 -> 1.1.1, released 5h00m ago")
	wantServing("1.1.1")
	wantIn(t, s.said("upgrade", "sample", "--undo"), "1.1.1 -> 1.0.0")
	wantServing("1.0.0")
	wantIn(t, s.said("status"), "stays there until mcpctl upgrade sample")

	s.publish("1.2.0", 0, false)
	wantIn(t, s.said("upgrade"), "1.2.0 failed to start, so 1.0.0 still runs")
	wantServing("1.0.0")

	s.publish("1.2.1", 0, true)
	s.MustCtl("set", "sample", "minReleaseAgeMs=0")
	s.anHourLater(t, func() { c.Whoami("sample") })
	s.MustCtl("restart", "sample")
	wantServing("1.2.1")
}

func TestAWrappedServerFallsBackAndAnUpgradeNamesWhoLosesState(t *testing.T) {
	s := newShop(t)
	connect := func() {
		args := append([]string{"--name", "sample", "--mode", "per-session", "--", "npx", "-y", "sample"}, s.fake.Args...)
		s.Connect(harness.Options{Args: args, Env: s.packages.Env()}).MustCall("whoami", nil)
	}
	s.publish("1.0.0", registry.Month, true)
	connect()
	s.publish("1.1.0", 0, true)
	wantIn(t, s.said("upgrade", "sample"), "1.0.0 -> 1.1.0", "loses its state in sample")

	s.publish("1.2.0", registry.Month, false)
	s.anHourLater(t, connect)
	connect()
	wantIn(t, s.said("status"), "1.2.0 failed to start, so 1.1.0 runs")
}

func TestAnImportedServerIsUpgradedWithNoClientOpen(t *testing.T) {
	s := newShop(t)
	other := s.entry()
	other["cwd"] = s.Dir
	s.Write("home/.claude.json", obj{"mcpServers": obj{"sample": s.entry()}})
	s.MustCtl("import", "--yes")
	call := func() { s.MustCtl("call", "sample@claude-code__whoami") }
	s.publish("1.0.0", registry.Month, true)
	call()
	s.publish("1.1.0", 9*24*time.Hour, true)
	wantIn(t, s.said("upgrade"), "1.0.0 -> 1.1.0")

	// The age of a server that has never run counts too, as it shares the installation.
	s.Write("home/.cursor/mcp.json", obj{"mcpServers": obj{"sample": other}})
	s.MustCtl("import", "--yes")
	s.MustCtl("set", "sample@cursor", "minReleaseAgeMs=168h")
	s.publish("1.2.0", 8*24*time.Hour, true)
	s.publish("1.3.0", 5*24*time.Hour, true)
	s.anHourLater(t, call)
	wantIn(t, s.said("status"), "1.3.0 is 5 days old", "mcpctl upgrade sample@cursor")
	wantIn(t, s.said("upgrade", "sample@cursor"), "1.2.0 -> 1.3.0")
}

func TestAReleaseThatDiesAtItsFirstListIsPassedOver(t *testing.T) {
	s := newShop(t)
	s.Servers(obj{"sample": s.entry()})
	s.publish("1.0.0", registry.Month, true)
	s.MustCtl("call", "sample__whoami")
	s.packages.PublishNode(registry.Release{Name: "sample", Version: "1.1.0", Program: "sample", Source: `#!/usr/bin/env node
require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "sample", version: "1" } };
  if (method === "tools/list") process.exit(1);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(method === "initialize" ? { result } : { error: { code: -32601, message: "no" } }) }));
});`})
	wantIn(t, s.said("upgrade", "sample"), "1.1.0 failed to start, so 1.0.0 still runs")
	s.MustCtl("call", "sample__whoami")
}

func TestARestartDuringADownloadLeavesNpxWorking(t *testing.T) {
	s := newShop(t)
	s.Servers(obj{"sample": s.entry()})
	s.publish("1.0.0", registry.Month, true)
	resume := s.packages.HoldDownloads()
	s.Connect(harness.Options{}).Close()
	unpacked := func() bool {
		found, _ := filepath.Glob(filepath.Join(s.Dir, ".npm/_npx/*/node_modules/sample/package.json"))
		return len(found) > 0
	}
	harness.Eventually(t, "a package that is half unpacked", unpacked)
	if s.MustCtl("stop"); unpacked() {
		t.Error("the package is left half unpacked")
	}
	resume()
	plain := s.Command("npx", "-y", "sample")
	plain.Env = append(plain.Env, s.packages.Env()...)
	if result := s.Run(plain); result.Code != 0 {
		t.Errorf("npx itself fails: %s", result.Output())
	}
}

func TestAMissingCommandIsReportedAtOnce(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	// With this backoff, a call that waited for another try would never be answered.
	h.Servers(obj{"gone": obj{"command": "no-such-program", "restartBackoffMs": 30_000, "maxRestarts": 1000, "requestTimeoutMs": 0}})
	wantIn(t, h.Connect(harness.Options{Args: []string{"--passthrough", "gone"}}).Call("anything", nil).Raw, "not found")
}
