package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// live is the age at which a value that changes all the time is fetched again.
const live = 700 * time.Millisecond

const frozenAfter = 3 * time.Second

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
		if value, err = ask(ctx, daemon); errors.Is(control.Lost(err), control.ErrStopped) {
			err = control.ErrDown
		}
		return value, err
	}
}

func (s *Site) status() loaded[*gateway] {
	status := fetch(s, source[*gateway]{key: "status", maxAge: live, load: withDaemon(s.loadStatus)})
	if status.waited > frozenAfter {
		status.err = errors.New("mcpmuxd does not answer, so what follows may be out of date; see mcpctl logs")
	}
	return status
}

func (s *Site) loadStatus(ctx context.Context, daemon *control.Client) (*gateway, error) {
	current, err := daemon.Status(ctx, s.self)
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
	found.inOther = !found.wrapped && !found.inProject && found.file != s.layout.ConfigFile && !paths.SameFile(found.file, s.layout.ConfigFile)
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

// find takes a server's label, or a name that only one server has.
func (gw *gateway) find(label string) (server, error) {
	var namesakes []string
	for _, s := range gw.servers {
		if s.Label == label {
			return s, nil
		} else if s.Name == label {
			namesakes = append(namesakes, s.Label)
		}
	}
	switch len(namesakes) {
	case 0:
		return server{}, fmt.Errorf("no server is named %q now", label)
	case 1:
		return gw.find(namesakes[0])
	}
	return server{}, fmt.Errorf("several servers are named %q; choose one of %s", label, strings.Join(namesakes, ", "))
}

// labelOf tells which server took a call, of which the record has only the name: its project's, or else the one for all projects.
func (gw *gateway) labelOf(c *pb.Call) string {
	var own, general []string
	for _, s := range gw.servers {
		switch {
		case s.Name != c.Server || s.wrapped != c.Wrapped:
		case s.file == c.ConfigFile, s.inProject && inventory.Within(filepath.Dir(s.file), c.Project),
			s.wrapped && slices.ContainsFunc(s.Instances, func(i inspect.Instance) bool { return i.Project == c.Project }):
			own = append(own, s.Label)
		case !s.inProject && !s.inOther:
			general = append(general, s.Label)
		}
	}
	if len(own) == 1 || own == nil && len(general) == 1 {
		return append(own, general...)[0]
	}
	return c.Server
}

// caller is this process, as if it ran in a folder of a server.
func (s *Site) caller(of server, folder string) *pb.Caller {
	caller := &pb.Caller{Dir: []byte(cmp.Or(folder, of.folders[0])), Env: s.self.Env, Umask: s.self.Umask}
	if of.inOther {
		caller.ConfigFile = []byte(of.file)
	}
	return caller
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
			listed, err := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: s.caller(of, ""), Server: of.Label, Elicitation: true})
			return listed.GetTools(), err
		}),
	})
}
