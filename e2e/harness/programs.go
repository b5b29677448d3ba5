package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// Repo returns a path inside the repository.
func Repo(elem ...string) string {
	return filepath.Join(append([]string{repoRoot()}, elem...)...)
}

var repoRoot = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("harness: the tests must run inside the repository")
})

// PlainBinaries keeps the race detector out of the binaries, for tests of how much memory they take.
var PlainBinaries bool

// Race reports whether the tests have the race detector, which the binaries then get too.
var Race = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
})

// Bin returns the path of mcpmuxd, mcpmux or mcpctl, built from the working tree.
func Bin(tb testing.TB, name string) string {
	tb.Helper()
	dir, err := product()
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(dir, executable(name))
}

var product = sync.OnceValues(func() (string, error) {
	packages, err := filepath.Glob(Repo("*", "cmd", "*"))
	if err != nil {
		return "", err
	}
	if Race() && !PlainBinaries {
		return build("race", packages...)
	}
	return build("plain", packages...)
})

var helpers sync.Map // package -> func() (string, error)

// Build returns the path of a test program, such as "e2e/servers/fake".
// It is built without the race detector, since it is not under test.
func Build(tb testing.TB, pkg string) string {
	tb.Helper()
	once, _ := helpers.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		return build("servers", Repo(pkg))
	}))
	dir, err := once.(func() (string, error))()
	if err != nil {
		tb.Fatal(err)
	}
	return filepath.Join(dir, executable(filepath.Base(pkg)))
}

// build writes to a folder that all test packages share. The first of them
// links; for the rest, go build finds the programs current.
func build(folder string, packages ...string) (string, error) {
	dir := Repo(".tools", "e2e", folder)
	staging := filepath.Join(dir, "staging")
	if err := errors.Join(os.MkdirAll(staging, 0o750), touchSources()); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", staging+string(filepath.Separator))
	if folder == "race" {
		cmd.Args = append(cmd.Args, "-race")
	} else {
		// As in make build, with which it then shares compiled packages.
		cmd.Args, cmd.Env = append(cmd.Args, "-trimpath", "-tags=grpcnotrace"), append(os.Environ(), "CGO_ENABLED=0")
	}
	cmd.Dir, cmd.Args = Repo(), append(cmd.Args, packages...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	for _, pkg := range packages {
		name := executable(filepath.Base(pkg))
		if err := copyIfChanged(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// copyIfChanged keeps a program's time. go build renews it each time, and a daemon would take that for a new version.
func copyIfChanged(from, to string) error {
	built, err := os.ReadFile(from)
	if present, _ := os.ReadFile(to); err != nil || bytes.Equal(built, present) {
		return err
	}
	// A child that is forked while this process has the file open would keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(os.WriteFile(to+".new", built, 0o755), os.Rename(to+".new", to))
}

// touchSources opens every source folder, so that go test does not reuse a
// result after the code of a binary has changed.
var touchSources = sync.OnceValue(func() error {
	return filepath.WalkDir(Repo(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != Repo() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return err
	})
})

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

// Missing skips the test for want of something, but fails it in CI.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

// Need returns the path of a program on the PATH, or calls Missing.
func Need(tb testing.TB, program string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(tb, "this test needs %s: %v", program, err)
	}
	return path
}

// Node returns the path of Node.js itself. What is on the PATH may be a
// version manager's wrapper, which fails in a scratch home.
func Node(tb testing.TB) string {
	tb.Helper()
	path, err := node()
	if err != nil {
		Missing(tb, "this test needs Node.js: %v", err)
	}
	return path
}

var node = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("node", "-p", "process.execPath").Output()
	return strings.TrimSpace(string(out)), err
})

// NodeModule returns a path inside e2e/node_modules, or calls Missing.
func NodeModule(tb testing.TB, elem ...string) string {
	tb.Helper()
	path := Repo(append([]string{"e2e", "node_modules"}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "%v; run make e2e/node_modules", err)
	}
	return path
}

// Python returns the interpreter that has the MCP SDK.
func Python(tb testing.TB) string {
	tb.Helper()
	python := Repo(".tools", "python", "bin", "python")
	if _, err := os.Stat(python); err != nil {
		Missing(tb, "%v; run make .tools/python", err)
	}
	return python
}

// NPMServer returns the config entry of a pinned real server: "filesystem",
// "memory" or "everything".
func NPMServer(tb testing.TB, name string, args ...string) Obj {
	tb.Helper()
	script := NodeModule(tb, "@modelcontextprotocol", "server-"+name, "dist", "index.js")
	return Obj{"command": Node(tb), "args": append([]string{script}, args...)}
}
