//go:build linux

package main

import (
	"context"
	"errors"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	mcpmuxv1 "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// mux is the merged view of a running mcpmuxd.
type mux struct {
	contender
	pid, tools int
	control    mcpmuxv1.ControlServiceClient
}

// startMux returns once every server's tools are known.
func (b *bench) startMux(servers serverSet) (*mux, error) {
	contenders, err := b.contenders(servers, mergedName)
	if err != nil {
		return nil, err
	}
	m := &mux{contender: contenders[0]}
	first, err := b.session(m.contender)
	if err != nil {
		return nil, err
	}
	defer first.close()
	conn, err := ipc.Dial(context.Background(), m.layout())
	if err != nil {
		return nil, err
	}
	channel, err := rpc.Client(conn)
	if err != nil {
		return nil, err
	}
	m.control = mcpmuxv1.NewControlServiceClient(channel)
	return m, await("the servers' tools", func() (bool, error) {
		status, err := m.status()
		listed := 0
		m.pid, m.tools = int(status.GetDaemon().GetPid()), 0
		for _, server := range status.GetServers() {
			if server.GetLastError() != "" {
				return false, errors.New(server.GetLastError())
			}
			if server.GetTools() > 0 {
				listed++
				m.tools += int(server.GetTools())
			}
		}
		return listed == len(servers), err
	})
}

// warmMux gives a daemon with one benchmark server, and a session that has made a call.
func (b *bench) warmMux() (*mux, *client, error) {
	servers, err := b.benchServers(1, madeUpTools(20))
	if err != nil {
		return nil, nil, err
	}
	m, err := b.startMux(servers)
	if err != nil {
		return nil, nil, err
	}
	session, err := b.session(m.contender)
	if err != nil {
		return nil, nil, err
	}
	return m, session, session.fetch(smallBytes)
}

func (m *mux) status() (*mcpmuxv1.GetStatusResponse, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return m.control.GetStatus(ctx, &mcpmuxv1.GetStatusRequest{})
}
