//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// The contenders' names, which head the rows.
const (
	directName  = "no gateway"
	floorName   = "floor"
	wrappedName = "mcpmux, wrapped"
	mergedName  = "mcpmux, merged"
	otherName   = "other"
)

// contender is one way for a client to reach servers.
type contender struct {
	name, home string
	// entries are what the client's config holds.
	entries serverSet
	// endpoint is set for one that is reached over HTTP.
	endpoint
}

func (c contender) isMux() bool { return strings.HasPrefix(c.name, "mcpmux") }

// contenders sets up each of the named ways to the servers, in a home of its own. It leaves out another gateway unless one is given.
func (b *bench) contenders(servers serverSet, names ...string) ([]contender, error) {
	var all []contender
	for _, name := range names {
		if name == otherName && len(b.other) == 0 {
			continue
		}
		home, err := b.newHome()
		if err != nil {
			return nil, err
		}
		c := contender{name: name, home: home, entries: servers}
		switch name {
		case floorName:
			c.entries, err = b.startFloor(c)
		case wrappedName:
			c.entries = b.wrap(servers)
		case mergedName:
			c.entries = serverSet{"mcpmux": {Command: b.program("mcpmux")}}
			err = servers.write(c.layout().ConfigFile, "servers")
		case confinedName:
			c.entries = serverSet{"mcpmux": {Command: b.program("mcpmux")}}
			err = servers.confined().write(c.layout().ConfigFile, "servers")
		case listenerName, statelessName:
			c.endpoint, err = b.startListener(c)
		case bridgeName:
			c.endpoint, err = b.startBridge(c)
		case otherName:
			c.entries, err = b.otherGateway(c)
		}
		if err != nil {
			return nil, fmt.Errorf("setting up %s: %w", name, err)
		}
		all = append(all, c)
	}
	return all, nil
}

// benchContenders lead to one benchmark server, which each gateway shares among its sessions.
func (b *bench) benchContenders(names ...string) ([]contender, error) {
	servers, err := b.benchServers(1, madeUpTools(20))
	if err != nil {
		return nil, err
	}
	return b.contenders(servers, names...)
}

func (b *bench) newHome() (string, error) {
	home, err := os.MkdirTemp(b.scratch, "home")
	if err != nil {
		return "", err
	}
	return home, errors.Join(os.Mkdir(contender{home: home}.layout().StateDir, 0o700), b.writeNpmrc(home))
}

func (c contender) layout() paths.Layout { return paths.Under(filepath.Join(c.home, "mcpmux")) }

func (b *bench) program(elem ...string) string { return filepath.Join(b.bin, filepath.Join(elem...)) }

func (b *bench) wrap(servers serverSet) serverSet {
	entries := serverSet{}
	for name, e := range servers {
		entries[name] = serverEntry{
			Command: b.program("mcpmux"), Env: e.Env, Cwd: e.Cwd,
			Args: append([]string{"--name", name, "--mode", e.Mode, "--", e.Command}, e.Args...),
		}
	}
	return entries
}

func (b *bench) startFloor(c contender) (serverSet, error) {
	server, floor := c.entries.only(), serverEntry{Command: b.program("bench", "floor"), Args: []string{"floor.sock"}}
	listener := b.command(c, floor)
	listener.Args = slices.Concat(listener.Args, []string{server.Command}, server.Args)
	output, err := listener.StdoutPipe()
	if err = errors.Join(err, listener.Start()); err != nil {
		return nil, err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	return serverSet{floorName: floor}, err
}

func (b *bench) otherGateway(c contender) (serverSet, error) {
	config, clientConfig := filepath.Join(c.home, ".mcp-mux.json"), filepath.Join(c.home, "client.json")
	var argv []string
	for _, word := range b.other {
		argv = append(argv, strings.NewReplacer("{config}", config, "{client-config}", clientConfig).Replace(word))
	}
	return serverSet{otherName: {Command: argv[0], Args: argv[1:]}},
		errors.Join(c.entries.write(config, "servers"), c.entries.write(clientConfig, "mcpServers"))
}

// command runs an entry in the contender's home, with nothing of the user's environment but PATH.
func (b *bench) command(c contender, e serverEntry) *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	if cmd.Dir, cmd.Stderr = e.Cwd, b.stderr; e.Cwd == "" {
		cmd.Dir = c.home
	}
	cmd.Env = []string{
		"HOME=" + c.home, "TMPDIR=" + c.home, "XDG_RUNTIME_DIR=" + c.home, "PATH=" + os.Getenv("PATH"),
		paths.HomeVariable + "=" + c.layout().StateDir, "MCPMUX_KEYRING=off",
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		cmd.Env = append(cmd.Env, name+"="+e.Env[name])
	}
	return cmd
}

// session serves a contender that has one entry. It returns once a tool is listed.
func (b *bench) session(c contender) (session *client, err error) {
	if c.url != "" {
		session, err = connectHTTP(c)
	} else {
		session, err = b.connect(b.command(c, c.entries.only()))
	}
	if err != nil {
		return nil, err
	}
	return session, await("a tool", func() (bool, error) {
		if len(session.tools) > 0 {
			return true, nil
		}
		return false, session.list()
	})
}

func (b *bench) sessions(c contender, n int) ([]*client, error) {
	clients := make([]*client, n)
	for i := range clients {
		var err error
		if clients[i], err = b.session(c); err != nil {
			return nil, err
		}
	}
	return clients, nil
}

// connectAll starts every entry at once, as a client does. It returns once each of the tools is listed by one of them.
func (b *bench) connectAll(c contender, tools []string, adjust func(*exec.Cmd)) ([]*client, error) {
	var group errgroup.Group
	clients := make([]*client, len(c.entries))
	for i, name := range slices.Sorted(maps.Keys(c.entries)) {
		group.Go(func() (err error) {
			cmd := b.command(c, c.entries[name])
			adjust(cmd)
			clients[i], err = b.connect(cmd)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return clients, await("the tools "+strings.Join(tools, ", "), func() (listed bool, err error) {
		if !slices.ContainsFunc(tools, func(tool string) bool { owner, _ := find(clients, tool); return owner == nil }) {
			return true, nil
		}
		for _, session := range clients {
			err = errors.Join(err, session.list())
		}
		return false, err
	})
}

// attended is a contender with sessions that have each made a call.
type attended struct {
	contender
	sessions []*client
	// gateway holds its processes, but for the servers.
	gateway []int
}

func (b *bench) attend(c contender, sessions int) (a attended, err error) {
	a.contender = c
	before, err := descendants()
	if err == nil {
		a.sessions, err = b.sessions(c, sessions)
	}
	for i := 0; err == nil && i < sessions; i++ {
		err = a.sessions[i].fetch(smallBytes)
	}
	if err != nil {
		return a, err
	}
	after, err := descendants()
	a.gateway = slices.DeleteFunc(after, func(pid int) bool {
		argv := commandLine(pid)
		return slices.Contains(before, pid) || len(argv) == 0 || argv[0] == b.program("bench", "server")
	})
	return a, err
}
