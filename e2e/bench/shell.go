//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

const (
	heavyProjects  = 300
	heavyFileBytes = 10 << 20
	shellRounds    = 21
)

// writeHeavyUser makes a Claude Code user with server-memory, and many projects that each have a history and a database of their own.
func (b *bench) writeHeavyUser(home string) error {
	type project struct {
		History []string  `json:"history"`
		Servers serverSet `json:"mcpServers"`
	}
	const prompt = "Find out why the \"nightly\" build fails,\nand fix it without touching the public interface of the package."
	projects := map[string]project{}
	for n := range heavyProjects {
		dir := filepath.Join(home, "src", fmt.Sprint("project", n))
		if err := os.MkdirAll(filepath.Join(dir, ".git"), 0o700); err != nil {
			return err
		}
		projects[dir] = project{
			History: strings.Split(strings.Repeat(prompt+"\x00", heavyFileBytes/heavyProjects/len(prompt)), "\x00"),
			Servers: serverSet{"db": {Command: b.program("bench", "server"), Args: []string{dir}}},
		}
	}
	memory := serverSet{"memory": {Command: b.installedProgram(pinned.Memory), Args: []string{}}}
	content, err := json.Marshal(struct {
		Servers  serverSet          `json:"mcpServers"`
		Projects map[string]project `json:"projects"`
	}{memory, projects})
	if err == nil {
		err = memory.write(filepath.Join(home, "other.json"), "mcpServers")
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, ".claude.json"), content, 0o600)
}

// fromShell times whole commands, in turn, as an agent would run them.
func (b *bench) fromShell() error {
	heading("Commands for an imported server-memory, in a 10 MB ~/.claude.json with %d projects: median of %d", heavyProjects, shellRounds)
	home, err := os.MkdirTemp(b.scratch, "heavy")
	if err == nil {
		err = b.writeHeavyUser(home)
	}
	run := func(words ...string) float64 {
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(home, "src", "project0"), []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "MCPMUX_KEYRING=off"}, b.stderr
		began := time.Now()
		if err == nil {
			err = cmd.Run()
		}
		return milliseconds(time.Since(began))
	}
	mcpctl, other := b.program("mcpctl"), strings.Fields(strings.ReplaceAll(b.otherCall, "{client-config}", filepath.Join(home, "other.json")))
	rewrite := func() {
		_ = os.Chtimes(filepath.Join(home, ".claude.json"), time.Time{}, time.Now().Add(-time.Second))
	}
	run(mcpctl, "import", "--yes")
	var call, status, callAfter, statusAfter, peer []float64
	for round := -2; round < shellRounds; round++ {
		if round == 0 {
			call, status, callAfter, statusAfter, peer = nil, nil, nil, nil, nil
		}
		call, status = append(call, run(mcpctl, "call", "memory__read_graph")), append(status, run(mcpctl, "status"))
		rewrite()
		callAfter = append(callAfter, run(mcpctl, "call", "memory__read_graph"))
		rewrite()
		if statusAfter = append(statusAfter, run(mcpctl, "status")); len(other) > 0 {
			peer = append(peer, run(other...))
		}
	}
	if err != nil {
		return err
	}
	row("mcpctl call", "%6.1f ms", median(call))
	row("  after the file has changed", "%6.1f ms", median(callAfter))
	if peer != nil {
		row("the other command", "%6.1f ms, %.1f times as long%s", median(peer), median(peer)/median(call), atLeast(20).verdict(median(peer)/median(call)))
	}
	row("mcpctl status", "%6.1f ms%s", median(status), atMost(100).verdict(median(status)))
	row("  after the file has changed", "%6.1f ms%s", median(statusAfter), atMost(100).verdict(median(statusAfter)))
	return nil
}
