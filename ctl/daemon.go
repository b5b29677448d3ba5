package ctl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// answerTimeout bounds the calls that wait for no server.
const answerTimeout = 15 * time.Second

// errDown ends a command that needs a running daemon.
var errDown error = &exitError{code: exitDown, cause: errors.New("mcpmuxd is not running; an MCP client starts it, or run mcpctl start")}

// daemonClient is a connection to the daemon. The errors of its calls are fit to print.
type daemonClient struct {
	pb.ControlServiceClient
	conn *grpc.ClientConn
}

// dialDaemon connects to the daemon, and gives errDown if none runs.
func dialDaemon(ctx context.Context) (*daemonClient, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	conn, err := ipc.Dial(ctx, layout)
	if errors.Is(err, ipc.ErrDown) {
		return nil, errDown
	} else if err != nil {
		return nil, err
	}
	return newDaemonClient(conn)
}

// ensureDaemon connects to the daemon, and starts one if none runs.
func ensureDaemon(ctx context.Context, origin ipc.Origin) (*daemonClient, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	conn, err := autostart.Dial(ctx, layout, origin)
	if err != nil {
		return nil, err
	}
	return newDaemonClient(conn)
}

func newDaemonClient(conn net.Conn) (*daemonClient, error) {
	client, err := ipc.Client(conn, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			return explain(invoke(ctx, method, request, reply, cc, options...))
		}))
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &daemonClient{ControlServiceClient: pb.NewControlServiceClient(client), conn: client}, nil
}

// Close ends the connection.
func (d *daemonClient) Close() { _ = d.conn.Close() }

// status asks for the status as caller sees it, who may be nil.
func (d *daemonClient) status(ctx context.Context, caller *pb.Caller) (*pb.GetStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return d.GetStatus(ctx, &pb.GetStatusRequest{Caller: caller})
}

// rpcError is a gRPC error in a user's words. status.Code still works on it.
type rpcError struct {
	status *status.Status
	text   string
}

func (e *rpcError) Error() string              { return e.text }
func (e *rpcError) GRPCStatus() *status.Status { return e.status }

func explain(err error) error {
	s, fromGRPC := status.FromError(err)
	if err == nil || !fromGRPC {
		return err
	}
	text := s.Message()
	switch s.Code() {
	case codes.Unavailable:
		text = fmt.Sprintf("lost the connection to mcpmuxd (%s); see mcpctl logs", text)
	case codes.DeadlineExceeded:
		text = "mcpmuxd does not answer; see mcpctl logs, and end its process if it hangs"
	case codes.Unimplemented:
		text = fmt.Sprintf("the running mcpmuxd is older than mcpctl %s and cannot do this; run mcpctl restart", version.Version)
	}
	return &rpcError{status: s, text: text}
}

// reloadIfRunning has the daemon, if one runs, pick up a change at once.
func reloadIfRunning(ctx context.Context) error {
	daemon, err := dialDaemon(ctx)
	if errors.Is(err, errDown) {
		return nil
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	_, err = daemon.Reload(ctx, &pb.ReloadRequest{})
	return err
}

// configFlag adds --config to cmd.
func configFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "use the servers of this `FILE` alone")
	_ = cmd.MarkFlagFilename("config", "json", "jsonc")
}

// newCaller describes this process, so that it sees the servers that a client started here would.
func newCaller(configFile string) (*pb.Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	caller := &pb.Caller{Dir: []byte(dir)}
	for _, variable := range os.Environ() {
		caller.Env = append(caller.Env, []byte(variable))
	}
	if configFile != "" {
		if _, err := os.Stat(configFile); err != nil {
			return nil, fmt.Errorf("--config %s: %w", configFile, errors.Unwrap(err))
		}
		if configFile, err = filepath.Abs(configFile); err != nil {
			return nil, err
		}
		caller.ConfigFile = []byte(configFile)
	}
	return caller, nil
}

// connectAs is ensureDaemon with newCaller, for a command that needs the servers
// only for a moment: a daemon that it starts ends when idle.
func connectAs(ctx context.Context, configFile string) (*daemonClient, *pb.Caller, error) {
	caller, err := newCaller(configFile)
	if err != nil {
		return nil, nil, err
	}
	daemon, err := ensureDaemon(ctx, ipc.OnDemand)
	return daemon, caller, err
}
