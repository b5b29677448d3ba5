// Package stakes names the sessions that a command costs their state in a server.
package stakes

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// A stake is one session's state in one process.
type stake struct {
	server  *pb.Server
	session *pb.Session
}

// read returns none if no daemon answers, since the command itself will say so.
func read(ctx context.Context) (all []stake) {
	status, _ := control.StatusIfRunning(ctx, &pb.GetStatusRequest{})
	sessions := map[string]*pb.Session{}
	for _, session := range status.GetSessions() {
		sessions[session.Id] = session
	}
	for _, server := range status.GetServers() {
		for _, id := range server.StateSessionIds {
			if sessions[id] != nil {
				all = append(all, stake{server, sessions[id]})
			}
		}
	}
	return all
}

// Watch comes before a command on servers. Call report after it.
func Watch(ctx context.Context, c *ui.Console) (report func()) {
	before := read(ctx)
	return func() {
		if len(before) == 0 {
			return
		}
		kept := map[[2]string]bool{}
		for _, s := range read(ctx) {
			kept[[2]string{s.server.InstanceId, s.session.Id}] = true
		}
		warn(c, slices.DeleteFunc(before, func(s stake) bool { return kept[[2]string{s.server.InstanceId, s.session.Id}] }))
	}
}

// WarnOfDaemonsEnd comes before that. A restart spares the processes that are their shims' children.
func WarnOfDaemonsEnd(ctx context.Context, c *ui.Console, restart bool) {
	warn(c, slices.DeleteFunc(read(ctx), func(s stake) bool { return restart && s.server.OutlivesDaemon }))
}

func warn(c *ui.Console, lost []stake) {
	for _, s := range lost {
		where := ui.Path(s.session.Dir)
		if s.session.Token != "" {
			where = "token " + s.session.Token
		}
		c.Warnf("session %s (%s, %s) loses its state in %s, and is told so at its next call", s.session.Id, cmp.Or(s.session.ClientName, "no name"), where, s.server.Name)
	}
}
