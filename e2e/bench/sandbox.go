//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

const confinedName, podmanName = "mcpmux, confined", "podman run"

// sandbox sets confined servers beside the same ones without a sandbox.
func (b *bench) sandbox() error {
	small, err := b.benchServers(1, madeUpTools(20))
	if err != nil {
		return err
	}
	installed, err := b.installedEntries()
	if err != nil {
		return err
	}
	fetch := func(session *client) error { return session.fetch(smallBytes) }
	think := func(session *client) error { _, err := use([]*client{session}, pinned.Thinking); return err }
	return errors.Join(
		b.confinedStarts("a small Go server", small, fetch, true),
		b.confinedStarts(pinned.Thinking.Package, serverSet{pinned.Thinking.Name: installed[pinned.Thinking.Name]}, think, false),
		b.race(race{"Small call, with and without a sandbox", "µs", 1, []string{mergedName, confinedName}, timed(fetch),
			func(c contender, medians map[string]float64) string {
				return fmt.Sprintf("%5.2f x unconfined", medians[c.name]/medians[mergedName])
			}}),
	)
}

func (s serverSet) confined() serverSet {
	confined := maps.Clone(s)
	for name, e := range confined {
		e.Sandbox = true
		confined[name] = e
	}
	return confined
}

// confinedStarts times a session up to its first result, for which the server is started.
func (b *bench) confinedStarts(what string, servers serverSet, call func(*client) error, withPodman bool) error {
	servers = maps.Clone(servers)
	for name, e := range servers {
		e.Mode, e.Lazy = "per-session", true
		servers[name] = e
	}
	contenders, err := b.contenders(servers, mergedName, confinedName)
	if err != nil {
		return err
	}
	rounds := 6 * b.starts
	heading("From a session's start to its first result, with %s: median of %d", what, rounds)
	if withPodman {
		if podman, err := b.inPodman(servers.only()); err != nil {
			row(podmanName, "does not run here (%v); as root, try -network", err)
		} else {
			contenders = append(contenders, podman)
		}
	}
	samples, processes := make([][]float64, len(contenders)), make([]int, len(contenders))
	for round := -2; round < rounds; round++ {
		for i, c := range contenders {
			before, _ := descendants()
			start := time.Now()
			session, err := b.session(c)
			if err != nil {
				return err
			}
			err = call(session)
			during, _ := descendants()
			if session.close(); err != nil {
				return err
			}
			if round >= 0 {
				samples[i] = append(samples[i], milliseconds(session.answered.Sub(start)))
				processes[i] = len(slices.DeleteFunc(during, func(pid int) bool { return slices.Contains(before, pid) }))
			}
		}
	}
	for i, c := range contenders {
		more, verdict := median(samples[i])-median(samples[0]), ""
		if c.name == confinedName {
			verdict = atMost(10).verdict(more) + outcome(processes[i] <= processes[0], "no further process")
		}
		row(c.name, "%6.1f ms, adds %5.1f; %d processes%s", median(samples[i]), more, processes[i], verdict)
	}
	return endDescendants()
}

// inPodman makes an image that holds the server and its list of tools alone.
func (b *bench) inPodman(server serverEntry) (contender, error) {
	home, err := os.MkdirTemp(b.scratch, "podman")
	if err != nil {
		return contender{}, err
	}
	c, image := contender{name: podmanName, home: home}, filepath.Join(home, "image.tar")
	podman := []string{"--root", home + "/storage", "--runroot", home + "/run", "--tmpdir", home + "/tmp", "--storage-driver", "vfs"}
	run := slices.Concat(podman, []string{
		"run", "-i", "--rm", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024", "--pull=never", "localhost/bench", server.Command, server.Args[0],
	})
	c.entries = serverSet{podmanName: {Command: "podman", Args: run}}
	for _, step := range []*exec.Cmd{
		exec.Command("tar", "-cf", image, server.Command, server.Args[0]),
		b.command(c, serverEntry{Command: "podman", Args: append(podman, "import", image, "localhost/bench")}),
		b.command(c, c.entries.only()),
	} {
		if err := step.Run(); err != nil {
			return c, err
		}
	}
	return c, nil
}
