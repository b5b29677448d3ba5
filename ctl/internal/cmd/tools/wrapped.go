package tools

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/toolname"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// shownName gives the tools of a wrapped server, which its client sees under their own names, the usual prefix.
func shownName(wrapped, tool string) string {
	if wrapped == "" {
		return tool
	}
	return wrapped + toolname.Separator + tool
}

// resolve undoes shownName, and says which session to open. A server of the config wins over a wrapped one of its name.
func (r *Request) resolve(ctx context.Context, daemon *control.Client) (*pb.Hello, error) {
	current, _ := daemon.Status(ctx, r.Caller) // Without it, the call itself says what is wrong.
	anyProject := r.Server == ""
	if r.Server == "" {
		if server := wrappedOwner(current.GetServers(), r.Tool); server != "" {
			r.Server, r.Tool, r.Wrapped = server, r.Tool[len(server+toolname.Separator):], true
		}
	}
	if !r.Wrapped {
		return &pb.Hello{Caller: r.Caller, Passthrough: r.Server}, nil
	}
	uses := map[string]bool{}
	for _, s := range current.GetServers() {
		for _, id := range s.SessionIds {
			uses[id] = uses[id] || s.Wrapped && s.Name == r.Server
		}
	}
	dirs := map[string]string{} // by project
	for _, s := range current.GetSessions() {
		if uses[s.Id] {
			dirs[config.FindProject(s.Dir).Root] = s.Dir
		}
	}
	here, projects := config.FindProject(string(r.Caller.Dir)).Root, slices.Sorted(maps.Keys(dirs))
	// Another project's server of that name may be another database.
	if anyProject && len(projects) == 1 {
		here = projects[0]
	}
	switch {
	case dirs[here] != "":
		return &pb.Hello{Caller: &pb.Caller{Dir: []byte(dirs[here])}, Wrapped: &pb.Wrapped{Name: r.Server}}, nil
	case anyProject && len(projects) > 1:
		return nil, fmt.Errorf("%s is wrapped in several projects; run this in one of them: %s", r.Server, strings.Join(projects, ", "))
	}
	return nil, fmt.Errorf("%s is wrapped, and no client has it open in %s", r.Server, ui.Path(here))
}

func wrappedOwner(servers []*pb.Server, tool string) (name string) {
	for _, s := range servers {
		if !strings.HasPrefix(tool, s.Name+toolname.Separator) {
			continue
		}
		switch {
		case control.InConfig(s):
			return ""
		case s.Wrapped:
			name = s.Name
		}
	}
	return name
}
