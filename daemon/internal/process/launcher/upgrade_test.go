//go:build unix

package launcher

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/e2e/servers/registry"
)

func underEachLauncher(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, words := range [][]string{{"npx", "-y", "sample@latest"}, {"pnpm", "dlx", "sample"}, {"uvx", "sample@latest"}} {
		t.Run(words[0], func(t *testing.T) { test(newRig(t, words[0], words[1:]...)) })
	}
}

// release publishes the sample, which needs any version of the dependency, for Node and for Python.
func (g *rig) release(version string, age time.Duration) {
	release := registry.Release{Name: "sample", Version: version, Age: age, Needs: "dependency", Program: "sample-bin", Source: nodeSighting}
	g.registry.PublishNode(release)
	release.Source = pythonSighting
	g.registry.PublishPython(release)
	// pnpm trusts what it has cached to hold all releases of an earlier date.
	if cached, _ := filepath.Glob(filepath.Join(g.command.Getenv("HOME"), ".cache/pnpm/*")); age > threeDays {
		for _, folder := range slices.DeleteFunc(cached, func(folder string) bool { return filepath.Base(folder) == "dlx" }) {
			_ = os.RemoveAll(folder)
		}
	}
}

func (g *rig) releaseDependency(version string, age time.Duration) {
	release := registry.Release{Name: "dependency", Version: version, Age: age, Source: `export default "` + version + `"`}
	g.registry.PublishNode(release)
	g.registry.PublishPython(release)
}

// serve is a start that works.
func (g *rig) serve(version, dependency string) sighting {
	g.Helper()
	seen := g.start(version)
	if seen.Dependency != dependency {
		g.Errorf("%s runs with the dependency %q, want %s", version, seen.Dependency, dependency)
	}
	g.Worked(g.command, version)
	return seen
}

// wantNotes takes a part of each note.
func (g *rig) wantNotes(parts ...string) {
	g.Helper()
	if notes := g.Notes(g.command, "UPGRADE"); !slices.EqualFunc(notes, parts, strings.Contains) {
		g.Errorf("the notes are %q, want %q", notes, parts)
	}
}

func (g *rig) lookUp() { g.lookUps.lookUp(g.command, threeDays) }

func (g *rig) serveFirstRelease() {
	g.Helper()
	g.releaseDependency("1.0.0", registry.Month)
	g.release("1.0.0", registry.Month)
	g.serve("1.0.0", "1.0.0")
}

func TestAReleaseAndItsDependenciesWaitThreeDays(t *testing.T) {
	underEachLauncher(t, func(g *rig) {
		g.serveFirstRelease()
		g.releaseDependency("1.1.0", 4*day)
		g.releaseDependency("1.2.0", 2*day)
		g.release("1.1.0", 4*day)
		g.release("1.2.0", 50*time.Hour)
		g.lookUp()
		g.wantNotes("1.2.0 is 50 hours old")
		seen := g.serve("1.1.0", "1.1.0")
		for name := range seen.Env {
			if strings.Contains(name, "before") || strings.Contains(name, "release_age") {
				g.Errorf("the server inherits %s", name)
			}
		}
		g.command.Dir = g.TempDir()
		g.serve("1.1.0", "1.1.0")

		g.release("1.3.0", time.Hour)
		got, err := g.Upgrade(g.Context(), g.command, false)
		if err != nil || got.New != "1.3.0" || time.Since(got.Published).Round(time.Hour) != time.Hour {
			g.Fatalf("upgrade: %+v, %v", got, err)
		}
		g.serve("1.3.0", "1.2.0")
		g.wantNotes()

		// The newest that is old enough is now older than the one that runs.
		g.release("1.4.0", 0)
		g.lookUp()
		g.wantNotes("1.4.0 is")
		g.serve("1.3.0", "1.2.0")
		g.lookUps.lookUp(g.command, 0)
		g.serve("1.4.0", "1.2.0")
	})
}

func TestWhatIsInstalledStaysBetweenUpgrades(t *testing.T) {
	underEachLauncher(t, func(g *rig) {
		g.releaseDependency("1.0.0", 2*day)
		g.release("1.0.0", 2*day)
		g.serve("1.0.0", "1.0.0")                  // A first installation does not wait.
		g.releaseDependency("1.1.0", -time.Minute) // npm counts an age from its own start, which takes a moment.
		g.release("1.1.0", 0)
		g.lookUp()
		g.wantNotes("1.1.0 is")
		g.command.Dir = g.TempDir()
		g.serve("1.0.0", "1.0.0")

		// The user runs the launcher too, which may replace the files.
		g.sight(g.command)
		g.command.Dir = g.TempDir()
		g.serve("1.0.0", "1.0.0")
	})
}

