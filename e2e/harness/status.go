package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	mcpmuxv1 "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Status is what a daemon says of itself.
type Status struct{ *mcpmuxv1.GetStatusResponse }

// Instances returns the rows of one server.
func (s Status) Instances(name string) []*mcpmuxv1.Server {
	return slices.DeleteFunc(slices.Clone(s.GetServers()), func(row *mcpmuxv1.Server) bool { return row.GetName() != name })
}

// Server returns the first row of a server, or nil, on which getters work.
func (s Status) Server(name string) *mcpmuxv1.Server {
	if rows := s.Instances(name); len(rows) > 0 {
		return rows[0]
	}
	return nil
}

// CtlStatus reads `mcpctl status --json`, with more arguments if given.
func (h *Home) CtlStatus(args ...string) Status {
	h.tb.Helper()
	out := h.MustCtl(append([]string{"status", "--json"}, args...)...)
	status := Status{new(mcpmuxv1.GetStatusResponse)}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(out), status.GetStatusResponse); err != nil {
		h.tb.Fatalf("mcpctl status --json: %v\n%s", err, out)
	}
	return status
}

// Status asks the daemon directly, as a caller in Work. It is cheaper than CtlStatus.
func (h *Home) Status() Status {
	h.tb.Helper()
	status, err := h.TryStatus()
	h.check(err)
	return status
}

// WaitStatus waits for a daemon whose status meets a condition.
func (h *Home) WaitStatus(what string, holds func(Status) bool) Status {
	h.tb.Helper()
	var status Status
	var err error
	if !poll(Patience, func() bool {
		status, err = h.TryStatus()
		return err == nil && holds(status)
	}) {
		h.tb.Fatalf("waited %v for %s; error: %v; status: %v", Patience, what, err, status)
	}
	return status
}

// WaitState waits until a server's first row is in a state.
func (h *Home) WaitState(server, state string) *mcpmuxv1.Server {
	h.tb.Helper()
	what := fmt.Sprintf("%s to be %s", server, state)
	return h.WaitStatus(what, func(s Status) bool { return s.Server(server).GetState() == state }).Server(server)
}

// DaemonPID returns the daemon's pid, or 0 if none answers.
func (h *Home) DaemonPID() int {
	status, _ := h.askStatus(nil)
	return int(status.GetDaemon().GetPid())
}

// Daemon runs mcpmuxd in the foreground, and waits until it answers.
func (h *Home) Daemon(args ...string) *Process {
	h.tb.Helper()
	daemon := h.Start(h.Command("mcpmuxd", args...))
	Eventually(h.tb, "the daemon", func() bool {
		if daemon.Exited() {
			h.tb.Fatalf("mcpmuxd exited with status %d: %s", daemon.Wait(), daemon.Stderr())
		}
		return h.DaemonPID() == daemon.PID()
	})
	return daemon
}

// GRPC connects to the running daemon until the test ends.
func (h *Home) GRPC() *grpc.ClientConn {
	h.tb.Helper()
	conn, err := h.dial(h.tb.Context())
	h.check(err)
	h.tb.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Caller describes a command that runs in Work.
func (h *Home) Caller() *mcpmuxv1.Caller {
	caller := &mcpmuxv1.Caller{Dir: []byte(h.Work)}
	for _, variable := range h.Env {
		caller.Env = append(caller.Env, []byte(variable))
	}
	return caller
}

func (h *Home) dial(ctx context.Context) (*grpc.ClientConn, error) {
	conn, err := ipc.Dial(ctx, h.Layout)
	if err != nil {
		return nil, err
	}
	return rpc.Client(conn)
}

// TryStatus is Status with an error.
func (h *Home) TryStatus() (Status, error) { return h.askStatus(h.Caller()) }

func (h *Home) askStatus(caller *mcpmuxv1.Caller) (Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := h.dial(ctx)
	if err != nil {
		return Status{}, err
	}
	response, err := mcpmuxv1.NewControlServiceClient(conn).GetStatus(ctx, &mcpmuxv1.GetStatusRequest{Caller: caller})
	return Status{response}, errors.Join(err, conn.Close())
}
