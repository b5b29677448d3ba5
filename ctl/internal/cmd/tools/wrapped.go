package tools

import (
	"context"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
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
		return target{&pb.FindServerResponse{Name: r.Server}, r.Tool}, nil
	default:
		asked.By = &pb.FindServerRequest_Server{Server: r.Server}
	}
	found, err := daemon.FindServer(ctx, asked)
	if r.Server == "" && found.GetKey() != "" {
		return target{found, found.Tool}, nil
	}
	if r.Server == "" && err == nil {
		// The config's merged list knows the names that were shortened.
		found.Name = ""
	}
	return target{found, r.Tool}, err
}

// hello opens the session in which to call it.
func (t target) hello(caller *pb.Caller) *pb.Hello {
	hello := &pb.Hello{Caller: caller}
	if !t.Wrapped {
		hello.Passthrough = t.Name
	}
	if t.Key != "" {
		hello.Wrapped = &pb.Wrapped{Name: t.Key}
	}
	return hello
}