func TestOnlyAnUpgradeByHandRenewsTheDependenciesOfAPythonPackage(t *testing.T) {
	g := newRig(t, "uvx", "sample==1.0.0")
	g.serveFirstRelease()
	g.releaseDependency("1.1.0", 9*day)
	refresh := g.command
	refresh.Args = []string{"--refresh", "sample==1.0.0"}
	g.sight(refresh)
	g.serve("1.0.0", "1.0.0")
	g.upgrade("1.0.0", "1.0.0")
	g.serve("1.0.0", "1.1.0")
}

func TestTheUsersOwnAgeWinsIfItIsStricter(t *testing.T) {
	underEachLauncher(t, func(g *rig) {
		set := func(days int) {
			home, age := g.command.Getenv("HOME"), time.Duration(days)*day
			write(g.T, filepath.Join(home, ".config", "uv", "uv.toml"), `exclude-newer = "`+strconv.Itoa(days)+` days"`)
			switch {
			case g.command.Program == "pnpm":
				setting := "npm_config_minimum_release_age=" + strconv.Itoa(minutes(age))
				g.command.Env = append(g.command.Env, setting, "p"+setting)
			case g.hasMinReleaseAge():
				write(g.T, filepath.Join(home, ".npmrc"), "min-release-age="+strconv.Itoa(days))
			default:
				write(g.T, filepath.Join(home, ".npmrc"), "before="+time.Now().Add(-age).Format(time.RFC3339))
			}
		}
		set(1)
		g.serveFirstRelease()
		set(7)
		g.serve("1.0.0", "1.0.0")
		g.releaseDependency("1.1.0", 5*day)
		g.release("1.1.0", 8*day)
		g.release("1.2.0", 5*day)
		g.release("1.3.0", 2*day)
		g.lookUp()
		g.serve("1.1.0", "1.0.0")
		g.upgrade("1.1.0", "1.1.0")
		set(1)
		g.lookUp()
		g.serve("1.2.0", "1.1.0")
	})
}

func (g *rig) hasMinReleaseAge() bool {
	return g.command.Program == "npx" && g.prepare(g.Context(), g.command, false, nil).hasNpm(npmWithMinAge)
}

func TestTheLastVersionThatWorkedStandsInForABrokenOne(t *testing.T) {
	underEachLauncher(t, func(g *rig) {
		wantInstead := func(version, want string) {
			g.Helper()
			if got := g.Failed(g.Context(), g.command, version); got != want {
				g.Fatalf("after %s failed, %q is to start; want %q", version, got, want)
			}
		}
		g.serveFirstRelease()
		g.releaseDependency("1.1.0", 9*day)
		g.release("1.1.0", 9*day)
		g.lookUp()
		wantInstead("1.1.0", "1.0.0")
		wantInstead("1.0.0", "") // So the cause lies elsewhere, and 1.1.0 gets another try.
		g.wantNotes()

		g.lookUp()
		g.start("1.1.0")
		wantInstead("1.1.0", "1.0.0")
		g.startOffline("1.0.0")
		g.serve("1.0.0", "1.0.0")
		wantInstead("1.1.0", "1.0.0") // Another session had started it too.
		g.lookUp()
		g.wantNotes("1.1.0 failed to start, so 1.0.0 runs")
		g.serve("1.0.0", "1.0.0")

		g.release("1.1.1", 8*day)
		g.lookUp()
		g.serve("1.1.1", "1.1.0")
		g.wantNotes()
		wantInstead("1.1.1", "") // It has worked.

		if got, err := g.Undo(g.Context(), g.command, false); err != nil || got.Old != "1.1.1" || got.New != "1.0.0" {
			g.Fatalf("undo: %+v, %v", got, err)
		}
		g.release("1.2.0", 7*day)
		g.lookUp()
		g.serve("1.0.0", "1.0.0")
		if _, err := g.Undo(g.Context(), g.command, false); !errors.Is(err, errNoPrevious) {
			g.Errorf("a second undo gave %v", err)
		}
		g.wantNotes("stays there until UPGRADE")
		g.upgrade("1.0.0", "1.2.0")
		g.wantNotes()
	})
}

