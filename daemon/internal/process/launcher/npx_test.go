//go:build unix

package launcher

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestNpxRunsTheSameProgramWithoutNpm(t *testing.T) {
	g := newRig(t, "npx", append([]string{"-y", "sample@latest", "--key=in-an-argument"}, oddArgs...)...)
	g.command.Env = append(g.command.Env, "KEY=in-the-environment")
	g.publish("1.0.0")
	var together sync.WaitGroup
	for range 4 {
		together.Go(func() { g.resolve().Release() })
	}
	if together.Wait(); g.runs.Load() != 2 {
		t.Errorf("four starts at once ran npm %d times, and not once offline and once to install", g.runs.Load())
	}

	g.restart(g.stateDir)
	g.command.Env = append(g.command.Env, "KEY=another", "PATH="+g.command.Getenv("PATH")+":/another/shell")
	remembered := g.startFromMemory("1.0.0")
	runsInstallScripts := !g.prepare(t.Context(), g.command, false, nil).hasNpm("v12")
	if remembered.Installed != runsInstallScripts || !slices.Equal(remembered.Args[1:], oddArgs) || remembered.Env["NODE_COMPILE_CACHE"] == "" {
		t.Errorf("got %+v", remembered)
	}
	g.sameAsWritten(remembered)
	if stored := g.stored(); strings.Contains(stored, "in-an-argument") || strings.Contains(stored, "in-the-environment") {
		t.Errorf("the state folder holds %s", stored)
	}

	g.command.Dir = t.TempDir()
	write(t, filepath.Join(g.command.Dir, "package.json"), `{"name":"project"}`)
	g.sameAsWritten(g.startOffline("1.0.0"))

	g.publish("2.0.0")
	g.restart("")
	g.start("2.0.0") // With no state folder, npm is asked each time.
}

func TestWhatEndsARememberedResolution(t *testing.T) {
	g := newRig(t, "npx", "-y", "sample")
	g.publish("1.0.0")
	g.start("1.0.0")

	if err := os.RemoveAll(filepath.Join(g.command.Getenv("HOME"), ".npm", "_npx")); err != nil {
		t.Fatal(err)
	}
	g.start("1.0.0")

	otherNode := t.TempDir()
	write(t, filepath.Join(otherNode, "node"), "#!/bin/sh\nexec '"+harness.Node(t)+"' \"$@\"\n")
	g.command.Env = append(g.command.Env, "PATH="+otherNode+":"+g.command.Getenv("PATH"))
	before := g.runs.Load()
	if g.startOffline("1.0.0"); g.runs.Load() == before {
		t.Error("npm was not asked under another Node")
	}

	local := filepath.Join(g.command.Dir, "node_modules", "sample")
	install := func(version string) {
		write(t, filepath.Join(local, "package.json"), `{"name":"sample","type":"module","version":"`+version+`","bin":{"sample-bin":"dist/index.js"}}`)
	}
	install("0.1.0")
	write(t, filepath.Join(local, "dist", "index.js"), nodeSighting)
	link(t, "../sample/dist/index.js", filepath.Join(local, "..", ".bin", "sample-bin"))
	g.startOffline("0.1.0")
	install("0.10.0")
	g.startOffline("0.10.0")
	if got, err := g.Upgrade(t.Context(), g.command, false); err != nil || !strings.Contains(got.Unchecked, "in the project") {
		t.Errorf("upgrade: %+v, %v", got, err)
	}
}

func TestATagIsLookedUpInTheBackgroundAtMostHourly(t *testing.T) {
	g := newRig(t, "npx", "--yes", "--package=sample@^1", "sample-bin")
	g.publish("1.0.0")
	g.lookUps.delay = 0
	running := g.resolve()
	defer running.Release()
	g.publish("1.1.0")
	g.publish("2.0.0")
	g.startFromMemory("1.0.0")
	if g.Close(); g.runs.Load() != 2 || Build(g.stateDir, g.command) != "" {
		t.Fatalf("within the hour npm ran %d times, and the build is %q", g.runs.Load(), Build(g.stateDir, g.command))
	}

	g.restart(g.stateDir)
	g.lookUps.delay = 0
	if err := g.update(parse(g.command).key, func(rec *record) { rec.LookedUp = rec.LookedUp.Add(-lookUpInterval) }); err != nil {
		t.Fatal(err)
	}
	g.start("1.0.0")
	for deadline := time.Now().Add(time.Minute); Build(g.stateDir, g.command) == ""; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no look-up")
		}
	}
	g.registry.SetDown(true)
	g.startFromMemory("1.1.0")
	if old := g.sight(running.Command); old.Version != "1.0.0" {
		t.Errorf("the files of a running server are now those of %s", old.Version)
	}
	g.command.Dir = t.TempDir()
	g.startOffline("1.1.0")
	if got, err := g.Upgrade(t.Context(), g.command, false); err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("an upgrade with the registry down: %+v, %v", got, err)
	}
}

