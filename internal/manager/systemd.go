package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/internal/paths"
)

const unit = "mcpmuxd.service"

// Systemd is the systemd --user of the user whose home folder is Home.
type Systemd struct{ Home string }

// Name implements Manager.
func (Systemd) Name() string { return "systemd" }

// Service implements Manager.
func (Systemd) Service() string { return "mcpmuxd" }

// File implements Manager.
func (m Systemd) File() string { return filepath.Join(m.Home, ".config", "systemd", "user", unit) }

// Link is what enabling makes, for our unit and for a package's alike.
func (m Systemd) Link() string {
	return filepath.Join(filepath.Dir(m.File()), "default.target.wants", unit)
}

// Installed implements Manager.
func (m Systemd) Installed() bool {
	for _, path := range []string{m.File(), m.Link()} {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	return false
}

// Check implements Manager.
func (m Systemd) Check(ctx context.Context) error {
	// The manager must be the one that reads this home folder, or it would run another's daemon.
	out, err := systemctl(ctx, "show", "--property=UnitPath", "--value")
	if err != nil {
		return err
	}
	for _, folder := range words(out) {
		// The folders themselves may not exist yet.
		if home, ok := strings.CutSuffix(folder, "/.config/systemd/user"); ok && paths.SameFile(home, m.Home) {
			return nil
		}
	}
	return fmt.Errorf("this user's systemd reads no units from %s", filepath.Dir(m.File()))
}

// words undoes the quoting with which systemctl shows a list.
func words(list string) []string {
	var all []string
	var word []rune
	var quoted, escaped bool
	for _, r := range list + " " {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\':
			escaped = true
		case r == '"':
			quoted = !quoted
		case r == ' ' && !quoted:
			all, word = append(all, string(word)), nil
		default:
			word = append(word, r)
		}
	}
	return all
}

// Start implements Manager.
func (Systemd) Start(ctx context.Context) error { return begin(ctx, "start") }

// Restart implements Manager.
func (Systemd) Restart(ctx context.Context) error { return begin(ctx, "restart") }

func begin(ctx context.Context, verb string) error {
	// A unit that has reached its start limit refuses even a start by hand.
	_, _ = systemctl(ctx, "reset-failed", unit)
	_, err := systemctl(ctx, verb, unit)
	return err
}

// Stop implements Manager.
func (Systemd) Stop(ctx context.Context) error {
	const notLoaded = 5
	_, err := systemctl(ctx, "stop", unit)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == notLoaded {
		err = nil
	}
	_, _ = systemctl(ctx, "reset-failed", unit)
	return err
}

// State implements Manager.
func (Systemd) State(ctx context.Context) string {
	active, _ := systemctl(ctx, "is-active", unit)
	enabled, _ := systemctl(ctx, "is-enabled", unit)
	return active + ", " + enabled
}

// Advice implements Manager.
func (Systemd) Advice() string {
	if me, err := user.Current(); err == nil {
		if _, err := os.Stat(filepath.Join("/var/lib/systemd/linger", me.Username)); err == nil {
			return ""
		}
	}
	return "The service stops when you log out. If clients run on after that, as in tmux over SSH, run: loginctl enable-linger"
}

// RuntimeDir is the value for XDG_RUNTIME_DIR, which systemctl needs and clients strip.
func RuntimeDir() string {
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		if _, err := os.Stat(filepath.Join(dir, "systemd")); err == nil {
			return dir
		}
	}
	return "/run/user/" + strconv.Itoa(os.Geteuid())
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "systemctl", append([]string{"--user"}, args...)...)
	if cmd.Err != nil { // A client may give the shim any PATH.
		cmd.Path, cmd.Err = "/usr/bin/systemctl", nil
	}
	cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+RuntimeDir())
	return run(cmd)
}