func TestTheFixForAVersionThatNeverWorkedDoesNotWait(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample")
	g.publish("1.0.0")
	g.start("1.0.0")
	g.registry.PublishNode(registry.Release{Name: "sample", Version: "1.0.1", Program: "sample-bin", Source: nodeSighting})
	if got := g.Failed(t.Context(), g.command, "1.0.0"); got != "1.0.1" {
		t.Fatalf("%q is to start", got)
	}
	g.start("1.0.1")
}

func TestNpxOptionsApplyToEveryLookUp(t *testing.T) {
	g := newRig(t, "npx")
	private := registry.New(t)
	publish := func(version, tag string, age time.Duration) {
		private.PublishNode(registry.Release{Name: "@corp/sample", Version: version, Tag: tag, Age: age, Program: "sample", Source: nodeSighting})
	}
	g.command.Args = []string{"-y", "--tag=next", "--@corp:registry=" + private.URL(), "--min-release-age=7", "@corp/sample"}
	publish("1.0.0", "latest", registry.Month)
	publish("2.0.0", "next", registry.Month)
	g.start("2.0.0")
	g.upgrade("2.0.0", "2.0.0")
	publish("2.1.0", "next", 8*day)
	publish("2.2.0", "next", 5*day)
	g.lookUp()
	if _, err := g.Upgrade(t.Context(), g.command, false); err != nil {
		t.Fatal(err)
	}
	plain := g.sight(g.command)
	if g.start(plain.Version); plain.Version != map[bool]string{true: "2.1.0", false: "2.2.0"}[g.hasMinReleaseAge()] {
		t.Errorf("npx itself runs %s", plain.Version)
	}
	if asked := g.registry.RequestsFor("corp"); asked > 0 {
		t.Errorf("the default registry was asked for the private name %d times", asked)
	}
}

func TestPnpmOptionsApplyToEveryLookUp(t *testing.T) {
	g := newRig(t, "pnpm")
	private := registry.New(t)
	publish := func(version, tag string) {
		private.PublishNode(registry.Release{Name: "@corp/sample", Version: version, Tag: tag, Age: registry.Month, Program: "sample", Source: nodeSighting})
	}
	g.command.Args = []string{"dlx", "--config.@corp:registry=" + private.URL(), "--package=@corp/sample@next", "sample"}
	publish("1.0.0", "latest")
	publish("2.0.0", "next")
	g.start("2.0.0")
	publish("2.1.0", "latest")
	publish("2.2.0", "next")
	if g.upgrade("2.0.0", "2.2.0"); g.registry.RequestsFor("corp") > 0 {
		t.Error("the default registry was asked for the private name")
	}
	private.SetDown(true)
	g.lookUp()
	g.wantNotes("look-up of a new version failed")
}

func TestAnInstallationThatIsCutShortLeavesNothingBroken(t *testing.T) {
	for _, spec := range []string{"sample", "sample@1.0.0"} {
		t.Run(spec, func(t *testing.T) {
			g := newRig(t, "npx", "-y", spec)
			g.publish("1.0.0")
			resume := g.registry.HoldDownloads()
			ctx, cancel := context.WithCancel(t.Context())
			var start sync.WaitGroup
			start.Go(func() { _, _ = g.Resolve(ctx, g.command, false, nil) })
			harness.Eventually(t, "a package that is half unpacked", func() bool {
				found, _ := filepath.Glob(filepath.Join(g.command.Getenv("HOME"), ".npm/_npx/*/node_modules/sample/package.json"))
				return len(found) > 0
			})
			cancel()
			start.Wait()
			resume()
			if plain := g.sight(g.command); plain.Version != "1.0.0" {
				t.Errorf("npx itself gives %+v", plain)
			}
		})
	}
}

func TestWhatAKilledDaemonLeftHalfUnpackedIsInstalledAgain(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample@1.0.0")
	g.publish("1.0.0")
	folder := (npx{}).folderOf(t.Context(), g.prepare(t.Context(), g.command, false, nil), "")
	write(t, filepath.Join(folder, "node_modules", "sample", "package.json"), `{"name":"sample","version":"1.0.0","bin":{"sample-bin":"dist/index.js"}}`)
	g.start("1.0.0")
}

func TestWorktreesShareOneInstallation(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample")
	g.publish("1.0.0")
	var together sync.WaitGroup
	for range 10 {
		worktree := g.command
		worktree.Dir = t.TempDir()
		together.Go(func() {
			resolved, err := g.Resolve(t.Context(), worktree, false, nil)
			if err != nil || resolved.Version != "1.0.0" || realPath(resolved.Dir) != realPath(worktree.Dir) {
				t.Errorf("got %+v, %v", resolved, err)
			}
		})
	}
	if together.Wait(); g.installs.Load() != 1 || g.runs.Load() != 11 {
		t.Errorf("npx ran %d times, and was asked to install %d times", g.runs.Load(), g.installs.Load())
	}
}