func TestACredentialInNpmsConfigIsNotStored(t *testing.T) {
	res := resolution{Files: []string{"program"}, Env: []string{"npm_config_cache=/home/u/.npm", "npm_config_user_agent=npm/11 node/v22"}}
	if !res.storable() {
		t.Error("a plain environment is not stored")
	}
	if res.Env = append(res.Env, "npm_config_https_proxy=http://me:hunter2@proxy:3128"); res.storable() {
		t.Error("a password is stored")
	}
}

func TestAnUnknownPackageFailsInNpmsWords(t *testing.T) {
	g := newRig(t, "npx", "-y", "unpublished")
	var stderr bytes.Buffer
	resolved, err := g.Resolve(t.Context(), g.command, false, &stderr)
	if err != nil || resolved.Program != "npx" || !slices.Equal(resolved.Env, g.command.Env) || !strings.Contains(stderr.String(), "404") {
		t.Errorf("got %+v, %v: %s", resolved, err, stderr.String())
	}
}

func TestHowFarACommandIsUnderstood(t *testing.T) {
	home, project, stranger := t.TempDir(), t.TempDir(), t.TempDir()
	write(t, filepath.Join(home, ".npmrc"), "; script-shell=/bin/zsh\n")
	write(t, filepath.Join(project, ".npmrc"), "script-shell = /bin/bash\n")
	write(t, filepath.Join(project, "sub", "file"), "")
	for _, program := range []string{"npx", "pnpm", "uv", "uvx"} {
		write(t, filepath.Join(stranger, program), "#!/bin/sh\n")
	}
	v := NewResolver(t.TempDir(), nil)
	defer v.Close()
	for _, c := range []struct {
		line, env, dir string
		want           handling
	}{
		{"npx -y pkg -c file --workspace .", "", home, followRegistry},
		{"npx -y -- @scope/pkg@1.2", "", home, followRegistry},
		{"npx pkg@1.2.3-beta.1", "", home, exactVersion},
		{"npx --package=a -p b bin --shell", "", home, askEachStart},
		{"npx --prefer-online pkg", "", home, askEachStart},
		{"npx github:owner/repo", "", home, askEachStart},
		{"npx ./folder", "", home, askEachStart},
		{"npx -y -c cmd", "", home, runAsWritten},
		{"npx --unheard-of value pkg", "", home, runAsWritten},
		{"npx --registry url --shell=bash pkg", "", home, runAsWritten},
		{"npx -w app pkg", "", home, runAsWritten},
		{"npx pkg", "NPM_CONFIG_SCRIPT_SHELL=bash", home, runAsWritten},
		{"npx pkg", "HOME=" + project, home, runAsWritten},
		{"npx pkg", "", filepath.Join(project, "sub"), runAsWritten},
		{"npx pkg", "PATH=" + stranger, home, runAsWritten},
		{"env A=b npx pkg", "", home, runAsWritten},
		{"bunx pkg", "", home, runAsWritten},
		{"pnpm dlx pkg@next", "", home, followRegistry},
		{"pnpm dlx -c cmd", "", home, runAsWritten},
		{"uvx --python 3.12 pkg[extra]>=1", "", home, followRegistry},
		{"uvx --from git+https://example.com/a bin", "", home, followRegistry},
		{"uv tool run pkg==1.2", "", home, exactVersion},
		{"uvx --refresh pkg", "", home, askEachStart},
		{"uvx --from . bin", "", home, askEachStart},
		{"uvx --no-cache pkg", "", home, runAsWritten},
		{"uvx python@3.12 server.py", "", home, runAsWritten},
	} {
		words, got := strings.Fields(c.line), runAsWritten
		env := []string{"PATH=" + filepath.Dir(harness.Node(t)) + ":" + stranger, "HOME=" + home, c.env}
		if r := v.prepare(t.Context(), command.Command{Program: words[0], Args: words[1:], Env: env, Dir: c.dir}, false, nil); r != nil {
			got = r.handling
		}
		if got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
