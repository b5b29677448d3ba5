package ctl_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// TestScripts runs each file of testdata against the built binaries, which are in
// $BIN. They and e2e/servers/fake are on PATH. A script starts in $WORK with
// HOME=$WORK/home, so its user config is home/.config/mcpmux/config.json. Its
// daemon is stopped when it ends, and no process may be left.
func TestScripts(t *testing.T) {
	mcpctl, fake := harness.Bin(t, "mcpctl"), harness.Build(t, "e2e/servers/fake")
	all := harness.New(t)
	testscript.Run(t, testscript.Params{
		Dir:         "testdata",
		WorkdirRoot: all.Root,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			path := []string{filepath.Dir(mcpctl), filepath.Dir(fake), env.Getenv("PATH")}
			env.Vars = append(env.Vars, all.Env...)
			env.Setenv("HOME", home)
			env.Setenv("BIN", filepath.Dir(mcpctl))
			env.Setenv("PATH", strings.Join(path, string(os.PathListSeparator)))
			env.Setenv("MCPMUX_KEYRING", "off")
			env.Values[testKey{}] = env.T()
			env.Defer(func() {
				stop := exec.Command(mcpctl, "stop")
				stop.Env = env.Vars
				if out, err := stop.CombinedOutput(); err != nil {
					t.Errorf("stopping the daemon of %s: %v\n%s", env.WorkDir, err, out)
				}
			})
			return os.MkdirAll(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "attach": attach},
	})
}

type testKey struct{}

// exits CODE PROGRAM ARG... is exec, for a program that must end with that code.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// await REGEXP PROGRAM ARG... runs a program again and again until its stdout matches.
func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: await REGEXP PROGRAM ARG...")
	}
	wanted, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		_ = ts.Exec(args[1], args[2:]...) // only its output counts
		if wanted.MatchString(ts.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match after %v", harness.Patience)
		}
	}
}

// attach CLIENT [NAME=value...] [-- SHIM-ARG...] opens a session in the current folder, until the script ends.
func attach(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: attach CLIENT [NAME=value...] [-- SHIM-ARG...]")
	}
	var shimArgs []string
	if at := slices.Index(args, "--"); at > 0 {
		args, shimArgs = args[:at], args[at+1:]
	}
	// A session that differed in these would get processes of its own.
	var env []string
	for _, name := range []string{"HOME", "PATH", "TMPDIR", "GORACE"} {
		env = append(env, name+"="+ts.Getenv(name))
	}
	env = append(env, args[1:]...)
	h := harness.New(ts.Value(testKey{}).(testing.TB))
	h.Connect(harness.Options{Name: args[0], Dir: ts.MkAbs("."), Env: env, Args: shimArgs}).Tools()
}
