//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

// unknownPrefix makes a name that the table of known servers lacks.
const unknownPrefix = "house-"

// sleepTime is how long after the last session has opened the servers are weighed.
const sleepTime = 4 * time.Minute

// renamed installs the servers under other names, in a node_modules above every home, where npx finds them.
func (b *bench) renamed(servers []pinned.Server) (entries serverSet, remove func() error, err error) {
	modules := filepath.Join(b.scratch, "node_modules")
	entries, remove = serverSet{}, func() error { return os.RemoveAll(modules) }
	for _, s := range servers {
		name := unknownPrefix + s.Program
		folder := filepath.Join(modules, name)
		err = errors.Join(err, os.MkdirAll(folder, 0o700), os.MkdirAll(filepath.Join(modules, ".bin"), 0o700),
			os.WriteFile(filepath.Join(folder, "package.json"), fmt.Appendf(nil, `{"name":%q,"version":"1.0.0","bin":"cli.js"}`, name), 0o600),
			os.Symlink(b.installedProgram(s), filepath.Join(folder, "cli.js")),
			os.Symlink(filepath.Join("..", name, "cli.js"), filepath.Join(modules, ".bin", name)))
		entries[s.Name] = serverEntry{Command: "npx", Args: append([]string{"-y", name}, s.Args...), Env: s.Env()}
	}
	return entries, remove, err
}

// unknown is the case import, with servers that mcpmux has to start, and to see doing nothing.
func (b *bench) unknown() (err error) {
	servers, remove, err := b.renamed(importedServers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, endDescendants(), remove()) }()
	heading("From a client's start to the first result of an unknown npx server, with the daemon running: median of %d", b.starts)
	if err := b.timeUnknown(serverSet{pinned.Memory.Name: servers[pinned.Memory.Name]}); err != nil {
		return err
	}

	heading("%d unknown npx servers x %d sessions in %d worktrees, after an import (PSS of all processes)", len(servers), b.sessionCount, worktreeCount)
	c, err := b.runImport(wrappedName, servers)
	if err != nil {
		return err
	}
	worktrees, err := b.makeWorktrees(c)
	for n := 0; err == nil && n < b.sessionCount; n++ {
		var session []*client
		session, err = b.openImported(c, worktrees, n)
		defer closeAll(session)
	}
	if err != nil {
		return err
	}
	opened := time.Now()
	for after := time.Duration(0); after <= sleepTime; after += time.Minute {
		time.Sleep(time.Until(opened.Add(after - settleTime)))
		total, running, err := weighAll()
		if err != nil {
			return err
		}
		verdict := ""
		if after == sleepTime {
			verdict = atMost(200).verdictFor(c, total)
		}
		row(fmt.Sprintf("%s, after %.0f min", c.name, after.Minutes()), "%6.0f MiB, %3d servers%s", total, sum(running), verdict)
	}
	return nil
}

func (b *bench) timeUnknown(servers serverSet) error {
	contenders, err := b.contenders(servers, directName)
	wrapped, wrappedErr := b.runImport(wrappedName, servers)
	if err := errors.Join(err, wrappedErr); err != nil {
		return err
	}
	contenders = append(contenders, wrapped)
	samples := make([][]float64, len(contenders))
	for round := -2; round < b.starts; round++ {
		for i, c := range contenders {
			start := time.Now()
			session, err := b.session(c)
			if err != nil {
				return err
			}
			_, err = use([]*client{session}, pinned.Memory)
			if closeAll([]*client{session}); err != nil {
				return err
			}
			if round >= 0 {
				samples[i] = append(samples[i], milliseconds(session.answered.Sub(start)))
			}
		}
	}
	for i, c := range contenders {
		ratio := median(samples[i]) / median(samples[0])
		row(c.name, "%6.0f ms  %5.2f x no gateway%s", median(samples[i]), ratio, atMost(0.5).verdictFor(c, ratio))
	}
	return endDescendants()
}
