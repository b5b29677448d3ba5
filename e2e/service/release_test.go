//go:build linux

// Package service_test installs mcpmux in each way that a user can, and runs it
// from there, with and without a real service manager.
package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const (
	// The older build comes from make install, the newer from make dist.
	older, newer = "0.0.1", "0.0.2"
	archive      = "mcpmux_" + newer + "_linux_" + runtime.GOARCH
	// releaseVariable hands the built files to a test that runs as another user.
	releaseVariable = "SERVICE_TEST_RELEASE"
)

var releaseDir = os.Getenv(releaseVariable)

func TestMain(m *testing.M) {
	m.Run()
	if os.Getenv(releaseVariable) == "" {
		_ = os.RemoveAll(releaseDir)
	}
}

// The builds come from a copy of the sources, which is gone before they run.
var buildRelease = sync.OnceValue(func() (err error) {
	if releaseDir, err = os.MkdirTemp("", "release"); err != nil {
		return err
	}
	const script = `
		mkdir "$OUT/clone"
		git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$OUT/clone"
		make -C "$OUT/clone" install PREFIX="$OUT/my prefix" VERSION=` + older + `
		make -C "$OUT/clone" dist DIST="$OUT/dist" TARGETS=linux/` + runtime.GOARCH + ` NFPM="$PWD/.tools/nfpm-2.48.0/nfpm" VERSION=` + newer + `
		node packaging/npm/pack.js ` + older + ` "$OUT" linux/` + runtime.GOARCH + `="$OUT/my prefix/bin"
		rm -rf "$OUT/clone"
		tar -xzf "$OUT/dist/` + archive + `.tar.gz" -C "$OUT"
		chmod 755 "$OUT"`
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = harness.Repo(), append(os.Environ(), "OUT="+releaseDir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
})

// release returns a path among the built files.
func release(t *testing.T, path string) string {
	t.Helper()
	if os.Getenv(releaseVariable) == "" {
		harness.Need(t, "git")
		harness.Need(t, "npm")
		if err := buildRelease(); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(releaseDir, path)
}

// user has the three programs in bin.
type user struct {
	*harness.Home
	t   *testing.T
	bin string
}

func (u user) run(program string, args ...string) harness.Result {
	u.t.Helper()
	if program == "mcpctl" {
		program = filepath.Join(u.bin, program)
	}
	return u.Run(u.Command(program, args...))
}

func (u user) must(program string, args ...string) string {
	u.t.Helper()
	result := u.run(program, args...)
	if result.Code != 0 {
		u.t.Fatalf("%s %q: exit status %d\n%s", program, args, result.Code, result.Output())
	}
	return result.Output()
}

// connect opens a session with the bare environment that clients give.
func (u user) connect() *harness.Client {
	u.t.Helper()
	shim := u.Command(filepath.Join(u.bin, "mcpmux"))
	shim.Env = []string{"HOME=" + u.Dir, "PATH=/usr/bin:/bin"}
	client := u.Stdio(shim, harness.Options{})
	client.Handshake()
	return client
}

func (u user) wantIn(text string, parts ...string) {
	u.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			u.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// shareAServer is the main job.
func (u user) shareAServer() *harness.Client {
	u.t.Helper()
	u.Servers(harness.Obj{"docs": u.Fake("docs").Entry()})
	first, second := u.connect(), u.connect()
	if a, b := first.Whoami("docs").PID, second.Whoami("docs").PID; a != b {
		u.t.Errorf("the sessions got the processes %d and %d", a, b)
	}
	return first
}
