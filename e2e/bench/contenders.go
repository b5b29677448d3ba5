//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	mcpmuxv1 "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// contender is one way for a client to reach servers.
type contender struct {
	name, home string
	// argv starts a session.
	argv []string
	// tools is the least that a session must list before it is measured.
	tools int
}

// The contenders' names, which head the columns.
const (
	directName = "direct"
	floorName  = "floor"
	muxName    = "mcpmux"
	otherName  = "other"
)

// command runs in the contender's home, with nothing of the user's environment but PATH.
func (b *bench) command(c contender, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = c.home, b.stderr
	cmd.Env = []string{"HOME=" + c.home, "TMPDIR=" + c.home, paths.HomeVariable + "=" + c.home, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func (b *bench) session(c contender) (*client, error) {
	session, err := b.connect(b.command(c, c.argv...))
	if err != nil {
		return nil, err
	}
	return session, session.awaitTools(c.tools)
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

// contenders readies each way to one benchmark server.
func (b *bench) contenders() ([]contender, error) {
	const tools = 20
	servers, err := b.benchServers(1, madeUpTools(tools))
	if err != nil {
		return nil, err
	}
	entry := servers[benchServerName(0)]
	direct := contender{directName, b.scratch, append([]string{entry.Command}, entry.Args...), tools}
	floor, err := b.startFloor(direct)
	if err != nil {
		return nil, err
	}
	mux, err := b.startMux(servers)
	if err != nil {
		return nil, err
	}
	all := []contender{direct, floor, mux.contender}
	if len(b.other) == 0 {
		return all, nil
	}
	other, err := b.otherGateway(servers, tools)
	return append(all, other), err
}

func (b *bench) startFloor(direct contender) (contender, error) {
	home, err := os.MkdirTemp(b.scratch, floorName)
	if err != nil {
		return contender{}, err
	}
	floor := contender{floorName, home, []string{filepath.Join(b.bin, "bench", "floor"), "floor.sock"}, direct.tools}
	listener := b.command(floor, slices.Concat(floor.argv, direct.argv)...)
	output, err := listener.StdoutPipe()
	if err = errors.Join(err, listener.Start()); err != nil {
		return contender{}, err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	return floor, err
}

func (b *bench) otherGateway(servers serverSet, tools int) (contender, error) {
	home, err := os.MkdirTemp(b.scratch, otherName)
	if err != nil {
		return contender{}, err
	}
	config, clientConfig := filepath.Join(home, ".mcp-mux.json"), filepath.Join(home, "client.json")
	other := contender{name: otherName, home: home, tools: tools}
	for _, word := range b.other {
		other.argv = append(other.argv, strings.NewReplacer("{config}", config, "{client-config}", clientConfig).Replace(word))
	}
	return other, errors.Join(servers.write(config, "servers"), servers.write(clientConfig, "mcpServers"))
}

// mux is a running mcpmuxd.
type mux struct {
	contender
	pid     int
	control mcpmuxv1.ControlServiceClient
}

// startMux returns once every server is ready.
func (b *bench) startMux(servers serverSet) (*mux, error) {
	home, err := os.MkdirTemp(b.scratch, muxName)
	if err != nil {
		return nil, err
	}
	layout := paths.Under(home)
	m := &mux{contender: contender{name: muxName, home: home, argv: []string{filepath.Join(b.bin, "mcpmux")}}}
	daemon := b.command(m.contender, filepath.Join(b.bin, "mcpmuxd"))
	if err := errors.Join(servers.write(layout.ConfigFile, "servers"), daemon.Start()); err != nil {
		return nil, err
	}
	m.pid = daemon.Process.Pid
	exited := make(chan error, 1)
	go func() { exited <- daemon.Wait() }()
	if err := await("the daemon", func() (bool, error) {
		if len(exited) > 0 {
			return false, fmt.Errorf("mcpmuxd ended: %v", daemon.ProcessState)
		}
		return m.dial(layout)
	}); err != nil {
		return nil, err
	}
	return m, await("the servers to be ready", func() (bool, error) {
		status, err := m.status()
		ready := 0
		m.tools = 0
		for _, server := range status.GetServers() {
			if server.GetLastError() != "" {
				return false, errors.New(server.GetLastError())
			}
			if server.GetState() == "ready" && server.GetTools() > 0 {
				ready++
				m.tools += int(server.GetTools())
			}
		}
		return ready == len(servers), err
	})
}

func (m *mux) dial(layout paths.Layout) (bool, error) {
	conn, err := ipc.Dial(context.Background(), layout)
	if errors.Is(err, ipc.ErrDown) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	channel, err := ipc.Client(conn)
	m.control = mcpmuxv1.NewControlServiceClient(channel)
	return true, err
}

func (m *mux) status() (*mcpmuxv1.GetStatusResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return m.control.GetStatus(ctx, &mcpmuxv1.GetStatusRequest{})
}

// serverSet holds config entries by name.
type serverSet map[string]serverEntry

type serverEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	KeepNpx bool              `json:"keepNpx,omitempty"`
}

func (s serverSet) write(path, key string) error {
	content, err := json.Marshal(map[string]serverSet{key: s})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return os.WriteFile(path, content, 0o600)
}