func TestTheReportNeedsNoOptionOfEnv(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "env"), "#!/bin/sh\n[ $# = 0 ] && exec /usr/bin/env\n")
	script := strings.ReplaceAll(reportScript, "/usr/bin/env", filepath.Join(dir, "env"))
	set := []string{"A=two\nlines\nB=no variable\nnot a name=$(exit)\n\n", "C=* \"'\\ $HOME", "D="}
	for _, shell := range []string{"/bin/sh", "/bin/bash"} {
		r := request{Command: command.Command{Program: shell, Env: set, Dir: dir}, run: func(ctx context.Context, c command.Command, _ io.Writer) string {
			out, _ := output(ctx, c, os.Stderr)
			return out
		}}
		p, ok := r.ask(t.Context(), []string{"-c", script})
		if !ok || len(p.changed) > 0 || slices.ContainsFunc(set, func(entry string) bool { return !slices.Contains(p.env, entry) }) {
			t.Errorf("%s reports %q", shell, p.env)
		}
	}
}

func TestARecordOfTheLastReleaseOfMcpmuxHolds(t *testing.T) {
	underEachLauncher(t, func(g *rig) {
		g.serveFirstRelease()
		write(g.T, packageFile(g.stateDir, PackageKey(g.command), "record.json"),
			`{"version":1,"data":{"version":"1.0.0","exact":false,"lookedUp":"2027-01-01T00:00:00Z","resolutions":[]}}`)
		g.release("1.1.0", 0)
		g.lookUp()
		g.serve("1.0.0", "1.0.0")
	})
}

func TestAProjectsNpmrcDoesNotLetAYoungReleaseIn(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample@latest")
	g.serveFirstRelease()
	g.release("1.1.0", 0)
	g.lookUp()
	keyWith := func(npmrc string) string {
		g.command.Dir = t.TempDir()
		write(t, filepath.Join(g.command.Dir, ".npmrc"), npmrc)
		return PackageKey(g.command)
	}
	usual := keyWith("# ours\r\nsave-exact = true\r\n\r\npublic-hoist-pattern[]=*lint*\n//corp.example/:_authToken=${TOKEN}")
	g.serve("1.0.0", "1.0.0")
	for _, setting := range []string{"registry=http://corp.example", `"tag"=next`, "min-release-age=9"} {
		if own := keyWith(setting); own == usual || own != keyWith("fund=false\n"+setting) {
			t.Errorf("projects with %s must share an installation with each other, and with no other", setting)
		}
	}
}

func TestAnUndoThatFailsChangesNothing(t *testing.T) {
	g := newRig(t, "uvx", "sample")
	g.serveFirstRelease()
	_ = g.update(PackageKey(g.command), func(rec *record) { rec.Previous = installation{Version: "0.9.0", Exact: true} })
	g.release("1.1.0", 0)
	if got, err := g.Undo(t.Context(), g.command, false); err == nil {
		t.Fatalf("went back to a version that is withdrawn: %+v", got)
	}
	g.serve("1.0.0", "1.0.0")
	g.wantNotes("0.9.0 can no longer be installed")
}

func TestAFailedUpgradeNamesItsCause(t *testing.T) {
	g := newRig(t, "uvx", "--from", "sample", "renamed")
	g.registry.PublishPython(registry.Release{Name: "sample", Version: "1.0.0", Source: pythonSighting})
	if _, err := g.Upgrade(t.Context(), g.command, false); err == nil || !strings.Contains(err.Error(), "no program named renamed") {
		t.Errorf("got %v", err)
	}
	const try = "npm error code E404\nnpm error\nnpm error A complete log of this run can be found in: "
	if got := gist(try + "1.log\n" + try + "2.log\n"); got != "code E404" {
		t.Errorf("two tries of npm come to %q", got)
	}
}

func TestAnOldReleaseThatFailsSilentlyIsNotSaidToWait(t *testing.T) {
	g := newRig(t, "npx", "-y", "--silent", "sample")
	g.serveFirstRelease()
	g.registry.PublishNode(registry.Release{Name: "sample", Version: "1.1.0", Program: "sample-bin", Source: nodeSighting, Age: 9 * day, Install: "exit 1"})
	g.lookUp()
	g.wantNotes("look-up of a new version failed")
}
