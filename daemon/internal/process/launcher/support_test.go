//go:build unix

package launcher

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

// A sighting is what the test packages' programs print about themselves.
type sighting struct {
	Parent    int
	Version   string
	Installed bool
	// Dependency is the version of the package's dependency, if it has one.
	Dependency string
	Dir        string
	Args       []string
	Env        map[string]string
}

// direct reports that no launcher stood between the test and the program.
func (s sighting) direct() bool { return s.Parent == os.Getpid() }

const nodeSighting = `#!/usr/bin/env node
import fs from "fs"
const Dependency = await import("dependency/dist/index.js").then(module => module.default, () => "")
console.log(JSON.stringify({Dependency, Parent: process.ppid, Version: JSON.parse(fs.readFileSync(new URL("../package.json", import.meta.url))).version,
	Installed: fs.existsSync(new URL("../installed", import.meta.url)), Dir: process.cwd(), Args: process.argv.slice(2), Env: process.env}))
`

// make launchers runs the tests under each major version of npm and pnpm.
var otherVersions = flag.String("launchers.path", "", "a folder with the npx or pnpm to test")

var oddArgs = []string{"two words", "", `it's "$HOME" *`, "line\nbreak", "-c", "--shell", "--offline", "中"}

const threeDays = 3 * day

// A rig is a scratch home, a registry, and a resolver that counts what it runs.
type rig struct {
	*testing.T
	*Resolver
	registry *registry.Registry
	command  command.Command
	runs     atomic.Int32
	// installs counts the runs of npx that may install.
	installs atomic.Int32
}

func newRig(t *testing.T, program string, args ...string) *rig {
	t.Parallel()
	g := &rig{T: t, registry: registry.New(t)}
	path := filepath.Dir(harness.Node(t)) + ":/usr/bin:/bin"
	if program != "npx" {
		path = filepath.Dir(harness.Launcher(t, program)) + ":" + path
	}
	if *otherVersions != "" {
		path = *otherVersions + ":" + filepath.Dir(harness.Launcher(t, "node")) + ":" + path
	}
	g.command = command.Command{Program: program, Args: args, Dir: t.TempDir(),
		Env: append(g.registry.Env(), "PATH="+path, "HOME="+t.TempDir(), "ODD=two\nlines='é'")}
	g.restart(filepath.Join(t.TempDir(), "state $dir"))
	return g
}

// restart is a new daemon, whose look-ups in the background are far off.
func (g *rig) restart(stateDir string) {
	g.Resolver = NewResolver(stateDir, func(ctx context.Context, c command.Command, stderr io.Writer) string {
		if g.runs.Add(1); slices.Contains(c.Env, "npm_config_prefer_online=true") {
			g.installs.Add(1)
		}
		out, _ := output(ctx, c, stderr)
		return out
	})
	g.lookUps.delay = lookUpInterval
	g.SetMinAge(func(command.Command) (time.Duration, bool) { return threeDays, true })
	g.Cleanup(g.Close)
}

func output(ctx context.Context, c command.Command, stderr io.Writer) (string, error) {
	path, err := c.Locate()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, c.Args...)
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = c.Env, c.Dir, stderr, time.Second
	out, err := cmd.Output()
	return string(out), err
}

func (g *rig) publish(version string) {
	g.registry.PublishNode(registry.Release{Name: "sample", Version: version, Program: "sample-bin", Source: nodeSighting, Age: registry.Month})
}

func (g *rig) resolve() *Resolved {
	g.Helper()
	resolved, err := g.Resolve(g.Context(), g.command, false, g.Output())
	if err != nil {
		g.Fatal(err)
	}
	return resolved
}

func (g *rig) sight(c command.Command) (seen sighting) {
	g.Helper()
	var stderr bytes.Buffer
	out, err := output(g.Context(), c, &stderr)
	if err := errors.Join(err, json.Unmarshal([]byte(out), &seen)); err != nil {
		g.Fatalf("%v: %s%s", err, out, stderr.String())
	}
	return seen
}

// start runs the command without its launcher, and checks the version that runs and the one that is reported.
func (g *rig) start(version string) sighting {
	g.Helper()
	resolved := g.resolve()
	defer resolved.Release()
	seen := g.sight(resolved.Command)
	if !seen.direct() || seen.Version != version || resolved.Version != version {
		g.Fatalf("direct: %v; runs %s, reported as %q; want %s", seen.direct(), seen.Version, resolved.Version, version)
	}
	return seen
}

// startFromMemory is a start for which no launcher runs.
func (g *rig) startFromMemory(version string) sighting {
	g.Helper()
	before := g.runs.Load()
	seen := g.start(version)
	if ran := g.runs.Load() - before; ran > 0 {
		g.Errorf("the launcher ran %d times", ran)
	}
	return seen
}

// startOffline is a start that does not wait for a registry that is down, since it asks none.
func (g *rig) startOffline(version string) sighting {
	g.Helper()
	before := g.registry.Requests()
	seen := g.start(version)
	if asked := g.registry.Requests() - before; asked > 0 {
		g.Errorf("the registry was asked %d times", asked)
	}
	return seen
}

func (g *rig) upgrade(from, to string) {
	g.Helper()
	if got, err := g.Upgrade(g.Context(), g.command, false); err != nil || got.Old != from || got.New != to {
		g.Fatalf("upgrade: %+v, %v; want %s to %s", got, err, from, to)
	}
}

// sameAsWritten compares with what the program sees under its launcher.
func (g *rig) sameAsWritten(sightings ...sighting) {
	g.Helper()
	want := g.sight(g.command)
	for _, got := range sightings {
		for _, ownOfEachRun := range []string{"SHLVL", "_", "NODE_COMPILE_CACHE"} {
			delete(got.Env, ownOfEachRun)
			delete(want.Env, ownOfEachRun)
		}
		if got.Dir != want.Dir || got.Installed != want.Installed || !slices.Equal(got.Args, want.Args) || !maps.Equal(got.Env, want.Env) {
			g.Errorf("without the launcher: %v\nwith it: %v", got, want)
		}
	}
}

// stored is all that the state folder holds.
func (g *rig) stored() string {
	var all strings.Builder
	_ = filepath.WalkDir(g.stateDir, func(path string, _ os.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		all.Write(content)
		return nil
	})
	return all.String()
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func link(t *testing.T, target, path string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(target, path)); err != nil {
		t.Fatal(err)
	}
}
