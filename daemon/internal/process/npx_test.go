//go:build unix

package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
)

// sighting is what the test package's program prints about itself.
type sighting struct {
	PID       int
	Version   string
	Installed bool
	Dir       string
	Args      []string
	Env       map[string]string
}

const sightingProgram = `#!/usr/bin/env node
console.log(JSON.stringify({PID: process.pid, Version: require("./package.json").version, Dir: process.cwd(),
	Installed: require("fs").existsSync(__dirname + "/installed"), Args: process.argv.slice(2), Env: process.env}))
process.stdin.resume()
`

// registry serves the package "probe" to a real npx, and gives the spec that asks it.
func registry(t *testing.T) (spec Spec, latest *atomic.Int32) {
	t.Helper()
	if _, err := exec.LookPath("npx"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs npx")
	}
	tarballs := t.TempDir()
	for _, version := range []string{"1.0.0", "2.0.0"} {
		write(t, filepath.Join(tarballs, "package/main.js"), sightingProgram, 0o700)
		write(t, filepath.Join(tarballs, "package/package.json"),
			`{"name":"probe","version":"`+version+`","bin":"main.js","scripts":{"postinstall":"touch installed"}}`, 0o600)
		if out, err := exec.CommandContext(t.Context(), "tar", "-czf", filepath.Join(tarballs, version+".tgz"), "-C", tarballs, "package").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	latest = new(atomic.Int32)
	latest.Store(1)
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(tarballs)))
	routes.HandleFunc("/probe", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"name":"probe","dist-tags":{"latest":"%[1]d.0.0"},"versions":{"%[1]d.0.0":{"name":"probe","version":"%[1]d.0.0",
			"bin":{"probe":"main.js"},"hasInstallScript":true,"dist":{"tarball":"http://%s/%[1]d.0.0.tgz"}}}}`, latest.Load(), r.Host)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return Spec{Command: "npx", Args: []string{"-y", "probe@latest"}, Dir: t.TempDir(), Env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "npm_config_registry=" + server.URL,
		"npm_config_update_notifier=false", "npm_config_audit=false", "ODD=two\nlines='é'",
	}}, latest
}

// sight runs spec, and reports whether the program is the very process that was started.
func sight(t *testing.T, s *Supervisor, spec Spec) (seen sighting, direct bool) {
	t.Helper()
	var stderr bytes.Buffer
	spec.Stderr = &stderr
	p := start(t, s, spec)
	defer func() {
		if p.Stop(); t.Failed() {
			t.Log(stderr.String())
		}
	}()
	if err := json.Unmarshal([]byte(firstLine(t, p.Stdout)), &seen); err != nil {
		t.Fatal(err)
	}
	return seen, seen.PID == p.PID()
}

func TestNpxRunsTheSameProgramWithoutNpm(t *testing.T) {
	t.Parallel()
	spec, latest := registry(t)
	args := []string{"two words", "", `it's "$HOME" *`, "line\nbreak", "-c", "--shell", "中"}
	spec.Args = append(spec.Args, args...)
	s := supervisor(t, filepath.Join(t.TempDir(), "state $dir"))

	got, direct := sight(t, s, spec)
	if !direct || !got.Installed || !slices.Equal(got.Args, args) {
		t.Errorf("direct: %v; install script ran: %v; args: %q", direct, got.Installed, got.Args)
	}

	plain := spec
	plain.KeepNpx = true
	want, _ := sight(t, s, plain)
	for _, ownOfEachRun := range []string{markVariable, "SHLVL", "_"} {
		delete(got.Env, ownOfEachRun)
		delete(want.Env, ownOfEachRun)
	}
	if got.Dir != want.Dir || !maps.Equal(got.Env, want.Env) {
		t.Errorf("without npm: %v\nwith npm: %v", got, want)
	}

	latest.Store(2)
	if got, direct := sight(t, supervisor(t, ""), spec); !direct || got.Version != "2.0.0" {
		t.Errorf("after a release, with no state folder: direct: %v; version %s", direct, got.Version)
	}
}

func TestNpxRunsPlainlyOnDoubt(t *testing.T) {
	t.Parallel()
	spec, _ := registry(t)
	s := supervisor(t, "")
	script := spec
	script.Args, script.Env = []string{"-y", "-p", "probe"}, append(slices.Clip(spec.Env), "npm_config_call=true; probe after")
	if got, direct := sight(t, s, script); direct || !slices.Equal(got.Args, []string{"after"}) {
		t.Errorf("a script: direct: %v; args: %q", direct, got.Args)
	}

	var stderr bytes.Buffer
	spec.Args, spec.Stderr = []string{"-y", "unpublished"}, &stderr
	p := start(t, s, spec)
	<-p.Exited()
	if p.Stop(); p.ExitText() != "exited with status 1" || !strings.Contains(stderr.String(), "404") {
		t.Errorf("an unknown package %s: %s", p.ExitText(), stderr.String())
	}
}

func TestNpxHeedsTheContext(t *testing.T) {
	t.Parallel()
	spec, _ := registry(t)
	ctx, cancel := context.WithCancel(t.Context())
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer stalled.Close() // Waits for npm's connection to end.
	spec.Env = append(spec.Env, "npm_config_registry="+stalled.URL)
	if _, err := supervisor(t, "").Start(ctx, spec); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWhichNpxCallsArePlain(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	write(t, filepath.Join(home, ".npmrc"), "; script-shell=/bin/zsh\n", 0o600)
	write(t, filepath.Join(project, ".npmrc"), "script-shell = /bin/bash\n", 0o600)
	for _, c := range []struct {
		args, env, dir string
		want           bool
	}{
		{"-y pkg -c file --workspace .", "", home, true},
		{"--package=a -p b bin --shell", "", home, true},
		{"-y -c cmd", "", home, false},
		{"--registry url --shell=bash pkg", "", home, false},
		{"-w app pkg", "", home, false},
		{"pkg", "NPM_CONFIG_SCRIPT_SHELL=bash", home, false},
		{"pkg", "HOME=" + project, home, false},
		{"pkg", "", filepath.Join(project, "sub"), false},
	} {
		if got := plainNpxCall(Spec{Args: strings.Fields(c.args), Env: []string{"HOME=" + home, c.env}, Dir: c.dir}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	write(t, filepath.Join(home, "npx"), "#!/bin/sh\n", 0o700)
	if isModernNpx(filepath.Join(home, "npx")) {
		t.Error("a stranger was taken for npm's npx")
	}
}
