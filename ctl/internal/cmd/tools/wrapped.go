package tools

import (
	"context"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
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

// A target is a request's server as the daemon has found it.
type target struct {
	*pb.FindServerResponse
	// tool is the name to call in the session.
	tool string
	// merged says that it is the config's merged list, which knows the names that were shortened.
	merged bool
}

// resolve undoes shownName.
func (r *Request) resolve(ctx context.Context, daemon *control.Client) (target, error) {
	asked := &pb.FindServerRequest{Caller: r.Caller}
	switch {
	case r.Server == "":
		asked.By = &pb.FindServerRequest_Tool{Tool: r.Tool}
	case r.Recorded && r.Wrapped:
		asked.By = &pb.FindServerRequest_Wrapped{Wrapped: r.Server}
	case r.Recorded:
		return target{&pb.FindServerResponse{Name: r.Server}, r.Tool, false}, nil
	default:
		asked.By = &pb.FindServerRequest_Server{Server: r.Server}
	}
	found, err := daemon.FindServer(ctx, asked)
	if r.Server == "" && found.GetKey() != "" {
		return target{found, found.Tool, false}, nil
	}
	return target{found, r.Tool, r.Server == ""}, err
}

// hello opens the session in which to call it.
func (t target) hello(caller *pb.Caller) *pb.Hello {
	hello := &pb.Hello{Caller: caller}
	if !t.Wrapped && !t.merged {
		hello.Passthrough = t.Name
	}
	if t.Key != "" {
		hello.Wrapped = &pb.Wrapped{Name: t.Key}
	}
	return hello
}

// shim returns the arguments of a shim through which to call it, and what else tells it from another server with those.
func (t target) shim(caller *pb.Caller) (args []string, place string) {
	dir, configFile := string(caller.Dir), string(caller.ConfigFile)
	if t.Mode == string(config.PerProject) {
		place = config.FindProject(dir).Root
	}
	if !t.merged {
		return []string{"--passthrough", t.Key}, place
	}
	if t.Name != "" && configfile.ValidName(t.Name) == nil {
		args = []string{"--only", t.Name}
	}
	if configFile != "" {
		return append(args, "--config", configFile), place
	}
	project := config.FindProject(dir).File
	if file, err := config.Load(project); err == nil && (t.Name == "" || file.Server(t.Name) != nil) {
		place += project
	}
	return args, place
}
