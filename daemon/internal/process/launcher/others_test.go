//go:build unix

package launcher

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

func TestPnpmDlx(t *testing.T) {
	g := newRig(t, "pnpm", append([]string{"dlx", "sample"}, oddArgs...)...)
	g.publish("1.0.0")
	g.start("1.0.0")
	g.sameAsWritten(g.startFromMemory("1.0.0"))
	if cached, _ := filepath.Glob(filepath.Join(g.stateDir, "launchers", "*", "compile-cache", "*", "*")); len(cached) == 0 {
		t.Error("Node's compile cache is empty")
	}
	g.publish("2.0.0")
	running := g.resolve()
	defer running.Release()
	g.upgrade("1.0.0", "2.0.0")
	if g.startFromMemory("2.0.0"); !exists(running.Program) {
		t.Error("the files of a running server are gone")
	}
	g.command.Dir = t.TempDir()
	g.startOffline("2.0.0")
}

const pythonSighting = `import importlib.metadata, json, os, sys
def main():
    print(json.dumps({"Parent": os.getppid(), "Version": importlib.metadata.version(__name__), "Dir": os.getcwd(),
        "Dependency": "".join(found.version for found in importlib.metadata.distributions(name="dependency")),
        "Args": sys.argv[1:], "Env": dict(os.environ)}))
`

func TestUvx(t *testing.T) {
	g := newRig(t, "uvx", append([]string{"a-sample@latest"}, oddArgs...)...)
	g.registry.PublishPython(registry.Release{Name: "a-sample", Version: "1.0", Source: pythonSighting})
	g.sameAsWritten(g.start("1.0"))
	g.registry.PublishPython(registry.Release{Name: "a-sample", Version: "2.0", Source: pythonSighting})
	g.startOffline("1.0")
	g.upgrade("1.0", "2.0")
	g.startOffline("2.0")

	prune := g.command
	prune.Program, prune.Args, prune.Env = "uv", []string{"cache", "clean"}, append(prune.Env, "UV_LOCK_TIMEOUT=1")
	running := g.resolve()
	if _, err := output(t.Context(), prune, nil); err == nil || !exists(running.Program) {
		t.Errorf("the cache of a running server was cleaned")
	}
	running.Release()
	if _, err := output(t.Context(), prune, nil); err != nil || exists(running.Program) {
		t.Errorf("the cache cannot be cleaned afterwards: %v", err)
	}
	g.start("2.0")
}

func TestAnUpgradeDoesNotWaitForAnotherPackagesRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		programs := t.TempDir()
		write(t, filepath.Join(programs, "uvx"), "#!/bin/sh\n")
		uvx := func(name string) command.Command {
			return command.Command{Program: "uvx", Args: []string{name}, Env: []string{"PATH=" + programs}, Dir: programs}
		}
		var asked []string
		v := NewResolver(t.TempDir(), func(ctx context.Context, c command.Command, _ io.Writer) string {
			if ctx.Err() == nil {
				asked = append(asked, c.Args[1])
			}
			if c.Args[1] == "unreachable" {
				<-ctx.Done()
			}
			return ""
		})
		defer v.Close()
		v.SetMinAge(func(command.Command) (time.Duration, bool) { return 0, true })
		v.lookUps.keepCurrent("key", uvx("unreachable"))
		time.Sleep(lookUpDelay)
		synctest.Wait()
		began := time.Now()
		_, _ = v.Upgrade(t.Context(), uvx("other"), false)
		if !slices.Equal(slices.Compact(slices.Clone(asked)), []string{"unreachable", "other"}) || time.Since(began) > 0 {
			t.Errorf("after %v it has asked for %q", time.Since(began), asked)
		}
	})
}

func TestTheUsersCompileCacheStands(t *testing.T) {
	for _, own := range []string{"NODE_COMPILE_CACHE=", "NODE_DISABLE_COMPILE_CACHE=1"} {
		if c := (command.Command{Program: "npx", Args: []string{"sample"}, Env: []string{own}}); parse(c).wantsCompileCache() {
			t.Errorf("%s is overruled", own)
		}
	}
}

// Each manager's shims come first on the PATH, and pick the Node that the folder names.
func TestVersionManagers(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample")
	g.publish("1.0.0")
	plain := g.command
	const pick = `export PICKED=$(cat picked) PATH=%s:$PATH`
	for name, install := range map[string]func(g *rig, root, nodeFolder string) (shims string){
		"volta": func(g *rig, root, nodeFolder string) string {
			// Volta's shims are links to one program, which stays beside its child.
			write(g.T, filepath.Join(root, "volta-shim"), "#!/bin/sh\n"+strings.Replace(pick, "%s", "'"+nodeFolder+"'", 1)+"\n\"${0##*/}\" \"$@\"\nexit\n")
			link(g.T, "../volta-shim", filepath.Join(root, "bin", "node"))
			link(g.T, "../volta-shim", filepath.Join(root, "bin", "npx"))
			return filepath.Join(root, "bin")
		},
		"asdf": func(g *rig, root, nodeFolder string) string {
			for _, program := range []string{"node", "npx"} {
				write(g.T, filepath.Join(root, "shims", program), "#!/bin/sh\n"+strings.Replace(pick, "%s", "'"+nodeFolder+"'", 1)+"\nexec "+program+" \"$@\"\n")
			}
			return filepath.Join(root, "shims")
		},
		"the real mise": func(g *rig, root, nodeFolder string) string {
			link(g.T, filepath.Dir(nodeFolder), filepath.Join(root, "installs", "node", "20.0.0"))
			write(g.T, filepath.Join(g.command.Dir, "mise.toml"), "[tools]\nnode = \"20.0.0\"\n[env]\nPICKED = \"{{ read_file(path='picked') }}\"\n")
			for _, program := range []string{"node", "npx"} {
				link(g.T, harness.Launcher(g.T, "mise"), filepath.Join(root, "shims", program))
			}
			g.command.Env = append(g.command.Env, "MISE_DATA_DIR="+root, "MISE_OFFLINE=1", "MISE_TRUSTED_CONFIG_PATHS="+g.command.Dir)
			return filepath.Join(root, "shims")
		},
	} {
		t.Run(name, func(t *testing.T) {
			g.T, g.command = t, plain
			g.command.Dir = t.TempDir()
			nodeFolder := filepath.Join(t.TempDir(), "bin")
			link(t, harness.Node(t), filepath.Join(nodeFolder, "node"))
			link(t, filepath.Join(filepath.Dir(harness.Node(t)), "npx"), filepath.Join(nodeFolder, "npx"))
			shims := install(g, t.TempDir(), nodeFolder)
			g.command.Env = append(g.command.Env, "PATH="+shims+":/usr/bin:/bin")
			for _, picked := range []string{"first-secret", "second-secret"} {
				if err := os.WriteFile(filepath.Join(g.command.Dir, "picked"), []byte(picked), 0o600); err != nil {
					t.Fatal(err)
				}
				g.runs.Store(0)
				if seen := g.start("1.0.0"); seen.Env["PICKED"] != picked || strings.Contains(g.stored(), picked) {
					t.Errorf("the server got %q, and the state folder holds %s", seen.Env["PICKED"], g.stored())
				}
			}
			if g.runs.Load() != 1 {
				t.Errorf("the second start ran %d programs, and not the manager alone", g.runs.Load())
			}
		})
	}
}
