package web

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// live is the age at which a value that changes all the time is fetched again.
const live = 700 * time.Millisecond

// gateway is the daemon's status at one moment.
type gateway struct {
	inspect.Snapshot
	servers  []server
	sessions map[string]inspect.Session
	// projects holds the project of each session's folder.
	projects map[string]string
}

// server is one row of mcpctl status, with where a command must run to mean it.
type server struct {
	inspect.Server
	wrapped bool
	// file holds its settings. It is the user's, a project's, or one that was named with --config.
	file               string
	inProject, inOther bool
	// folders are where it can be called from, the likeliest first.
	folders []string
}

// withDaemon connects anew for each load, which is how the page outlives a daemon. It starts none.
func withDaemon[T any](ask func(context.Context, *control.Client) (T, error)) func(context.Context) (T, error) {
	return func(ctx context.Context) (value T, err error) {
		daemon, err := control.Dial(ctx)
		if err != nil {
			return value, err
		}
		defer daemon.Close()
		return ask(ctx, daemon)
	}
}

func (s *Site) status() loaded[*gateway] {
	return fetch(s, source[*gateway]{key: "status", maxAge: live, load: withDaemon(s.loadStatus)})
}

func (s *Site) loadStatus(ctx context.Context, daemon *control.Client) (*gateway, error) {
	caller, err := control.NewCaller("")
	if err != nil {
		return nil, err
	}
	current, err := daemon.Status(ctx, caller)
	if err != nil {
		return nil, err
	}
	gw := &gateway{Snapshot: inspect.Measure(ctx, current), sessions: map[string]inspect.Session{}, projects: map[string]string{}}
	for _, session := range gw.Sessions {
		gw.sessions[session.ID] = session
		if session.Dir != "" && gw.projects[session.Dir] == "" {
			gw.projects[session.Dir] = config.FindProject(session.Dir).Root
		}
	}
	for _, row := range gw.ByServer() {
		gw.servers = append(gw.servers, s.locate(gw, row))
	}
	s.history.add(time.Now(), gw, current)
	return gw, nil
}

func (s *Site) locate(gw *gateway, row inspect.Server) server {
	first := row.Instances[0]
	found := server{Server: row, wrapped: first.Wrapped, file: cmp.Or(first.ConfigFile, s.layout.ConfigFile)}
	found.inProject = filepath.Base(found.file) == config.ProjectFileName
	found.inOther = !found.wrapped && !found.inProject && found.file != s.layout.ConfigFile && !configfile.SameFile(found.file, s.layout.ConfigFile)
	for _, i := range row.Instances {
		for _, id := range i.SessionIDs {
			if dir := gw.sessions[id].Dir; dir != "" {
				found.folders = append(found.folders, dir)
			}
		}
	}
	slices.Sort(found.folders)
	likeliest := s.dir
	// Here, a server that is not shared would start anew.
	switch {
	case found.inProject:
		likeliest = filepath.Dir(found.file)
	case (found.wrapped || row.Mode != string(config.Shared)) && len(found.folders) > 0 && !slices.Contains(found.folders, s.dir):
		likeliest = found.folders[0]
	}
	found.folders = append([]string{likeliest}, slices.DeleteFunc(slices.Compact(found.folders), func(dir string) bool { return dir == likeliest })...)
	return found
}

// find takes a server's label, or else the name of the first that has it.
func (gw *gateway) find(label string) (server, error) {
	at := slices.IndexFunc(gw.servers, func(s server) bool { return s.Label == label })
	if at < 0 {
		at = slices.IndexFunc(gw.servers, func(s server) bool { return s.Name == label })
	}
	if at < 0 {
		return server{}, fmt.Errorf("no server is named %q now", label)
	}
	return gw.servers[at], nil
}

// caller is this process, as if it ran in a folder.
func (s server) caller(folder string) (*pb.Caller, error) {
	var configFile string
	if s.inOther {
		configFile = s.file
	}
	caller, err := control.NewCaller(configFile)
	if err == nil {
		caller.Dir = []byte(cmp.Or(folder, s.folders[0]))
	}
	return caller, err
}

// settings is never nil, since a wrapped server need have no entry.
func (s *Site) settings(of server) *config.Entry {
	file, err := config.Load(of.file)
	if err != nil {
		return &config.Entry{}
	}
	if of.wrapped && inventory.HasOwnSettings(file, of.Name) {
		list := fetch(s, source[*inventory.List]{key: "inventory", maxAge: 30 * time.Second, load: func(ctx context.Context) (*inventory.List, error) {
			return complete.Inventory(ctx, s.dir)
		}})
		if found, err := cmp.Or(list.value, new(inventory.List)).Find(of.Label, s.dir); err == nil {
			file = found.Settings(file)
		}
	}
	if entry := file.Server(of.Name); entry != nil && (!of.wrapped || entry.SettingsOnly()) {
		return entry
	}
	return &config.Entry{}
}

// tools is slow to expire, since to list them may start the server.
func (s *Site) tools(of server) loaded[[]*pb.Tool] {
	return fetch(s, source[[]*pb.Tool]{
		key: "tools " + of.Label, version: fmt.Sprint(of.Tools, of.State == control.StateReady), maxAge: 30 * time.Second,
		load: withDaemon(func(ctx context.Context, daemon *control.Client) ([]*pb.Tool, error) {
			caller, err := of.caller("")
			if err != nil {
				return nil, err
			}
			listed, err := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: of.Label})
			return listed.GetTools(), err
		}),
	})
}
