package manager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

const label = "io.github.mcpmux.mcpmuxd"

// Launchd is the launchd of the desktop session of the user whose home folder is Home.
type Launchd struct {
	Home string
	// Launchctl is the path of that program.
	Launchctl string
}

// Name implements Manager.
func (Launchd) Name() string { return "launchd" }

// Service implements Manager.
func (Launchd) Service() string { return label }

// File implements Manager.
func (m Launchd) File() string {
	return filepath.Join(m.Home, "Library", "LaunchAgents", label+".plist")
}

// Installed implements Manager.
func (m Launchd) Installed() bool {
	_, err := os.Stat(m.File())
	return err == nil
}

// Check implements Manager.
func (m Launchd) Check(ctx context.Context) error {
	if _, err := m.run(ctx, "print", domain()); err != nil {
		return fmt.Errorf("this user is not logged in at the desktop: %w", err)
	}
	return nil
}

// Start implements Manager.
func (m Launchd) Start(ctx context.Context) error {
	if !m.loaded(ctx) {
		_, err := m.run(ctx, "bootstrap", domain(), m.File())
		return err
	}
	_, err := m.run(ctx, "kickstart", target())
	return err
}

// Stop unloads the agent, until the next login or Start.
func (m Launchd) Stop(ctx context.Context) error {
	// bootout may fail or return early while the daemon drains, so only the outcome counts.
	_, refusal := m.run(ctx, "bootout", target())
	for began := time.Now(); m.loaded(ctx); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 35*time.Second {
			return errors.Join(fmt.Errorf("launchd has not unloaded %s", label), refusal)
		}
	}
	return ctx.Err()
}

// Restart implements Manager.
func (m Launchd) Restart(ctx context.Context) error {
	if err := m.Stop(ctx); err != nil {
		return err
	}
	_, _ = m.run(ctx, "enable", target()) // If it stays disabled, Start says so.
	return m.Start(ctx)
}

// State implements Manager.
func (m Launchd) State(ctx context.Context) string {
	if m.loaded(ctx) {
		return "loaded"
	}
	return "not loaded"
}

// Advice implements Manager.
func (Launchd) Advice() string { return "" }

func (m Launchd) loaded(ctx context.Context) bool {
	_, err := m.run(ctx, "print", target())
	return err == nil
}

func (m Launchd) run(ctx context.Context, args ...string) (string, error) {
	return run(exec.CommandContext(ctx, m.Launchctl, args...))
}

func domain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func target() string { return domain() + "/" + label }
