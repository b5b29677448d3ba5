//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

const worktreeCount = 5

var (
	importedServers = pinned.All[:10]
	usedServers     = []pinned.Server{pinned.Memory, pinned.Filesystem, pinned.Thinking}
)

// imported is a user who has run mcpctl import on Claude Code's config, and nothing else.
func (b *bench) imported() error {
	servers, err := b.npxEntries(importedServers)
	if err != nil {
		return err
	}
	contenders, err := b.contenders(servers, directName, otherName)
	if err != nil {
		return err
	}
	wrapped, wrappedErr := b.runImport(wrappedName, servers)
	merged, mergedErr := b.runImport(mergedName, servers, "--merge")
	if err := errors.Join(wrappedErr, mergedErr); err != nil {
		return err
	}
	contenders = slices.Insert(contenders, 1, wrapped, merged)
	heading("%d npx servers x %d sessions in %d worktrees, after an import (PSS of all processes)", len(servers), b.sessionCount, worktreeCount)
	for _, c := range contenders {
		if err := errors.Join(b.weighImported(c), endDescendants()); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

func (b *bench) runImport(name string, servers serverSet, flags ...string) (contender, error) {
	home, err := b.newHome()
	if err != nil {
		return contender{}, err
	}
	c, file := contender{name: name, home: home}, filepath.Join(home, ".claude.json")
	if err := servers.write(file, "mcpServers"); err != nil {
		return c, err
	}
	if err := b.command(c, serverEntry{Command: b.program("mcpctl"), Args: append([]string{"import", "claude-code", "--yes"}, flags...)}).Run(); err != nil {
		return c, fmt.Errorf("mcpctl import: %w", err)
	}
	var config struct{ MCPServers serverSet }
	content, err := os.ReadFile(file)
	if err = errors.Join(err, json.Unmarshal(content, &config)); err != nil {
		return c, err
	}
	for name, e := range config.MCPServers {
		if filepath.Base(e.Command) != "mcpmux" {
			return c, fmt.Errorf("the import left %s outside", name)
		}
	}
	c.entries = config.MCPServers
	return c, nil
}

func (b *bench) makeWorktrees(c contender) ([]string, error) {
	dirs := []string{filepath.Join(c.home, "project")}
	steps := [][]string{{"init", "-q", dirs[0]}, {"-C", dirs[0], "-c", "user.name=bench", "-c", "user.email=bench@localhost", "commit", "-qm", "Begin", "--allow-empty"}}
	for n := 1; n < worktreeCount; n++ {
		dirs = append(dirs, fmt.Sprint(dirs[0], n))
		steps = append(steps, []string{"-C", dirs[0], "worktree", "add", "-q", dirs[n]})
	}
	for _, args := range steps {
		if err := b.command(c, serverEntry{Command: "git", Args: args}).Run(); err != nil {
			return nil, fmt.Errorf("git %s: %w", args, err)
		}
	}
	return dirs, nil
}

// openImported starts the entries as Claude Code's nth session does.
func (b *bench) openImported(c contender, worktrees []string, n int) ([]*client, error) {
	return b.connectAll(c, toolsOf(importedServers), func(cmd *exec.Cmd) {
		cmd.Dir = worktrees[n%len(worktrees)]
		cmd.Env = append(cmd.Env, "CLAUDECODE=1", "CLAUDE_PROJECT_DIR="+cmd.Dir, fmt.Sprint("CLAUDE_CODE_SESSION_ID=", n))
	})
}

func (b *bench) weighImported(c contender) error {
	worktrees, err := b.makeWorktrees(c)
	if err != nil {
		return err
	}
	// The day's sessions are not the first ever, which have to fetch the servers' lists.
	for n := 0; c.isMux() && n < min(len(worktrees), b.sessionCount); n++ {
		first, err := b.openImported(c, worktrees, n)
		if err != nil {
			return err
		}
		closeAll(first)
	}
	sessions := make([][]*client, b.sessionCount)
	for n := range sessions {
		if sessions[n], err = b.openImported(c, worktrees, n); err != nil {
			return err
		}
		defer closeAll(sessions[n])
	}
	total, running, err := weighAll()
	if err != nil {
		return err
	}
	if c.isMux() && sum(running) > 0 {
		// server-everything acts before its first call, so it starts with its session and has to be seen at rest.
		row(c.name+", just opened", "%6.0f MiB, %3d servers", total, sum(running))
		time.Sleep(sleepTime - settleTime)
		if total, running, err = weighAll(); err != nil {
			return err
		}
	}
	verdict := atMost(map[string]float64{wrappedName: 180, mergedName: 50}[c.name]).verdictFor(c, total)
	row(c.name+", at rest", "%6.0f MiB, %3d servers%s%s", total, sum(running), verdict, wanted(c, sum(running) == 0, "no server"))

	for _, session := range sessions {
		for _, s := range usedServers {
			if _, err := use(session, s); err != nil {
				return err
			}
		}
	}
	if total, running, err = weighAll(); err != nil {
		return err
	}
	got := []int{running[pinned.Memory.Name], running[pinned.Filesystem.Name], running[pinned.Thinking.Name]}
	want := []int{1, min(worktreeCount, b.sessionCount), b.sessionCount}
	row(c.name+", after use", "%6.0f MiB, %3d servers; memory, filesystem and thinking %v%s",
		total, sum(running), got, wanted(c, slices.Equal(got, want), fmt.Sprint(want)))
	return nil
}

func weighAll() (total float64, running map[string]int, err error) {
	time.Sleep(settleTime)
	pids, pidsErr := descendants()
	total, totalErr := memory(pids...)
	running, err = runningServers()
	return total, running, errors.Join(pidsErr, totalErr, err)
}

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
