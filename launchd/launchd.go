// Package launchd owns the daemon's LaunchAgent, and the launchctl calls that operate it.
package launchd

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/manager"
)

const label = "io.github.mcpmux.mcpmuxd"

//go:embed agent.plist.in
var template string

// Manager is the launchd of the desktop session of the user whose home folder is Home.
type Manager struct {
	Home string
	// Launchctl is the path of that program.
	Launchctl string
}

// Name implements manager.Manager.
func (Manager) Name() string { return "launchd" }

// Service implements manager.Manager.
func (Manager) Service() string { return label }

// File implements manager.Manager.
func (m Manager) File() string {
	return filepath.Join(m.Home, "Library", "LaunchAgents", label+".plist")
}

// Render returns the property list.
func (Manager) Render(programs manager.Programs) string {
	var environment strings.Builder
	for _, entry := range programs.Env {
		name, value, _ := strings.Cut(entry, "=")
		fmt.Fprintf(&environment, "\t\t<key>%s</key>\n\t\t<string>%s</string>\n", html.EscapeString(name), html.EscapeString(value))
	}
	return strings.NewReplacer(
		"@LABEL@", label,
		"@DAEMON@", html.EscapeString(programs.Daemon),
		"@STDERR@", html.EscapeString(programs.Stderr),
		"@ENVIRONMENT@", environment.String(),
	).Replace(template)
}

// Installed implements manager.Manager.
func (m Manager) Installed() bool {
	_, err := os.Stat(m.File())
	return err == nil
}

// Check implements manager.Manager.
func (m Manager) Check(ctx context.Context) error {
	if _, err := m.run(ctx, "print", domain()); err != nil {
		return fmt.Errorf("this user is not logged in at the desktop: %w", err)
	}
	return nil
}

// Start implements manager.Manager.
func (m Manager) Start(ctx context.Context) error {
	if !m.loaded(ctx) {
		_, err := m.run(ctx, "bootstrap", domain(), m.File())
		return err
	}
	_, err := m.run(ctx, "kickstart", target())
	return err
}

// Stop unloads the agent, until the next login or Start.
func (m Manager) Stop(ctx context.Context) error {
	// bootout may fail or return early while the daemon drains, so only the outcome counts.
	_, refusal := m.run(ctx, "bootout", target())
	for began := time.Now(); m.loaded(ctx); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 35*time.Second {
			return errors.Join(fmt.Errorf("launchd has not unloaded %s", label), refusal)
		}
	}
	return ctx.Err()
}

// Restart implements manager.Manager.
func (m Manager) Restart(ctx context.Context) error {
	if err := m.Stop(ctx); err != nil {
		return err
	}
	_, _ = m.run(ctx, "enable", target()) // If it stays disabled, Start says so.
	return m.Start(ctx)
}

// State implements manager.Manager.
func (m Manager) State(ctx context.Context) string {
	if m.loaded(ctx) {
		return "loaded"
	}
	return "not loaded"
}

// Advice implements manager.Manager.
func (Manager) Advice() string { return "" }

func (m Manager) loaded(ctx context.Context) bool {
	_, err := m.run(ctx, "print", target())
	return err == nil
}

func (m Manager) run(ctx context.Context, args ...string) (string, error) {
	return manager.Run(exec.CommandContext(ctx, m.Launchctl, args...))
}

func domain() string { return "gui/" + strconv.Itoa(os.Getuid()) }

func target() string { return domain() + "/" + label }
