package process

import (
	"context"
	"crypto/rand"
	_ "embed"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/statefile"
)

//go:embed npx.sh
var npxShell []byte

var (
	// Options with which npx runs a script, runs more than once, or would not call our shell.
	npxDoubt = regexp.MustCompile(`^(-[a-z]*[cw][a-z]*|--(call|ws|workspaces?|shell|script-shell|userconfig|globalconfig))(=|$)`)
	// A command that exec can stand before: one program's name, and no other shell syntax.
	oneProgram = regexp.MustCompile(`^['"]?[\w@./+][\w@./+-]*['"]?$`)
	// A line of an npmrc file that picks the shell.
	npmrcShell = regexp.MustCompile(`(?m)^[^#;\n]*script-shell`)
)

// unwrapNpx has npm resolve and install as it always does, and returns what npm
// would then have run and sat beside. On any doubt it returns false.
func (s *Supervisor) unwrapNpx(ctx context.Context, path string, spec Spec) (Spec, bool) {
	if spec.KeepNpx || !isModernNpx(path) || !plainNpxCall(spec) {
		return Spec{}, false
	}
	shell, remove, err := s.placeNpxShell()
	if err != nil {
		return Spec{}, false
	}
	defer remove()
	token := rand.Text()
	probe := spec
	probe.Env = append(slices.Clip(spec.Env), "npm_config_script_shell="+shell, "MCPMUX_NPX_TOKEN="+token)
	reports := strings.Split(s.output(ctx, path, probe), token)
	if len(reports) != 3 {
		return Spec{}, false
	}
	fields := strings.Split(strings.Trim(reports[1], "\x00"), "\x00")
	if len(fields) < 3 {
		return Spec{}, false
	}
	dir, command, env := fields[0], fields[1], fields[2:]
	if !oneProgram.MatchString(getenv(env, "npm_lifecycle_script")) || picksShell(getenv(env, "npm_config_globalconfig")) {
		return Spec{}, false
	}
	return Spec{Command: "sh", Args: []string{"-c", "exec " + command}, Env: env, Dir: dir, Stderr: spec.Stderr}, true
}

// isModernNpx knows the npx of npm 9 and later. Anything else by that name
// might ignore the script shell, and run the server while we only ask.
func isModernNpx(path string) bool {
	if filepath.Base(path) != "npx" {
		return false
	}
	script, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(script) != "npx-cli.js" {
		return false
	}
	var npm struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	manifest, _ := os.ReadFile(filepath.Join(script, "..", "..", "package.json"))
	if json.Unmarshal(manifest, &npm) != nil || npm.Name != "npm" {
		return false
	}
	major, _, _ := strings.Cut(npm.Version, ".")
	number, _ := strconv.Atoi(major)
	return number >= 9
}

// plainNpxCall reports that the user has no say in which shell runs the command.
func plainNpxCall(spec Spec) bool {
	for i, arg := range spec.Args {
		// npm's options end at the first word that cannot be an option's value.
		if !strings.HasPrefix(arg, "-") && (i == 0 || takesNoValue(spec.Args[i-1])) {
			break
		}
		if npxDoubt.MatchString(arg) {
			return false
		}
	}
	npmrcs := []string{filepath.Join(getenv(spec.Env, "HOME"), ".npmrc")}
	for _, entry := range spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		switch strings.ReplaceAll(strings.ToLower(name), "-", "_") {
		case "npm_config_script_shell":
			return false
		case "npm_config_userconfig":
			npmrcs = append(npmrcs, value)
		}
	}
	for dir, _ := filepath.Abs(spec.Dir); ; dir = filepath.Dir(dir) {
		if npmrcs = append(npmrcs, filepath.Join(dir, ".npmrc")); dir == filepath.Dir(dir) {
			return !slices.ContainsFunc(npmrcs, picksShell)
		}
	}
}

func takesNoValue(arg string) bool {
	return !strings.HasPrefix(arg, "-") || strings.Contains(arg, "=") || arg == "-y" || arg == "--yes"
}

func picksShell(npmrc string) bool {
	content, _ := os.ReadFile(npmrc)
	return npmrcShell.Match(content)
}

// placeNpxShell prefers the state folder, since temp folders often forbid running files.
func (s *Supervisor) placeNpxShell() (path string, remove func(), err error) {
	dir, remove := s.stateDir, func() {}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "mcpmux-"); err != nil {
			return "", nil, err
		}
		remove = func() { _ = os.RemoveAll(dir) }
	}
	path = filepath.Join(dir, "npx-shell")
	if present, _ := os.ReadFile(path); slices.Equal(present, npxShell) {
		return path, remove, nil
	}
	if err := statefile.Replace(path, npxShell, 0o700); err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}

// output runs spec until it exits or ctx ends, and returns the start of its stdout.
func (s *Supervisor) output(ctx context.Context, path string, spec Spec) string {
	p, err := s.start(path, spec)
	if err != nil {
		return ""
	}
	_ = p.Stdin.Close()
	stdout := cappedBuffer{room: 4 << 20}
	finish := relay(p.Stdout, &stdout)
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	p.Stop()
	finish()
	return stdout.String()
}

type cappedBuffer struct {
	strings.Builder
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	return b.Builder.Write(p[:min(len(p), b.room-b.Len())])
}
